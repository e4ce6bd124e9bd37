//! A login by one of the service's own operations or pages, which answers with a token or sets cookies.

mod arguments;
mod csrf;
mod form;
mod reply;
mod request;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::Method;
use tokio::time::Instant;
use url::Url;

pub use self::arguments::{basic_logins, login_candidates};
use self::form::LoginForm;
use self::reply::TokenPlace;
use self::request::LoginRequest;
use super::assign::accepts;
use super::cache::Token;
use super::error::{LoginFailure, SetupProblem, TokenError, explanation};
use super::placement::Placement;
use super::provider::Setup;
use crate::config::{self, Secret};
use crate::openapi::{Description, SchemeKind, SecurityScheme};
use crate::secrets::Secrets;
use crate::upstream::{Authorization, Destinations, Request, Response, SendError, Session, Upstream};

pub struct LoginOperation {
    name: String,
    upstream: Upstream,
    request: LoginRequest,
    csrf_request: Option<Request>,
    token: TokenPlace,
    /// Where a token goes that is no JWT, if the description has a scheme with a prefix of its own for those.
    opaque_placement: Option<Placement>,
    secrets: Secrets,
    timeout: Duration,
}

impl LoginOperation {
    /// `scheme` is the one that the login was set for, if any.
    pub fn new(login: &config::Login, scheme: Option<&SecurityScheme>, setup: Setup) -> Result<Self, SetupProblem> {
        let Setup { config, api, description, secrets, .. } = setup;
        // The API's own upstream guards against a reload that moves it.
        let upstream = Upstream::new(api, description, &config.limits, true, &Destinations::default())?;
        let with_prefix = |scheme: &&SecurityScheme| Placement::described_prefix(scheme).is_some();
        let opaque =
            description.schemes.iter().find(with_prefix).filter(|_| scheme.is_none() && login.prefix.is_none());
        Ok(Self {
            name: login.operation.clone(),
            request: LoginRequest::new(login, &upstream, setup)?,
            csrf_request: csrf::request(&upstream, setup),
            upstream,
            token: TokenPlace::parse(login.token.as_deref())?,
            opaque_placement: opaque.map(Placement::for_token),
            secrets: secrets.clone(),
            timeout: api.timeout,
        })
    }

    /// Where its token goes: to a bearer scheme, or else to the one that most operations accept.
    pub fn default_placement(description: &Description) -> Placement {
        let rank = |scheme: &&SecurityScheme| {
            let accepted = description.operations.iter().filter(|operation| accepts(operation, &scheme.name)).count();
            let placement = Placement::for_token(scheme);
            (!placement.is_cookie(), placement == Placement::bearer(), accepted)
        };
        let takes_token = |scheme: &&SecurityScheme| !matches!(scheme.kind, SchemeKind::Basic | SchemeKind::MutualTls);
        let best = description.schemes.iter().rev().filter(takes_token).max_by_key(rank);
        best.map_or_else(Placement::bearer, Placement::for_token)
    }

    pub async fn fetch(&self, placement: &Placement) -> Result<Token, TokenError> {
        self.log_in(placement).await.map_err(|cause| TokenError::Login { operation: self.name.clone(), cause })
    }

    async fn log_in(&self, placement: &Placement) -> Result<Token, LoginFailure> {
        let (session, asked_at) = (Arc::<Session>::default(), SystemTime::now());
        let mut authorization = Authorization { session: Some(session.clone()), ..Authorization::none(&self.secrets) };
        let response = self.submit(authorization.clone(), &session).await?;
        let token = self.read(&response, placement, asked_at, &session)?;
        token.placed.add_to(&mut authorization);
        token.placed.secrets.iter().for_each(|secret| self.secrets.learn(secret));
        self.fetch_csrf_token(&authorization, &session).await?;
        Ok(if session.has_csrf_token() { token.renewed_within(csrf::TOKEN_LIFETIME) } else { token })
    }

    async fn submit(&self, mut authorization: Authorization, session: &Session) -> Result<Response, LoginFailure> {
        let request = match &self.request {
            LoginRequest::Page(page) => {
                let (response, reached) = self.send(&page.request(), &authorization).await?;
                return Ok(self.send(&page.submission(&response, &reached)?, &authorization).await?.0);
            }
            LoginRequest::Ready(request, basic) => {
                if let Some(basic) = basic {
                    basic.add_to(&mut authorization);
                }
                request
            }
        };
        let (response, _) = self.send(request, &authorization).await?;
        if request.method == Method::GET || !reply::may_want_csrf_token(&response) {
            return Ok(response);
        }
        // The login's own CSRF token comes from an operation, with the refusal, or with the page.
        self.fetch_csrf_token(&authorization, session).await?;
        let has_token = || session.has_csrf_cookie() || session.has_csrf_token();
        if !has_token() {
            self.send(&Request::get(request.url.clone()), &authorization).await?;
        }
        Ok(if has_token() { self.send(request, &authorization).await?.0 } else { response })
    }

    fn read(
        &self,
        response: &Response,
        placement: &Placement,
        asked_at: SystemTime,
        session: &Arc<Session>,
    ) -> Result<Token, LoginFailure> {
        let status = response.status;
        if status.is_client_error() || status.is_server_error() {
            return Err(LoginFailure::Status { status, explanation: explanation(&response.body, &self.secrets) });
        }
        let found = self.token.find(response, placement)?;
        // Where the scheme is a cookie and the service has set some, a token in the reply is for something else.
        let Some(token) = found.filter(|_| !(placement.is_cookie() && session.has_login_cookie())) else {
            // A form that was refused comes back with 200, and often with a cookie.
            return if LoginForm::find(&response.body).is_some() {
                Err(LoginFailure::LoginPage)
            } else if session.has_login_cookie() && !reply::reports_failure(response) {
                Ok(Token::of_cookies(session.clone()))
            } else {
                Err(LoginFailure::NoToken { status, hint: reply::outline(response, &self.secrets) })
            };
        };
        let placement = self.opaque_placement.as_ref().filter(|_| !token.starts_with("eyJ")).unwrap_or(placement);
        Ok(Token::new(Secret::new(&token), asked_at, reply::lifetime(response), placement)?.in_session(session.clone()))
    }

    /// A user who may not have one can still read, so a refusal does not fail the login.
    async fn fetch_csrf_token(&self, authorization: &Authorization, session: &Session) -> Result<(), SendError> {
        let Some(request) = &self.csrf_request else { return Ok(()) };
        let (response, _) = self.send(request, authorization).await?;
        if let Some((name, token)) = csrf::header(&response) {
            self.secrets.learn(&String::from_utf8_lossy(token.as_bytes()));
            session.set_csrf_token(name, token);
        }
        Ok(())
    }

    async fn send(&self, request: &Request, authorization: &Authorization) -> Result<(Response, Url), SendError> {
        self.upstream.send_login(request, authorization, Instant::now() + self.timeout).await
    }
}

/// Reads a reply in each way that a login does, for the fuzzer.
#[cfg(any(test, fuzzing))]
pub fn read_login_reply(body: &[u8]) {
    let response = Response { body: body.to_vec().into(), ..Response::default() };
    _ = LoginForm::find(body).map(|form| form.fill(None));
    _ = TokenPlace::Usual.find(&response, &Placement::bearer());
    _ = (csrf::header(&response), reply::lifetime(&response), reply::outline(&response, &Secrets::default()));
}
