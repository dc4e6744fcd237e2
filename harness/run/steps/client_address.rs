//! Whom an application took for the client, and whose address that is.

use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;

use anyhow::Result;
use ipnet::IpNet;
use regex::Regex;

use crate::net::addresses::{OUTSIDE_CLIENT, is_of};
use crate::net::client::Exchange;
use crate::run::scenario::Ground;

pub(super) struct Owners {
    pub balancer: Vec<IpAddr>,
    nodes: Vec<(IpAddr, String)>,
    pods: Vec<IpNet>,
}

impl Owners {
    pub async fn on(ground: &Ground) -> Result<Self> {
        let lab = match ground {
            Ground::Loopback(loopback) => {
                return Ok(Self { balancer: vec![loopback.address], nodes: Vec::new(), pods: Vec::new() });
            }
            Ground::Cluster(cluster) => cluster.lab(),
        };
        let balancer = lab.network.all().map(|own| own.addr()).collect();
        Ok(Self { balancer, nodes: lab.nodes.addresses().await?, pods: lab.recipe.cluster.pod_ranges() })
    }

    pub fn node_with(&self, address: IpAddr) -> Option<&str> {
        self.nodes.iter().find(|(its, _)| *its == address).map(|(_, name)| name.as_str())
    }

    /// `None` if the answer does not say.
    pub fn describe_seen(&self, exchange: &Exchange) -> Option<String> {
        let seen = seen_address(exchange)?;
        let whose = match self.node_with(seen) {
            _ if is_seen_as_itself(exchange) == Some(true) => "its own address".to_owned(),
            Some(node) => format!("the address of the node {node}"),
            None if self.balancer.contains(&seen) => "the load balancer's address".to_owned(),
            None if is_of(seen, OUTSIDE_CLIENT) => "the outside client's address".to_owned(),
            None if self.pods.iter().any(|pods| pods.contains(&seen)) => "a pod's address".to_owned(),
            None => "no address of a node, a pod or the load balancer".to_owned(),
        };
        Some(format!("{seen}, {whose}"))
    }
}

/// `None` unless the answer says. On loopback every party has the same address, so there the port must match too.
pub(super) fn is_seen_as_itself(exchange: &Exchange) -> Option<bool> {
    let (seen, local) = (seen_address(exchange)?, exchange.local?);
    Some(seen == local.ip() && exchange.echoed("client-port").is_none_or(|port| port == local.port().to_string()))
}

pub(super) fn seen_address(exchange: &Exchange) -> Option<IpAddr> {
    address_in(&exchange.result.as_ref().ok()?.body)
}

/// By the first of these fields that the body has, as a line or in JSON. Of a list it is the first, the client's place.
fn address_in(body: &str) -> Option<IpAddr> {
    static FIELDS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        ["client", "x-real-ip", "x-forwarded-for", "remote_?addr"].map(|name| {
            Regex::new(&format!(r#"(?im)(?:^[ \t]*{name}|"{name}" *)[:=] *(?:\[\s*")?"?([^\s",]+)"#))
                .expect("it is a constant")
        })
    });
    let written = FIELDS.iter().find_map(|field| field.captures(body))?.get(1)?.as_str();
    let address = written.parse::<IpAddr>().or_else(|_| written.parse::<SocketAddr>().map(|socket| socket.ip()));
    Some(address.ok()?.to_canonical())
}

pub(super) const UNSAID: &str = "the answer does not say whom the application took for the client. It needs a line or a \
    JSON field named client, X-Real-Ip, X-Forwarded-For or RemoteAddr. Or ask lblab's own application behind the same \
    ingress, after `the echo application is served as \"echo\"`";

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_address_counts_only_in_a_field_that_names_the_client() {
        for (body, wanted) in [
            ("client: 192.0.2.1\nx-forwarded-for: 192.0.2.2\n", Some("192.0.2.1")),
            ("RemoteAddr: 192.0.2.3:4000\r\nX-Forwarded-For: 192.0.2.2\r\nX-Real-Ip: 192.0.2.1\r\n", Some("192.0.2.1")),
            (r#"{"headers": {"X-Forwarded-For": [ "192.0.2.1, 192.0.2.2"]}}"#, Some("192.0.2.1")),
            ("RemoteAddr: [::ffff:192.0.2.1]:4000", Some("192.0.2.1")),
            ("client: unknown\nx-real-ip: 192.0.2.1", None),
            ("Welcome, 192.0.2.1. Our best client: 192.0.2.1", None),
        ] {
            assert_eq!(address_in(body), wanted.map(|address| address.parse().unwrap()), "{body}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_address_is_read_back_from_json(address: IpAddr) {
            let body = serde_json::to_string_pretty(&serde_json::json!({"x-real-ip": [address]})).unwrap();
            prop_assert_eq!(address_in(&body), Some(address.to_canonical()));
        }
    }
}
