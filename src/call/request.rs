//! A request that has passed its checks. Nothing else can be sent, by a tool or by a step.

use url::{Url, form_urlencoded};

use super::files::Uploads;
use super::rules::{self, Breaches};
use super::{Api, CallError, Context, placeholders};
use crate::catalog::{Endpoint, Values, is_barred};
use crate::config::ToolAttributes;
use crate::openapi::{Location, SchemeKind};
use crate::upstream::{Download, Request};

pub struct PreparedRequest<'a> {
    /// The tool that was called, which for a step is not the endpoint's own.
    pub tool: &'a ToolAttributes,
    pub endpoint: &'a Endpoint,
    /// Which replies are streamed into a file.
    pub download: Option<Download>,
    /// For the result, on how the arguments were read.
    pub note: Option<String>,
    pub breaches: Breaches,
    request: Request,
}

impl<'a> PreparedRequest<'a> {
    /// Refuses a caller who lacks a credential of its own that the endpoint needs. That depends on no value, so a
    /// workflow asks it of all its steps before the first.
    pub fn admit(endpoint: &Endpoint, context: &Context) -> Result<(), CallError> {
        Ok(context.generation.api(endpoint.api).credentials.admit(&endpoint.operation, context.who())?)
    }

    /// `values` are coerced and valid.
    pub fn new(
        tool: &'a ToolAttributes,
        endpoint: &'a Endpoint,
        values: &mut Values<'_>,
        context: &Context,
    ) -> Result<Self, CallError> {
        let upstream = &context.generation.api(endpoint.api).upstream;
        let breaches = rules::check_request(endpoint, values, context)?;
        let uploads = Uploads::take(values, context)?;
        let mut request = upstream.build(&endpoint.operation, values)?;
        uploads.put_into(&mut request)?;
        if !endpoint.attributes.effect.is_read() {
            placeholders::refuse_in_write(&request, context)?;
        }
        let path = upstream.path_within(&endpoint.operation, &request);
        let mut others = context.generation.catalog().rivals(endpoint, path).into_iter();
        if let Some(other) = others.find(|other| is_guarded_more(other, tool, endpoint, context)) {
            let (path, operation) = (path.to_owned(), other.name().to_owned());
            return Err(CallError::OtherOperation { path, operation, request: request.into() });
        }
        Ok(Self { tool, endpoint, download: None, note: values.note(), breaches, request })
    }

    pub fn request(&self) -> &Request {
        &self.request
    }

    pub fn into_request(self) -> Request {
        self.request
    }

    /// For the next page of a list.
    pub fn set_query(&mut self, query: &str, context: &Context) -> Result<(), CallError> {
        if placeholders::is_masked(query) {
            return Err(CallError::MaskedLink);
        }
        rules::check_next_page(self.endpoint, &self.request.url, query, context)?;
        self.request.url.set_query(Some(query));
        Ok(())
    }

    /// With its credentials masked, and none fetched.
    pub fn curl(&self, context: &Context) -> String {
        let api = context.generation.api(self.endpoint.api);
        api.upstream.curl(&self.request, &api.credentials.outline(&self.endpoint.operation, context.who()))
    }
}

/// The query of the next page, unless `link` gives no new one. Only that is taken from a link, so that no reply can
/// steer a request to another path or host.
pub fn next_query(link: &str, current: &Url, api: &Api) -> Option<String> {
    // A key that the link repeats is added again when the request is sent, and must not be recorded before.
    let is_key = |pair: &str| {
        let name = form_urlencoded::parse(pair.as_bytes()).next().unwrap_or_default().0;
        let key = SchemeKind::ApiKey { location: Location::Query, name: name.into_owned() };
        api.description.schemes.iter().any(|scheme| scheme.kind == key)
    };
    let target = current.join(link).ok()?;
    let query = target.query()?.split('&').filter(|pair| !is_key(pair)).collect::<Vec<_>>().join("&");
    (!query.is_empty() && Some(query.as_str()) != current.query()).then_some(query)
}

/// A value in a path can turn one operation into another. That is harmless only where the caller could have called
/// the other as freely.
fn is_guarded_more(other: &Endpoint, tool: &ToolAttributes, own: &Endpoint, context: &Context) -> bool {
    let generation = &context.generation;
    let is_step = tool.names != own.attributes.names;
    let is_allowed = if is_step {
        context.caller.may_step(&other.attributes) && !is_barred(generation.config(), other.api, &other.attributes)
    } else {
        context.find(other.name()).is_some()
    };
    !is_allowed
        || other.attributes.effect > own.attributes.effect
        || generation.gate().guards_more(&context.caller, &other.attributes, &own.attributes)
}
