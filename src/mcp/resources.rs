//! The methods that list resources.

use std::borrow::Cow;

use serde::Serialize;

use super::frame::line;
use super::listing::only_page;
use super::message::Request;
use super::params::required_text;
use super::{Error, Revision, RpcResponse};
use crate::call::{self, Context, Resource};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ListedResource {
    #[serde(flatten)]
    address: Address,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mime_type: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Address {
    Uri(String),
    UriTemplate(String),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum List {
    Resources(Vec<ListedResource>),
    ResourceTemplates(Vec<ListedResource>),
}

pub fn list(request: &Request<'_>, revision: Revision, context: &Context) -> Result<RpcResponse, Error> {
    only_page(List::Resources(listed(call::resources(context), Address::Uri)), request, revision)
}

pub fn templates(request: &Request<'_>, revision: Revision, context: &Context) -> Result<RpcResponse, Error> {
    let templates = listed(call::resource_templates(context), Address::UriTemplate);
    only_page(List::ResourceTemplates(templates), request, revision)
}

/// Both lists, to compare across a reload.
pub fn snapshot(context: &Context) -> Vec<u8> {
    let (resources, templates) = (call::resources(context), call::resource_templates(context));
    line(&[listed(resources, Address::Uri), listed(templates, Address::UriTemplate)], 0)
}

fn listed(resources: Vec<Resource>, address: fn(String) -> Address) -> Vec<ListedResource> {
    let listed = resources.into_iter().map(|resource| ListedResource {
        address: address(resource.uri),
        name: resource.name,
        description: resource.description,
        mime_type: resource.media_type,
    });
    listed.collect()
}

/// The request's `uri`, which has to be that of a listed resource.
pub fn listed_uri<'a>(request: &Request<'a>, revision: Revision, context: &Context) -> Result<Cow<'a, str>, Error> {
    let uri = required_text(request.params.uri, "uri")?;
    let listed = call::resources(context).iter().any(|resource| resource.uri == uri);
    if listed { Ok(uri) } else { Err(Error::unknown_resource(&uri, revision)) }
}
