//! Serves REST services as MCP tools.

// Some items of the lower modules serve only a command. The default build still finds those that serve nothing.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod app;
mod audit;
mod call;
mod catalog;
#[cfg(feature = "cli")]
mod cli;
mod config;
mod credentials;
mod files;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod gate;
mod identity;
mod json;
mod mapping;
mod mcp;
mod memory;
mod metrics;
mod net;
mod openapi;
mod ops;
mod reply;
mod script;
mod secrets;
mod store;
mod system;
mod telemetry;
mod text;
mod transport;
mod upstream;

pub use app::{Bridge, Builder, Error, ErrorKind, Reply};
#[cfg(feature = "cli")]
pub use cli::main;
