//! Chooses the nodes' range for a lab whose user has named none.

use std::net::Ipv4Addr;

use ipnet::{IpNet, Ipv4Net};

use crate::check::Sites;
use crate::lab::topology::Cluster;
use crate::net::addresses::{PRIVATE, SERVICES, overlap};

/// A /24 that an ingress believes a PROXY header from, and the range that it lies in. An earlier state decides first, so
/// that a change to a wrong range fails.
pub fn node_subnet_for(states: &[&Sites], cluster: &Cluster) -> Option<(Ipv4Net, Ipv4Net)> {
    let mut trusted = states.iter().flat_map(|sites| &sites.fronts).flat_map(|front| &front.trusted);
    trusted.find_map(|range| {
        let IpNet::V4(range) = range.trunc() else { return None };
        Some((within(range, cluster.pods())?, range))
    })
}

fn within(range: Ipv4Net, pods: Ipv4Net) -> Option<Ipv4Net> {
    // A machine's own networks often lie at the start of a wide range.
    let usual = Ipv4Net::new_assert(Ipv4Addr::new(10, 20, 0, 0), 24);
    let is_free = |subnet: &Ipv4Net| {
        range.contains(subnet)
            && PRIVATE.iter().any(|private| private.contains(subnet))
            && ![pods, SERVICES].iter().any(|taken| overlap(*subnet, *taken))
    };
    [usual, Ipv4Net::new_assert(range.network(), 24)].into_iter().find(is_free)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::net::addresses::PODS;

    #[test]
    fn only_a_private_range_with_room_is_taken() {
        for (range, wanted) in [
            ("10.77.0.0/24", Some("10.77.0.0/24")),
            ("0.0.0.0/0", Some("10.20.0.0/24")),
            ("192.168.4.0/22", Some("192.168.4.0/24")),
            ("10.244.0.0/16", None),
            ("10.0.0.5/32", None),
            ("173.245.48.0/20", None),
        ] {
            assert_eq!(within(range.parse().unwrap(), PODS), wanted.map(|subnet| subnet.parse().unwrap()), "{range}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_nodes_are_trusted_and_apart_from_the_pods(second: u8, third: u8, length in 0..=32u8) {
            let range = Ipv4Net::new_assert(Ipv4Addr::new(10, second, third, 0), length).trunc();
            prop_assert!(within(range, PODS).is_none_or(|nodes| range.contains(&nodes) && !overlap(nodes, PODS)));
        }
    }
}
