//! The ways to reach a service: TLS, a client certificate, a proxy and a Unix socket.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::support::{Command, Reply, Scratch, Service, Text, ToolResult, closed_url, notes_description};

pub struct Authority(pub CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new() -> Self {
        let mut settings = CertificateParams::default();
        settings.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        settings.distinguished_name.push(DnType::CommonName, "Test authority");
        Self(CertifiedIssuer::self_signed(settings, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn issue(&self, name: &str) -> (rcgen::Certificate, KeyPair) {
        let key = KeyPair::generate().unwrap();
        (CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &self.0).unwrap(), key)
    }

    /// Puts TLS before a service, and returns its URL.
    pub async fn front(&self, api: &Service, name: &str, wants_certificate: bool) -> String {
        self.front_showing(api, self.issue(name), wants_certificate).await
    }

    fn server_settings(
        &self,
        (certificate, key): (rcgen::Certificate, KeyPair),
        wants_certificate: bool,
    ) -> ServerConfig {
        #[expect(deprecated, reason = "it is the provider that the product has")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut roots = rustls::RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        let clients = if wants_certificate {
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap()
        } else {
            WebPkiClientVerifier::no_client_auth()
        };
        ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(clients)
            .with_single_cert(vec![certificate.der().clone()], PrivateKeyDer::Pkcs8(key.serialize_der().into()))
            .unwrap()
    }

    async fn front_showing(
        &self,
        api: &Service,
        shown: (rcgen::Certificate, KeyPair),
        wants_certificate: bool,
    ) -> String {
        let settings = self.server_settings(shown, wants_certificate);
        let (acceptor, behind) = (TlsAcceptor::from(Arc::new(settings)), api.url.clone());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                match acceptor.accept(socket).into_fallible().await {
                    Ok(stream) => drop(tokio::spawn(relay(stream, behind.clone()))),
                    // Closing with the request unread would reset the connection, and lose the alert.
                    Err((_, mut socket)) => drop(tokio::io::copy(&mut socket, &mut tokio::io::sink()).await),
                }
            }
        });
        url
    }
}

async fn relay(mut stream: impl AsyncRead + AsyncWrite + Unpin, url: String) {
    let mut behind = TcpStream::connect(url.rsplit('/').next().unwrap()).await.unwrap();
    let _ = tokio::io::copy_bidirectional(&mut stream, &mut behind).await;
}

fn served(scratch: &Scratch, settings: &str) -> Command {
    scratch.write_json("api.json", &notes_description());
    scratch.write("c.yaml", format!("apis: {{notes: {{spec: api.json, {settings}}}}}")).tollbridge(["-c", "c.yaml"])
}

async fn write(command: Command) -> ToolResult {
    command.stdio().open().await.call("add_note", json!({"text": "milk"})).await
}

#[tokio::test]
async fn a_private_authority_is_trusted_only_once_it_is_named() {
    let (api, authority, scratch) = (Service::start(), Authority::new(), Scratch::new());
    let url = authority.front(&api, "127.0.0.1", false).await;
    scratch.write("ca.pem", format!("\u{feff}{}", authority.0.pem().replace('\n', "\r\n")));
    let command = served(&scratch, &format!("base_url: '{url}'"));
    write(command.clone()).await.error().has(&url).has("--ca-cert").lacks("may have");
    assert_eq!(api.count(), 0);
    write(command.args(["--ca-cert", "ca.pem"])).await.ok();
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_systems_trust_store_is_used() {
    let (api, authority, scratch) = (Service::start(), Authority::new(), Scratch::new());
    let url = authority.front(&api, "127.0.0.1", false).await;
    let command = served(scratch.write("store.pem", authority.0.pem()), &format!("base_url: '{url}'"));
    write(command.env("SSL_CERT_FILE", "store.pem")).await.ok();
}

#[tokio::test]
async fn a_certificate_for_another_name_is_refused() {
    let (api, authority, scratch) = (Service::start(), Authority::new(), Scratch::new());
    let url = authority.front(&api, "other.test", false).await;
    let command =
        served(scratch.write("ca.pem", authority.0.pem()), &format!("base_url: '{url}', tls: {{ca: ca.pem}}"));
    write(command).await.error().has("not valid for name");
}

#[tokio::test]
async fn a_self_signed_certificate_is_trusted_once_named_for_its_own_name_and_dates() {
    let (api, scratch) = (Service::start(), Scratch::new());
    for (name, last_year, is_named, refusal) in [
        ("127.0.0.1", 4000, true, None),
        ("127.0.0.1", 4000, false, Some("self-signed")),
        ("other.test", 4000, true, Some("not valid for name")),
        ("127.0.0.1", 2001, true, Some("expired")),
    ] {
        let (mut settings, key) = (CertificateParams::new([name.to_owned()]).unwrap(), KeyPair::generate().unwrap());
        settings.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        settings.not_after = rcgen::date_time_ymd(last_year, 1, 1);
        let (certificate, other) = (settings.self_signed(&key).unwrap(), Authority::new());
        scratch.write("ca.pem", if is_named { certificate.pem() } else { other.0.pem() });
        let url = other.front_showing(&api, (certificate, key), false).await;
        let result = write(served(&scratch, &format!("base_url: '{url}', tls: {{ca: ca.pem}}"))).await;
        assert_eq!(result.is_error(), refusal.is_some());
        result.texts()[0].has(refusal.unwrap_or("ok"));
    }
    assert_eq!(api.count(), 1);
}

#[tokio::test]
async fn a_client_certificate_is_shown_from_one_file_or_two() {
    let (api, authority, scratch) = (Service::start(), Authority::new(), Scratch::new());
    let url = authority.front(&api, "127.0.0.1", true).await;
    let (certificate, key) = authority.issue("client.test");
    scratch.write("ca.pem", authority.0.pem()).write("me.pem", certificate.pem()).write("me.key", key.serialize_pem());
    scratch.write("both.pem", key.serialize_pem() + &certificate.pem());
    let with = |files: &str| served(&scratch, &format!("base_url: '{url}', tls: {{ca: ca.pem, {files}}}"));
    write(with("")).await.error().has("tls.cert");
    write(with("cert: me.pem, key: me.key")).await.ok();
    write(with("cert: both.pem")).await.ok();
    assert_eq!(api.count(), 2);
}

#[tokio::test]
async fn an_unusable_certificate_file_stops_the_start() {
    let (authority, scratch, (url, _port)) = (Authority::new(), Scratch::new(), closed_url());
    scratch
        .write("me.pem", authority.issue("a.test").0.pem())
        .write("other.key", authority.issue("b.test").1.serialize_pem());
    for (tls, file, cause) in [
        ("ca: gone.pem", "gone.pem", "cannot be read"),
        ("ca: other.key", "other.key", "no certificate"),
        ("cert: me.pem", "me.pem", "tls.key"),
        ("cert: me.pem, key: other.key", "other.key", "another certificate"),
    ] {
        let command = served(&scratch, &format!("base_url: '{url}', tls: {{{tls}}}"));
        command.run("serve").await.failed(1).has(file).has(cause);
    }
}

#[tokio::test]
async fn the_proxy_variables_are_obeyed() {
    let (api, proxy, scratch) = (Service::start(), Service::start(), Scratch::new());
    let command = scratch.notes(&api).env("HTTP_PROXY", proxy.url.replace("//", "//me:proxy-password@"));
    write(command.clone()).await.ok();
    assert_eq!(proxy.last().target, format!("{}/notes", api.url));
    assert_eq!(proxy.last().header("proxy-authorization"), Some("Basic bWU6cHJveHktcGFzc3dvcmQ="));
    write(command.env("NO_PROXY", "127.0.0.1")).await.ok();
    write(served(&scratch, &format!("base_url: '{}', proxy: false", api.url)).env("HTTP_PROXY", &proxy.url)).await.ok();
    assert_eq!((proxy.count(), api.count(), api.seen()[0].header("proxy-authorization")), (1, 2, None));
}

#[tokio::test]
async fn tls_goes_through_a_proxy_as_a_tunnel() {
    let (api, authority, scratch) = (Service::start(), Authority::new(), Scratch::new());
    let url = authority.front(&api, "127.0.0.1", false).await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (proxy, behind) = (format!("http://{}", listener.local_addr().unwrap()), url.clone());
    let tunnel = tokio::spawn(async move {
        let (mut socket, mut head) = (BufReader::new(listener.accept().await.unwrap().0), String::new());
        while socket.read_line(&mut head).await.unwrap() > 2 {}
        socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        tokio::spawn(relay(socket, behind));
        head
    });
    let command =
        served(scratch.write("ca.pem", authority.0.pem()), &format!("base_url: '{url}', tls: {{ca: ca.pem}}"));
    write(command.env("HTTPS_PROXY", proxy)).await.ok();
    assert!(tunnel.is_finished());
    tunnel.await.unwrap().has(&url.replace("https://", "CONNECT "));
}

#[tokio::test]
async fn a_proxy_that_is_down_is_named_without_its_password() {
    let (api, (proxy, _port)) = (Service::start(), closed_url());
    let command = Scratch::new().notes(&api).env("HTTP_PROXY", proxy.replace("//", "//me:proxy-password@"));
    write(command).await.error().has(&proxy.replace("http://", "through the proxy ")).lacks("proxy-password");
}

#[cfg(unix)]
#[tokio::test]
async fn a_unix_socket_needs_no_host_and_takes_no_proxy() {
    let (api, scratch, (proxy, _port)) = (Service::start(), Scratch::new(), closed_url());
    let command = served(&scratch, "socket: api.sock, base_path: /v1");
    let command = command.env("HTTP_PROXY", proxy.replace("//", "//me:proxy-password@"));
    write(command.clone()).await.error().has("the socket").has("api.sock");

    let (listener, behind) = (tokio::net::UnixListener::bind(scratch.path("api.sock")).unwrap(), api.url.clone());
    tokio::spawn(async move { relay(listener.accept().await.unwrap().0, behind).await });
    write(command).await.ok();
    assert_eq!((&*api.last().target, api.last().header("proxy-authorization")), ("/v1/notes", None));
}

#[tokio::test]
async fn no_proxy_takes_a_wildcard_or_a_port() {
    let (api, proxy) = (Service::start(), Service::start());
    let command = Scratch::new().notes(&api).env("HTTP_PROXY", &proxy.url);
    for no_proxy in ["*", api.url.trim_start_matches("http://"), "127.0.0.1:1"] {
        write(command.clone().env("NO_PROXY", no_proxy)).await.ok();
    }
    assert_eq!((api.count(), proxy.count()), (2, 1));
}

#[tokio::test]
async fn a_token_request_goes_past_the_proxy_where_its_api_does() {
    let (api, proxy) = (Service::start(), Service::start());
    let issuer = Service::answering(|_| Reply::json(&json!({"access_token": "access-value"})));
    let auth = format!("{{client_id: me, client_secret: client-secret, token_url: '{}'}}", issuer.url);
    let settings = format!("base_url: '{}', proxy: false, auth: {{default: {auth}}}", api.url);
    write(served(&Scratch::new(), &settings).env("HTTP_PROXY", &proxy.url)).await.ok();
    assert_eq!((issuer.count(), proxy.count()), (1, 0));
}

#[tokio::test]
async fn a_write_that_never_had_a_connection_is_not_in_doubt() {
    // Nobody accepts, so the TLS handshake never ends.
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let settings = format!("base_url: 'https://{}', timeout: 200ms", listener.local_addr().unwrap());
    write(served(&Scratch::new(), &settings)).await.error().has("cannot connect").has("--timeout").lacks("may have");
}

/// A service on HTTP/2. `second` gets the second request of its first connection, and says whether that goes on.
async fn over_http2(second: fn(h2::server::SendResponse<bytes::Bytes>) -> bool) -> Command {
    let (authority, listener) = (Authority::new(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let mut settings = authority.server_settings(authority.issue("127.0.0.1"), false);
    settings.alpn_protocols = vec![b"h2".to_vec()];
    let (acceptor, address) = (TlsAcceptor::from(Arc::new(settings)), listener.local_addr().unwrap());
    tokio::spawn(async move {
        for number in 0.. {
            let stream = acceptor.accept(listener.accept().await.unwrap().0).await.unwrap();
            tokio::spawn(async move {
                let (mut connection, mut answered) = (h2::server::handshake(stream).await.unwrap(), 0);
                while let Some(Ok((_, mut reply))) = connection.accept().await {
                    answered += 1;
                    if (number, answered) != (0, 2) {
                        reply.send_response(http::Response::new(()), true).unwrap();
                    } else if !second(reply) {
                        std::future::pending::<()>().await;
                    }
                }
            });
        }
    });
    let settings = format!("base_url: 'https://{address}', timeout: 2s, tls: {{ca: ca.pem}}");
    served(Scratch::new().write("ca.pem", authority.0.pem()), &settings)
}

#[tokio::test]
async fn an_http2_connection_that_has_gone_silent_is_given_up() {
    let mut client = over_http2(|_| false).await.stdio().open().await;
    client.call("list_notes", json!({})).await.ok();
    client.call("list_notes", json!({})).await.error().has("did not answer").has("--timeout");
    client.call("list_notes", json!({})).await.ok();
}

#[tokio::test]
async fn a_write_that_http2_turns_away_unread_is_sent_again() {
    let refuse = |mut reply: h2::server::SendResponse<_>| {
        reply.send_reset(h2::Reason::REFUSED_STREAM);
        true
    };
    let mut client = over_http2(refuse).await.stdio().open().await;
    for _ in 0..2 {
        client.call("delete_note", json!({"id": "1"})).await.ok();
    }
}
