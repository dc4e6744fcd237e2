//! A BGPPeer of MetalLB's that calls nothing but the lab's router.

use std::net::Ipv4Addr;

use serde_json::Value;

use crate::net::addresses::INTERNAL_BGP_PORT;
use crate::support::json::text;

/// Answers with what it changed. The AS numbers stay, since the router's is the topology's to give.
pub fn point_at_router(object: &mut Value, router: Ipv4Addr) -> Vec<String> {
    if object["kind"] != "BGPPeer" || !text(&object["apiVersion"]).starts_with("metallb.io/") {
        return Vec::new();
    }
    let Some(spec) = object["spec"].as_object_mut() else { return Vec::new() };
    let mut changes = Vec::new();
    if let Some(address) = spec.get_mut("peerAddress").filter(|address| **address != router.to_string()) {
        changes.push(format!("was pointed at the lab's router instead of {}", text(address)));
        *address = router.to_string().into();
    }
    let port = if spec.get("myASN") == spec.get("peerASN") { INTERNAL_BGP_PORT } else { 179 };
    spec.insert("peerPort".to_owned(), port.into());
    // The API server fills in an empty reference.
    let is_set = |value: &Value| value.as_object().is_none_or(|fields| !fields.is_empty());
    for field in ["password", "passwordSecret", "sourceAddress"] {
        if spec.get(field).is_some_and(is_set) {
            spec.remove(field);
            changes.push(format!("lost its {field}, which was not tried"));
        }
    }
    changes
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_peer_keeps_its_numbers_and_calls_the_lab() {
        let spec = json!({"peerAddress": "10.0.0.1", "myASN": 1, "peerASN": 2, "password": "x"});
        let mut peer = json!({"apiVersion": "metallb.io/v1beta2", "kind": "BGPPeer", "spec": spec});
        let mut of_calico = json!({"apiVersion": "projectcalico.org/v3", "kind": "BGPPeer", "spec": spec});
        let router = Ipv4Addr::new(192, 0, 2, 2);
        assert_eq!(point_at_router(&mut peer, router).len(), 2);
        assert_eq!(peer["spec"], json!({"peerAddress": "192.0.2.2", "myASN": 1, "peerASN": 2, "peerPort": 179}));
        assert!(point_at_router(&mut peer, router).is_empty() && point_at_router(&mut of_calico, router).is_empty());
    }
}
