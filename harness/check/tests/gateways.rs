//! The Service that a Gateway's controller would make.

use serde_json::{Value, json};

use super::support::*;

fn envoy(gateway: Value, proxy: Value, more: &[Value]) -> Vec<Value> {
    [&[gateway, gateway_class(ENVOY, "EnvoyProxy"), object("EnvoyProxy", "settings", proxy)], more].concat()
}

fn envoy_service(settings: Value) -> Value {
    json!({"provider": {"kubernetes": {"envoyService": settings}}})
}

fn policy(target: Value, settings: Value) -> Value {
    object("ClientTrafficPolicy", "client", with(json!({"targetRefs": [target]}), settings))
}

fn with_https(gateway: Value) -> Value {
    let listeners =
        json!([{"name": "http", "port": 80, "protocol": "HTTP"}, {"name": "https", "port": 443, "protocol": "HTTPS"}]);
    with(gateway, json!({"spec": {"listeners": listeners}}))
}

#[test]
fn the_controllers_own_object_wins_and_the_finding_points_there() {
    let patch = json!({"patch": {"value": {"metadata": {"annotations": hetzner(true)}}}});
    for settings in [json!({"annotations": hetzner(true)}), patch] {
        let objects = envoy(gateway("class", hetzner(false)), envoy_service(settings), &[]);
        assert_eq!(findings(&stream(&objects), ""), ["error proxy-not-expected 6"]);
    }
}

#[test]
fn a_policy_covers_only_its_own_gateway_and_listener() {
    let public = with_https(gateway("class", hetzner(true)));
    let ports = |target: Value| {
        let objects = envoy(public.clone(), json!({}), &[policy(target, json!({"proxyProtocol": {}}))]);
        check(&stream(&objects), "--format json").json()["services"][0]["findings"][0]["ports"].clone()
    };
    assert_eq!(ports(json!({"name": "public"})), Value::Null);
    assert_eq!(ports(json!({"name": "public", "sectionName": "https"})), json!([80]));
    assert_eq!(ports(json!({"name": "other"})), json!([80, 443]));
}

#[test]
fn a_gateways_probe_gets_what_its_policy_and_routes_give() {
    let cluster = envoy_service(json!({"externalTrafficPolicy": "Cluster"}));
    let probed = |more: &[Value]| verdict(&envoy(gateway("class", azure("http", "/up")), cluster.clone(), more), "");
    assert_eq!(probed(&[]), "error probe-will-fail");
    assert_eq!(probed(&[policy(json!({"name": "public"}), json!({"healthCheck": {"path": "/up"}}))]), "");
    assert_eq!(
        probed(&[object("HTTPRoute", "any", json!({"parentRefs": [{"name": "public"}], "rules": [{}]}))]),
        "warning probe-not-judged"
    );
    // Istio gives each port an appProtocol, which Azure turns into a probe of the root path.
    let (istio, istiod) = (gateway("istio", json!({})), named(deployment("pilot", ""), "istiod"));
    assert_eq!(verdict(&[istio.clone(), istiod], "--provider azure"), "error probe-will-fail");
    check(&stream(&[istio]), "--provider azure").exits(0).says("add-on of AKS gives the Service a probe that passes");
}

#[test]
fn merged_gateways_share_one_service() {
    let listeners = json!([{"name": "https", "port": 443, "protocol": "HTTPS"}]);
    let second =
        with(gateway("class", Value::Null), json!({"metadata": {"name": "second"}, "spec": {"listeners": listeners}}));
    let objects = envoy(gateway("class", hetzner(false)), json!({"mergeGateways": true}), &[second]);
    check(&stream(&objects), "")
        .exits(0)
        .says("port 80:")
        .says("port 443:")
        .says("Services: 1, errors: 0, warnings: 0\n");
}

#[test]
fn a_service_from_the_cluster_is_judged_in_place_of_the_one_that_would_be_made() {
    let labels = json!({"metadata": {"labels": {"gateway.envoyproxy.io/owning-gateway-name": "public"}}});
    let live = with(service(hetzner(true), &[(80, 10080)]), labels);
    let objects = envoy(gateway("class", hetzner(false)), json!({}), std::slice::from_ref(&live));
    check(&stream(&objects), "").exits(1).says("Service edge/edge for the Gateway public").says("Services: 1,");
    check(&stream(&[live]), "").exits(0).says("made for the Gateway public, which is not in the input");
}

#[test]
fn a_gateway_that_cannot_be_judged_is_named_with_the_reason() {
    let public = gateway("class", hetzner(true));
    for (objects, reason) in [
        (vec![public.clone()], "its GatewayClass class is not in the input"),
        (
            vec![public.clone(), gateway_class("example.test/other", "")],
            "lblab does not know its controller example.test/other",
        ),
        (
            vec![public.clone(), gateway_class(ENVOY, "EnvoyProxy")],
            "its EnvoyProxy settings is not among these manifests",
        ),
        (envoy(public, envoy_service(json!({"type": "NodePort"})), &[]), "its type is NodePort"),
    ] {
        check(&stream(&objects), "").exits(4).says(&format!(":2: Gateway edge/public not checked: {reason}"));
    }
}
