//! Serves REST services as MCP tools.

mod app;
mod audit;
mod call;
mod catalog;
mod cli;
mod config;
mod credentials;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod gate;
mod identity;
mod json;
mod mapping;
mod mcp;
mod net;
mod openapi;
mod ops;
mod reply;
mod secrets;
mod system;
mod text;
mod transport;
mod upstream;

pub use app::{Bridge, Error};
pub use cli::main;
