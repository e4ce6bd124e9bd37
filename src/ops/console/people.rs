//! Who is signed in.

use axum::extract::State;
use axum::response::Response;
use http::StatusCode;
use serde::Serialize;

use crate::identity::sign_in::PersonSummary;
use crate::ops::json;
use crate::transport::{Gateway, Rejection};

const MAX_LISTED: usize = 500;

#[derive(Serialize)]
struct SignedIn {
    total: usize,
    people: Vec<PersonSummary>,
}

/// `null` on a server without sign-in.
pub async fn list(State(gateway): State<Gateway>) -> Result<Response, Rejection> {
    let generation = gateway.generation();
    let Some(sign_in) = generation.identity().sign_in() else { return Ok(json(&())) };
    let people = sign_in.people.all().await;
    let mut people = people.map_err(|error| Rejection::new(StatusCode::SERVICE_UNAVAILABLE, error.to_string()))?;
    people.retain(|person| !person.clients.is_empty());
    let total = people.len();
    people.truncate(MAX_LISTED);
    Ok(json(&SignedIn { total, people }))
}
