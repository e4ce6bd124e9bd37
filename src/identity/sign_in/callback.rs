//! A browser's return from the provider or from a service.

use super::browser::{Authorization, Connection, Flow, Purpose};
use super::message::{Fields, Request, Response, redirect};
use super::page::Page;
use super::provider::{Profile, ProviderError};
use super::record::{Code, Record};
use super::refusal::Refusal;
use super::tokens::{Digest, Token, TokenKind, now};
use super::{Endpoint, SignIn};
use crate::credentials::{CodeClient, Issued};
use crate::text::escape::Escaped;

const MAX_REPORT_LENGTH: usize = 200;

impl SignIn {
    pub(super) async fn callback(&self, request: &Request<'_>) -> Result<Response, Refusal> {
        let query = Fields::parse(request.query.as_bytes())?;
        let flow = self.flow(query.require("state")?, request.headers)?;
        let (outcome, back) = match &flow.purpose {
            Purpose::SignIn(asked) => (self.finish_sign_in(asked, &flow, &query).await, Some(&asked.back)),
            Purpose::Connect(link) if link.is_confirmed => (self.finish_connection(link, &flow, &query).await, None),
            Purpose::Connect(link) => (self.confirm_person(link, &flow, &query).await, None),
        };
        let mut response = match (outcome, back) {
            (Ok(response), _) => response,
            (Err(Refusal::Denied), Some(back)) => redirect(&back.refused(&Refusal::Denied, &self.issuer)?),
            (Err(refusal), back) => self.refusal_page(&refusal, back),
        };
        self.forget_flow(&flow, &mut response);
        Ok(response)
    }

    async fn finish_sign_in(&self, asked: &Authorization, flow: &Flow, query: &Fields) -> Result<Response, Refusal> {
        let (profile, issued) = self.who_returned(flow, query).await?;
        if self.role_of(&profile).is_none() {
            let name = profile.name(&self.settings);
            self.refusals.write(format_args!("the claims of {} match none of `sign_in.roles`", Escaped(&name)));
            return Err(Refusal::NoRole);
        }
        let person = self.people.id_of(&profile);
        let token = Token::new(TokenKind::Code, &person)?;
        let code = Code {
            digest: token.digest(),
            client: asked.client.clone(),
            redirect: Digest::of(&asked.back.redirect),
            challenge: asked.challenge.clone(),
            issued_at: now(),
        };
        let admit = |record: &mut Record| {
            let is_first = record.finish_flow(&flow.state);
            if is_first {
                record.vouch(profile.clone());
                record.hold(None, &issued);
                record.add_code(code.clone());
            }
            is_first
        };
        if !self.people.update_or_add(&profile, admit).await? {
            return Err(Refusal::OtherBrowser);
        }
        Ok(redirect(&asked.back.with(&[("code", &token.text)], &self.issuer)?))
    }

    /// Without this step, whoever was talked into opening another's link would give that other their account.
    async fn confirm_person(&self, link: &Connection, flow: &Flow, query: &Fields) -> Result<Response, Refusal> {
        let (profile, issued) = self.who_returned(flow, query).await?;
        let person = self.people.id_of(&profile);
        // New tokens may have ended the earlier ones, whoever's they are.
        let is_known = self.people.update(&person, |record| record.hold(None, &issued)).await?.is_some();
        if person != link.person {
            return Err(Refusal::OtherPerson);
        } else if !is_known {
            return Err(Refusal::UnknownLink);
        }
        let confirmed = Connection { person, service: link.service.clone(), is_confirmed: true };
        self.send_to(self.service(&link.service)?, Purpose::Connect(confirmed)).await
    }

    async fn finish_connection(&self, link: &Connection, flow: &Flow, query: &Fields) -> Result<Response, Refusal> {
        let service = &**self.service(&link.service)?;
        let issued = self.redeem(service, flow, query).await?;
        let connect = |record: &mut Record| {
            record.finish_flow(&flow.state).then(|| {
                // The earlier refresh token may be another account's.
                record.release(Some(service));
                record.hold(Some(service), &issued);
                record.profile.name(&self.settings)
            })
        };
        let name = self.people.update(&link.person, connect).await?.flatten().ok_or(Refusal::UnknownLink)?;
        tracing::info!("{} connected {}", Escaped(&name), service.name);
        Ok(Page::connected(&service.name, &self.settings).telling(http::StatusCode::OK, None))
    }

    async fn who_returned(&self, flow: &Flow, query: &Fields) -> Result<(Profile, Issued), Refusal> {
        let issued = self.redeem(&self.provider.client, flow, query).await?;
        Ok((self.provider.identify(&issued, flow.nonce().as_str()).await?, issued))
    }

    async fn redeem(&self, server: &CodeClient, flow: &Flow, query: &Fields) -> Result<Issued, Refusal> {
        if !server.accepts_issuer(query.get("iss")).await.map_err(ProviderError::from)? {
            return Err(ProviderError::OtherIssuer.into());
        }
        match query.get("error") {
            None => {}
            Some("access_denied") => return Err(Refusal::Denied),
            Some(error) => {
                let said = [error].into_iter().chain(query.get("error_description")).collect::<Vec<_>>().join(": ");
                let said: String = said.chars().take(MAX_REPORT_LENGTH).collect();
                return Err(ProviderError::Reported(Escaped(&said).to_string()).into());
            }
        }
        let (code, callback) = (query.require("code")?, self.url_of(Endpoint::Callback));
        Ok(server.redeem(code, &callback, &flow.verifier).await.map_err(ProviderError::from)?)
    }
}
