//! Arguments into an HTTP request, and one attempt to send it.

mod build;
mod client;
mod curl;
mod message;
mod send;
pub mod servers;
mod service;
mod tls;
mod trace;

pub use crate::credentials::Authorization;
pub use client::{ClientError, client, small_reply};
pub use message::{Request, Response};
pub use send::{MOST_REDIRECTS, SendError, redirect_target, root_cause};
pub use servers::{ServerError, strip_user};
pub use service::{Upstream, UpstreamError};
pub use trace::Trace;
