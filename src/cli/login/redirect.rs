//! The listener on loopback that the browser is sent back to (RFC 8252).

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use http::header::{CACHE_CONTROL, CONNECTION, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderName, StatusCode, Uri};
use tokio::net::TcpListener;
use tokio::sync::{Mutex, watch};
use url::{Host, Url, form_urlencoded};

use super::CommandError;
use crate::config::Secret;
use crate::credentials::{Login, LoginAttempt, LoginError};

/// Whether the login can be renewed, or why it failed.
type Outcome = Result<bool, Arc<LoginError>>;

pub struct Redirect {
    listener: TcpListener,
    pub url: Url,
}

struct PendingLogin {
    login: Login,
    /// Held while a code is traded, since a browser may ask twice and a code works once.
    attempt: Mutex<LoginAttempt>,
    outcome: watch::Sender<Option<Outcome>>,
}

impl Redirect {
    /// Port 0 takes any that is free.
    pub async fn listen(mut url: Url) -> Result<Self, CommandError> {
        let address: Option<IpAddr> = match url.host() {
            Some(Host::Ipv4(address)) => Some(address.into()),
            Some(Host::Ipv6(address)) => Some(address.into()),
            host => (host == Some(Host::Domain("localhost"))).then_some(Ipv4Addr::LOCALHOST.into()),
        };
        let address = address
            .filter(|address| address.is_loopback() && url.scheme() == "http")
            .ok_or(CommandError::NotLoopback)?;
        let fault = |cause| CommandError::Listen { url: url.to_string(), cause };
        let listener = TcpListener::bind((address, url.port().unwrap_or(80))).await.map_err(fault)?;
        let port = listener.local_addr().map_err(fault)?.port();
        url.set_port(Some(port)).map_err(|()| CommandError::NotLoopback)?;
        Ok(Self { listener, url })
    }

    /// Waits for the browser, finishes the login, and tells the person how it went.
    pub async fn complete(self, login: Login, attempt: LoginAttempt) -> Result<bool, CommandError> {
        let (outcome, settled) = watch::channel(None);
        let waiting = Arc::new(PendingLogin { login, attempt: Mutex::new(attempt), outcome });
        let until_settled = || {
            let mut settled = settled.clone();
            async move { drop(settled.wait_for(Option::is_some).await) }
        };
        let router = Router::new().fallback(callback).with_state(waiting);
        let serving = axum::serve(self.listener, router).with_graceful_shutdown(until_settled());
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

/// The page is plain text, since it repeats what the server said.
async fn callback(
    State(waiting): State<Arc<PendingLogin>>,
    uri: Uri,
) -> (StatusCode, [(HeaderName, &'static str); 3], String) {
    let page = |status, text| {
        (status, [(CACHE_CONTROL, "no-store"), (X_CONTENT_TYPE_OPTIONS, "nosniff"), (CONNECTION, "close")], text)
    };
    let query: HashMap<_, _> = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).collect();
    let attempt = waiting.attempt.lock().await;
    // Any web page can send a browser here, and must not be able to end the login or to plant its own code.
    if query.get("state").is_none_or(|state| Secret::new(state) != attempt.state) {
        return page(StatusCode::BAD_REQUEST, "This is not the login that tollbridge is waiting for.\n".to_owned());
    }
    let earlier = waiting.outcome.borrow().clone();
    let outcome = match (earlier, query.get("code")) {
        (Some(outcome), _) => outcome,
        (None, Some(code)) => waiting.login.finish(&attempt, code).await.map_err(Arc::new),
        (None, None) => {
            let said: Vec<_> =
                ["error", "error_description"].iter().filter_map(|key| query.get(*key).cloned()).collect();
            Err(LoginError::Denied(said.join(": ").replace(char::is_control, " ")).into())
        }
    };
    waiting.outcome.send_replace(Some(outcome.clone()));
    match outcome {
        Ok(_) => page(StatusCode::OK, "tollbridge is logged in. You can close this page.\n".to_owned()),
        Err(error) => page(StatusCode::BAD_REQUEST, format!("The login failed: {error}\n")),
    }
}
