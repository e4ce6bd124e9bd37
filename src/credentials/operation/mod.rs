//! A login by one of the service's own operations, which answers with a token or sets cookies.

mod arguments;
mod reply;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderValue, Method, StatusCode};
use serde_json::{Map, Value};
use tokio::time::Instant;

pub use self::arguments::login_candidates;
use self::reply::TokenPlace;
use super::assign::accepts;
use super::cache::Token;
use super::error::{LoginFailure, SetupProblem, TokenError, explanation};
use super::placement::Placement;
use super::provider::Setup;
use crate::catalog::{self, Endpoint};
use crate::config::{self, Secret};
use crate::net::media_type::JSON;
use crate::openapi::{Description, SchemeKind, SecurityScheme};
use crate::secrets::Secrets;
use crate::text::nearest::did_you_mean;
use crate::upstream::{Authorization, Destinations, Request, Response, Session, Upstream, strip_user};

pub struct LoginOperation {
    name: String,
    upstream: Upstream,
    request: Request,
    /// Holds the password, where the operation takes that as Basic.
    authorization: Authorization,
    token: TokenPlace,
    /// Where a token goes that is no JWT, if the description has a scheme with a prefix of its own for those.
    opaque_placement: Option<Placement>,
    timeout: Duration,
}

impl LoginOperation {
    /// `scheme` is the one that the login was set for, if any.
    pub fn new(login: &config::Login, scheme: Option<&SecurityScheme>, setup: Setup) -> Result<Self, SetupProblem> {
        let Setup { config, api, description, secrets, .. } = setup;
        // The API's own upstream guards against a reload that moves it.
        let upstream = Upstream::new(api, description, &config.limits, true, &Destinations::default())?;
        let mut authorization = Authorization::none(secrets);
        let described = catalog::endpoints_where(config, api, description, |attributes| login.is_by(attributes));
        let endpoint = described.first();
        let (values, needs_basic) = arguments::fill(login, endpoint, description)?;
        arguments::keep_secrets(&values, endpoint, secrets);
        if let Some(user) = login.user.as_ref().filter(|_| needs_basic) {
            let placed = Placement::basic_login(user)?;
            placed.secrets.iter().for_each(|secret| secrets.keep(secret));
            placed.add_to(&mut authorization);
        }
        let request = match endpoint {
            Some(endpoint) => described_request(&upstream, endpoint, values, secrets)?,
            None => undescribed_request(login, &upstream, values, setup)?,
        };
        let with_prefix = |scheme: &&SecurityScheme| Placement::described_prefix(scheme).is_some();
        let opaque =
            description.schemes.iter().find(with_prefix).filter(|_| scheme.is_none() && login.prefix.is_none());
        Ok(Self {
            name: login.operation.clone(),
            upstream,
            request,
            authorization,
            token: TokenPlace::parse(login.token.as_deref())?,
            opaque_placement: opaque.map(Placement::for_token),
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
        let authorization = Authorization { session: Some(session.clone()), ..self.authorization.clone() };
        let response = self.send(&authorization, &session).await?;
        let (status, said) = (response.status, || explanation(&response.body, &authorization.secrets));
        if status.is_client_error() || status.is_server_error() {
            return Err(LoginFailure::Status { status, explanation: said() });
        }
        let found = self.token.find(&response, placement)?;
        // Where the scheme is a cookie and the service has set some, a token in the reply is for something else.
        let Some(token) = found.filter(|_| !(placement.is_cookie() && session.has_login_cookie())) else {
            return if reply::is_login_page(&response) {
                Err(LoginFailure::LoginPage)
            } else if session.has_login_cookie() && !reply::reports_failure(&response) {
                Ok(Token::of_cookies(session))
            } else {
                Err(LoginFailure::NoToken { status, hint: reply::outline(&response, &authorization.secrets) })
            };
        };
        let placement = self.opaque_placement.as_ref().filter(|_| !token.starts_with("eyJ")).unwrap_or(placement);
        Ok(Token::new(Secret::new(&token), asked_at, reply::lifetime(&response), placement)?.in_session(session))
    }

    /// A login form may itself want a CSRF cookie, which comes with its refusal or with its page.
    async fn send(&self, authorization: &Authorization, session: &Session) -> Result<Response, LoginFailure> {
        let deadline = Instant::now() + self.timeout;
        let response = self.upstream.send_login(&self.request, authorization, deadline).await?;
        // Laravel has 419 for it.
        if response.status != StatusCode::FORBIDDEN && response.status != 419 {
            return Ok(response);
        }
        if !session.has_csrf_cookie() && self.request.method != Method::GET {
            self.upstream.send_login(&Request::get(self.request.url.clone()), authorization, deadline).await?;
        }
        if !session.has_csrf_cookie() {
            return Ok(response);
        }
        Ok(self.upstream.send_login(&self.request, authorization, deadline).await?)
    }
}

fn described_request(
    upstream: &Upstream,
    endpoint: &Endpoint,
    arguments: Map<String, Value>,
    secrets: &Secrets,
) -> Result<Request, SetupProblem> {
    let unfit = |error: &dyn std::fmt::Display| SetupProblem::LoginArguments {
        operation: endpoint.name().to_owned(),
        problem: secrets.scrub(&error.to_string()).into_owned(),
    };
    let values = endpoint.bind(arguments).map_err(|error| unfit(&error))?;
    upstream.build(&endpoint.operation, &values).map_err(|error| unfit(&error))
}

/// Descriptions often leave the login out, so `POST /path` names any path on the service's origin. It gets JSON.
fn undescribed_request(
    login: &config::Login,
    upstream: &Upstream,
    arguments: Map<String, Value>,
    Setup { config, api, description, .. }: Setup,
) -> Result<Request, SetupProblem> {
    let service = upstream.base_url().or(api.spec_url());
    let url = service
        .zip(login.post_path())
        .and_then(|(service, path)| service.join(path).ok().filter(|url| url.origin() == service.origin()));
    let Some(mut url) = url else {
        let names = catalog::tool_names(config, api, description);
        let suggestion = did_you_mean(&login.operation, names.iter().flatten().map(String::as_str));
        return Err(SetupProblem::UnknownOperation { operation: login.operation.clone(), suggestion });
    };
    strip_user(&mut url);
    let headers = [ACCEPT, CONTENT_TYPE].into_iter().map(|name| (name, HeaderValue::from_static(JSON))).collect();
    Ok(Request { method: Method::POST, url, headers, body: Some(Value::Object(arguments).to_string().into()) })
}
