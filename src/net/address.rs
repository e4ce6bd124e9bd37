//! Which addresses belong to this machine, and which to the internet.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{Ipv4Net, Ipv6Net};
use url::{Host, Url};

/// What IANA's registry of special-purpose addresses does not call globally reachable, and multicast.
const RESERVED_V4: [Ipv4Net; 14] = [
    v4([0, 0, 0], 8),
    v4([10, 0, 0], 8),
    v4([100, 64, 0], 10),
    v4([127, 0, 0], 8),
    v4([169, 254, 0], 16),
    v4([172, 16, 0], 12),
    v4([192, 0, 0], 24),
    v4([192, 0, 2], 24),
    v4([192, 88, 99], 24),
    v4([192, 168, 0], 16),
    v4([198, 18, 0], 15),
    v4([198, 51, 100], 24),
    v4([203, 0, 113], 24),
    v4([224, 0, 0], 3),
];
const GLOBAL_V6: Ipv6Net = v6([0x2000, 0], 3);
/// Within that: protocols such as Teredo and 6to4, which lead to an IPv4 address, and examples.
const RESERVED_V6: [Ipv6Net; 4] =
    [v6([0x2001, 0], 23), v6([0x2001, 0xdb8], 32), v6([0x2002, 0], 16), v6([0x3fff, 0], 20)];

const fn v4(start: [u8; 3], bits: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(start[0], start[1], start[2], 0), bits)
}

const fn v6(start: [u16; 2], bits: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(start[0], start[1], 0, 0, 0, 0, 0, 0), bits)
}

/// The standard library's `is_global` is not stable.
pub fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => !RESERVED_V4.iter().any(|range| range.contains(&address)),
        IpAddr::V6(address) => {
            GLOBAL_V6.contains(&address) && !RESERVED_V6.iter().any(|range| range.contains(&address))
        }
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_of_the_internet_are_public() {
        let public = |list: &'static str| -> Vec<_> {
            list.split_whitespace().filter(|address| is_public(address.parse().unwrap())).collect()
        };
        let reserved = "0.0.0.0 10.1.2.3 100.64.0.1 100.127.255.255 127.0.0.1 127.255.0.1 169.254.0.7 172.16.0.1 \
            172.31.255.255 192.0.0.8 192.168.1.1 198.19.0.1 203.0.113.9 224.0.0.1 255.255.255.255 :: ::1 ::ffff:10.0.0.1 \
            ::10.0.0.1 64:ff9b::a00:1 2001::1 2001:db8::1 2002:a00:1::1 fc00::1 fd12::1 fe80::1 ff02::1";
        assert_eq!(public(reserved), [""; 0]);
        let neighbours =
            "9.255.255.255 11.0.0.0 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 2001:200::1 2600::1";
        assert_eq!(public(neighbours).len(), 8);
    }
}
