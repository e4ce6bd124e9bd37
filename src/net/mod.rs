//! HTTP as such, whoever is at the other end.

pub mod address;
pub mod header;
pub mod media_type;
