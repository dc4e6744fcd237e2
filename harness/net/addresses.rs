//! The lab's own addresses. They come from the ranges reserved for documentation, and exist only inside it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::Range;

use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use serde::{Deserialize, Serialize};

pub const OUTSIDE: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(198, 51, 100, 0), 24);
/// The outside's router, and public DNS.
pub const GATEWAY: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 1);
pub const OUTSIDE_CLIENT: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 2);
pub const PEBBLE: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 3);
/// A second Pebble, which follows Let's Encrypt's rules.
pub const LETS_ENCRYPT: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 4);
pub const FRONTENDS: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(203, 0, 113, 0), 24);
/// kind's defaults.
pub const PODS: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(10, 244, 0, 0), 16);
pub const SERVICES: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(10, 96, 0, 0), 16);
pub const CLUSTER_DNS: Ipv4Addr = Ipv4Addr::new(10, 96, 0, 10);
pub const FRONTENDS_V6: Ipv6Net = documentation(0, 64);
pub const OUTSIDE_V6: Ipv6Net = documentation(1, 64);
/// Each lab's nodes get a /64 of it.
pub const NODES_V6: Ipv6Net = documentation(2, 48);
pub const PODS_V6: Ipv6Net = documentation(0x244, 56);
pub const SERVICES_V6: Ipv6Net = documentation(0x96, 112);
pub const CLUSTER_DNS_V6: Ipv6Addr = Ipv6Addr::new(0x2001, 0xdb8, 0x96, 0, 0, 0, 0, 10);
/// The lab sends to what a topology chooses from these, so they must be nobody's on the internet.
pub const PRIVATE: [Ipv4Net; 4] = [
    Ipv4Net::new_assert(Ipv4Addr::new(10, 0, 0, 0), 8),
    Ipv4Net::new_assert(Ipv4Addr::new(172, 16, 0, 0), 12),
    Ipv4Net::new_assert(Ipv4Addr::new(192, 168, 0, 0), 16),
    Ipv4Net::new_assert(Ipv4Addr::new(100, 64, 0, 0), 10),
];
pub const CONTROL_PORT: u16 = 7070;
pub const WEBHOOK_PORT: u16 = 7071;
/// Where a real cloud controller finds the API server, in its own network namespace.
pub const API_SERVER_RELAY_PORT: u16 = 7072;
pub const APPLICATIONS_PORT: u16 = 7080;
/// The router takes BGP sessions from its own AS here, and from others on the usual port.
pub const INTERNAL_BGP_PORT: u16 = 1179;
/// lblab's own requests come from these, which are neither ephemeral nor node ports.
pub const CLIENT_PORTS: Range<u16> = 11_000..30_000;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
pub enum Family {
    #[default]
    #[serde(rename = "IPv4")]
    #[strum(serialize = "IPv4")]
    V4,
    #[serde(rename = "IPv6")]
    #[strum(serialize = "IPv6")]
    V6,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Families {
    #[default]
    V4,
    V6,
    Both,
}

/// The agent's addresses, each with the nodes' subnet. Docker gives every lab IPv4, whatever its cluster uses.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeNetwork {
    pub v4: Ipv4Net,
    pub v6: Option<Ipv6Net>,
}

impl Family {
    pub fn of(address: IpAddr) -> Self {
        if address.is_ipv4() { Self::V4 } else { Self::V6 }
    }

    /// The word by which nftables knows it.
    pub fn in_nftables(self) -> &'static str {
        if self == Self::V4 { "ip" } else { "ip6" }
    }

    /// For an address outside or of a frontend: the one that the same host has in this family.
    pub fn twin(self, address: Ipv4Addr) -> IpAddr {
        if self == Self::V4 { address.into() } else { ipv6_twin(address).into() }
    }

    pub fn unspecified(self) -> IpAddr {
        if self == Self::V4 { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() }
    }
}

impl Families {
    /// The primary one first.
    pub fn all(self) -> &'static [Family] {
        match self {
            Self::V4 => &[Family::V4],
            Self::V6 => &[Family::V6],
            Self::Both => &[Family::V4, Family::V6],
        }
    }

    pub fn primary(self) -> Family {
        self.all()[0]
    }

    pub fn has(self, family: Family) -> bool {
        self.all().contains(&family)
    }
}

impl NodeNetwork {
    pub fn of(self, family: Family) -> Option<IpNet> {
        if family == Family::V4 { Some(self.v4.into()) } else { self.v6.map(Into::into) }
    }

    pub fn all(self) -> impl Iterator<Item = IpNet> {
        Families::Both.all().iter().filter_map(move |family| self.of(*family))
    }

    /// An address on the IPv6 subnet, far above those that Docker hands out.
    pub fn spare_v6(self, number: u8) -> Option<Ipv6Addr> {
        Some(Ipv6Addr::from_bits(self.v6?.network().to_bits() + 0xff00 + u128::from(number)))
    }
}

/// Pebble's directory.
pub fn acme_server(family: Family) -> String {
    acme_directory(family.twin(PEBBLE))
}

pub fn acme_directory(pebble: IpAddr) -> String {
    format!("https://{}/dir", SocketAddr::new(pebble, 14000))
}

pub fn is_acme_server(address: IpAddr) -> bool {
    is_of(address, PEBBLE) || is_of(address, LETS_ENCRYPT)
}

/// Of an address outside, or of a frontend.
pub fn ipv6_twin(address: Ipv4Addr) -> Ipv6Addr {
    let range = if OUTSIDE.contains(&address) { OUTSIDE_V6 } else { FRONTENDS_V6 };
    Ipv6Addr::from_bits(range.network().to_bits() + u128::from(address.octets()[3]))
}

/// Whether it is that outside host's, in either family.
pub fn is_of(address: IpAddr, host: Ipv4Addr) -> bool {
    address == Family::of(address).twin(host)
}

pub fn is_outside(address: IpAddr) -> bool {
    [IpNet::V4(OUTSIDE), IpNet::V6(OUTSIDE_V6)].iter().any(|range| range.contains(&address))
}

pub fn is_cluster_ip(address: IpAddr) -> bool {
    [IpNet::V4(SERVICES), IpNet::V6(SERVICES_V6)].iter().any(|range| range.contains(&address))
}

/// Frontends take the lower half of their range, and each has its private twin in the upper half.
pub fn private_twin(frontend: Ipv4Addr) -> Ipv4Addr {
    Ipv4Addr::from(u32::from(frontend) + 128)
}

/// `subnets` are the nodes', the pods', and what MetalLB has handed out.
pub fn is_in_lab(address: IpAddr, subnets: &[IpNet]) -> bool {
    let frontends = [IpNet::V4(FRONTENDS), IpNet::V6(FRONTENDS_V6)];
    address.is_loopback()
        || is_outside(address)
        || is_cluster_ip(address)
        || frontends.iter().chain(subnets).any(|range| range.contains(&address))
}

pub fn last_byte(address: IpAddr) -> u8 {
    match address {
        IpAddr::V4(address) => address.octets()[3],
        IpAddr::V6(address) => address.octets()[15],
    }
}

pub fn overlap(one: Ipv4Net, other: Ipv4Net) -> bool {
    one.contains(&other) || other.contains(&one)
}

/// Hands addresses out in turn, so that a freed one rests before it is used again.
pub struct Pool {
    addresses: Vec<Ipv4Addr>,
    next: usize,
}

impl Pool {
    pub fn new(addresses: impl Iterator<Item = Ipv4Addr>) -> Self {
        Self { addresses: addresses.collect(), next: 0 }
    }

    pub fn take(&mut self, is_used: impl Fn(Ipv4Addr) -> bool) -> anyhow::Result<Ipv4Addr> {
        for _ in 0..self.addresses.len() {
            let address = self.addresses[self.next % self.addresses.len()];
            self.next += 1;
            if !is_used(address) {
                return Ok(address);
            }
        }
        anyhow::bail!("all {} addresses of this kind are in use", self.addresses.len())
    }
}

const fn documentation(third_group: u16, prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(0x2001, 0xdb8, third_group, 0, 0, 0, 0, 0), prefix)
}
