//! A strict receiver's view of a connection's first bytes.

use std::net::SocketAddr;

use ppp::{v1, v2};

use super::{CHECKSUM_TYPE, SIGNATURE};

/// A whole, valid header.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub version: Version,
    /// Source and destination. LOCAL and UNKNOWN have none, and the socket's own addresses apply.
    pub addresses: Option<(SocketAddr, SocketAddr)>,
    pub tlvs: Vec<Tlv>,
    /// The bytes it takes up. The application's data follows.
    pub length: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    One,
    Two,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tlv {
    pub kind: u8,
    pub value: Vec<u8>,
}

/// Why a receiver must drop the connection.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("the connection does not start with a PROXY header")]
    Absent,
    #[error("the version 1 line has no CRLF within {LONGEST_LINE} bytes")]
    Endless,
    #[error("the header is invalid: {0}")]
    Invalid(String),
    #[error("the header states the checksum {stated:#010x}, but its bytes give {computed:#010x}")]
    Checksum { stated: u32, computed: u32 },
}

/// Reads the header at the start of `bytes`, or returns `None` while more bytes could still complete one.
///
/// # Errors
/// Every error is final: no later bytes can mend it.
pub fn read(bytes: &[u8]) -> Result<Option<Header>, Malformed> {
    let agrees_with = |start: &[u8]| bytes.iter().zip(start).all(|(a, b)| a == b);
    if agrees_with(SIGNATURE) {
        version_2(bytes)
    } else if agrees_with(b"PROXY ") {
        version_1(bytes)
    } else {
        Err(Malformed::Absent)
    }
}

/// ppp misjudges unfinished lines, so it only ever sees whole ones.
fn version_1(bytes: &[u8]) -> Result<Option<Header>, Malformed> {
    let window = &bytes[..bytes.len().min(LONGEST_LINE)];
    let Some(end) = window.windows(2).position(|pair| pair == b"\r\n") else {
        return if window.len() < LONGEST_LINE { Ok(None) } else { Err(Malformed::Endless) };
    };
    let line = &bytes[..end + 2];
    let addresses = match v1::Header::try_from(line).map_err(invalid)?.addresses {
        v1::Addresses::Unknown => None,
        _ if line.contains(&b'+') => return Err(invalid("a port has a sign")),
        v1::Addresses::Tcp4(a) => {
            Some(pair(a.source_address, a.source_port, a.destination_address, a.destination_port))
        }
        v1::Addresses::Tcp6(a) => {
            Some(pair(a.source_address, a.source_port, a.destination_address, a.destination_port))
        }
    };
    Ok(Some(Header { version: Version::One, addresses, tlvs: Vec::new(), length: line.len() }))
}

fn version_2(bytes: &[u8]) -> Result<Option<Header>, Malformed> {
    let Some(&[command, _, high, low]) = bytes.get(12..16) else { return Ok(None) };
    let length = 16 + usize::from(u16::from_be_bytes([high, low]));
    if command != LOCAL && command != PROXY {
        return Err(invalid(format!("{command:#04x} is no version and command")));
    }
    let Some(bytes) = bytes.get(..length) else { return Ok(None) };
    let mut header = Header { version: Version::Two, addresses: None, tlvs: Vec::new(), length };
    // A receiver skips whatever LOCAL holds. AWS's probes claim IPv4 and carry no addresses.
    if command == LOCAL {
        return Ok(Some(header));
    }
    let parsed = v2::Header::try_from(bytes).map_err(invalid)?;
    header.addresses = match parsed.addresses {
        v2::Addresses::IPv4(a) => {
            Some(pair(a.source_address, a.source_port, a.destination_address, a.destination_port))
        }
        v2::Addresses::IPv6(a) => {
            Some(pair(a.source_address, a.source_port, a.destination_address, a.destination_port))
        }
        v2::Addresses::Unspecified | v2::Addresses::Unix(_) => None,
    };
    let mut offset = length - parsed.tlv_bytes().len();
    for tlv in parsed.tlvs() {
        let tlv = tlv.map_err(invalid)?;
        offset += 3;
        if tlv.kind == CHECKSUM_TYPE {
            verify_checksum(bytes, offset, &tlv.value)?;
        }
        offset += tlv.value.len();
        header.tlvs.push(Tlv { kind: tlv.kind, value: tlv.value.into_owned() });
    }
    Ok(Some(header))
}

fn verify_checksum(header: &[u8], at: usize, value: &[u8]) -> Result<(), Malformed> {
    let stated = u32::from_be_bytes(value.try_into().map_err(|_| invalid("the checksum is not 4 bytes long"))?);
    let computed = crc32c::crc32c(&[&header[..at], &[0; 4], &header[at + 4..]].concat());
    if stated == computed { Ok(()) } else { Err(Malformed::Checksum { stated, computed }) }
}

fn pair<Ip: Into<std::net::IpAddr>>(from: Ip, from_port: u16, to: Ip, to_port: u16) -> (SocketAddr, SocketAddr) {
    ((from, from_port).into(), (to, to_port).into())
}

fn invalid(cause: impl ToString) -> Malformed {
    Malformed::Invalid(cause.to_string())
}

const LONGEST_LINE: usize = 107;
const LOCAL: u8 = 0x20;
const PROXY: u8 = 0x21;

#[cfg(test)]
mod tests {
    use std::net::IpAddr;

    use proptest::prelude::*;

    use super::*;
    use crate::net::proxy_protocol::{Extras, Preamble};

    #[test]
    fn a_captured_aws_probe_is_local() {
        let capture = [SIGNATURE, &hex::decode("20110054030004bce5951f04004a").unwrap(), &[0; 74]].concat();
        let header = read(&capture).unwrap().unwrap();
        assert_eq!((header.addresses, header.length), (None, 100));
    }

    #[test]
    fn sloppy_lines_are_refused() {
        for line in [
            "PROXY TCP4 1.2.3.4 1.2.3.4 +80 80\r\n",
            "PROXY TCP4 1.2.3.4 1.2.3.4 080 80\r\n",
            "PROXY TCP4 1.2.3.4 1.2.3.4 80\r\n",
            "PROXY TCP4 ::1 ::1 80 80\r\n",
            "PROXY TCP4 1.2.3.4 1.2.3.4 80 65536\r\n",
        ] {
            assert!(matches!(read(line.as_bytes()), Err(Malformed::Invalid(_))), "{line:?}");
        }
        assert_eq!(read(b"GET / HTTP/1.1\r\n"), Err(Malformed::Absent));
        assert_eq!(read(format!("PROXY {}", "x".repeat(200)).as_bytes()), Err(Malformed::Endless));
    }

    fn connections() -> impl Strategy<Value = (SocketAddr, SocketAddr)> {
        let v4 = any::<([u8; 4], [u8; 4])>().prop_map(|(a, b)| (IpAddr::from(a), IpAddr::from(b)));
        let v6 = any::<([u8; 16], [u8; 16])>().prop_map(|(a, b)| (IpAddr::from(a), IpAddr::from(b)));
        (prop_oneof![v4, v6], any::<(u16, u16)>()).prop_map(|((a, b), (from, to))| pair(a, from, b, to))
    }

    fn preambles() -> impl Strategy<Value = Preamble> {
        let v2 =
            any::<(bool, Option<u32>)>().prop_map(|(checksum, link_id)| Preamble::V2(Extras { checksum, link_id }));
        prop_oneof![Just(Preamble::V1), v2]
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_written_is_read_however_it_is_split(preamble in preambles(), (from, to) in connections()) {
            let written = preamble.for_client(from, to);
            for cut in 0..written.len() {
                prop_assert_eq!(read(&written[..cut]), Ok(None));
            }
            let header = read(&[&written[..], b"GET"].concat()).unwrap().unwrap();
            prop_assert_eq!((header.addresses, header.length), (Some((from, to)), written.len()));
        }

        #[test]
        fn the_checksum_catches_a_changed_address((from, to) in connections(), at in 16..28usize, flip in 1..=255u8) {
            let mut written = Preamble::V2(Extras { checksum: true, link_id: None }).for_client(from, to);
            written[at] ^= flip;
            let caught = matches!(read(&written), Err(Malformed::Checksum { .. }));
            prop_assert!(caught);
        }

        #[test]
        fn damage_never_panics(preamble in preambles(), (from, to) in connections(), damage: Vec<(usize, u8)>) {
            let mut written = preamble.for_client(from, to);
            for (at, byte) in damage.into_iter().take(4) {
                let at = at % written.len();
                written[at] = byte;
            }
            if let Ok(Some(header)) = read(&written) {
                prop_assert!(header.length <= written.len());
            }
        }
    }
}
