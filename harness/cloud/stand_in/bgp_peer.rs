//! A BGPPeer of MetalLB's that calls nothing but the lab's router.

use std::net::{IpAddr, Ipv4Addr};

use serde_json::Value;

use super::{SecretKey, Secrets};
use crate::net::addresses::INTERNAL_BGP_PORT;
use crate::support::json::text;

/// The one that holds its password. A reference to it stays until it exists.
pub fn secret_of(object: &Value) -> Option<SecretKey> {
    let reference = SecretKey::of(&object["spec"]["passwordSecret"]).filter(|_| is_peer(object))?;
    Some(SecretKey { key: "password".to_owned(), ..reference })
}

/// Answers with what it changed. The AS numbers stay, since the router's is the topology's to give.
pub fn point_at_router(object: &mut Value, router: Ipv4Addr, secrets: &Secrets) -> Vec<String> {
    let lacks_secret = secret_of(object).is_some_and(|at| !secrets.contains_key(&at));
    let address = text(&object["spec"]["peerAddress"]).parse::<IpAddr>().ok().filter(|_| is_peer(object));
    let (Some(address), Some(spec)) = (address, object.get_mut("spec").and_then(Value::as_object_mut)) else {
        return Vec::new();
    };
    let mut changes = Vec::new();
    if address != router {
        changes.push(format!("was pointed at the lab's router instead of {address}"));
        spec.insert("peerAddress".to_owned(), router.to_string().into());
    }
    let port = if spec.get("myASN") == spec.get("peerASN") { INTERNAL_BGP_PORT } else { BGP_PORT };
    let written = spec.insert("peerPort".to_owned(), port.into());
    if let Some(written) = written.filter(|written| *written != BGP_PORT && *written != INTERNAL_BGP_PORT) {
        changes.push(format!("connects to the port of the lab's router instead of {written}"));
    }
    // The API server fills in an empty reference.
    let is_set = |value: &Value| value.as_object().is_none_or(|fields| !fields.is_empty());
    for field in ["password", "passwordSecret", "sourceAddress"] {
        if spec.get(field).is_some_and(is_set) && !(field == "passwordSecret" && lacks_secret) {
            spec.remove(field);
            changes.push(format!("ran without its {field}, so that field was not tested"));
        }
    }
    changes
}

fn is_peer(object: &Value) -> bool {
    object["kind"] == "BGPPeer" && text(&object["apiVersion"]).starts_with("metallb.io/")
}

const BGP_PORT: u16 = 179;

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn point_at_router(object: &mut Value, router: Ipv4Addr) -> Vec<String> {
        super::point_at_router(object, router, &Secrets::new())
    }

    #[test]
    fn an_invalid_address_and_a_missing_secret_stay() {
        for (address, field) in [("10.0.0.300", "peerAddress"), ("10.0.0.1", "passwordSecret")] {
            let spec = json!({"peerAddress": address, "passwordSecret": {"name": "absent"}});
            let mut peer = json!({"apiVersion": "metallb.io/v1beta2", "kind": "BGPPeer", "spec": spec});
            point_at_router(&mut peer, Ipv4Addr::new(192, 0, 2, 2));
            assert_eq!(peer["spec"][field], spec[field]);
        }
    }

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
