//! Two address families, UDP and MetalLB.

use serde_json::{Value, json};

use super::support::*;

fn web(spec: Value) -> Value {
    with(service(json!({}), &WEB), json!({"spec": spec}))
}

#[test]
fn source_ranges_of_one_family_are_named_for_what_they_do_to_the_other() {
    for (provider, policy, ranges, wanted) in [
        ("azure", "RequireDualStack", json!(["192.0.2.0/24"]), "warning locked-out"),
        ("azure", "PreferDualStack", json!(["192.0.2.0/24"]), "warning locked-out"),
        ("azure", "RequireDualStack", json!(["2001:db8::/32"]), "warning locked-out"),
        ("azure", "RequireDualStack", json!(["192.0.2.0/24", "2001:db8::/32"]), ""),
        ("azure", "SingleStack", json!(["192.0.2.0/24"]), ""),
        ("metallb", "RequireDualStack", json!(["192.0.2.0/24"]), "warning ignored-value"),
        ("metallb", "RequireDualStack", json!(["192.0.2.0/24", "2001:db8::/32"]), ""),
    ] {
        let objects = [web(json!({"ipFamilyPolicy": policy, "loadBalancerSourceRanges": ranges})), traefik("")];
        assert_eq!(verdict(&objects, &format!("--provider {provider}")), wanted, "{provider} {policy} {ranges}");
    }
}

#[test]
fn a_service_with_only_ipv6_needs_a_balancer_that_passes_packets_through() {
    let objects = |annotations| [annotated(web(json!({"ipFamilies": ["IPv6"]})), annotations), traefik("")];
    assert_eq!(verdict(&objects(hetzner(false)), ""), "error locked-out");
    assert_eq!(verdict(&objects(json!({})), "--provider azure"), "");
    assert_eq!(verdict(&objects(json!({})), "--provider scaleway"), "warning not-simulated");
}

#[test]
fn a_udp_port_is_judged_for_its_delivery_and_its_probe() {
    let ports = json!([{"name": "a", "port": 80, "targetPort": 8000}, {"name": "b", "port": 5000, "protocol": "UDP"}]);
    let mixed = |annotations| [annotated(web(json!({"ports": ports})), annotations), traefik("")];
    assert_eq!(verdict(&mixed(json!({})), "--provider azure"), "");
    assert_eq!(verdict(&mixed(json!({})), "--provider octavia"), "");
    let external = json!({"service.beta.kubernetes.io/aws-load-balancer-type": "external"});
    check(&stream(&mixed(external)), "").says("the probe for port 5000 is TCP");

    let alone = web(json!({"ports": [{"port": 5000, "protocol": "UDP"}]}));
    let named = annotated(alone, json!({"service.beta.kubernetes.io/do-loadbalancer-hostname": "lb.example.test"}));
    check(&stream(&[named]), "").says("warning[hostname-on-pass-through]");
}

#[test]
fn a_service_that_metallb_serves_is_judged_and_not_called_pending() {
    let pool = object("IPAddressPool", "edge", json!({"addresses": ["192.0.2.0/24"]}));
    let advertisement = object("L2Advertisement", "edge", json!({}));
    let annotated_for = |key: &str| annotated(web(json!({})), json!({key: "edge"}));
    for (objects, options) in [
        (vec![web(json!({}))], "--provider metallb"),
        (vec![web(json!({})), pool.clone()], ""),
        (vec![web(json!({})), pool.clone()], "--provider baremetal"),
        (vec![annotated_for("metallb.io/address-pool")], "--provider baremetal"),
        (vec![annotated_for("metallb.universe.tf/address-pool")], ""),
    ] {
        assert_eq!(verdict(&[objects, vec![traefik(""), advertisement.clone()]].concat(), options), "", "{options}");
    }
    let demanding = [
        service(json!({}), &SAME),
        pool,
        advertisement,
        nginx(""),
        config_map("edge", json!({"use-proxy-protocol": "true"})),
    ];
    assert_eq!(verdict(&demanding, ""), "error proxy-not-sent");
}
