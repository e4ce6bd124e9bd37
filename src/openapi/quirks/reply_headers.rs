//! Headers that carry part of the answer, such as SAP's CSRF token or the id of what was created.

/// Parts of the names of headers that say nothing about the answer, that the notes cover already, or that are logins.
const NOISE: &str = "access-control- cache ratelimit rate-limit request-id requestid correlation trace content-security \
    content-type content-length content-encoding content-language transfer-encoding strict-transport frame-options \
    xss-protection referrer-policy powered-by cookie authorization authenticate secret password";
const NOISE_NAMES: &str = "date server connection keep-alive vary via pragma expires age link";

/// The name in lower case, if a reply's header of that name is worth showing.
pub(in crate::openapi) fn worth_showing(name: &str) -> Option<String> {
    let name = name.trim().to_ascii_lowercase();
    let is_noise = super::is_in(NOISE_NAMES, &name) || NOISE.split(' ').any(|part| name.contains(part));
    (!is_noise).then_some(name)
}
