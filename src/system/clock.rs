//! The time of day, to be written down.

use std::time::SystemTime;

/// Never before 1970, for which humantime would panic.
pub fn now() -> SystemTime {
    SystemTime::now().max(SystemTime::UNIX_EPOCH)
}
