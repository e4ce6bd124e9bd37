//! How the provider's redirect gets here: to a listener on loopback (RFC 8252), or pasted by the person.

use std::io::Write;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use http::header::{CACHE_CONTROL, CONNECTION, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderName, StatusCode, Uri};
use tokio::net::TcpListener;
use tokio::sync::{Mutex, watch};
use url::{Host, Url};

use super::CommandError;
use crate::credentials::{BrowserLogin, LoginAttempt, LoginError};

/// Whether the login can be renewed, or why it failed.
type Outcome = Result<bool, Arc<LoginError>>;

pub struct Redirect {
    /// `None` where the person pastes the address that the browser ends on.
    listener: Option<TcpListener>,
    /// Providers compare it letter by letter with the registered one, so it is not normalised.
    pub url: String,
}

struct PendingLogin {
    login: BrowserLogin,
    /// Held while a code is traded, since a browser may ask twice and a code works once.
    attempt: Mutex<LoginAttempt>,
    outcome: watch::Sender<Option<Outcome>>,
}

impl Redirect {
    /// Port 0 takes any that is free.
    pub async fn new(typed: String, paste: bool) -> Result<Self, CommandError> {
        let url = Url::parse(&typed).map_err(CommandError::RedirectUrl)?;
        let address: Option<IpAddr> = match url.host() {
            Some(Host::Ipv4(address)) => Some(address.into()),
            Some(Host::Ipv6(address)) => Some(address.into()),
            host => (host == Some(Host::Domain("localhost"))).then_some(Ipv4Addr::LOCALHOST.into()),
        };
        let Some(address) = address.filter(|address| address.is_loopback() && url.scheme() == "http") else {
            return Ok(Self { listener: None, url: typed });
        };
        if paste && url.port() != Some(0) {
            return Ok(Self { listener: None, url: typed });
        }
        let failed = |cause| CommandError::Listen { url: typed.clone(), cause };
        let listener = TcpListener::bind((address, url.port().unwrap_or(80))).await.map_err(failed)?;
        let port = format!(":{}", listener.local_addr().map_err(failed)?.port());
        let url = if url.port() == Some(0) { with_port(&typed, &port) } else { typed };
        Ok(Self { listener: Some(listener).filter(|_| !paste), url })
    }

    /// Waits for the redirect, and finishes the login. Returns whether that can be renewed.
    pub async fn complete(self, login: BrowserLogin, attempt: LoginAttempt) -> Result<bool, CommandError> {
        let Some(listener) = self.listener else {
            let pasted = read_pasted().await.ok_or(CommandError::NothingPasted)?;
            let address = pasted.trim().trim_matches(['"', '\'', '<', '>']).split('#').next().unwrap_or_default();
            let query = address.split_once('?').map_or(address, |(_, query)| query);
            return Ok(login.finish(&attempt, query).await.map_err(Arc::new)?);
        };
        let (outcome, settled) = watch::channel(None);
        let waiting = Arc::new(PendingLogin { login, attempt: Mutex::new(attempt), outcome });
        let until_settled = || {
            let mut settled = settled.clone();
            async move { drop(settled.wait_for(Option::is_some).await) }
        };
        let router = Router::new().fallback(callback).with_state(waiting);
        let serving = axum::serve(listener, router).with_graceful_shutdown(until_settled());
        // Browsers open connections that they never use, and those would hold up the end.
        let lingering = async {
            until_settled().await;
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        };
        tokio::select! {
            _ = serving => {}
            () = lingering => {}
        }
        Ok(settled.borrow().clone().ok_or(CommandError::Timeout)??)
    }
}

/// Replaces the port 0 that follows the host, which may itself hold `:0` if it is IPv6.
fn with_port(typed: &str, port: &str) -> String {
    let (host, rest) = typed.split_at(typed.find(']').unwrap_or_default());
    format!("{host}{}", rest.replacen(":0", port, 1))
}

/// A thread of its own reads, since the runtime would wait for a blocked one when the command gives up.
async fn read_pasted() -> Option<String> {
    writeln!(std::io::stderr(), "Then paste the address that the browser ends on, even if that page does not load:")
        .ok()?;
    let (sender, line) = tokio::sync::oneshot::channel();
    std::thread::spawn(|| {
        sender.send(std::io::stdin().lines().map_while(Result::ok).find(|line| !line.trim().is_empty()))
    });
    line.await.ok()?
}

/// The page is plain text, since it repeats what the server said.
async fn callback(
    State(waiting): State<Arc<PendingLogin>>,
    uri: Uri,
) -> (StatusCode, [(HeaderName, &'static str); 3], String) {
    let page = |status, text| {
        (status, [(CACHE_CONTROL, "no-store"), (X_CONTENT_TYPE_OPTIONS, "nosniff"), (CONNECTION, "close")], text)
    };
    let attempt = waiting.attempt.lock().await;
    let earlier = waiting.outcome.borrow().clone();
    let outcome = match earlier {
        Some(outcome) => outcome,
        None => match waiting.login.finish(&attempt, uri.query().unwrap_or_default()).await {
            // Any web page can send a browser here, and must not be able to end the login.
            Err(LoginError::OtherState) => {
                return page(
                    StatusCode::BAD_REQUEST,
                    "This is not the login that tollbridge is waiting for.\n".to_owned(),
                );
            }
            outcome => outcome.map_err(Arc::new),
        },
    };
    waiting.outcome.send_replace(Some(outcome.clone()));
    match outcome {
        Ok(_) => page(StatusCode::OK, "tollbridge is logged in. You can close this page.\n".to_owned()),
        Err(error) => page(StatusCode::BAD_REQUEST, format!("The login failed: {error}\n")),
    }
}
