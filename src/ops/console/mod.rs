//! The console: a page that is embedded in the binary, and the routes that it reads and calls through.

mod calls;
mod files;
mod overview;
mod people;
mod tools;

use axum::Router;
use axum::extract::State;
use axum::routing::get;

use crate::transport::{Gateway, handle_with};

/// They have to be put behind the admin's guard.
pub fn routes(gateway: &Gateway) -> Router<Gateway> {
    let at = |route| gateway.path(route);
    let router = Router::new()
        .route(&at("/"), get(files::page))
        .route(&at("/admin/console/{file}"), get(files::file))
        .route(&at("/admin/overview"), get(overview::show))
        .route(&at("/admin/people"), get(people::list))
        .route(&at("/admin/tools"), get(tools::list))
        .route(&at("/admin/tools/{name}"), get(tools::show))
        .route(
            &at("/admin/calls"),
            get(calls::recent).post(|State(gateway), request| handle_with(gateway, request, calls::make)),
        );
    if at("").is_empty() { router } else { router.route(&at(""), get(files::page)) }
}
