//! Values that cannot be guessed. Each is `None` where the system has no random numbers to give.

use ring::rand::{SecureRandom, SystemRandom};

pub fn bytes<const N: usize>() -> Option<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).ok().map(|()| bytes)
}

pub fn number() -> Option<u128> {
    bytes().map(u128::from_be_bytes)
}

/// Of version 4.
pub fn uuid() -> Option<String> {
    let mut text = format!("{:032x}", number()? & !(0xf << 76 | 0x3 << 62) | 0x4 << 76 | 0x2 << 62);
    for at in [20, 16, 12, 8] {
        text.insert(at, '-');
    }
    Some(text)
}
