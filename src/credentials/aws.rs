//! AWS Signature Version 4, with keys from the standard variables or a profile.

use std::env;
use std::path::PathBuf;
use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings, UriPathNormalizationMode,
    sign,
};
use aws_sigv4::sign::v4::SigningParams;
use configparser::ini::Ini;
use http::HeaderValue;
use http::header::AUTHORIZATION;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use url::Url;

use super::error::AwsError;
use crate::config::{self, variables};
use crate::secrets::Secrets;
use crate::system::folders;
use crate::upstream::{Request, RequestBody, Signer, SigningError};

/// What S3 escapes in a key before it checks a signature.
const S3_KEY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

pub struct AwsSigner {
    settings: config::Aws,
    keys: Credentials,
}

impl AwsSigner {
    /// Reads the keys. Temporary ones are replaced in their file, so each call does this.
    pub fn new(settings: &config::Aws, secrets: &Secrets) -> Result<Self, AwsError> {
        let keys = match (variables::variable("AWS_ACCESS_KEY_ID")?, variables::variable("AWS_SECRET_ACCESS_KEY")?) {
            (Some(id), Some(secret)) => keys(&id, &secret, variables::variable("AWS_SESSION_TOKEN")?),
            (None, None) => profile_keys()?,
            _ => return Err(AwsError::HalfAPair),
        };
        [keys.secret_access_key()].into_iter().chain(keys.session_token()).for_each(|secret| secrets.learn(secret));
        Ok(Self { settings: settings.clone(), keys })
    }
}

impl Signer for AwsSigner {
    fn sign(&self, request: &mut Request) -> Result<(), SigningError> {
        let mut settings = SigningSettings::default();
        if self.settings.service == "s3" || self.settings.service.starts_with("s3-") {
            settings.percent_encoding_mode = PercentEncodingMode::Single;
            settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
            settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
            spell_as_s3_does(&mut request.url)?;
        }
        request.headers.remove(AUTHORIZATION);
        let identity = self.keys.clone().into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(&self.settings.region)
            .name(&self.settings.service)
            .time(SystemTime::now())
            .settings(settings)
            .build()?;
        // Proxies may change the other headers on the way.
        let is_signed =
            |name: &str| name.starts_with("x-amz-") || ["host", "content-type", "content-md5"].contains(&name);
        let headers = request.headers.iter().filter(|(name, _)| is_signed(name.as_str()));
        let headers = headers.map(|(name, value)| Ok((name.as_str(), str::from_utf8(value.as_bytes())?)));
        let headers = headers.collect::<Result<Vec<_>, SigningError>>()?;
        let body = match &request.body {
            None => SignableBody::empty(),
            Some(RequestBody::Whole(bytes)) => SignableBody::Bytes(bytes),
            Some(RequestBody::Streamed(body)) => {
                SignableBody::Precomputed(hex::encode(body.digest().ok_or("the upload has not been read")?))
            }
        };
        let signable = SignableRequest::new(request.method.as_str(), request.url.as_str(), headers.into_iter(), body)?;
        let (instructions, _) = sign(signable, &parameters.into())?.into_parts();
        for header in instructions.into_parts().0 {
            request.headers.insert(header.name(), HeaderValue::try_from(header.value())?);
        }
        Ok(())
    }
}

/// S3 decodes a path and escapes it anew, so the signature holds only for that spelling.
fn spell_as_s3_does(url: &mut Url) -> Result<(), AwsError> {
    let path = percent_encode(&percent_decode_str(url.path()).collect::<Vec<_>>(), S3_KEY).to_string();
    if path.split('/').any(|segment| segment == "." || segment == "..") {
        return Err(AwsError::DotSegment);
    }
    url.set_path(&path);
    Ok(())
}

fn keys(id: &str, secret: &str, session_token: Option<String>) -> Credentials {
    Credentials::new(id.trim(), secret.trim(), session_token.map(|token| token.trim().to_owned()), None, "tollbridge")
}

fn profile_keys() -> Result<Credentials, AwsError> {
    let profile = variables::variable("AWS_PROFILE")?.unwrap_or_else(|| "default".to_owned());
    let file = |variable, usual| {
        let named = env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
        named.or_else(|| Some(folders::home()?.join(".aws").join(usual))).filter(|path| path.exists())
    };
    for path in
        [file("AWS_SHARED_CREDENTIALS_FILE", "credentials"), file("AWS_CONFIG_FILE", "config")].into_iter().flatten()
    {
        let mut ini = Ini::new_cs();
        // The parser's own message could quote a key.
        ini.read(config::file::read_text(&path)?).map_err(|_| AwsError::Syntax(path))?;
        for section in [profile.clone(), format!("profile {profile}")] {
            // As for AWS's own tools, letter case counts in a profile's name and not in a key.
            let get = |wanted: &str| {
                let (_, value) =
                    ini.get_map_ref().get(&section)?.iter().find(|(key, _)| key.eq_ignore_ascii_case(wanted))?;
                value.clone().filter(|value| !value.is_empty())
            };
            if let Some((id, secret)) = get("aws_access_key_id").zip(get("aws_secret_access_key")) {
                return Ok(keys(&id, &secret, get("aws_session_token")));
            }
        }
    }
    Err(AwsError::NoKeys { profile })
}
