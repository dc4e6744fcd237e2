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
    let elsewhere = with(
        service(azure("Tcp", "/"), &[(6379, 6379)]),
        json!({"metadata": {"name": "cache"}, "spec": {"selector": {"app": "cache"}}}),
    );
    check(&stream(&[bare, traefik(""), database(), elsewhere]), "--format json").exits(0).says(r#""provider": null"#);
}

/// Traefik, its class, an issuer with these solvers, and a route with these annotations for the host.
fn with_route(solvers: Value, annotations: Value, host: &str) -> Vec<Value> {
    let class = object("IngressClass", "traefik", json!({"controller": "traefik.io/ingress-controller"}));
    let route =
        ingress("shop", json!({"ingressClassName": "traefik", "tls": [{"hosts": [host], "secretName": "shop"}]}));
    let issuer = acme_issuer(solvers);
    vec![service(hetzner(false), &WEB), traefik(""), class, issuer, annotated(route, annotations)]
}

#[test]
fn each_name_needs_a_solver() {
    let asking = json!({"cert-manager.io/cluster-issuer": "acme"});
    for (zone, host, code) in [
        ("example.test", "shop.example.test", 0),
        ("exmaple.test", "shop.example.test", 1),
        ("example.test", "*.example.test", 1),
        ("example.test", "shop.${DOMAIN}", 4),
    ] {
        let solvers =
            json!([{"selector": {"dnsZones": [zone]}, "http01": {"ingress": {"ingressClassName": "traefik"}}}]);
        check(&stream(&with_route(solvers, asking.clone(), host)), "").exits(code);
    }
}

#[test]
fn a_route_is_judged_by_what_its_annotations_ask_for() {
    let program = json!({"image": "cert-manager-controller:v1", "args": ["--default-issuer-name=acem", "--default-issuer-kind=ClusterIssuer"]});
    let cert_manager = named(running(program), "other");
    let asking = |key: &str, value: &str| json!({"cert-manager.io/cluster-issuer": "acme", key: value});
    for (annotations, expected) in [
        (asking("acme.cert-manager.io/http01-edit-in-place", "true"), ""),
        (asking("acme.cert-manager.io/http01-ingress-class", "traefik"), ""),
        (asking("acme.cert-manager.io/http01-ingress-class", "treafik"), "error solver-not-served"),
        (json!({"kubernetes.io/tls-acme": "true"}), "error missing-issuer"),
        (json!({"cert-manager.io/clusterissuer": "acme"}), "error misspelt-key"),
    ] {
        let mut objects = with_route(json!([{"http01": {"ingress": {}}}]), annotations.clone(), "shop.example.test");
        objects.push(cert_manager.clone());
        assert_eq!(verdict(&objects, ""), expected, "{annotations}");
    }
}

#[test]
fn a_route_that_no_judged_ingress_takes_is_a_gap() {
    let scope = json!([{"name": "OWN", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}]);
    let scoped =
        running(json!({"image": "ingress-nginx/controller", "args": ["--watch-namespace=$(OWN)"], "env": scope}));
    for (class, namespace, code) in [("nginx", "edge", 0), ("ngnix", "edge", 4), ("nginx", "shop", 4)] {
        let route = with(
            route(),
            json!({"metadata": {"namespace": namespace, "annotations": {"kubernetes.io/ingress.class": class}}}),
        );
        check(&stream(&[service(hetzner(false), &SAME), scoped.clone(), route]), "").exits(code);
    }
}

#[test]
fn a_route_needs_its_gateway_or_its_entry_point() {
    let edge = [
        service(hetzner(false), &WEB),
        traefik("--providers.kubernetesCRD"),
        gateway("class", hetzner(false)),
        gateway_class(ENVOY, ""),
    ];
    let routes = json!([{"match": "Host(`shop.test`)", "services": [{"name": "shop", "port": 80}]}]);
    for (route, code) in [
        (object("HTTPRoute", "shop", json!({"parentRefs": [{"name": "public"}]})), 0),
        (object("HTTPRoute", "shop", json!({"parentRefs": [{"name": "pubilc"}]})), 4),
        (object("HTTPRoute", "shop", json!({"parentRefs": [{"name": "shop", "kind": "Service"}]})), 0),
        (object("IngressRoute", "shop", json!({"entryPoints": ["websecure"], "routes": routes})), 0),
        (object("IngressRoute", "shop", json!({"entryPoints": ["websecrue"], "routes": routes})), 1),
    ] {
        check(&stream(&[&edge[..], &[route]].concat()), "").exits(code);
    }
}
