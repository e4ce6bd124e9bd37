//! Asks the gate who is there, and tells those whom it turns away where to get a token.

use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderMap, StatusCode};

use super::entrance::Visit;
use super::{Exposure, Gateway, Refusal};
use crate::call::Generation;
use crate::gate::Caller;

impl Visit {
    /// The future borrows no part of the body, which threads cannot share.
    pub fn identify(&self) -> impl Future<Output = Result<Caller, Refusal>> + Send {
        self.gateway.identify(&self.generation, &self.head.headers)
    }
}

impl Gateway {
    pub(super) async fn identify(&self, generation: &Generation, headers: &HeaderMap) -> Result<Caller, Refusal> {
        let config = &generation.config();
        // Such a server does not start, but a reload can take `http.allow_anonymous` away.
        if self.exposure() == Exposure::Network && !config.has_identity() && !config.http.allow_anonymous {
            let message = "No caller is configured, and beyond loopback an anonymous one needs --allow-anonymous.";
            return Err(Refusal::new(StatusCode::FORBIDDEN, message));
        }
        generation.identity().identify(headers).await.map_err(|stranger| {
            let refusal = Refusal::new(stranger.status(), format!("Refused: {stranger}."));
            match stranger.challenge() {
                Some(challenge) => refusal.with(WWW_AUTHENTICATE, challenge),
                None => refusal,
            }
        })
    }
}

/// The protected-resource metadata of RFC 9728. There is one resource, by whichever path it is asked for.
pub async fn metadata(visit: Visit) -> Result<Response, Refusal> {
    visit.expect("GET")?;
    let metadata = visit.generation.identity().metadata();
    let metadata =
        metadata.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "This server takes no tokens from an issuer."))?;
    Ok(([(CONTENT_TYPE, "application/json")], metadata.document.clone()).into_response())
}
