//! The rules for a NetworkPolicy.

use ipnet::IpNet;

use super::labels;
use super::written::{PROTOCOLS, Written, known};

pub fn rules(type_name: &str, written: &Written<'_>) {
    match type_name {
        "networking.NetworkPolicySpec" => {
            labels::of_selector(written, "podSelector");
            written.choice("policyTypes", &["Ingress", "Egress"]);
        }
        "networking.NetworkPolicyPeer" => {
            written.at_least_one(&["podSelector", "namespaceSelector", "ipBlock"]);
            for selector in ["podSelector", "namespaceSelector"] {
                labels::of_selector(written, selector);
                written.at_most_one(&["ipBlock", selector]);
            }
        }
        "networking.NetworkPolicyPort" => {
            written.choice("protocol", PROTOCOLS);
            written.port_or_name("port");
            written.port("endPort");
            if let Some(end) = written.field("endPort").as_i64() {
                let start = written.field("port");
                let is_refused = start.as_i64().map_or(start.is_null() || known(start).is_some(), |start| start > end);
                written.refuse_if(is_refused, "endPort", "needs a port that is a number, and is not above it");
            }
        }
        "networking.IPBlock" => {
            written.range("cidr");
            if let Some(whole) = known(written.field("cidr")).and_then(|text| text.parse::<IpNet>().ok()) {
                let is_part = |part: IpNet| whole.contains(&part) && part.prefix_len() > whole.prefix_len();
                written.demand("except", &format!("a smaller range within {whole}"), |text| {
                    text.parse().is_ok_and(is_part)
                });
            }
        }
        _ => {}
    }
}
