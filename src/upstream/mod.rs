//! Arguments into an HTTP request, and one attempt to send it.

mod build;
mod client;
mod credentials;
mod curl;
mod message;
mod secrets;
mod send;
mod servers;
mod service;
mod tls;
mod trace;

pub use client::{ClientError, client, small_reply};
pub use credentials::{Authorization, CredentialError, Credentials, Login, LoginAttempt, Who};
pub use message::{Request, Response};
pub use secrets::{Secrets, suggests_secret};
pub use send::{MOST_REDIRECTS, SendError, redirect_target, root_cause};
pub use servers::{ServerError, strip_user};
pub use service::{Upstream, UpstreamError};
pub use trace::Trace;
