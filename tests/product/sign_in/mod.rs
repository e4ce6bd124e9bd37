//! Sign-in: the authorization server, and each person's own credentials.

mod clients;
mod consent;
mod credentials;
mod provider;
mod settings;
mod tokens;
mod visitors;

use serde_json::{Value, json};

use self::provider::Provider;
use self::visitors::{App, Browser};
use crate::support::{Client, Command, Fetched, MODERN, Scratch, Server, Service};

/// The visitors send what is meant for this address to the server on loopback, as a proxy in front of it would.
const PUBLIC: &str = "https://tools.example";
const KEY: &str = "0123456789abcdefghijklmnopqrstuv";
const SIGNED_IN: &str = "apis: {notes: {$API, auth: {default: {signed_in: true}}}}";

/// A server with its provider and its service.
struct Company {
    server: Server,
    command: Command,
    provider: Provider,
    api: Service,
    scratch: Scratch,
}

impl Company {
    async fn start() -> Self {
        Self::with("", SIGNED_IN).await
    }

    /// `settings` go under `sign_in`, and `rest` beside it.
    async fn with(settings: &str, rest: &str) -> Self {
        Self::in_folder(Scratch::new(), settings, rest).await
    }

    async fn in_folder(scratch: Scratch, settings: &str, rest: &str) -> Self {
        let (provider, api) = (Provider::start(), Service::start());
        let command = scratch.configured(&api, &configuration(provider.url(), settings, rest));
        Self { server: command.http().await, command, provider, api, scratch }
    }

    fn browser(&self, user: &'static str) -> Browser {
        Browser::new(&self.server, user)
    }

    async fn app(&self) -> App {
        App::register(&self.server).await
    }

    /// A new client, and its tokens for this person.
    async fn sign_in(&self, user: &'static str) -> (App, Value) {
        let app = self.app().await;
        let back = self.browser(user).follow(&app.start(&[])).await;
        let tokens = app.redeem(&back.field("code"), &[]).await.json();
        assert!(tokens["access_token"].is_string(), "{tokens}");
        (app, tokens)
    }

    /// The `Authorization` that the service gets for a call with these tokens.
    async fn sent_for(&self, tokens: &Value) -> String {
        caller(&self.server, tokens).call("list_notes", json!({})).await.ok();
        self.api.last().header("authorization").unwrap().to_owned()
    }

    async fn status(&self, tokens: &Value) -> u16 {
        knock(&self.server, tokens).await.status
    }
}

fn configuration(provider: &str, settings: &str, rest: &str) -> String {
    format!(
        "sign_in: {{public_url: '{PUBLIC}', issuer: '{provider}', client_id: bridge, client_secret: the-client-secret, \
         {settings}}}\nstate_key: {KEY}\nstore: store.db\n{rest}\n"
    )
}

fn caller(server: &Server, tokens: &Value) -> Client {
    server.client().revision(MODERN).bearer(tokens["access_token"].as_str().unwrap())
}

async fn knock(server: &Server, tokens: &Value) -> Fetched {
    let mut client = caller(server, tokens);
    let message = client.message("tools/list", json!({}));
    client.post(&message, &[]).await
}

/// The OAuth error of a reply.
#[track_caller]
fn error(reply: &Fetched) -> String {
    reply.json()["error"].as_str().unwrap_or_else(|| panic!("no error: {reply:?}")).to_owned()
}
