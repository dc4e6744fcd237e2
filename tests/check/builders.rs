//! Builds the manifests that the tests of `lblab check` vary.

#![allow(dead_code, reason = "the unit tests and the tests of the program each use a part of this")]

use serde_json::{Value, json};

pub fn stream(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{object}\n")).collect()
}

pub fn edited(manifests: &str, from: &str, to: &str) -> String {
    assert!(manifests.contains(from), "{from}");
    manifests.replace(from, to)
}

/// The object with a JSON merge patch applied.
pub fn with(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    let api_version = match kind {
        "Service" | "Pod" | "Namespace" => "v1",
        "Deployment" | "DaemonSet" | "StatefulSet" => "apps/v1",
        "Rollout" => "argoproj.io/v1alpha1",
        "Ingress" | "IngressClass" => "networking.k8s.io/v1",
        "Gateway" | "GatewayClass" | "HTTPRoute" | "TLSRoute" => "gateway.networking.k8s.io/v1",
        "Certificate" | "Issuer" | "ClusterIssuer" => "cert-manager.io/v1",
        _ => "example.test/v1",
    };
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "edge"}, "spec": spec})
}

pub fn annotated(object: Value, annotations: Value) -> Value {
    with(object, json!({"metadata": {"annotations": annotations}}))
}

pub fn hetzner(sends_proxy: bool) -> Value {
    json!({
        "load-balancer.hetzner.cloud/location": "fsn1",
        "load-balancer.hetzner.cloud/uses-proxyprotocol": sends_proxy.to_string(),
    })
}

/// Azure's probe of each port.
pub fn azure(protocol: &str, path: &str) -> Value {
    json!({
        "service.beta.kubernetes.io/azure-load-balancer-health-probe-protocol": protocol,
        "service.beta.kubernetes.io/azure-load-balancer-health-probe-request-path": path,
    })
}

/// Each port with its target.
pub fn service(annotations: Value, ports: &[(u16, u16)]) -> Value {
    let ports: Vec<Value> = ports
        .iter()
        .map(|(port, target)| json!({"name": format!("p{port}"), "port": port, "targetPort": target}))
        .collect();
    let spec = json!({"type": "LoadBalancer", "selector": {"app": "edge"}, "ports": ports});
    annotated(object("Service", "edge", spec), annotations)
}

pub fn deployment(image: &str, args: &str) -> Value {
    running(json!({"image": image, "args": args.split_whitespace().collect::<Vec<_>>()}))
}

pub fn running(container: Value) -> Value {
    let container = with(json!({"name": "edge"}), container);
    let pod = json!({"metadata": {"labels": {"app": "edge"}}, "spec": {"containers": [container]}});
    object("Deployment", "edge", json!({"selector": {"matchLabels": {"app": "edge"}}, "template": pod}))
}

/// The workload under another name, with pods that the edge's Service does not select.
pub fn named(workload: Value, name: &str) -> Value {
    let labels = json!({"app": name});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}});
    with(workload, json!({"metadata": {"name": name}, "spec": spec}))
}

pub fn ingress(name: &str, spec: Value) -> Value {
    object("Ingress", name, with(json!({"rules": [{}]}), spec))
}

pub fn acme_issuer(solvers: Value) -> Value {
    let server = "https://acme-v02.api.letsencrypt.org/directory";
    let acme = json!({"server": server, "privateKeySecretRef": {"name": "account"}, "solvers": solvers});
    object("ClusterIssuer", "acme", json!({"acme": acme}))
}

pub fn config_map(name: &str, data: Value) -> Value {
    json!({"kind": "ConfigMap", "metadata": {"name": name, "namespace": "edge"}, "data": data})
}

pub fn traefik(more: &str) -> Value {
    let flags = "--entryPoints.web.address=:8000 --entryPoints.websecure.address=:8443 \
        --entryPoints.websecure.http.tls --providers.kubernetesIngress";
    deployment("traefik:v3", &format!("{flags} {more}"))
}

pub fn nginx(more: &str) -> Value {
    deployment("example.test/ingress-nginx/controller:v1", &format!("--configmap=edge/edge {more}"))
}

pub fn gateway(class: &str, annotations: Value) -> Value {
    let listeners = json!([{"name": "http", "port": 80, "protocol": "HTTP"}]);
    let spec =
        json!({"gatewayClassName": class, "infrastructure": {"annotations": annotations}, "listeners": listeners});
    object("Gateway", "public", spec)
}

/// With the object `settings` of this kind as its parameters, unless the kind is empty.
pub fn gateway_class(controller: &str, kind: &str) -> Value {
    let parameters = (!kind.is_empty())
        .then(|| json!({"group": "example.test", "kind": kind, "name": "settings", "namespace": "edge"}));
    object("GatewayClass", "class", json!({"controllerName": controller, "parametersRef": parameters}))
}

pub const ENVOY: &str = "gateway.envoyproxy.io/gatewayclass-controller";
pub const WEB: [(u16, u16); 2] = [(80, 8000), (443, 8443)];
pub const SAME: [(u16, u16); 2] = [(80, 80), (443, 443)];
