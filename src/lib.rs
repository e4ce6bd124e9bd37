//! Serves REST services as MCP tools.

mod app;
mod call;
mod catalog;
mod cli;
mod clock;
mod config;
mod content;
mod cores;
mod folders;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod gate;
mod header;
mod inert;
mod mapping;
mod mcp;
mod media_type;
mod nearest;
mod openapi;
mod ops;
mod random;
mod replace;
mod reply;
mod transport;
mod upstream;
mod utf8;

pub use app::{Bridge, Error};
pub use cli::main;
