//! The address that a request comes from, past the proxies that the operator trusts.

use std::net::{IpAddr, SocketAddr};

use axum::extract::ConnectInfo;
use http::request::Parts;
use ipnet::IpNet;

/// Each proxy appends the address that it heard from. What stands before the last trusted entry is the client's own text.
pub fn of(request: &Parts, trusted: &[IpNet]) -> Option<IpAddr> {
    let mut source = request.extensions.get::<ConnectInfo<SocketAddr>>()?.ip().to_canonical();
    let lines = request.headers.get_all("x-forwarded-for").into_iter().rev();
    let mut hops = lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b','));
    while trusted.iter().any(|network| network.contains(&source))
        && let Some(hop) = hops.next().and_then(address)
    {
        source = hop.to_canonical();
    }
    Some(source)
}

/// Some proxies add the port.
fn address(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop).ok()?.trim();
    hop.parse().ok().or_else(|| Some(hop.parse::<SocketAddr>().ok()?.ip()))
}
