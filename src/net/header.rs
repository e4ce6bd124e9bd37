//! The names of HTTP headers.

/// These say where a message goes or where it ends, so an argument could smuggle a second request in with them.
const CONNECTION_HEADERS: [&str; 9] = [
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "te",
    "transfer-encoding",
    "upgrade",
];

pub fn belongs_to_the_connection(name: &str) -> bool {
    CONNECTION_HEADERS.iter().any(|own| own.eq_ignore_ascii_case(name))
}

/// As people write it: `Content-Type`.
pub fn capitalised(name: &str) -> String {
    let follows_dash = [true].into_iter().chain(name.chars().map(|letter| letter == '-'));
    name.chars()
        .zip(follows_dash)
        .map(|(letter, first)| if first { letter.to_ascii_uppercase() } else { letter })
        .collect()
}
