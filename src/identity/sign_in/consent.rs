//! The way to the provider: a request is checked, the person is asked, and only their yes leads on.
//!
//! The question is asked every time. The provider knows all clients as one, and so would let any in on the strength of
//! an earlier consent to another.

use url::Url;

use super::browser::{Authorization, Connection, Flow, Purpose, WayBack};
use super::clients::Client;
use super::message::{Fields, Request, Response, redirect};
use super::page::Page;
use super::refusal::Refusal;
use super::tokens::{Digest, PersonId};
use super::{Endpoint, SignIn};
use crate::credentials::CodeClient;
use crate::net::address::is_loopback;

/// As JSON. It travels in a cookie, and browsers keep none of over 4096 bytes.
const MAX_STATE_LENGTH: usize = 1500;

impl SignIn {
    pub(super) async fn authorize(&self, request: &Request<'_>) -> Result<Response, Refusal> {
        let query = Fields::parse(request.query.as_bytes())?;
        let id = query.require("client_id")?;
        let (client, publisher) = match (&self.documents, Url::parse(id)) {
            (Some(documents), Ok(url)) => (documents.client(id).await?, Some(url)),
            _ => (Client::registered(id).ok_or(Refusal::UnknownClient)?, None),
        };
        let redirect_uri = client.redirect(query.get("redirect_uri"), &self.settings.redirect_schemes)?;
        let destination = Url::parse(redirect_uri).map_err(|_| Refusal::OtherRedirect)?;
        let back = WayBack { redirect: redirect_uri.to_owned(), state: query.get("state").map(str::to_owned) };
        if serde_json::to_string(&back.state).is_ok_and(|state| state.len() > MAX_STATE_LENGTH) {
            return Err(Refusal::LongState(MAX_STATE_LENGTH));
        }
        let challenge = match self.challenge_of(&query) {
            Ok(challenge) => challenge,
            Err(refusal) if is_loopback(&destination) => return Ok(redirect(&back.refused(&refusal, &self.issuer)?)),
            // Anybody can register any address, so nobody is sent to another site unasked.
            Err(refusal) => return Ok(self.refusal_page(&refusal, Some(&back))),
        };

        let client = client.label(id);
        let page = Page::sign_in(&client.name, publisher.as_ref(), &destination, &self.settings);
        self.ask(page, &Purpose::SignIn(Authorization { client, back, challenge }), request)
    }

    fn challenge_of(&self, query: &Fields) -> Result<Digest, Refusal> {
        if query.require("response_type")? != "code" {
            return Err(Refusal::ResponseType);
        }
        self.check_resource(query)?;
        let challenge = query.get("code_challenge").filter(|_| query.get("code_challenge_method") == Some("S256"));
        challenge.and_then(Digest::parse).ok_or(Refusal::Challenge)
    }

    /// The page behind a link to connect a service. The link proves nothing: the provider will say who opened it.
    pub(super) fn connect(&self, request: &Request) -> Result<Response, Refusal> {
        let query = Fields::parse(request.query.as_bytes())?;
        let service = self.service(query.require("service")?)?;
        let person = PersonId::parse(query.require("for")?).ok_or(Refusal::UnknownLink)?;
        let connection = Connection { person, service: service.id.clone(), is_confirmed: false };
        self.ask(Page::connect(service, &self.settings), &Purpose::Connect(connection), request)
    }

    fn ask(&self, page: Page, purpose: &Purpose, request: &Request) -> Result<Response, Refusal> {
        self.with_form(purpose, request.headers, |sealed| page.asking(&self.url_of(Endpoint::Consent), sealed))
    }

    pub(super) async fn consent(&self, request: &Request<'_>) -> Result<Response, Refusal> {
        let form = Fields::parse(request.body)?;
        match (self.open_form(form.require("request")?, request.headers)?, form.get("answer")) {
            (purpose, Some("allow")) => self.send_to(&self.provider.client, purpose).await,
            (Purpose::SignIn(asked), _) => Ok(redirect(&asked.back.refused(&Refusal::Denied, &self.issuer)?)),
            (Purpose::Connect(_), _) => Err(Refusal::Denied),
        }
    }

    pub(super) async fn send_to(&self, server: &CodeClient, purpose: Purpose) -> Result<Response, Refusal> {
        let flow = Flow::new(purpose)?;
        let (callback, challenge, nonce) = (self.url_of(Endpoint::Callback), Digest::of(&flow.verifier), flow.nonce());
        let url = server.authorization_url(&callback, &flow.state, challenge.as_str(), nonce.as_str()).await;
        let mut response = redirect(&url.map_err(|error| Refusal::Provider(error.into()))?);
        self.keep_flow(&flow, &mut response)?;
        Ok(response)
    }
}
