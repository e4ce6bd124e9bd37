//! Whom a client trusts, and the certificates that it and our own server show.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_name;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig, SignatureScheme};
use rustls_platform_verifier::Verifier;

use crate::config::{ServerTls, Tls, file};

const AUTHORITY: &str = "a certificate authority";
const CERTIFICATE: &str = "a client certificate";
const KEY: &str = "the client certificate's key";

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("cannot use {} as {role}: {reason}", path.display())]
    File { role: &'static str, path: PathBuf, reason: String },
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
}

pub fn client_config(tls: &Tls) -> Result<ClientConfig, ClientError> {
    let authorities = tls.ca.as_deref().map(authorities).transpose()?.unwrap_or_default();
    let verifier =
        LazyVerifier { authorities, is_unverified: tls.is_unverified, provider: provider(), verifier: OnceLock::new() };
    let builder = ClientConfig::builder_with_provider(verifier.provider.clone())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let Some(path) = &tls.cert else { return Ok(builder.with_no_client_auth()) };
    let (chain, key_path) = (certificates(path, CERTIFICATE)?, tls.key.as_ref().unwrap_or(path));
    builder.with_client_auth_cert(chain, key(key_path, KEY)?).map_err(|error| unusable_key(key_path, KEY, error))
}

pub fn server_config(tls: &ServerTls) -> Result<Arc<ServerConfig>, ClientError> {
    const OWN_KEY: &str = "the key of `http.tls`";
    let (chain, key_path) = (certificates(&tls.cert, "`http.tls.cert`")?, tls.key.as_ref().unwrap_or(&tls.cert));
    let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let config = builder.with_no_client_auth().with_single_cert(chain, key(key_path, OWN_KEY)?);
    config.map(Arc::new).map_err(|error| match error {
        rustls::Error::InvalidCertificate(_) => unusable(&tls.cert, "`http.tls.cert`", error),
        _ => unusable_key(key_path, OWN_KEY, error),
    })
}

fn provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but aws-lc costs minutes of every build")]
    Arc::new(rustls::crypto::ring::default_provider())
}

fn unusable_key(path: &Path, role: &'static str, error: rustls::Error) -> ClientError {
    match error {
        rustls::Error::InconsistentKeys(_) => unusable(path, role, "it belongs to another certificate"),
        other => unusable(path, role, other),
    }
}

fn authorities(path: &Path) -> Result<Vec<CertificateDer<'static>>, ClientError> {
    let authorities = certificates(path, AUTHORITY)?;
    // A damaged one should stop the start, not the first call.
    for authority in &authorities {
        RootCertStore::empty().add(authority.clone()).map_err(|error| unusable(path, AUTHORITY, error))?;
    }
    Ok(authorities)
}

fn certificates(path: &Path, role: &'static str) -> Result<Vec<CertificateDer<'static>>, ClientError> {
    match CertificateDer::pem_slice_iter(read(path, role)?.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(found) if found.is_empty() => Err(unusable(path, role, "it holds no certificate in PEM form")),
        found => found.map_err(|error| unusable(path, role, error)),
    }
}

fn key(path: &Path, role: &'static str) -> Result<PrivateKeyDer<'static>, ClientError> {
    PrivateKeyDer::from_pem_slice(read(path, role)?.as_bytes()).map_err(|error| match error {
        pem::Error::NoItemsFound => unusable(path, role, "it holds no unencrypted key in PEM form; see `tls.key`"),
        other => unusable(path, role, other),
    })
}

fn read(path: &Path, role: &'static str) -> Result<String, ClientError> {
    file::read_text(path).map_err(|error| unusable(path, role, error.message))
}

fn unusable(path: &Path, role: &'static str, reason: impl Display) -> ClientError {
    ClientError::File { role, path: path.to_owned(), reason: reason.to_string() }
}

/// `openssl req -x509` marks a self-signed certificate as an authority, which a server's own may strictly not be.
pub fn is_ca_as_server_certificate(error: &rustls::Error) -> bool {
    let rustls::Error::InvalidCertificate(CertificateError::Other(cause)) = error else { return false };
    matches!(cause.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
}

/// The system's verifier, made at the first handshake: reading its store takes longer than all the rest of a start.
#[derive(Debug)]
struct LazyVerifier {
    provider: Arc<CryptoProvider>,
    authorities: Vec<CertificateDer<'static>>,
    is_unverified: bool,
    verifier: OnceLock<Result<Verifier, rustls::Error>>,
}

impl LazyVerifier {
    fn verifier(&self) -> Result<&Verifier, rustls::Error> {
        let load = || Verifier::new_with_extra_roots(self.authorities.clone(), self.provider.clone());
        self.verifier.get_or_init(load).as_ref().map_err(Clone::clone)
    }
}

impl ServerCertVerifier for LazyVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.verifier()?.verify_server_cert(certificate, intermediates, name, ocsp_response, now) {
            Err(_) if self.is_unverified => Ok(ServerCertVerified::assertion()),
            // Its dates are checked before its role is, so only its name is left.
            Err(error) if is_ca_as_server_certificate(&error) && self.authorities.contains(certificate) => {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verifier()?.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verifier()?.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
