//! Small tools for text.

pub mod escape;
pub mod nearest;
pub mod utf8;
