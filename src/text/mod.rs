//! Small tools for text.

pub mod encoding;
pub mod escape;
pub mod nearest;
pub mod utf8;
