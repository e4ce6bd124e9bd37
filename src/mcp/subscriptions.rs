//! Tells clients what a reload has changed for them: unasked after `initialize`, or through `subscriptions/listen`.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::lifecycle::{SERVER, ServerInfo};
use super::message::Request;
use super::params::object;
use super::{Connection, Dispatcher, Error, Frame, Handling, Revision, RpcResponse, prompts, resources};
use crate::call::{self, Context};

/// What a client wants to be told.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SubscriptionFilter {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    tools_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    prompts_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    resources_list_changed: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resource_subscriptions: Vec<String>,
}

#[derive(Default, Serialize)]
struct NotificationParams<'a> {
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<Tag<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uri: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    notifications: Option<&'a SubscriptionFilter>,
}

#[derive(Clone, Copy, Serialize)]
struct Tag<'a> {
    #[serde(rename = "io.modelcontextprotocol/subscriptionId")]
    subscription: &'a RawValue,
}

/// One client's view of the reloads. Nothing is compared, and so nothing is listed, before there is one.
struct Watch {
    dispatcher: Dispatcher,
    connection: Connection,
    /// What the client was last told about.
    context: Context,
}

/// What a client could list before a reload.
struct Before {
    context: Context,
    /// Whether it is known who the client is now. One whose token has run out may have a new one by now.
    comparable: bool,
}

impl Watch {
    async fn reload(&mut self) -> Before {
        let generation = self.dispatcher.current().after(&self.context.generation).await;
        let renewed = match &self.context.headers {
            Some(headers) => generation.identity().identify(headers).await.ok(),
            None => Some(generation.identity().local()),
        };
        let before = Before { context: self.context.clone(), comparable: renewed.is_some() };
        self.context.generation = generation;
        self.context.caller = renewed.unwrap_or_else(|| before.context.caller.clone());
        before
    }

    fn tell(&self, before: &Before, filter: &SubscriptionFilter, revision: Revision, meta: Option<Tag<'_>>) {
        let (outbox, now, unsure, before) =
            (&self.connection.outbox, &self.context, !before.comparable, &before.context);
        let notify = |method, uri| {
            outbox
                .push_notification(Frame::notification(method, &NotificationParams { meta, uri, notifications: None }));
        };
        let tools = |context| self.dispatcher.pages().digest(context, revision);

        if filter.tools_list_changed && (unsure || tools(before) != tools(now)) {
            notify("notifications/tools/list_changed", None);
        }
        if filter.prompts_list_changed && prompts::snapshot(before) != prompts::snapshot(now) {
            notify("notifications/prompts/list_changed", None);
        }
        if filter.resources_list_changed && (unsure || resources::snapshot(before) != resources::snapshot(now)) {
            notify("notifications/resources/list_changed", None);
        }
        // Only reading a resource would show whether the reload has touched it, and that is the client's to decide.
        for uri in &filter.resource_subscriptions {
            notify("notifications/resources/updated", Some(uri));
        }
    }
}

impl Dispatcher {
    /// Keeps a peer informed from its `initialize` on, until its outbox drains.
    pub async fn announce(self, connection: Connection, context: Context) {
        let (outbox, Some(peer)) = (connection.outbox.clone(), connection.peer.clone()) else { return };
        let mut watch = Watch { dispatcher: self, connection, context };
        loop {
            let before = tokio::select! {
                () = outbox.draining() => return,
                before = watch.reload() => before,
            };
            if let Some(revision) = peer.revision() {
                let everything = SubscriptionFilter {
                    tools_list_changed: true,
                    prompts_list_changed: true,
                    resources_list_changed: true,
                    resource_subscriptions: peer.subscriptions(),
                };
                watch.tell(&before, &everything, revision, None);
            }
        }
    }
}

pub fn listen(
    dispatcher: &Dispatcher,
    request: &Request<'_>,
    revision: Revision,
    connection: Connection,
    context: Context,
) -> Result<Handling, Error> {
    let asked: Option<SubscriptionFilter> = object(request.params.notifications, "notifications")?;
    let mut filter = asked.ok_or_else(|| Error::invalid_params("`notifications` must say what to listen for."))?;
    if !connection.outbox.is_open() {
        return Err(Error::invalid_request("A subscription needs a stream: accept text/event-stream."));
    }
    let listed = call::resources(&context).into_iter().map(|resource| resource.uri);
    filter.resource_subscriptions = listed.filter(|uri| filter.resource_subscriptions.contains(uri)).collect();

    let (id, peer, outbox) = (request.id.to_owned(), connection.peer.clone(), connection.outbox.clone());
    let mut watch = Watch { dispatcher: dispatcher.clone(), connection, context };
    Ok(Handling::start(request.id, peer, async move {
        let meta = Some(Tag { subscription: &id });
        let agreed = NotificationParams { meta, uri: None, notifications: Some(&filter) };
        outbox.send(Frame::notification("notifications/subscriptions/acknowledged", &agreed)).await;
        loop {
            tokio::select! {
                biased;
                () = outbox.draining() => break,
                before = watch.reload() => {
                    if !before.comparable {
                        break;
                    }
                    watch.tell(&before, &filter, revision, meta);
                }
            }
        }
        end(Tag { subscription: &id }, &watch.connection).await;
        None
    }))
}

/// The revision asks for a result and, where no stream of its own closes with it, for a cancellation too.
async fn end(tag: Tag<'_>, connection: &Connection) {
    let ended = Ended { result_type: "complete", meta: EndedMeta { tag, server: SERVER } };
    connection.outbox.send(RpcResponse::result(tag.subscription, &ended).frame).await;
    if connection.peer.is_some() {
        let cancelled = Cancelled { meta: tag, request_id: tag.subscription };
        connection.outbox.send(Frame::notification("notifications/cancelled", &cancelled)).await;
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Cancelled<'a> {
    #[serde(rename = "_meta")]
    meta: Tag<'a>,
    request_id: &'a RawValue,
}

/// The result of a subscription, which only comes when the server ends it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Ended<'a> {
    result_type: &'static str,
    #[serde(rename = "_meta")]
    meta: EndedMeta<'a>,
}

#[derive(Serialize)]
struct EndedMeta<'a> {
    #[serde(flatten)]
    tag: Tag<'a>,
    #[serde(rename = "io.modelcontextprotocol/serverInfo")]
    server: ServerInfo,
}
