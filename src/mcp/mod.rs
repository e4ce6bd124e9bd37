//! JSON-RPC, the methods of MCP, and the differences between its revisions. Knows no socket.
//!
//! A transport reads a [`Message`] and hands it to the [`Dispatcher`] with who sent it. Whatever has to reach the
//! client before the [`RpcResponse`] does so through the [`Connection`]'s [`Outbox`].

mod calls;
mod client;
mod connect;
mod content;
mod dispatch;
mod error;
mod event;
mod frame;
mod id;
mod input;
mod lifecycle;
mod listing;
mod message;
mod negotiation;
mod outbox;
mod params;
mod peer;
mod prompts;
mod resources;
mod revision;
mod routing;
mod span;
mod stateless;
mod subscriptions;

pub use dispatch::{Connection, Dispatcher, Handling, Work};
pub use error::{Disposition, Error, quoted};
pub use event::{Agreement, PeerEvent};
pub use frame::{Frame, RpcResponse};
pub use listing::ListedTool;
pub use message::Message;
pub use outbox::Outbox;
pub use peer::Peer;
pub use revision::Revision;
pub use routing::{Route, declared_revision};
