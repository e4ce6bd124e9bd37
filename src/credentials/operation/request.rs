//! What a login sends: a described operation, JSON to a path that is not described, or the form of a page.

use http::header::{ACCEPT, CONTENT_TYPE, REFERER};
use http::{HeaderMap, HeaderValue, Method};
use serde_json::{Map, Value};
use url::{Url, form_urlencoded};

use super::arguments;
use super::form::LoginForm;
use crate::catalog::{self, Endpoint};
use crate::config::{self, User};
use crate::credentials::error::{LoginFailure, SetupProblem};
use crate::credentials::placement::{Placed, Placement};
use crate::credentials::provider::Setup;
use crate::net::media_type::{FORM, JSON};
use crate::secrets::Secrets;
use crate::text::nearest::did_you_mean;
use crate::upstream::{Request, Response, Upstream, strip_user};

const HTML: &str = "text/html, */*;q=0.8";

pub enum LoginRequest {
    /// With the password, where the operation takes that as Basic.
    Ready(Request, Option<Placed>),
    Page(LoginPage),
}

/// Its form is read anew for each login.
pub struct LoginPage {
    url: Url,
    user: Option<User>,
    arguments: Map<String, Value>,
}

impl LoginRequest {
    pub fn new(login: &config::Login, upstream: &Upstream, setup: Setup) -> Result<Self, SetupProblem> {
        let Setup { config, api, description, secrets, .. } = setup;
        let described = catalog::endpoints_where(config, api, description, |attributes| login.is_by(attributes));
        let endpoint = described.first();
        let (values, needs_basic) = arguments::fill(login, endpoint, description)?;
        arguments::keep_secrets(&values, endpoint, secrets);
        if let Some(endpoint) = endpoint {
            let basic = login.user.as_ref().filter(|_| needs_basic).map(Placement::basic_login).transpose()?;
            basic.iter().flat_map(|basic| &basic.secrets).for_each(|secret| secrets.keep(secret));
            return Ok(Self::Ready(described_request(upstream, endpoint, values, secrets)?, basic));
        }
        let url = undescribed_url(login, upstream, setup)?;
        if login.is_page() {
            return Ok(Self::Page(LoginPage { url, user: login.user.clone(), arguments: login.arguments.clone() }));
        }
        Ok(Self::Ready(post(url, JSON, JSON, Value::Object(values).to_string()), None))
    }
}

impl LoginPage {
    pub fn request(&self) -> Request {
        let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(HTML))]);
        Request { headers, ..Request::get(self.url.clone()) }
    }

    /// Submits the form in `page`, which was found at `reached`. The password goes to the service's origin alone.
    pub fn submission(&self, page: &Response, reached: &Url) -> Result<Request, LoginFailure> {
        let form = LoginForm::find(&page.body).ok_or(LoginFailure::NoForm(page.status))?;
        let is_own = |url: &Url| url.origin() == self.url.origin();
        let action = reached.join(&form.action).ok().filter(|action| is_own(action) && is_own(reached));
        let mut action = action.ok_or(LoginFailure::ForeignForm)?;
        strip_user(&mut action);
        action.set_fragment(None);
        let mut fields = form.fill(self.user.as_ref());
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        fields.extend(self.arguments.iter().map(|(name, value)| (name.clone(), text(value))));
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let mut request = post(action, HTML, FORM, body);
        request.headers.extend(reached.as_str().parse().ok().map(|page| (REFERER, page)));
        Ok(request)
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

/// Descriptions often leave the login out, so it may be any path on the service's origin.
fn undescribed_url(
    login: &config::Login,
    upstream: &Upstream,
    Setup { config, api, description, .. }: Setup,
) -> Result<Url, SetupProblem> {
    let service = upstream.base_url().or(api.spec_url());
    let url = service
        .zip(login.path())
        .and_then(|(service, path)| service.join(path).ok().filter(|url| url.origin() == service.origin()));
    let Some(mut url) = url else {
        let names = catalog::tool_names(config, api, description);
        let suggestion = did_you_mean(&login.operation, names.iter().flatten().map(String::as_str));
        return Err(SetupProblem::UnknownOperation { operation: login.operation.clone(), suggestion });
    };
    strip_user(&mut url);
    Ok(url)
}

fn post(url: Url, accept: &'static str, media_type: &'static str, body: String) -> Request {
    let headers = [(ACCEPT, accept), (CONTENT_TYPE, media_type)];
    let headers = headers.into_iter().map(|(name, value)| (name, HeaderValue::from_static(value))).collect();
    Request { method: Method::POST, url, headers, body: Some(body.into()) }
}
