//! What the tests share: a service to call, a folder to run in, and clients to drive the binary with.
//!
//! ```ignore
//! let api = Service::start();
//! let mut client = Scratch::new().notes(&api).stdio().open().await;
//! client.call("get_note", json!({"id": "1"})).await.ok();
//! assert_eq!(api.last().target, "/notes/1");
//! ```
//!
//! Every wait has a deadline, and every process and socket ends with the value that owns it.

mod client;
mod command;
mod events;
mod link;
mod process;
mod reply;
mod scratch;
mod server;
mod service;
mod text;
mod wait;

pub use client::{Client, LEGACY, MODERN, REVISIONS, ToolResult};
pub use command::{Command, Output};
pub use events::Events;
pub use process::Process;
pub use reply::{Hold, Reply};
pub use scratch::{Scratch, notes_description};
pub use server::{Fetched, Server, fetch, http_client};
pub use service::{Seen, Service, closed_url};
pub use text::Text;
pub use wait::{eventually, within};
