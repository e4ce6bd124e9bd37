//! What the operating system provides.

pub mod cores;
pub mod folders;
#[cfg(feature = "cli")]
pub mod process;
pub mod replace;
pub mod shared;
pub mod workers;

/// Wall-clock time, for records and logs.
pub mod clock {
    use std::time::SystemTime;

    /// Never before 1970, for which humantime would panic.
    pub fn now() -> SystemTime {
        SystemTime::now().max(SystemTime::UNIX_EPOCH)
    }
}

/// Values that cannot be guessed. Each is `None` where the system has no random numbers to give.
pub mod random {
    use ring::rand::{SecureRandom, SystemRandom};

    pub fn bytes<const N: usize>() -> Option<[u8; N]> {
        let mut bytes = [0; N];
        SystemRandom::new().fill(&mut bytes).ok().map(|()| bytes)
    }

    pub fn number() -> Option<u128> {
        bytes().map(u128::from_be_bytes)
    }

    pub fn uuid() -> Option<String> {
        Some(uuid::Builder::from_random_bytes(bytes()?).into_uuid().to_string())
    }
}
