//! Tells clients what a reload has changed for them: unasked after `initialize`, or through `subscriptions/listen`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::greeting::{SERVER, Server};
use super::message::Request;
use super::params::object;
use super::{Dispatcher, Error, Frame, Handling, Origin, Reply, Revision, offers};
use crate::call::Generation;
use crate::gate::Caller;

/// What a client wants to be told.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Interests {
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
struct Notice<'a> {
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<Tag<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uri: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    notifications: Option<&'a Interests>,
}

#[derive(Clone, Copy, Serialize)]
struct Tag<'a> {
    #[serde(rename = "io.modelcontextprotocol/subscriptionId")]
    subscription: &'a RawValue,
}

/// One client's view of the reloads. Nothing is compared, and so nothing is listed, before there is one.
struct Watch {
    dispatcher: Dispatcher,
    /// Its service and caller are the last that the client was told about.
    origin: Origin,
}

/// What a client could list before a reload.
struct Before {
    generation: Arc<Generation>,
    caller: Caller,
    /// Whether it is known who the client is now. One whose token has run out may have a new one by now.
    comparable: bool,
}

impl Watch {
    async fn reload(&mut self) -> Before {
        let generation = self.dispatcher.current().after(&self.origin.generation).await;
        let renewed = match &self.origin.headers {
            Some(headers) => generation.identity().identify(headers).await.ok(),
            None => Some(generation.identity().local()),
        };
        let (caller, comparable) = (self.origin.caller.clone(), renewed.is_some());
        self.origin.caller = renewed.unwrap_or_else(|| caller.clone());
        Before { generation: std::mem::replace(&mut self.origin.generation, generation), caller, comparable }
    }

    fn tell(&self, before: &Before, interests: &Interests, revision: Revision, meta: Option<Tag<'_>>) {
        let Origin { generation, caller, outbox, .. } = &self.origin;
        let notify =
            |method, uri| outbox.offer(Frame::notification(method, &Notice { meta, uri, notifications: None }));
        let tools = |generation, caller| self.dispatcher.pages().digest(generation, caller, revision);
        let unsure = !before.comparable;

        if interests.tools_list_changed
            && (unsure || tools(&before.generation, &before.caller) != tools(generation, caller))
        {
            notify("notifications/tools/list_changed", None);
        }
        if interests.prompts_list_changed && offers::prompt_list(&before.generation) != offers::prompt_list(generation)
        {
            notify("notifications/prompts/list_changed", None);
        }
        if interests.resources_list_changed
            && (unsure
                || offers::resource_lists(&before.generation, &before.caller)
                    != offers::resource_lists(generation, caller))
        {
            notify("notifications/resources/list_changed", None);
        }
        // Only reading a resource would show whether the reload has touched it, and that is the client's to decide.
        for uri in &interests.resource_subscriptions {
            notify("notifications/resources/updated", Some(uri));
        }
    }
}

impl Dispatcher {
    /// Keeps a peer informed from its `initialize` on, until its outbox drains.
    pub async fn announce(self, origin: Origin) {
        let (outbox, Some(peer)) = (origin.outbox.clone(), origin.peer.clone()) else { return };
        let mut watch = Watch { dispatcher: self, origin };
        loop {
            let before = tokio::select! {
                () = outbox.draining() => return,
                before = watch.reload() => before,
            };
            if let Some(revision) = peer.revision() {
                let everything = Interests {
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
    origin: Origin,
) -> Result<Handling, Error> {
    let asked: Option<Interests> =
        object(request.params.notifications, "notifications").map_err(Error::invalid_params)?;
    let mut interests = asked.ok_or_else(|| Error::invalid_params("`notifications` must say what to listen for."))?;
    if !origin.outbox.is_open() {
        return Err(Error::invalid_request("A subscription needs a stream: accept text/event-stream."));
    }
    let listed = origin.generation.resources(&origin.caller).into_iter().map(|resource| resource.uri);
    interests.resource_subscriptions = listed.filter(|uri| interests.resource_subscriptions.contains(uri)).collect();

    let (id, peer, outbox) = (request.id.to_owned(), origin.peer.clone(), origin.outbox.clone());
    let mut watch = Watch { dispatcher: dispatcher.clone(), origin };
    Ok(Handling::start(request.id, peer, async move {
        let meta = Some(Tag { subscription: &id });
        let agreed = Notice { meta, uri: None, notifications: Some(&interests) };
        outbox.send(Frame::notification("notifications/subscriptions/acknowledged", &agreed)).await;
        loop {
            tokio::select! {
                biased;
                () = outbox.draining() => break,
                before = watch.reload() => {
                    if !before.comparable {
                        break;
                    }
                    watch.tell(&before, &interests, revision, meta);
                }
            }
        }
        end(Tag { subscription: &id }, &watch.origin).await;
        None
    }))
}

/// The revision asks for a result and, where no stream of its own closes with it, for a cancellation too.
async fn end(tag: Tag<'_>, origin: &Origin) {
    let ended = Ended { result_type: "complete", meta: EndedMeta { tag, server: SERVER } };
    origin.outbox.send(Reply::result(tag.subscription, &ended).frame).await;
    if origin.peer.is_some() {
        let cancelled = Cancelled { meta: tag, request_id: tag.subscription };
        origin.outbox.send(Frame::notification("notifications/cancelled", &cancelled)).await;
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
    server: Server,
}
