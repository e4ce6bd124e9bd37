//! stdio, Streamable HTTP, HTTP+SSE and WebSocket, and their sessions. Moves messages and knows no method.
//!
//! An HTTP request passes, in order: its connection's limits (`server`), the checks of `Host` and `Origin`
//! (`origin`), `auth`, and then its transport. Whatever stops it on the way is a [`Rejection`].

mod auth;
mod body;
mod channel;
mod gateway;
mod intake;
mod origin;
mod rejection;
mod replicas;
mod request;
mod response;
mod server;
mod session;
mod sessions;
mod sign_in;
mod socket;
mod source;
mod sse;
pub mod stdio;
mod streamable;
mod tasks;
mod websocket;

pub use gateway::{Exposure, Gateway};
pub use rejection::Rejection;
pub use request::{Incoming, handle_with};
pub use server::serve;
pub use session::SessionSummary;
pub use sessions::SessionCounts;
pub use tasks::signalled;
