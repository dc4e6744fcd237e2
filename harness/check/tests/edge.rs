//! Exit code 0 means that the edge was judged.

use serde_json::{Value, json};

use super::support::*;

fn route() -> Value {
    object("Ingress", "shop", json!({"rules": [{"host": "shop.example.test"}]}))
}

fn database() -> Value {
    with(
        service(hetzner(false), &[(5432, 5432)]),
        json!({"metadata": {"name": "db"}, "spec": {"selector": {"app": "db"}}}),
    )
}

#[test]
fn an_unknown_workload_is_a_gap_only_behind_a_port_for_hosts() {
    for (ports, code) in [(&SAME[..], 4), (&[(443, 8443)], 4), (&[(5432, 5432)], 0)] {
        check(&stream(&[service(hetzner(false), ports), deployment("kong", "")]), "").exits(code);
    }
}

#[test]
fn a_service_passes_without_its_pods_only_if_it_is_alone() {
    let lone = service(hetzner(false), &SAME);
    check(&stream(std::slice::from_ref(&lone)), "").exits(0).says("warning[unknown-ingress]");
    check(&stream(&[lone, route()]), "").exits(4).says("the ingress of edge/edge not checked");
}

#[test]
fn a_route_needs_an_ingress() {
    check(&stream(&[database()]), "").exits(0);
    check(&stream(&[database(), route()]), "").exits(4).says("this Ingress needs an ingress");
    check(&stream(&[database(), route(), service(hetzner(false), &WEB), traefik("")]), "")
        .exits(0)
        .says("Assumed: DNS");
}

#[test]
fn a_gap_is_waived_with_a_reason_and_is_still_listed() {
    let waived = |key: &str, reason: &str| {
        let service = annotated(service(hetzner(false), &SAME), json!({format!("waive.lblab.test/{key}"): reason}));
        check(&stream(&[service, deployment("kong", ""), route()]), "--deny unchecked")
    };
    waived("unchecked", "a scenario covers Kong").exits(0).says("waived: a scenario covers Kong");
    waived("unknown-ingress", "a scenario covers Kong").exits(0);
    waived("proxy-hairpin", "another matter").exits(4);
    waived("unchecked", "true").exits(2).says("gives no reason");
}

#[test]
fn a_variable_is_never_taken_for_on_or_off() {
    let open = json!({"load-balancer.hetzner.cloud/uses-proxyprotocol": "${PROXY}"});
    for objects in [
        [service(hetzner(false), &WEB), traefik("--entryPoints.web.asDefault=${DEFAULT}")],
        [service(hetzner(true), &WEB), traefik("--entryPoints.web.proxyProtocol.insecure=${PROXY}")],
        [service(hetzner(false), &WEB), traefik("${MORE}")],
        [annotated(service(hetzner(false), &WEB), open), traefik("")],
    ] {
        check(&stream(&[&objects[..], &[database()]].concat()), "").exits(4).says("to be filled in");
    }
    check(&stream(&[service(hetzner(false), &WEB), traefik("--log.level=${LEVEL}")]), "").exits(0);
}

#[test]
fn a_service_without_annotations_has_the_provider_of_its_cluster() {
    let (bare, controller) = (
        service(json!({}), &WEB),
        with(
            deployment("hcloud-cloud-controller-manager", ""),
            json!({"metadata": {"name": "cloud"}, "spec": {"template": {"metadata": {"labels": {"app": "cloud"}}}}}),
        ),
    );
    for witness in [database(), controller] {
        let report = check(&stream(&[bare.clone(), traefik(""), witness]), "--format json").json();
        assert_eq!(report["services"][0]["provider"], "hetzner");
    }
    let elsewhere = with(service(azure("Tcp", "/"), &[(6379, 6379)]), json!({"metadata": {"name": "cache"}}));
    check(&stream(&[bare, traefik(""), database(), elsewhere]), "").exits(4).says("Next: pass --provider");
}
