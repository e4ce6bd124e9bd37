//! Public keys as JWKs, and the signatures that they check. There is no symmetric algorithm to be tricked into.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::signature::{self, RsaParameters, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::text::utf8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    Rs256,
    Rs384,
    Rs512,
    Ps256,
    Ps384,
    Ps512,
    Es256,
    Es384,
    Ed25519,
}

impl Algorithm {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "RS256" => Self::Rs256,
            "RS384" => Self::Rs384,
            "RS512" => Self::Rs512,
            "PS256" => Self::Ps256,
            "PS384" => Self::Ps384,
            "PS512" => Self::Ps512,
            "ES256" => Self::Es256,
            "ES384" => Self::Es384,
            "EdDSA" | "Ed25519" => Self::Ed25519,
            _ => return None,
        })
    }

    fn rsa(self) -> Option<&'static RsaParameters> {
        Some(match self {
            Self::Rs256 => &signature::RSA_PKCS1_2048_8192_SHA256,
            Self::Rs384 => &signature::RSA_PKCS1_2048_8192_SHA384,
            Self::Rs512 => &signature::RSA_PKCS1_2048_8192_SHA512,
            Self::Ps256 => &signature::RSA_PSS_2048_8192_SHA256,
            Self::Ps384 => &signature::RSA_PSS_2048_8192_SHA384,
            Self::Ps512 => &signature::RSA_PSS_2048_8192_SHA512,
            Self::Es256 | Self::Es384 | Self::Ed25519 => return None,
        })
    }
}

pub struct Key {
    pub id: Option<String>,
    /// The one algorithm that it may be used with: its curve's, or the one that its JWK names.
    algorithm: Option<Algorithm>,
    material: Material,
}

enum Material {
    Rsa(RsaPublicKeyComponents<Vec<u8>>),
    Curve(UnparsedPublicKey<Vec<u8>>),
}

#[derive(Deserialize)]
struct Jwk {
    kty: String,
    kid: Option<String>,
    alg: Option<String>,
    #[serde(rename = "use")]
    purpose: Option<String>,
    key_ops: Option<Vec<String>>,
    n: Option<String>,
    e: Option<String>,
    crv: Option<String>,
    x: Option<String>,
    y: Option<String>,
}

impl Key {
    /// The signing keys of a JWKS. One that is of another kind, or malformed, costs only itself.
    pub fn all_in(document: &[u8]) -> serde_json::Result<Vec<Self>> {
        #[derive(Deserialize)]
        struct Set<'a> {
            #[serde(borrow)]
            keys: Vec<&'a RawValue>,
        }
        let set: Set<'_> = serde_json::from_slice(utf8::without_mark(document))?;
        Ok(set.keys.iter().filter_map(|key| Self::from_jwk(serde_json::from_str(key.get()).ok()?)).collect())
    }

    fn from_jwk(jwk: Jwk) -> Option<Self> {
        let signs = jwk.purpose.is_none_or(|purpose| purpose == "sig")
            && jwk.key_ops.is_none_or(|operations| operations.iter().any(|operation| operation == "verify"));
        let named = match &jwk.alg {
            Some(name) => Some(Algorithm::named(name)?),
            None => None,
        };
        let point = || Some([vec![4], bytes(jwk.x.as_ref())?, bytes(jwk.y.as_ref())?].concat());
        let curve = |algorithm, verifier: &'static dyn VerificationAlgorithm, point| {
            (Some(algorithm), Material::Curve(UnparsedPublicKey::new(verifier, point)))
        };
        let (implied, material) = match (&*jwk.kty, jwk.crv.as_deref()) {
            ("RSA", _) => {
                let (n, e) = (integer(jwk.n.as_ref())?, integer(jwk.e.as_ref())?);
                (None, Material::Rsa(RsaPublicKeyComponents { n, e }))
            }
            ("EC", Some("P-256")) => curve(Algorithm::Es256, &signature::ECDSA_P256_SHA256_FIXED, point()?),
            ("EC", Some("P-384")) => curve(Algorithm::Es384, &signature::ECDSA_P384_SHA384_FIXED, point()?),
            ("OKP", Some("Ed25519")) => curve(Algorithm::Ed25519, &signature::ED25519, bytes(jwk.x.as_ref())?),
            _ => return None,
        };
        signs.then_some(Self { id: jwk.kid, algorithm: implied.or(named), material })
    }

    pub fn verifies(&self, algorithm: Algorithm, message: &[u8], signature: &[u8]) -> bool {
        self.algorithm.is_none_or(|only| only == algorithm)
            && match &self.material {
                Material::Rsa(key) => algorithm.rsa().is_some_and(|rsa| key.verify(rsa, message, signature).is_ok()),
                Material::Curve(key) => key.verify(message, signature).is_ok(),
            }
    }
}

/// Some issuers publish padded or plain base64.
fn bytes(field: Option<&String>) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(field?.trim_end_matches('=').replace('+', "-").replace('/', "_")).ok()
}

/// Java's issuers put a sign byte in front, which ring refuses.
fn integer(field: Option<&String>) -> Option<Vec<u8>> {
    Some(bytes(field)?.into_iter().skip_while(|&byte| byte == 0).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    const VECTORS: &str = include_str!("rsa-vectors.json");

    /// Each algorithm under which the key accepts a signature of `message`, with the one that made the signature.
    fn accepted(jwks: &str, message: &[u8]) -> Vec<String> {
        let key = Key::all_in(jwks.as_bytes()).unwrap().remove(0);
        let vectors: Value = serde_json::from_str(VECTORS).unwrap();
        let signatures = vectors["signatures"].as_object().unwrap();
        let mut accepted = Vec::new();
        for (made_by, signature) in signatures {
            let signature = URL_SAFE_NO_PAD.decode(signature.as_str().unwrap()).unwrap();
            let verifies = |name: &&String| key.verifies(Algorithm::named(name).unwrap(), message, &signature);
            accepted.extend(signatures.keys().filter(verifies).map(|name| format!("{name}:{made_by}")));
        }
        accepted
    }

    #[test]
    fn an_rsa_signature_holds_for_its_own_algorithm_and_message() {
        let each = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"].map(|name| format!("{name}:{name}"));
        assert_eq!(accepted(VECTORS, b"message"), each);
        assert!(accepted(VECTORS, b"massage").is_empty());
    }

    #[test]
    fn a_key_that_names_its_algorithm_serves_no_other() {
        assert_eq!(accepted(&VECTORS.replace(r#""kty""#, r#""alg": "PS384", "kty""#), b"message"), ["PS384:PS384"]);
    }
}
