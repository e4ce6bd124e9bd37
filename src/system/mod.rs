//! What the operating system provides.

pub mod clock;
pub mod cores;
pub mod folders;
pub mod random;
pub mod replace;
pub mod shared;
