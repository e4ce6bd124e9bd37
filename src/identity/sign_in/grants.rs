//! The token endpoint, and revocation (RFC 7009).

use std::sync::Arc;

use http::StatusCode;
use serde_json::json;

use super::SignIn;
use super::clients::authenticate;
use super::message::{self, Fields, Request, Response};
use super::record::{Code, Grant, Record};
use super::refusal::Refusal;
use super::renewal::RenewalError;
use super::tokens::{Digest, Token, TokenKind, now};
use crate::config;
use crate::text::escape::Escaped;

/// RFC 7636 has no shorter verifier, which could be guessed from its challenge.
const MIN_VERIFIER_LENGTH: usize = 43;

/// The tokens of one answer.
struct Pair {
    access: Token,
    refresh: Token,
}

impl SignIn {
    pub(super) async fn token(self: &Arc<Self>, request: &Request<'_>) -> Result<Response, Refusal> {
        let form = Fields::parse(request.body)?;
        let client = authenticate(request, &form)?;
        self.check_resource(&form)?;
        let (Pair { access, refresh }, expires_at) = match form.require("grant_type")? {
            "authorization_code" => self.redeem_code(&client, &form).await?,
            "refresh_token" => self.refresh(&client, &form).await?,
            _ => return Err(Refusal::GrantType),
        };
        let body = json!({
            "access_token": access.text,
            "token_type": "Bearer",
            "expires_in": expires_at.saturating_sub(now()).max(1),
            "refresh_token": refresh.text,
        });
        Ok(message::json(StatusCode::OK, &body))
    }

    async fn redeem_code(&self, client: &Digest, form: &Fields) -> Result<(Pair, u64), Refusal> {
        let token = Token::parse(TokenKind::Code, form.require("code")?).ok_or(Refusal::Code)?;
        let (digest, verifier) = (token.digest(), form.require("code_verifier")?);
        let is_shown = |code: &Code| {
            code.digest == digest
                && code.client.id == *client
                && form.get("redirect_uri").is_none_or(|redirect| code.redirect == Digest::of(redirect))
                && verifier.len() >= MIN_VERIFIER_LENGTH
                && code.challenge == Digest::of(verifier)
        };
        let pair = Pair::with(Token::new(TokenKind::Refresh, &token.person)?)?;
        let redeem = |record: &mut Record| {
            // A code that is redeemed twice has been stolen, and either of the two may be the thief.
            record.take_grant(|grant| is_shown(&grant.code));
            let code = record.take_code(&digest).filter(is_shown)?;
            let names = (record.profile.name(&self.settings), code.client.name.clone());
            Some((self.issue(record, Grant::new(code, &pair.refresh), &pair), names))
        };
        let redeemed = self.people.update(&token.person, redeem).await?.flatten();
        let (expires_at, (name, client)) = redeemed.ok_or(Refusal::Code)?;
        tracing::info!("{} signed in from {client}", Escaped(&name));
        Ok((pair, expires_at))
    }

    /// The provider is asked first, so a token is not spent where that fails.
    async fn refresh(self: &Arc<Self>, client: &Digest, form: &Fields) -> Result<(Pair, u64), Refusal> {
        let token = Token::parse(TokenKind::Refresh, form.require("refresh_token")?).ok_or(Refusal::Ended)?;
        let is_meant = |grant: &Grant| grant.has_issued(&token) && grant.code.client.id == *client;
        let record = self.people.get(&token.person).await?.ok_or(Refusal::Ended)?;
        if record.grants.iter().find(|grant| is_meant(grant)).ok_or(Refusal::Ended)?.refresh == token.digest() {
            match self.renew(&token.person, None, None).await {
                Err(RenewalError::Ended) => return Err(Refusal::Ended),
                Err(_) if vouched_until(&record) <= now() => return Err(Refusal::ProviderDown),
                _ => {}
            }
        }

        let pair = Pair::with(token.successor()?)?;
        let rotate = |record: &mut Record| {
            let grant = record.take_grant(is_meant)?;
            Some(if grant.refresh != token.digest() {
                Err((record.profile.name(&self.settings), "a refresh token was used twice"))
            } else if self.role_of(&record.profile).is_none() {
                Err((record.profile.name(&self.settings), "their claims match no role any more"))
            } else {
                Ok(self.issue(record, grant, &pair))
            })
        };
        match self.people.update(&token.person, rotate).await?.flatten().ok_or(Refusal::Ended)? {
            Ok(expires_at) => Ok((pair, expires_at)),
            Err((name, cause)) => {
                tracing::warn!("{} is signed out of a client, since {cause}", Escaped(&name));
                Err(Refusal::Ended)
            }
        }
    }

    /// Gives the access token's expiry.
    fn issue(&self, record: &mut Record, grant: Grant, pair: &Pair) -> u64 {
        let expires_at = vouched_until(record).min(now() + self.settings.token_lifetime().as_secs());
        record.add_grant(grant.rotated(&pair.refresh, &pair.access, expires_at));
        expires_at
    }

    /// Either token ends the whole grant. The answer does not say whether there was one.
    pub(super) async fn revoke(&self, request: &Request<'_>) -> Result<Response, Refusal> {
        let form = Fields::parse(request.body)?;
        let (client, text) = (authenticate(request, &form)?, form.require("token")?);
        if let Some(token) = Token::parse(TokenKind::Refresh, text).or_else(|| Token::parse(TokenKind::Access, text)) {
            let holds_it = |grant: &Grant| grant.has_issued(&token) || grant.expiry_of(&token.digest()).is_some();
            let end =
                |record: &mut Record| record.take_grant(|grant| grant.code.client.id == client && holds_it(grant));
            self.people.update(&token.person, end).await?;
        }
        Ok(message::json(StatusCode::OK, &json!({})))
    }
}

impl Pair {
    fn with(refresh: Token) -> Result<Self, Refusal> {
        Ok(Self { access: Token::new(TokenKind::Access, &refresh.person)?, refresh })
    }
}

/// No access token outlasts this, whether or not the provider could be asked since.
fn vouched_until(record: &Record) -> u64 {
    record.vouched_at + config::SignIn::MAX_TOKEN_LIFETIME.as_secs()
}
