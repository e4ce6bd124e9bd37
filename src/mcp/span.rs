//! The span of one request, by OpenTelemetry's conventions for MCP.
//!
//! A name that the client chose is given only where it is one of ours. So no span holds a client's text.

use super::frame::Fault;
use super::message::Request;
use super::params::text;
use super::{Revision, RpcResponse};
use crate::call::Context;
use crate::telemetry::Span;

const METHODS: [&str; 14] = [
    "initialize",
    "logging/setLevel",
    "ping",
    "prompts/get",
    "prompts/list",
    "resources/list",
    "resources/read",
    "resources/subscribe",
    "resources/templates/list",
    "resources/unsubscribe",
    "server/discover",
    "subscriptions/listen",
    "tools/call",
    "tools/list",
];

/// Also moves `context` into the span. Boxed, as most requests have none.
pub fn start(request: &Request<'_>, assumed: Revision, context: &mut Context) -> Option<Box<Span>> {
    let method = || METHODS.into_iter().find(|known| *known == request.method).unwrap_or("_OTHER");
    let tool = || request.params.name.and_then(text).filter(|name| method() == "tools/call" && context.has_tool(name));
    let name = || tool().map_or_else(|| method().to_owned(), |tool| format!("{} {tool}", method()));
    let mut span = Span::server(context.trace, name)?;
    span.set("mcp.method.name", method());
    if method() != "initialize" {
        let named = request.params.meta.revision().and_then(|name| Revision::parse(name.as_bytes()));
        span.set("mcp.protocol.version", named.unwrap_or(assumed).name());
    }
    if let Some(tool) = tool() {
        span.set("gen_ai.operation.name", "execute_tool");
        span.set("gen_ai.tool.name", tool.into_owned());
    }
    if let Ok(id) = request.id.get().parse::<i64>() {
        span.set("jsonrpc.request.id", id.to_string());
    }
    span.set("network.transport", if context.headers.is_some() { "tcp" } else { "pipe" });
    context.trace = span.trace();
    Some(Box::new(span))
}

pub fn finish(mut span: Span, reply: &RpcResponse) {
    let error = reply.fault.map(|fault| match fault {
        Fault::Tool => "tool_error".to_owned(),
        Fault::Code(code) => {
            span.set("rpc.response.status_code", code.to_string());
            code.to_string()
        }
    });
    span.finish(error);
}
