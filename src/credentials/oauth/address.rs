//! Where an OAuth client's endpoints are: in the configuration, or else in the description.

use url::Url;

use crate::config::{Api, OAuth, Setting, Source};
use crate::openapi::{Description, SchemeKind, SecurityScheme};

pub struct Addresses {
    pub token: Url,
    pub authorization: Option<Url>,
}

impl Addresses {
    pub fn of(
        oauth: &OAuth,
        scheme: Option<&SecurityScheme>,
        api: &Api,
        description: &Description,
    ) -> Result<Self, String> {
        let (token, authorization) = match scheme.map(|scheme| &scheme.kind) {
            Some(SchemeKind::OAuth { token_url, authorization_url }) => {
                (token_url.as_ref(), authorization_url.as_ref())
            }
            _ => (None, None),
        };
        let source = description.source.as_ref().and_then(Source::url);
        let server = server(api, description, source);
        let resolve = |text: &String| {
            let url = Url::options().base_url(server.as_ref()).parse(text).ok()?;
            <Url as Setting>::parse(url.as_str()).ok()
        };
        let authorization = oauth.authorization_url.clone().or_else(|| resolve(authorization?));
        if let Some(token) = oauth.token_url.clone() {
            return Ok(Self { token, authorization });
        }
        let token = token.and_then(resolve).ok_or("the description names no token endpoint for it; set `token_url`")?;
        // Whoever can change a description on the web could otherwise collect the client's secret.
        if source.is_some() && !source.into_iter().chain(&api.base_url).any(|known| known.origin() == token.origin()) {
            return Err(format!(
                "the description's token endpoint is on another origin; if it is right, set `token_url: {token}`"
            ));
        }
        Ok(Self { token, authorization })
    }
}

/// What a relative address is relative to.
fn server(api: &Api, description: &Description, source: Option<&Url>) -> Option<Url> {
    let described = description
        .servers
        .first()
        .and_then(|server| Url::options().base_url(api.base_url.as_ref().or(source)).parse(&server.0).ok());
    let mut server = match (&api.base_url, described) {
        (Some(base), Some(described)) if base.path() == "/" => base.join(described.path()).ok()?,
        (Some(base), _) => base.clone(),
        (None, described) => described.or_else(|| source?.join("/").ok())?,
    };
    server.path_segments_mut().ok()?.pop_if_empty().push("");
    Some(server)
}
