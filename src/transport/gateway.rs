//! What the HTTP transports share, and their routes.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::Router;

use super::request::route;
use super::sessions::Sessions;
use super::tasks::Tasks;
use super::{auth, sign_in, sse, streamable, websocket};
use crate::call::Generation;
use crate::identity::WELL_KNOWN;
use crate::mcp::Dispatcher;

/// Clones share their sessions.
#[derive(Clone)]
pub struct Gateway(Arc<Shared>);

struct Shared {
    dispatcher: Dispatcher,
    exposure: Exposure,
    /// Routes are fixed at the start, so a reload does not change this.
    prefix: String,
    sessions: Sessions,
    /// Held while another replica's session is copied.
    copying: Mutex<()>,
    tasks: Tasks,
}

/// Who can reach the routes, which decides what is checked where the configuration is silent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exposure {
    Loopback,
    Network,
    /// Inside another application, which answers for who reaches it.
    Mounted,
}

impl Exposure {
    pub fn of(address: SocketAddr) -> Self {
        if address.ip().to_canonical().is_loopback() { Self::Loopback } else { Self::Network }
    }
}

impl Gateway {
    pub fn new(dispatcher: Dispatcher, exposure: Exposure) -> Self {
        let prefix = dispatcher.current().get().config().http.prefix.clone();
        Self(Arc::new(Shared {
            dispatcher,
            exposure,
            prefix,
            sessions: Sessions::default(),
            copying: Mutex::default(),
            tasks: Tasks::default(),
        }))
    }

    /// The routes of the three transports, of sign-in, and of the metadata that tells a client where to get a token.
    pub fn routes(&self) -> Router<Self> {
        let mut router = Router::new()
            .route(&self.path("/mcp"), route(streamable::handle))
            .route(&self.path("/mcp/"), route(streamable::handle))
            .route(&self.path("/sse"), route(sse::open))
            .route(&self.path("/messages"), route(sse::post))
            .route(&self.path("/messages/"), route(sse::post))
            .route(&self.path("/ws"), route(websocket::open))
            .merge(sign_in::routes(self));
        // RFC 9728 puts the metadata at the root, which a proxy that forwards only the prefix does not reach.
        let mut places = vec![WELL_KNOWN.to_owned(), self.path(WELL_KNOWN)];
        places.dedup();
        for place in places {
            router = router.route(&format!("{place}/{{*resource}}"), route(auth::metadata));
            router = router.route(&place, route(auth::metadata));
        }
        router
    }

    /// A route's path under `http.prefix`.
    pub fn path(&self, route: &str) -> String {
        format!("{}{route}", self.0.prefix)
    }

    pub fn dispatcher(&self) -> &Dispatcher {
        &self.0.dispatcher
    }

    /// The generation that is being served.
    pub fn generation(&self) -> Arc<Generation> {
        self.0.dispatcher.current().get()
    }

    pub fn is_stopping(&self) -> bool {
        self.0.tasks.is_stopping()
    }

    /// Whether a balancer should send requests here.
    pub fn is_ready(&self) -> bool {
        !self.0.tasks.is_draining() && !self.is_stopping()
    }

    /// Ends sessions and streams once their calls have finished, and gives up on those after `shutdown_grace`.
    pub async fn close(&self) {
        let grace = self.generation().config().shutdown_grace;
        self.0.tasks.close(grace).await;
    }

    pub(super) fn exposure(&self) -> Exposure {
        self.0.exposure
    }

    pub(super) fn sessions(&self) -> &Sessions {
        &self.0.sessions
    }

    pub(super) fn copying(&self) -> &Mutex<()> {
        &self.0.copying
    }

    pub(super) fn tasks(&self) -> &Tasks {
        &self.0.tasks
    }
}
