//! The lab's own addresses. They come from the ranges reserved for documentation, and exist only inside it.

use std::net::Ipv4Addr;
use std::ops::Range;

use ipnet::Ipv4Net;

pub const OUTSIDE: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(198, 51, 100, 0), 24);
/// The outside's router, and public DNS.
pub const GATEWAY: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 1);
pub const OUTSIDE_CLIENT: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 2);
pub const PEBBLE: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 3);
pub const FRONTENDS: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(203, 0, 113, 0), 24);
/// kind's defaults.
pub const PODS: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(10, 244, 0, 0), 16);
pub const SERVICES: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(10, 96, 0, 0), 16);
pub const CLUSTER_DNS: Ipv4Addr = Ipv4Addr::new(10, 96, 0, 10);
pub const CONTROL_PORT: u16 = 7070;
pub const WEBHOOK_PORT: u16 = 7071;
/// Where a real cloud controller finds the API server, in its own network namespace.
pub const API_SERVER_RELAY_PORT: u16 = 7072;
pub const APPLICATIONS_PORT: u16 = 7080;
/// lblab's own requests come from these, which are neither ephemeral nor node ports.
pub const CLIENT_PORTS: Range<u16> = 11_000..30_000;

/// Pebble's directory.
pub fn acme_server() -> String {
    format!("https://{PEBBLE}:14000/dir")
}

/// Frontends take the lower half of their range, and each has its private twin in the upper half.
pub fn private_twin(frontend: Ipv4Addr) -> Ipv4Addr {
    Ipv4Addr::from(u32::from(frontend) + 128)
}

/// `subnets` are the nodes' and the pods'.
pub fn is_in_lab(address: Ipv4Addr, subnets: &[Ipv4Net]) -> bool {
    address.is_loopback() || [OUTSIDE, FRONTENDS, SERVICES].iter().chain(subnets).any(|range| range.contains(&address))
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
