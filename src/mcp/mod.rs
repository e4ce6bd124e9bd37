//! JSON-RPC, the methods of MCP, and the differences between its revisions. Knows no socket.
//!
//! A transport reads a [`Message`] and hands it to the [`Dispatcher`] with who sent it. Whatever has to reach the
//! client before the [`Reply`] does so through the [`Connection`]'s [`Outbox`].

mod calls;
mod changes;
mod client;
mod content;
mod dispatch;
mod error;
mod frame;
mod greeting;
mod id;
mod listing;
mod message;
mod offers;
mod outbox;
mod params;
mod peer;
mod questions;
mod revision;
mod routing;
mod stamp;
mod terms;

pub use dispatch::{Connection, Dispatcher, Handling, Work};
pub use error::{Error, Verdict, quoted};
pub use frame::{Frame, Reply};
pub use listing::ListedTool;
pub use message::Message;
pub use outbox::Outbox;
pub use peer::Peer;
pub use revision::Revision;
pub use routing::{Route, declared_revision};
