//! How the server introduces itself: `initialize`, and `server/discover` in the stateless revision.

use serde::Serialize;

use super::error::Empty;
use super::message::Request;
use super::negotiation::{Negotiated, client_name};
use super::params::{optional_object, text};
use super::stateless::WithMeta;
use super::{Connection, Error, Revision, RpcResponse};
use crate::call::{self, Context};

/// The snapshot shows it, and a session holds it for long.
const MAX_CLIENT_NAME_LENGTH: usize = 80;

pub const SERVER: ServerInfo = ServerInfo { name: env!("CARGO_PKG_NAME"), version: env!("CARGO_PKG_VERSION") };

#[derive(Serialize)]
pub struct ServerInfo {
    pub name: &'static str,
    version: &'static str,
}

#[derive(Serialize)]
struct Capabilities {
    tools: List,
    prompts: List,
    resources: Resources,
    #[serde(skip_serializing_if = "Option::is_none")]
    logging: Option<Empty>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct List {
    list_changed: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Resources {
    list_changed: bool,
    subscribe: bool,
}

impl Capabilities {
    /// Where neither a session nor the request says what a client wants to hear, it can be told nothing.
    fn new(notifies: bool) -> Self {
        Self {
            tools: List { list_changed: notifies },
            prompts: List { list_changed: notifies },
            resources: Resources { list_changed: notifies, subscribe: notifies },
            logging: notifies.then_some(Empty {}),
        }
    }
}

pub fn initialize(request: &Request<'_>, context: &Context, connection: &Connection) -> Result<RpcResponse, Error> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Initialized {
        protocol_version: Revision,
        capabilities: Capabilities,
        server_info: ServerInfo,
        instructions: String,
    }

    let params = &request.params;
    let asked = params.protocol_version.and_then(text).and_then(|name| Revision::parse(name.as_bytes()));
    let revision = asked.filter(|revision| !revision.is_stateless()).unwrap_or(Revision::LAST_WITH_HANDSHAKE);
    let negotiated = Negotiated::new(revision, &optional_object(params.capabilities, "capabilities")?);
    if let Some(peer) = &connection.peer {
        let client = client_name(params.client_info);
        peer.agree(
            negotiated.for_client(client.as_deref()),
            client.map(|name| name.chars().take(MAX_CLIENT_NAME_LENGTH).collect()),
        );
    }
    let result = Initialized {
        protocol_version: revision,
        capabilities: Capabilities::new(connection.peer.is_some()),
        server_info: SERVER,
        instructions: call::instructions(context),
    };
    Ok(RpcResponse::result(request.id, &result))
}

pub fn discover(request: &Request<'_>, revision: Revision, context: &Context) -> RpcResponse {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Discovered {
        supported_versions: [Revision; 5],
        capabilities: Capabilities,
        instructions: String,
    }

    let result = Discovered {
        supported_versions: Revision::ALL,
        capabilities: Capabilities::new(true),
        instructions: call::instructions(context),
    };
    RpcResponse::result(request.id, &WithMeta::cacheable(result, revision))
}
