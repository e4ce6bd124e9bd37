//! The credential for a description that cannot be fetched without one.

use http::HeaderMap;
use http::header::WWW_AUTHENTICATE;
use url::Url;

use super::assign::Given;
use super::key::{Key, Setup};
use super::placement::Placement;
use super::{Authorization, CredentialError, Credentials, Who};
use crate::config::{Api, Config, Credential, file};
use crate::openapi::Description;
use crate::secrets::Secrets;

impl Credentials {
    /// For a second try at `url`, which was refused with these headers. `None` where no credential may go there.
    ///
    /// The schemes are not known yet, so the API's default credential, or its only one, goes in `Authorization`.
    pub async fn for_description(
        api: &Api,
        url: &Url,
        refusal: &HeaderMap,
        secrets: &Secrets,
    ) -> Result<Option<Authorization>, CredentialError> {
        if api.base_url.as_ref().or(api.spec_url()).is_none_or(|service| service.origin() != url.origin()) {
            return Ok(None);
        }
        let mut shared = Given::of_api(api);
        shared.retain(|given| !given.is_personal());
        let only = shared.first().filter(|_| shared.len() == 1);
        let Some(given) = shared.iter().find(|given| given.is_default()).or(only) else { return Ok(None) };
        let placement = if wants_login(refusal, given.credential) { Placement::basic() } else { Placement::bearer() };
        let (config, description) = (&Config::default(), &Description::default());
        let setup = Setup { config, api, description, secrets, previous: &[] };
        let key = Key::new(given.clone().placed(None, placement), None, setup).map_err(CredentialError::Setting)?;
        let mut authorization = Authorization::none(secrets);
        key.add_to(&mut authorization, Who::default()).await?;
        Ok(Some(authorization))
    }
}

/// The server's challenge decides. Where it offers both or neither, `user:password` is a login.
fn wants_login(refusal: &HeaderMap, credential: &Credential) -> bool {
    let challenges = refusal.get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
    let schemes: Vec<_> =
        challenges.flat_map(|text| text.split(',')).filter_map(|part| part.split_whitespace().next()).collect();
    let offers = |name| schemes.iter().any(|scheme| scheme.eq_ignore_ascii_case(name));
    if offers("basic") != offers("bearer") {
        return offers("basic");
    }
    match credential {
        Credential::Value { secret, .. } => secret.expose().contains(':'),
        Credential::File { path, .. } => path.is_file() && file::read_text(path).is_ok_and(|text| text.contains(':')),
        Credential::FromHeader { .. } | Credential::OAuth(_) => false,
    }
}
