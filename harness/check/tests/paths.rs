//! The rules of each hop, which predict from specs.

use super::cluster::Cluster;
use super::support::*;

fn policy(namespace: &str, spec: &str) -> String {
    format!(
        "{{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {{name: p{}, namespace: {namespace}}}, spec: {spec}}}",
        spec.len()
    )
}

fn backend(service: &str) -> String {
    format!(
        "spec: {{rules: [{{host: shop.example.test, http: {{paths: [{{path: /, pathType: Prefix, backend: {{service: {service}}}}}]}}}}]}}"
    )
}

pub fn with_a_gateway() -> Cluster {
    let version = "apiVersion: gateway.networking.k8s.io/v1";
    Cluster::sound()
        .remove("Ingress shop")
        .flag("--providers.kubernetesGateway")
        .add(&format!("{{{version}, kind: GatewayClass, metadata: {{name: t}}, spec: {{controllerName: traefik.io/gateway-controller}}}}"))
        .add(&format!(
            "{{{version}, kind: Gateway, metadata: {{name: g, namespace: shop}}, spec: {{gatewayClassName: t, listeners: [\
             {{name: https, port: 8443, protocol: HTTPS, tls: {{certificateRefs: [{{name: shop-tls}}]}}}}]}}}}"
        ))
        .add(&format!(
            "{{{version}, kind: HTTPRoute, metadata: {{name: shop, namespace: shop}}, spec: {{parentRefs: [{{name: g}}], \
             hostnames: [shop.example.test], rules: [{{backendRefs: [{{name: shop, port: 80}}]}}]}}, \
             status: {{parents: [{{conditions: [{{type: Accepted, status: 'True'}}]}}]}}}}"
        ))
}

#[test]
fn a_host_that_only_a_certificate_names_is_judged_for_that_alone() {
    let lone = Cluster::sound().remove("Ingress shop").remove("Service shop").is("sound");
    assert!(!lone.text().contains(" route "), "{}", lone.text());
    lone.edit("Service traefik", "spec: {ports: [{port: 443, targetPort: 8443}]}")
        .is("cannot-renew, warning cannot-renew at certificate, error solver-not-served at solver");
}

#[test]
fn a_balancer_needs_a_target() {
    let excluded = "metadata: {labels: {node.kubernetes.io/exclude-from-external-load-balancers: ''}}";
    for patch in [excluded, "status: {conditions: [{type: Ready, status: Unknown}]}", "spec: {providerID: ''}"] {
        Cluster::sound().edit("Node worker", patch).is("broken, error no-target at node");
    }
    let local = Cluster::sound().edit("Service traefik", "spec: {externalTrafficPolicy: Local}").is("sound");
    local.edit("EndpointSlice traefik", "endpoints: [{nodeName: excluded}]").is("broken, error no-target at node");
    Cluster::sound()
        .edit("Service traefik", "metadata: {annotations: {load-balancer.hetzner.cloud/node-selector: role=edge}}")
        .is("broken, error no-target at node");
}

#[test]
fn under_policy_local_a_node_must_both_announce_and_serve() {
    let metallb = |selector: &str| {
        Cluster::sound()
            .edit("Service traefik", "{metadata: {annotations: null}, spec: {externalTrafficPolicy: Local}}")
            .add("{apiVersion: v1, kind: Node, metadata: {name: edge, uid: e, labels: {role: edge}}}")
            .add("{apiVersion: metallb.io/v1beta1, kind: IPAddressPool, metadata: {name: lan}}")
            .add(&format!("{{apiVersion: metallb.io/v1beta1, kind: L2Advertisement, metadata: {{name: a}}, spec: {{nodeSelectors: [{selector}]}}}}"))
    };
    metallb("").is("sound");
    metallb("{matchLabels: {role: egde}}").is("broken, error not-announced at address").says("selects no node");
    let apart =
        metallb("{matchLabels: {role: edge}}").is("broken, error not-announced at address").says("policy Local");
    let elsewhere = "spec: {template: {spec: {nodeSelector: {role: worker}}}}";
    apart.as_files().is("sound").edit("Deployment traefik", elsewhere).is("broken, error not-announced at address");
}

#[test]
fn a_policy_can_shut_out_the_balancer_the_ingress_the_solver_and_the_self_check() {
    let from_edge = "from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: edge}}}]";
    let renewal = "cannot-renew, warning cannot-renew at certificate, error blocked-by-policy at solver";
    for (namespace, spec, verdict) in [
        ("edge", "{ingress: [{from: [{podSelector: {}}]}]}", "broken, error blocked-by-policy at ingress"),
        ("edge", "{ingress: [{ports: [{port: 8000, endPort: 8443}]}]}", "sound"),
        ("edge", "{ingress: [{ports: [{port: 80}, {port: 443}]}]}", "broken, error blocked-by-policy at ingress"),
        ("shop", "{podSelector: {matchLabels: {app: shop}}}", "broken, error blocked-by-policy at pods"),
        ("shop", &format!("{{ingress: [{{{from_edge}}}]}}"), "sound"),
        ("shop", &format!("{{ingress: [{{{from_edge}, ports: [{{port: web}}, {{port: 8089}}]}}]}}"), "sound"),
        ("shop", &format!("{{ingress: [{{{from_edge}, ports: [{{port: 8080}}]}}]}}"), renewal),
        ("shop", "{policyTypes: [Egress]}", "sound"),
        ("cert-manager", "{policyTypes: [Egress], egress: [{ports: [{port: 443}]}]}", renewal),
        ("cert-manager", "{policyTypes: [Egress], egress: [{ports: [{port: 80}, {port: 443}]}]}", "sound"),
    ] {
        Cluster::sound().add(&policy(namespace, spec)).is(verdict);
    }
    let denied = Cluster::sound().add(&policy("shop", "{podSelector: {matchLabels: {app: shop}}}"));
    denied.as_files().is("unknown, warning blocked-by-policy at pods");
    denied
        .add("{apiVersion: cilium.io/v2, kind: CiliumNetworkPolicy, metadata: {name: a}}")
        .is("unknown, warning blocked-by-policy at pods");
}

#[test]
fn trusted_ranges_are_held_against_the_nodes() {
    let trusting = |range: &str| {
        let flags = ["web", "websecure"].map(|name| format!("--entryPoints.{name}.proxyProtocol.trustedIPs={range}"));
        let proxy = "metadata: {annotations: {load-balancer.hetzner.cloud/uses-proxyprotocol: 'true'}}";
        Cluster::sound().edit("Service traefik", proxy).flag(&flags[0]).flag(&flags[1])
    };
    trusting("10.0.0.0/16").is("sound");
    trusting("192.168.0.0/16").is("broken, error proxy-untrusted at ingress");
}

#[test]
fn a_filter_of_the_ingress_leaves_a_route_out() {
    for flag in ["namespaces=edge", "labelSelector=public=true"] {
        let verdict = Cluster::sound().flag(&format!("--providers.kubernetesIngress.{flag}")).verdict();
        assert!(
            verdict.contains("error route-not-served at route") && verdict.contains("solver-not-served"),
            "{verdict}"
        );
    }
    let labelled = Cluster::sound().flag("--providers.kubernetesIngress.labelSelector=!private").is("sound");
    labelled.edit("Ingress shop", "metadata: {labels: {private: ''}}").is("broken, error route-not-served at route");
}

#[test]
fn a_backend_must_exist_only_in_a_whole_cluster() {
    let misspelt = Cluster::sound().edit("Ingress shop", &backend("{name: shpo, port: {name: http}}"));
    misspelt.as_files().is("unknown").says("Assumed: ");
    misspelt.is("broken, error missing-backend at service").says("did you mean shop?");
    let unselected =
        Cluster::sound().edit("Service shop", "spec: {selector: {app: shpo}}").remove("EndpointSlice shop");
    unselected.as_files().is("unknown");
    unselected.is("broken, error no-pods at pods").says("select the labels of the Deployment shop/shop");
}

#[test]
fn a_port_must_exist_wherever_its_service_is_seen() {
    let files = Cluster::sound().as_files().is("sound");
    files
        .clone()
        .edit("Ingress shop", &backend("{name: shop, port: {number: 8080}}"))
        .is("broken, error missing-port at service");
    let target = |port: &str| {
        files.clone().edit("Service shop", &format!("spec: {{ports: [{{name: http, port: 80, targetPort: {port}}}]}}"))
    };
    target("wbe").is("broken, error missing-port at pods");
    target("8081").is("unknown, warning missing-port at pods");
}

#[test]
fn a_secret_must_be_where_the_route_can_use_it() {
    let moved = Cluster::sound().edit("Certificate shop", "metadata: {namespace: edge}");
    moved.clone().is("broken, error missing-certificate at secret");
    moved.as_files().is("unknown, warning missing-certificate at secret");
    moved
        .edit(
            "Certificate shop",
            "spec: {secretTemplate: {annotations: {reflector.v1.k8s.emberstack.com/reflection-allowed: 'true'}}}",
        )
        .is("unknown");
    Cluster::sound().remove("Certificate shop").is("unknown, warning missing-certificate at secret");
}

#[test]
fn a_wildcard_covers_one_label() {
    let named = |name: &str| {
        let spec = format!("spec: {{dnsNames: ['{name}']}}");
        Cluster::sound()
            .edit("ClusterIssuer acme", "spec: {acme: {solvers: [{dns01: {}}]}}")
            .edit("Certificate shop", &spec)
    };
    named("*.example.test").is("sound");
    assert!(named("*.test").verdict().starts_with("broken, error host-not-covered"));
}

#[test]
fn a_gateways_route_needs_a_listener_and_its_grants() {
    let listener = |more: &str| {
        let spec = format!(
            "spec: {{listeners: [{{name: https, protocol: HTTPS, tls: {{certificateRefs: [{{name: shop-tls}}]}}, {more}}}]}}"
        );
        with_a_gateway().edit("Gateway g", &spec)
    };
    listener("port: 8443, hostname: '*.example.test'").is("sound");
    listener("port: 8443, hostname: other.example.test").is("broken, error route-not-served at route");
    listener("port: 443").is("broken, error route-not-served at route").says("has no entry point");
    let across = "{metadata: {namespace: edge}, spec: {listeners: [{name: https, port: 8443, protocol: HTTPS, \
        allowedRoutes: {namespaces: {from: All}}, tls: {certificateRefs: [{name: shop-tls, namespace: shop}]}}]}}";
    let moved = with_a_gateway().edit("Gateway g", across);
    moved.clone().is("broken, error route-not-served at route").says("there is no Gateway g in the namespace shop");
    let grant = "{apiVersion: gateway.networking.k8s.io/v1, kind: ReferenceGrant, metadata: {name: a, namespace: shop}, \
        spec: {from: [{kind: Gateway, namespace: edge}], to: [{kind: Secret}]}}";
    moved
        .edit("HTTPRoute shop", "spec: {parentRefs: [{name: g, namespace: edge}]}")
        .is("broken, error missing-grant at secret")
        .add(grant)
        .is("sound");
}

#[test]
fn what_lies_behind_the_address_is_judged_whoever_serves_it() {
    let demanding = [nginx(""), config_map("edge", serde_json::json!({"use-proxy-protocol": "true"}))];
    let bare = || service(serde_json::json!({}), &SAME);
    let of_class = |class: &str| with(bare(), serde_json::json!({"spec": {"loadBalancerClass": class}}));
    let of_gke = service(serde_json::json!({"cloud.google.com/l4-rbs": "enabled"}), &SAME);
    for service in [bare(), of_class("kube-vip.io/kube-vip-class"), of_class("io.cilium/l2-announcer"), of_gke] {
        assert_eq!(verdict(&[&[service], &demanding[..]].concat(), ""), "error proxy-not-sent");
    }
    // An unknown cloud may well send the header.
    let of_linode = service(
        serde_json::json!({"service.beta.kubernetes.io/linode-loadbalancer-default-proxy-protocol": "v2"}),
        &SAME,
    );
    for service in [of_class("example.test/own"), of_linode] {
        check(&stream(&[&[service], &demanding[..]].concat()), "").exits(4);
    }
    let foreign = Cluster::sound()
        .as_files()
        .edit("Service traefik", "spec: {loadBalancerClass: example.test/own}")
        .is("unknown");
    foreign.flag("--entryPoints.websecure.asDefault").is("broken, error solver-not-served at solver");
}

#[test]
fn the_provider_is_asked_for_only_where_errors_differ() {
    let ports = |protocol: Option<&str>| {
        let port = serde_json::json!({"spec": {"ports": [{"port": 80, "appProtocol": protocol}]}});
        stream(&[
            with(service(serde_json::json!({}), &SAME), port),
            nginx(""),
            config_map("edge", serde_json::json!({})),
        ])
    };
    check(&ports(None), "").exits(0);
    check(&ports(Some("http")), "").exits(4).says("probe-will-fail on azure").says("Next: pass --provider");
}
