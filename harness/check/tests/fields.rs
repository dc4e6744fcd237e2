//! Objects whose keys, types or kinds are not what Kubernetes takes.

use serde_json::{Value, json};

use super::support::*;

fn beside_a_sound_edge(more: Value) -> Vec<Value> {
    vec![service(hetzner(false), &WEB), traefik(""), more]
}

fn other(kind: &str, spec: Value) -> Value {
    object(kind, "other", spec)
}

fn pod(container: Value) -> Value {
    json!({"template": {"spec": {"containers": [container]}}})
}

#[test]
fn a_misspelt_key_is_an_error_in_each_kind_that_is_parsed() {
    let solver = |solver: Value| json!({"acme": {"solvers": [solver]}});
    for (kind, spec, meant) in [
        ("Service", json!({"externalTraficPolicy": "Local"}), "externalTrafficPolicy"),
        ("Deployment", pod(json!({"arg": []})), "args"),
        ("DaemonSet", pod(json!({"ports": [{"containerPort": 80, "hostport": 80}]})), "hostPort"),
        ("StatefulSet", json!({"replica": 1}), "replicas"),
        ("Rollout", with(pod(json!({"imag": "a"})), json!({"analysis": {}})), "image"),
        ("Pod", json!({"hostNetwrok": true}), "hostNetwork"),
        ("Ingress", json!({"ingressClass": "a"}), "ingressClassName"),
        ("IngressClass", json!({"controler": "a"}), "controller"),
        (
            "Gateway",
            json!({"gatewayClassName": "a", "listeners": [{"name": "a", "protocol": "HTTP", "port": 80, "hostName": "a"}]}),
            "hostname",
        ),
        ("HTTPRoute", json!({"rules": [{"filters": [{"requestRedirct": {}}]}]}), "requestRedirect"),
        ("TLSRoute", json!({"parentRef": []}), "parentRefs"),
        ("Certificate", json!({"secretName": "a", "issuerRef": {"name": "${A}"}, "dnsName": []}), "dnsNames"),
        ("Issuer", json!({"acme": {"solver": []}}), "solvers"),
        ("ClusterIssuer", solver(json!({"dns01": {"cloudflare": {"apiTokenSecretRf": {}}}})), "apiTokenSecretRef"),
    ] {
        let ran = check(&stream(&beside_a_sound_edge(other(kind, spec))), "");
        let ran = ran.exits(1).says(":6: error[misspelt-key]").says(&format!("did you mean {meant}?"));
        assert_eq!(ran.out.matches("[misspelt-key]").count(), 1, "{}", ran.out);
    }
}

#[test]
fn a_key_like_no_other_is_a_warning_and_a_status_is_not_read() {
    assert_eq!(verdict(&beside_a_sound_edge(ingress("other", json!({"qqq": 1}))), ""), "warning unknown-key");
    let live =
        with(ingress("other", json!({})), json!({"status": {"qqq": 1}, "metadata": {"creationTimestamp": null}}));
    assert_eq!(verdict(&beside_a_sound_edge(live), ""), "");
}

#[test]
fn an_object_that_does_not_parse_is_an_error_and_is_not_checked_even_if_that_is_waived() {
    for (kind, spec) in [
        ("Deployment", named(running(json!({"image": "a", "args": "--a"})), "other")["spec"].take()),
        ("Ingress", json!({"rules": {"host": "a"}})),
        ("Gateway", json!({"gatewayClassName": "a", "listeners": [{"name": "a", "protocol": "HTTP", "port": "80"}]})),
        ("Gateway", json!({"gatewayClassName": "a", "listeners": [{"name": "a", "protocol": "HTTP", "port": 80_000}]})),
        ("HTTPRoute", json!({"hostnames": "a"})),
        ("Certificate", json!({"secretName": "a", "commonName": "a", "issuerRef": "acme"})),
        ("Issuer", acme_issuer(json!({"http01": {}}))["spec"].take()),
    ] {
        let broken = other(kind, spec);
        assert_eq!(verdict(&beside_a_sound_edge(broken.clone()), ""), "error invalid-object", "{broken}");
        let waived = annotated(broken, json!({"waive.lblab.test/invalid-object": "a script mends it"}));
        let code = if kind == "Deployment" { 0 } else { 4 };
        check(&stream(&beside_a_sound_edge(waived)), "").exits(code).says("waived: 1, not checked: 1");
    }
}

#[test]
fn a_service_that_does_not_parse_is_bad_input_and_the_rest_is_still_judged() {
    let objects = beside_a_sound_edge(other("Service", json!({"ports": {"port": 80}})));
    check(&stream(&objects), "").exits(2).says("spec.ports is a map, and must be a list").says("Services: 1,");
}

#[test]
fn a_kind_counts_only_in_its_own_group_and_a_near_miss_is_an_error() {
    for (api_version, kind, expected) in [
        ("serving.knative.dev/v1", "Service", ""),
        ("networking.istio.io/v1", "Gateway", ""),
        ("v1", "PersistentVolume", ""),
        ("networking.k8s.io/v1beta1", "Ingress", "error invalid-object"),
        ("extensions/v1beta1", "Ingress", "error invalid-object"),
        ("networking.k8s.io/v1", "HTTPRoute", "error invalid-object"),
        ("gateway.networking.k8s.io/v1", "HttpRoute", "error invalid-object"),
        ("v1", "List", "error invalid-object"),
        ("cert-manger.io/v1", "Certificate", "error invalid-object"),
        ("cert-manager.io/v1", "Certficate", "error invalid-object"),
    ] {
        let written = with(other(kind, json!({"qqq": 1})), json!({"apiVersion": api_version}));
        assert_eq!(verdict(&beside_a_sound_edge(written), ""), expected, "{api_version} {kind}");
    }
}

#[test]
fn a_variable_is_a_gap_only_where_a_rule_reads_its_field() {
    let edge = |patch: Value| stream(&[service(hetzner(true), &WEB), with(traefik(""), json!({"spec": patch}))]);
    check(&edge(json!({"replicas": "${N}"})), "").exits(1).says("errors: 1, warnings: 0\n");
    check(&edge(json!({"replicas": "$N"})), "").exits(1).says("errors: 1, warnings: 0\n");
    check(&stream(&beside_a_sound_edge(other("${KIND}", json!({})))), "").exits(0).says("not checked: 1");
    let unfilled = json!({"template": {"spec": {"hostNetwork": "${ON}"}}});
    check(&edge(unfilled), "").exits(1).says("hostNetwork of this Deployment is ${ON}").says("not checked: 1");
    let listeners = json!({"spec": {"listeners": [{"name": "http", "port": "${PORT}", "protocol": "HTTP"}]}});
    check(&stream(&[with(gateway("istio", hetzner(false)), listeners)]), "").exits(4).says("still to be filled in");
}

#[test]
fn an_unquoted_value_is_an_error_and_is_judged_as_the_text_that_was_meant() {
    let variables = json!([{"name": "TRAEFIK_ENTRYPOINTS_WEB_ADDRESS", "value": ":8000"}, {"name": "TRAEFIK_ENTRYPOINTS_WEB_PROXYPROTOCOL_INSECURE", "value": true}]);
    let objects = [service(hetzner(true), &WEB[..1]), running(json!({"image": "traefik", "env": variables}))];
    assert_eq!(verdict(&objects, ""), "error unquoted-value");
}

#[test]
fn a_value_that_kubernetes_refuses_is_an_error_and_the_object_is_still_judged() {
    for (patch, cause) in [
        (json!({"apiVersion": null}), "apiVersion is missing"),
        (json!({"metadata": {"name": null}}), "metadata.name is missing"),
        (json!({"spec": {"externalTrafficPolicy": "local"}}), "must be one of Cluster, Local"),
        (json!({"spec": {"ports": [{"port": 80, "targetPort": 8000, "protocol": "tcp"}]}}), "must be one of TCP"),
        (json!({"spec": {"ports": [{"port": 70_000, "targetPort": 8000}]}}), "between 1 and 65535"),
    ] {
        let objects = [with(service(hetzner(true), &WEB), patch), traefik("")];
        check(&stream(&objects), "").exits(1).says(cause).says("proxy-not-expected");
    }
    for (reference, expected) in [
        (json!({"name": "a", "kind": "Clusterissuer"}), "error invalid-object"),
        (json!({"kind": "Issuer"}), "error invalid-object"),
        (json!({"name": "a", "kind": "OriginIssuer", "group": "example.test"}), ""),
    ] {
        assert_eq!(
            verdict(
                &beside_a_sound_edge(other(
                    "Certificate",
                    json!({"secretName": "a", "commonName": "a", "issuerRef": reference})
                )),
                ""
            ),
            expected
        );
    }
}

#[test]
fn a_repeated_key_is_named_where_it_loses_a_value() {
    let sound = stream(&[service(hetzner(false), &WEB), traefik("")]);
    let head = "apiVersion: v1\nkind: Service\nspec: {clusterIP: None}\nmetadata:\n  name: a\n";
    for (more, expected) in [
        ("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: b}", "error repeated-key"),
        ("apiVersion: v1\nkind: Service\nmetadata: {name: b}\nspec: {clusterIP: None}", "error repeated-key"),
        ("  labels: {a: b}\n  labels: {c: d}", "warning repeated-key"),
        ("  labels: {a: b, a: b}", ""),
        ("  labels: {<<: {a: b}, a: c}", ""),
    ] {
        assert_eq!(verdict_on(&format!("{sound}---\n{head}{more}"), ""), expected, "{more}");
    }
}

#[test]
fn a_required_field_that_is_missing_is_an_error() {
    let ingress = |patch: Value| {
        let backend = json!({"service": {"name": "edge", "port": {"number": 80}}});
        let path = with(json!({"path": "/", "pathType": "Prefix", "backend": backend}), patch);
        other("Ingress", json!({"rules": [{"http": {"paths": [path]}}]}))
    };
    let workload = |spec: Value| with(named(deployment("a", ""), "other"), json!({"spec": spec}));
    let acme = |acme: Value| with(acme_issuer(json!([])), json!({"spec": {"acme": acme}}));
    let port = |port: Value| ingress(json!({"backend": {"service": {"port": port}}}));
    for (object, cause) in [
        (ingress(json!({"pathType": null})), "paths[0].pathType is missing"),
        (ingress(json!({"path": "shop"})), "paths[0].path must start with /"),
        (ingress(json!({"path": null})), "paths[0].path must start with /"),
        (ingress(json!({"backend": null})), "paths[0].backend is missing"),
        (ingress(json!({"backend": {"service": null}})), "backend.service is missing, and so is resource"),
        (port(Value::Null), "service.port is missing"),
        (port(json!({"name": "http"})), "port.number cannot be set together with name"),
        (
            other("Gateway", json!({"gatewayClassName": "a", "listeners": [{"name": "a", "port": 80}]})),
            "listeners[0].protocol is missing",
        ),
        (other("HTTPRoute", json!({"parentRefs": [{"namespace": "a"}]})), "parentRefs[0].name is missing"),
        (other("Certificate", json!({"issuerRef": {"name": "a"}})), "spec.secretName is missing"),
        (other("Certificate", json!({"secretName": "", "issuerRef": {"name": "a"}})), "spec.secretName is missing"),
        (other("Certificate", json!({"secretName": "a", "issuerRef": {"name": "a"}})), "spec.dnsNames is missing"),
        (other("Service", json!({"selector": {"app": "a"}})), "spec.ports is missing"),
        (other("Service", json!({"ports": [{"port": 80}, {"name": "a", "port": 81}]})), "each needs a name"),
        (other("Ingress", json!({"rules": [{"host": "shop.example.test:443"}]})), "must be a DNS name"),
        (other("Ingress", json!({"rules": [{"host": "Shop.example.test"}]})), "must be a DNS name"),
        (other("Ingress", json!({"rules": [{"host": "192.0.2.1"}]})), "must be a DNS name"),
        (workload(json!({"selector": null})), "spec.selector is missing"),
        (workload(json!({"selector": {"matchLabels": null}})), "spec.selector is empty"),
        (workload(json!({"selector": {"matchLabels": {"app": "b"}}})), "does not match the labels of the pod"),
        (workload(pod(json!({"name": "a"}))), "containers[0].image is missing"),
        (workload(json!({"template": {"spec": {"containers": []}}})), "spec.containers is missing"),
        (acme(json!({"server": null})), "acme.server is missing"),
        (acme(json!({"privateKeySecretRef": null})), "acme.privateKeySecretRef is missing"),
        (acme(json!({"solvers": [{"selector": {}}]})), "http01 is missing, and so is dns01"),
        (acme(json!({"solvers": [{"dns01": {"webhook": {"groupName": "a"}}}]})), "webhook.solverName is missing"),
        (other("Issuer", json!({"selfSigned": {}, "ca": {"secretName": "a"}})), "ca cannot be set together with"),
        (other("Issuer", json!({"vault": {"server": "a", "auth": {}}})), "vault.path is missing"),
        (other("Gateway", json!({"gatewayClassName": "a"})), "spec.listeners is missing"),
    ] {
        check(&stream(&beside_a_sound_edge(object)), "").exits(1).says("error[invalid-object]").says(cause);
    }
    for patch in [json!({}), json!({"path": "${PATH}"}), json!({"path": null, "pathType": "ImplementationSpecific"})] {
        assert!(!verdict(&beside_a_sound_edge(ingress(patch)), "").contains("invalid-object"));
    }
    let misspelt = workload(json!({"selector": null, "selctor": {}}));
    assert_eq!(verdict(&beside_a_sound_edge(misspelt), ""), "error misspelt-key");
    let unfilled = workload(json!({"selector": {"matchLabels": {"app": "${APP}"}}}));
    assert!(!verdict(&beside_a_sound_edge(unfilled), "").contains("invalid-object"));
}
