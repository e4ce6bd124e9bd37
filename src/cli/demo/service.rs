//! The sample service's routes, as `specs/tasks.yaml` describes it. It knows nothing of MCP.

use std::path::Path as FilePath;
use std::str::FromStr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Router;
use axum::extract::{Path, RawQuery, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use http::StatusCode;
use http::header::{CONTENT_TYPE, LINK, LOCATION};
use serde::Serialize;
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use url::form_urlencoded;

use super::tasks::{Change, Filter, TaskError, Tasks};
use crate::config::yaml;

pub const DESCRIPTION: &str = include_str!("../../../specs/tasks.yaml");

type Reply = Result<Response, Problem>;

struct Service {
    key: String,
    tasks: Mutex<Tasks>,
}

impl Service {
    fn tasks(&self) -> MutexGuard<'_, Tasks> {
        self.tasks.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn router(key: &str) -> Router {
    let service = Arc::new(Service { key: key.to_owned(), tasks: Mutex::new(Tasks::sample()) });
    Router::new()
        .route("/v1/tasks", get(list).post(create))
        .route("/v1/tasks/{id}", get(read).patch(update).delete(delete))
        .route_layer(from_fn_with_state(service.clone(), require_key))
        .route("/openapi.yaml", get(([(CONTENT_TYPE, "application/yaml")], DESCRIPTION)))
        .route("/openapi.json", get(description_as_json))
        .with_state(service)
}

async fn description_as_json() -> Reply {
    let description = yaml::parse::<Value>(DESCRIPTION, FilePath::new("tasks.yaml"));
    Ok(as_json(&description.map_err(|error| Problem(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?))
}

async fn require_key(State(service): State<Arc<Service>>, request: Request, next: Next) -> Reply {
    match request.headers().get("x-api-key") {
        Some(key) if key.as_bytes().ct_eq(service.key.as_bytes()).into() => Ok(next.run(request).await),
        _ => Err(Problem(StatusCode::UNAUTHORIZED, "the X-API-Key header is missing or wrong".to_owned())),
    }
}

async fn list(State(service): State<Arc<Service>>, RawQuery(query): RawQuery) -> Reply {
    let query = query.unwrap_or_default();
    let pairs = form_urlencoded::parse(query.as_bytes());
    let (mut filter, mut limit) = (Filter::default(), 20);
    for (name, value) in pairs {
        match &*name {
            "done" => filter.done = Some(parse(&name, &value)?),
            "tag" => filter.tags.push(value.into_owned()),
            "after" => filter.after = parse(&name, &value)?,
            "limit" => limit = parse::<usize>(&name, &value)?.clamp(1, 100),
            _ => return Err(Problem(StatusCode::BAD_REQUEST, format!("there is no parameter `{name}`"))),
        }
    }
    let tasks = service.tasks();
    let mut found = tasks.list(&filter);
    let page: Vec<_> = found.by_ref().take(limit).collect();
    let link = found.next().and(page.last()).map(|last| {
        let mut next = form_urlencoded::Serializer::new(String::new());
        next.extend_pairs(pairs.filter(|(name, _)| name != "after")).append_pair("after", &last.id.to_string());
        (LINK, format!("</v1/tasks?{}>; rel=\"next\"", next.finish()))
    });
    Ok((AppendHeaders(link), as_json(&page)).into_response())
}

async fn create(State(service): State<Arc<Service>>, body: Bytes) -> Reply {
    let task = service.tasks().create(change(&body)?)?;
    Ok((StatusCode::CREATED, [(LOCATION, format!("/v1/tasks/{}", task.id))], as_json(&task)).into_response())
}

async fn read(State(service): State<Arc<Service>>, Path(id): Path<String>) -> Reply {
    Ok(as_json(&service.tasks().get(parse("id", &id)?)?))
}

async fn update(State(service): State<Arc<Service>>, Path(id): Path<String>, body: Bytes) -> Reply {
    Ok(as_json(&service.tasks().update(parse("id", &id)?, change(&body)?)?))
}

async fn delete(State(service): State<Arc<Service>>, Path(id): Path<String>) -> Reply {
    service.tasks().delete(parse("id", &id)?)?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

fn parse<T: FromStr>(name: &str, text: &str) -> Result<T, Problem> {
    text.parse().map_err(|_| Problem(StatusCode::BAD_REQUEST, format!("`{name}` cannot be `{text}`")))
}

fn change(body: &[u8]) -> Result<Change, Problem> {
    serde_json::from_slice(body).map_err(|error| Problem(StatusCode::BAD_REQUEST, error.to_string()))
}

fn as_json(body: &impl Serialize) -> Response {
    ([(CONTENT_TYPE, "application/json")], json!(body).to_string()).into_response()
}

struct Problem(StatusCode, String);

impl From<TaskError> for Problem {
    fn from(error: TaskError) -> Self {
        let status = match error {
            TaskError::Unknown(_) => StatusCode::NOT_FOUND,
            TaskError::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
            TaskError::Full => StatusCode::CONFLICT,
        };
        Self(status, error.to_string())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.0, as_json(&json!({"error": self.1}))).into_response()
    }
}
