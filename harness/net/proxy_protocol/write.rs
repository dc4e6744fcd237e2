//! What a sender puts before a connection's first byte.

use std::fmt;
use std::net::{IpAddr, SocketAddr};

use ppp::v2::{Addresses, Builder, Command, Protocol, Version};
use serde::{Deserialize, Serialize};

use super::CHECKSUM_TYPE;

/// Whether a connection starts with a header, and of which version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Preamble {
    #[default]
    Omit,
    V1,
    V2(Extras),
}

/// The TLVs of a version 2 header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Extras {
    pub checksum: bool,
    /// Azure's private endpoint link id.
    pub link_id: Option<u32>,
}

impl Preamble {
    pub const PLAIN_V2: Self = Self::V2(Extras { checksum: false, link_id: None });

    pub fn is_sent(self) -> bool {
        self != Self::Omit
    }

    /// The header for a client's connection to `frontend`. Empty for [`Preamble::Omit`].
    pub fn for_client(self, client: SocketAddr, frontend: SocketAddr) -> Vec<u8> {
        let pair = in_one_family(client, frontend);
        match self {
            Self::Omit => Vec::new(),
            Self::V1 => ppp::v1::Addresses::from(pair).to_string().into_bytes(),
            Self::V2(extras) => version_2(Command::Proxy, Protocol::Stream, pair.into(), extras),
        }
    }

    /// The header for a health probe: LOCAL in version 2. Version 1 has none, so it names the probe's own socket.
    pub fn for_probe(self, local: SocketAddr, backend: SocketAddr) -> Vec<u8> {
        match self {
            Self::V2(extras) => version_2(
                Command::Local,
                Protocol::Unspecified,
                Addresses::Unspecified,
                Extras { link_id: None, ..extras },
            ),
            other => other.for_client(local, backend),
        }
    }
}

impl fmt::Display for Preamble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Omit => "no PROXY header",
            Self::V1 => "PROXY v1",
            Self::V2(_) => "PROXY v2",
        })
    }
}

fn version_2(command: Command, protocol: Protocol, addresses: Addresses, extras: Extras) -> Vec<u8> {
    let link = extras.link_id.map(|id| (AZURE_TYPE, [&[AZURE_LINK_SUBTYPE][..], &id.to_le_bytes()].concat()));
    let checksum = extras.checksum.then(|| (CHECKSUM_TYPE, vec![0; 4]));
    let builder = Builder::with_addresses(Version::Two | command, protocol, addresses);
    let mut header = (link.into_iter().chain(checksum))
        .try_fold(builder, |builder, (kind, value)| builder.write_tlv(kind, &value))
        .and_then(Builder::build)
        .expect("two short TLVs fit a header");
    if extras.checksum {
        let sum = crc32c::crc32c(&header).to_be_bytes();
        let at = header.len() - sum.len();
        header[at..].copy_from_slice(&sum);
    }
    header
}

/// ppp turns a mixed pair into UNKNOWN, which would lose the client's address.
fn in_one_family(a: SocketAddr, b: SocketAddr) -> (SocketAddr, SocketAddr) {
    let both_v4 = a.ip().to_canonical().is_ipv4() && b.ip().to_canonical().is_ipv4();
    let convert = |address: SocketAddr| match address.ip().to_canonical() {
        IpAddr::V4(ip) if !both_v4 => SocketAddr::from((ip.to_ipv6_mapped(), address.port())),
        ip => SocketAddr::from((ip, address.port())),
    };
    (convert(a), convert(b))
}

const AZURE_TYPE: u8 = 0xEE;
const AZURE_LINK_SUBTYPE: u8 = 0x01;

#[cfg(test)]
mod tests {
    use super::*;

    fn header(preamble: Preamble) -> Vec<u8> {
        preamble.for_client("192.0.2.1:56324".parse().unwrap(), "198.51.100.2:443".parse().unwrap())
    }

    #[test]
    fn headers_match_the_specification() {
        assert_eq!(header(Preamble::V1), b"PROXY TCP4 192.0.2.1 198.51.100.2 56324 443\r\n");
        assert_eq!(hex::encode(&header(Preamble::PLAIN_V2)[12..]), "2111000cc0000201c6336402dc0401bb");
        let summed = header(Preamble::V2(Extras { checksum: true, link_id: None }));
        assert_eq!(hex::encode(&summed[12..]), "21110013c0000201c6336402dc0401bb03000420ec9549");
    }

    #[test]
    fn the_link_id_is_little_endian() {
        let linked = header(Preamble::V2(Extras { checksum: false, link_id: Some(0x1234_5678) }));
        assert_eq!(hex::encode(&linked[28..]), "ee00050178563412");
    }

    #[test]
    fn a_mixed_pair_keeps_the_client() {
        let line = Preamble::V1.for_client("192.0.2.1:1".parse().unwrap(), "[::1]:2".parse().unwrap());
        assert_eq!(line, b"PROXY TCP6 ::ffff:192.0.2.1 ::1 1 2\r\n");
    }
}
