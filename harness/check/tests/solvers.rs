//! The way from port 80 to cert-manager's solver, and references to issuers and classes.

use serde_json::{Value, json};

use super::support::*;

const UNSERVED: &str = "error solver-not-served";

fn issuer(solvers: Value) -> Value {
    acme_issuer(json!(solvers))
}

fn ingress_solver(spec: Value) -> Value {
    issuer(json!([{"http01": {"ingress": spec}}]))
}

fn class(name: &str, controller: &str) -> Value {
    object("IngressClass", name, json!({"controller": controller}))
}

fn certificate(namespace: &str, issuer: Value) -> Value {
    let spec = json!({"dnsNames": ["shop.example.test"], "secretName": "shop", "issuerRef": issuer});
    with(object("Certificate", "shop", spec), json!({"metadata": {"namespace": namespace}}))
}

fn behind_traefik(flags: &str, more: &[Value]) -> String {
    let own = [service(hetzner(false), &WEB), traefik(flags), class("traefik", "traefik.io/ingress-controller")];
    verdict(&[&own, more].concat(), "")
}

#[test]
fn a_solver_is_followed_through_entry_points_and_redirects() {
    let redirect = "--entryPoints.web.http.redirections.entryPoint";
    let resolver = "--certificatesResolvers.own.acme.httpChallenge.entryPoint=web";
    for (flags, entry_points, expected) in [
        (String::new(), "", ""),
        (String::new(), "websecure", UNSERVED),
        ("--entryPoints.websecure.asDefault".to_owned(), "", UNSERVED),
        ("--entryPoints.websecure.asDefault".to_owned(), "web", ""),
        (format!("--entryPoints.websecure.asDefault {redirect}.to=:443"), "", ""),
        (format!("{redirect}.to=:443"), "web", UNSERVED),
        (format!("{redirect}.to=:443 {redirect}.priority=1"), "web", ""),
        (format!("{redirect}.to=:443 --entryPoints.web.allowACMEByPass"), "web", ""),
        (format!("{redirect}.to=websecure"), "", UNSERVED),
        (resolver.to_owned(), "", UNSERVED),
        (format!("{resolver} --entryPoints.web.allowACMEByPass"), "", ""),
    ] {
        let template = annotated(json!({}), json!({"traefik.ingress.kubernetes.io/router.entrypoints": entry_points}));
        let solver = ingress_solver(json!({"ingressClassName": "traefik", "ingressTemplate": template}));
        assert_eq!(behind_traefik(&flags, &[solver]), expected, "{flags} on `{entry_points}`");
    }
}

#[test]
fn a_tls_setting_takes_the_solver_off_plain_http() {
    for (key, value, expected) in [("tls", "false", ""), ("TLS", "true", UNSERVED), ("tls.certResolver", "a", UNSERVED)]
    {
        let template = annotated(json!({}), json!({format!("traefik.ingress.kubernetes.io/router.{key}"): value}));
        let solver = ingress_solver(json!({"ingressClassName": "traefik", "ingressTemplate": template}));
        assert_eq!(behind_traefik("", &[solver]), expected, "{key}");
    }
}

#[test]
fn a_solver_needs_a_class_that_is_served_and_port_80() {
    let [old, own, unset] =
        [json!({"ingressClassName": "nginx"}), json!({"class": "traefik"}), json!({})].map(ingress_solver);
    assert_eq!(behind_traefik("", std::slice::from_ref(&old)), "error missing-class");
    assert_eq!(behind_traefik("", &[old.clone(), class("nginx", "k8s.io/ingress-nginx")]), UNSERVED);
    assert_eq!(behind_traefik("", &[old, class("nginx", "example.test/unknown")]), "");
    assert_eq!(behind_traefik("", &[ingress_solver(json!({"class": "nginx"}))]), UNSERVED);
    assert_eq!(behind_traefik("", std::slice::from_ref(&own)), "");
    assert_eq!(verdict(&[service(hetzner(false), &WEB[1..]), traefik(""), own], ""), UNSERVED);
    for (is_default, expected) in [("false", UNSERVED), ("true", "")] {
        let class = annotated(
            class("nginx", "k8s.io/ingress-nginx"),
            json!({"ingressclass.kubernetes.io/is-default-class": is_default}),
        );
        assert_eq!(
            verdict(
                &[service(hetzner(false), &SAME), nginx(""), config_map("edge", json!({})), class, unset.clone()],
                ""
            ),
            expected
        );
    }
}

#[test]
fn a_solver_that_cannot_be_followed_is_named() {
    let objects = [service(hetzner(false), &SAME), deployment("other", ""), ingress_solver(json!({"class": "other"}))];
    check(&stream(&objects), "")
        .exits(4)
        .says(":6: solver 1 of the ClusterIssuer acme not checked: lblab cannot tell which ingress classes");
}

#[test]
fn a_listener_must_take_the_solvers_route() {
    let by_label = |key: &str| json!({"allowedRoutes": {"namespaces": {"from": "Selector", "selector": {"matchLabels": {key: "shop"}}}}});
    let all = json!({"allowedRoutes": {"namespaces": {"from": "All"}}});
    for (listener, namespace, expected) in [
        (json!({}), "edge", ""),
        (json!({}), "shop", UNSERVED),
        (all.clone(), "shop", ""),
        (by_label("kubernetes.io/metadata.name"), "shop", ""),
        (by_label("team"), "shop", UNSERVED),
        (with(all.clone(), json!({"hostname": "*.example.test"})), "shop", ""),
        (with(all.clone(), json!({"hostname": "other.example.test"})), "shop", UNSERVED),
        (with(all.clone(), json!({"port": 8080})), "shop", UNSERVED),
        (with(all, json!({"allowedRoutes": {"kinds": [{"kind": "GRPCRoute"}]}})), "shop", UNSERVED),
    ] {
        let listeners = [with(json!({"name": "http", "port": 80, "protocol": "HTTP"}), listener.clone())];
        let objects = [
            with(gateway("class", hetzner(false)), json!({"spec": {"listeners": listeners}})),
            gateway_class(ENVOY, ""),
            object("Namespace", "shop", Value::Null),
            issuer(
                json!([{"http01": {"gatewayHTTPRoute": {"parentRefs": [{"name": "public", "namespace": "edge"}]}}}]),
            ),
            certificate(namespace, json!({"kind": "ClusterIssuer", "name": "acme"})),
        ];
        assert_eq!(verdict(&objects, ""), expected, "{listener} from {namespace}");
    }
}

#[test]
fn traefiks_redirect_outranks_a_solvers_route_on_its_gateway_too() {
    let redirect = "--entryPoints.web.http.redirections.entryPoint";
    let listeners =
        json!([{"name": "http", "port": 8000, "protocol": "HTTP", "allowedRoutes": {"namespaces": {"from": "All"}}}]);
    let objects = [
        with(gateway("class", Value::Null), json!({"spec": {"listeners": listeners}})),
        gateway_class("traefik.io/gateway-controller", ""),
        issuer(json!([{"http01": {"gatewayHTTPRoute": {"parentRefs": [{"name": "public"}]}}}])),
    ];
    for (flags, expected) in [
        (String::new(), ""),
        (format!("{redirect}.to=:443"), UNSERVED),
        (format!("{redirect}.to=:443 {redirect}.priority=1"), ""),
    ] {
        assert_eq!(behind_traefik(&format!("--providers.kubernetesGateway {flags}"), &objects), expected, "{flags}");
    }
}

#[test]
fn a_name_that_another_solver_proves_needs_no_route() {
    let http = json!({"http01": {"gatewayHTTPRoute": {"parentRefs": [{"name": "public", "namespace": "edge"}]}}});
    for (zone, expected) in [("example.test", ""), ("ample.test", UNSERVED)] {
        let issuer = issuer(json!([http, {"dns01": {"route53": {}}, "selector": {"dnsZones": [zone]}}]));
        let shop = certificate("shop", json!({"kind": "ClusterIssuer", "name": "acme"}));
        assert_eq!(verdict(&[gateway("class", hetzner(false)), gateway_class(ENVOY, ""), issuer, shop], ""), expected);
    }
}

#[test]
fn a_missing_issuer_is_an_error_only_beside_others_of_its_kind() {
    let known = object("Issuer", "known", json!({"selfSigned": {}}));
    for (namespace, reference, expected) in [
        ("edge", json!({"name": "known"}), ""),
        ("edge", json!({"name": "unknown"}), "error missing-issuer"),
        ("shop", json!({"name": "known"}), "error missing-issuer"),
        ("edge", json!({"name": "known", "kind": "ClusterIssuer"}), "warning missing-issuer"),
        ("edge", json!({"name": "unknown", "group": "example.test"}), ""),
        ("edge", json!({"name": "${ISSUER}"}), ""),
    ] {
        assert_eq!(
            behind_traefik("", &[known.clone(), certificate(namespace, reference.clone())]),
            expected,
            "{reference}"
        );
    }
    let route = annotated(object("Ingress", "shop", json!({})), json!({"cert-manager.io/issuer": "knwon"}));
    check(&stream(&[known, route]), "").exits(1).says("did you mean known?");
}
