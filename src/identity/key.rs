//! Public keys as JWKs, and the signatures that they check. There is no symmetric algorithm to be tricked into.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::crypto::rust_crypto;
use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk, KeyOperations, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, DecodingKeyKind};
use serde::Deserialize;
use serde_json::Value;

use crate::text::utf8;

const MIN_RSA_BYTES: usize = 2048 / 8;
const ED25519_BYTES: usize = 32;

/// An asymmetric algorithm by its name. RFC 9864 adds `Ed25519` beside `EdDSA`.
pub fn algorithm(name: &str) -> Option<Algorithm> {
    let algorithm = if name == "Ed25519" { Algorithm::EdDSA } else { name.parse().ok()? };
    (algorithm.family() != AlgorithmFamily::Hmac).then_some(algorithm)
}

pub struct PublicKey {
    pub id: Option<String>,
    /// The one algorithm that it may be used with: its curve's, or the one that its JWK names.
    algorithm: Option<Algorithm>,
    key: DecodingKey,
}

impl PublicKey {
    /// The signing keys of a JWKS. One that is of another kind, or malformed, is skipped.
    pub fn all_in(document: &[u8]) -> serde_json::Result<Vec<Self>> {
        #[derive(Deserialize)]
        struct Set {
            keys: Vec<Value>,
        }
        let set: Set = serde_json::from_slice(utf8::without_mark(document))?;
        Ok(set.keys.into_iter().filter_map(Self::from_jwk).collect())
    }

    fn from_jwk(mut jwk: Value) -> Option<Self> {
        let named = match jwk.get("alg").and_then(Value::as_str) {
            Some(name) => Some(algorithm(name)?),
            None => None,
        };
        normalise(&mut jwk)?;
        let jwk: Jwk = serde_json::from_value(jwk).ok()?;
        let key = DecodingKey::from_jwk(&jwk).ok()?;
        let algorithm = match (&jwk.algorithm, key.kind()) {
            (_, DecodingKeyKind::RsaModulusExponent { n, .. }) if n.len() >= MIN_RSA_BYTES => named,
            (AlgorithmParameters::EllipticCurve(ec), _) if ec.curve == EllipticCurve::P256 => Some(Algorithm::ES256),
            (AlgorithmParameters::EllipticCurve(ec), _) if ec.curve == EllipticCurve::P384 => Some(Algorithm::ES384),
            // The library panics on a shorter key.
            (AlgorithmParameters::OctetKeyPair(pair), DecodingKeyKind::SecretOrDer(point))
                if pair.curve == EllipticCurve::Ed25519 && point.len() == ED25519_BYTES =>
            {
                Some(Algorithm::EdDSA)
            }
            _ => return None,
        };
        let signs = jwk.common.public_key_use.is_none_or(|purpose| purpose == PublicKeyUse::Signature)
            && jwk.common.key_operations.is_none_or(|operations| operations.contains(&KeyOperations::Verify));
        signs.then_some(Self { id: jwk.common.key_id, algorithm, key })
    }

    pub fn verifies(&self, algorithm: Algorithm, message: &[u8], signature: &Vec<u8>) -> bool {
        // The provider is named, since the process's default is the embedding application's to choose.
        let verifier = || (rust_crypto::DEFAULT_PROVIDER.verifier_factory)(&algorithm, &self.key);
        self.algorithm.is_none_or(|only| only == algorithm)
            && verifier().is_ok_and(|verifier| verifier.verify(message, signature).is_ok())
    }
}

/// Some issuers publish padded or plain base64, and Java's put a sign byte before an integer.
fn normalise(jwk: &mut Value) -> Option<()> {
    jwk.as_object_mut()?.retain(|name, _| !name.starts_with("x5"));
    for (name, is_integer) in [("n", true), ("e", true), ("x", false), ("y", false)] {
        if let Some(Value::String(text)) = jwk.get_mut(name) {
            let bytes = URL_SAFE_NO_PAD.decode(text.trim_end_matches('=').replace('+', "-").replace('/', "_")).ok()?;
            let padding = bytes.iter().take_while(|&&byte| is_integer && byte == 0).count();
            *text = URL_SAFE_NO_PAD.encode(&bytes[padding..]);
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const VECTORS: &str = include_str!("rsa-vectors.json");

    /// Each algorithm under which the key accepts a signature of `message`, with the one that made the signature.
    fn accepted(jwks: &str, message: &[u8]) -> Vec<String> {
        let key = PublicKey::all_in(jwks.as_bytes()).unwrap().remove(0);
        let vectors: Value = serde_json::from_str(VECTORS).unwrap();
        let signatures = vectors["signatures"].as_object().unwrap();
        let mut accepted = Vec::new();
        for (made_by, signature) in signatures {
            let signature = URL_SAFE_NO_PAD.decode(signature.as_str().unwrap()).unwrap();
            let verifies = |name: &&String| key.verifies(algorithm(name).unwrap(), message, &signature);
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

    #[test]
    fn short_and_symmetric_keys_are_skipped() {
        let short = URL_SAFE_NO_PAD.encode([0xff; 128]);
        let keys = json!({"keys": [
            {"kty": "RSA", "n": short, "e": "AQAB"},
            {"kty": "OKP", "crv": "Ed25519", "x": "AQAB"},
            {"kty": "oct", "k": short},
            7,
        ]});
        assert!(PublicKey::all_in(keys.to_string().as_bytes()).unwrap().is_empty());
    }
}
