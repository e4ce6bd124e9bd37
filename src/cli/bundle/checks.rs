//! What must stay out of a bundle: secrets, and settings that work only on this machine.

use super::error::BundleError;
use crate::config::{self, Config, Credential, Flags, Grant, variables};
use crate::secrets::Secrets;
use crate::text::encoding;

/// Refuses the settings that hold a secret, or that no answer could make work on another machine.
pub fn settings(flags: &Flags, config: &Config) -> Result<(), BundleError> {
    if flags.headers.iter().any(|header| variables::names_in(header).next().is_none()) {
        return Err(BundleError::LiteralHeader);
    }
    if !config.callers.is_empty() || !config.jwt.is_empty() || config.sign_in.is_some() {
        return Err(BundleError::NotPortable("`callers`, `jwt` or `sign_in`"));
    } else if config.store.is_some() || config.limits.redis.is_some() {
        return Err(BundleError::NotPortable("a `store` or Redis"));
    }
    let values: Vec<_> = config.variables.iter().filter_map(|name| config::variable(name).ok()?).collect();
    for api in config.apis.values() {
        if api.socket.is_some() {
            return Err(BundleError::NotPortable("a socket"));
        } else if api.tls.cert.is_some() {
            return Err(BundleError::NotPortable("a client certificate"));
        }
        for (key, credential) in &api.auth {
            let secret = match credential {
                Credential::File { .. } => return Err(BundleError::NotPortable("a credential from a `file`")),
                Credential::FromHeader { .. } => return Err(BundleError::NotPortable("`from_header`")),
                Credential::Value { secret, .. } => Some(secret),
                Credential::Password(user) => Some(&user.password),
                Credential::Login(login) => login.user.as_ref().map(|user| &user.password),
                Credential::OAuth(oauth) => match &oauth.grant {
                    Grant::Login => return Err(BundleError::NotPortable("a credential from `tollbridge login`")),
                    Grant::Password(user) => Some(&user.password),
                    _ => oauth.client_secret.as_ref(),
                },
                _ => None,
            };
            // The search of the packed files passes over short secrets, so they are caught here.
            if secret.is_some_and(|secret| !values.iter().any(|value| secret.expose().contains(value.trim()))) {
                return Err(BundleError::LiteralCredential(format!("apis.{}.auth.{key}", api.name)));
            }
        }
    }
    Ok(())
}

/// Refuses a file that holds a secret of this configuration, in whatever encoding it was saved.
pub fn files(files: &[(&str, &[u8])], config: &Config, secrets: &Secrets) -> Result<(), BundleError> {
    // No audit file was opened, so its key is not known yet.
    if let Some(key) = config.audit.as_ref().and_then(|audit| audit.key.as_ref()) {
        secrets.keep(key.expose());
    }
    for &(name, bytes) in files {
        let text = encoding::decode(bytes, None).text;
        if secrets.scrub(&text) != text {
            return Err(BundleError::HoldsSecret(name.to_owned()));
        }
    }
    Ok(())
}
