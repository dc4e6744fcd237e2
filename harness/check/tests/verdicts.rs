//! What is said of the unjudged, and what `--deny` and waivers make of a report.

use serde_json::{Value, json};

use super::support::*;

fn broken(annotations: Value) -> String {
    stream(&[annotated(service(hetzner(true), &WEB), annotations), traefik("")])
}

#[test]
fn a_run_that_judged_no_service_exits_4_and_says_why() {
    let spec = |spec: Value| with(service(hetzner(true), &WEB), json!({"spec": spec}));
    for (service, options, reason) in [
        (service(json!({}), &WEB), "", "warning[unknown-provider]"),
        (service(json!({}), &WEB), "--provider baremetal", "stays pending"),
        (
            spec(json!({"loadBalancerClass": "example.test/own"})),
            "",
            "Service edge/edge not checked: its loadBalancerClass",
        ),
        (with(service(json!({}), &WEB), json!({"spec": {"type": "Loadbalancer"}})), "", "its type is Loadbalancer"),
        (spec(json!({"type": "NodePort"})), "", "its type is NodePort"),
        (spec(json!({"ports": [{"port": 53, "protocol": "UDP"}]})), "--provider azure", "port 53 is UDP"),
        (spec(json!({"ports": [{"port": "${PORT}"}]})), "", "still to be filled in"),
        (
            service(json!({"load-balancer.hetzner.cloud/uses-proxyprotocol": "${PROXY}"}), &WEB),
            "",
            "still to be filled in",
        ),
    ] {
        check(&stream(&[service]), options).exits(4).says(reason).says("not checked: 1");
    }
}

#[test]
fn warnings_and_the_unchecked_exit_1_only_when_denied() {
    let sound = stream(&[service(hetzner(false), &WEB), traefik("")]);
    let warned = stream(&[service(hetzner(false), &WEB)]);
    let partial = sound.clone()
        + &stream(&[gateway("istio", json!({}))])
            .replace("listeners", "addresses\":[{\"type\":\"Hostname\"}],\"listeners");
    for (manifests, codes) in [(&sound, [0, 0, 0]), (&warned, [0, 1, 0]), (&partial, [4, 4, 1])] {
        for (options, code) in ["", "--deny warnings", "--deny unchecked"].into_iter().zip(codes) {
            check(manifests, options).exits(code);
        }
    }
}

#[test]
fn a_waiver_covers_one_finding_on_one_object_and_needs_a_reason() {
    let waived = broken(json!({"waive.lblab.test/proxy-not-expected": "a sidecar takes the header off"}));
    check(&waived, "--deny warnings")
        .exits(0)
        .says("reason: a sidecar takes the header off")
        .says("warnings: 0, waived: 1");
    let other = with(service(hetzner(true), &WEB), json!({"metadata": {"name": "other"}}));
    check(&(waived + &stream(&[other])), "").exits(1).says("errors: 1, warnings: 0, waived: 1");
    check(&broken(json!({"waive.lblab.test/proxy-hairpin": "another finding"})), "").exits(1);
    for reason in [json!(""), json!(" "), json!("true"), json!(true)] {
        check(&broken(json!({"waive.lblab.test/proxy-not-expected": reason})), "")
            .exits(2)
            .says(":2: waive.lblab.test/proxy-not-expected gives no reason");
    }
    check(&broken(json!({"waive.lblab.test/proxy-unexpected": "why"})), "")
        .exits(2)
        .says("did you mean waive.lblab.test/proxy-not-expected?");
    let public =
        annotated(gateway("class", hetzner(true)), json!({"waive.lblab.test/proxy-not-expected": "patched by hand"}));
    check(&stream(&[public, gateway_class(ENVOY, "")]), "").exits(0).says("waived: 1");
}
