//! Routes that an ingress takes, and still does not serve.

use super::cluster::Cluster;
use super::paths::with_a_gateway;

pub const DROPPED: &str = "broken, error route-not-served at route";

pub fn annotated(cluster: Cluster, annotations: &str) -> Cluster {
    cluster.edit("Ingress shop", &format!("metadata: {{annotations: {{{annotations}}}}}"))
}

pub fn with_nginx(version: &str, settings: &str) -> Cluster {
    let container = format!(
        "{{name: c, image: 'ingress-nginx/controller:{version}', args: [--http-port=8000, --https-port=8443, --configmap=edge/c]}}"
    );
    Cluster::sound()
        .edit("Deployment traefik", &format!("spec: {{template: {{spec: {{containers: [{container}]}}}}}}"))
        .edit("IngressClass traefik", "spec: {controller: k8s.io/ingress-nginx}")
        .edit("Ingress shop", "status: {loadBalancer: {ingress: [{ip: 203.0.113.10}]}}")
        .add(&format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c, namespace: edge}}, data: {{{settings}}}}}"
        ))
}

#[test]
fn ingress_nginx_drops_some_of_its_class() {
    let snippet = "nginx.ingress.kubernetes.io/server-snippet: a";
    annotated(with_nginx("v1.13.3", ""), snippet).is(DROPPED).says("annotations-risk-level: Critical");
    annotated(with_nginx("v1.13.3", "annotations-risk-level: Critical"), snippet).is("unknown");
    annotated(with_nginx("v1.11.2", ""), snippet).is("unknown");
    let sound = with_nginx("v1.13.3", "").is("sound");
    annotated(sound.clone(), "nginx.ingress.kubernetes.io/canary: 'true'").is(DROPPED).says("no main Ingress");
    sound.clone().edit("Ingress shop", "status: null").is("unknown").says("has written no address");
    let default = "metadata: {annotations: {ingressclass.kubernetes.io/is-default-class: 'true'}}";
    let unset = sound.edit("IngressClass traefik", default).edit("Ingress shop", "spec: {ingressClassName: null}");
    unset.as_files().is("sound");
    unset.is(DROPPED);
}

#[test]
fn the_webhook_of_ingress_nginx_refuses_some_paths() {
    let with_webhook = |settings: &str| with_nginx("v1.13.3", settings).flag("--validating-webhook=:8444").as_files();
    let rules = |path: &str| {
        format!(
            "rules: [{{host: shop.example.test, http: {{paths: [{{{path}, \
             backend: {{service: {{name: shop, port: {{number: 80}}}}}}}}]}}}}]"
        )
    };
    let with_path = |cluster: Cluster, path: &str| cluster.edit("Ingress shop", &format!("spec: {{{}}}", rules(path)));
    let pattern = "path: '/api(/|$)(.*)', pathType: Prefix";
    with_path(with_webhook(""), pattern).is(DROPPED).says("ImplementationSpecific");
    with_path(with_webhook(""), &pattern.replace("Prefix", "ImplementationSpecific")).is("sound");
    with_path(with_webhook("strict-validate-path-type: 'false'"), pattern).is("sound");
    let second = |path: &str| {
        format!(
            "{{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {{name: twin, namespace: shop}}, \
             spec: {{ingressClassName: traefik, {}}}}}",
            rules(&format!("path: {path}, pathType: Prefix"))
        )
    };
    with_webhook("").add(&second("/api")).is("sound");
    let twice = with_webhook("").add(&second("/")).is(DROPPED).says("the same host and the same path");
    twice.edit("Ingress twin", "metadata: {annotations: {nginx.ingress.kubernetes.io/canary: 'true'}}").is("sound");
    with_nginx("v1.13.3", "").as_files().add(&second("/")).is("sound");
}

#[test]
fn ingress_nginx_must_parse_a_list_of_ranges() {
    let denying = |ranges: &str| {
        annotated(with_nginx("v1.13.3", ""), &format!("nginx.ingress.kubernetes.io/denylist-source-range: '{ranges}'"))
    };
    denying("10.0.0.0/8, 192.0.2.1").is("sound");
    denying("10.0.0.0/33").is(DROPPED);
}

#[test]
fn a_backend_that_gets_no_request_may_be_absent() {
    let redirect = "nginx.ingress.kubernetes.io/permanent-redirect: 'https://www.example.test'";
    annotated(with_nginx("v1.13.3", ""), redirect).remove("Service shop").is("sound");
    annotated(Cluster::sound(), redirect).remove("Service shop").is("broken, error missing-backend at service");
}

#[test]
fn a_warning_of_the_ingress_leaves_the_hop_unknown() {
    let event = |about: &str, kind: &str, second: u8| {
        format!(
            "{{apiVersion: v1, kind: Event, metadata: {{name: e{second}}}, involvedObject: {{{about}}}, type: {kind}, \
             reason: RELOAD, message: unknown directive, lastTimestamp: '2027-01-01T11:00:0{second}Z'}}"
        )
    };
    let pod = "kind: Pod, name: traefik-1, namespace: edge";
    let failed = Cluster::sound().add(&event(pod, "Warning", 1)).is("unknown").says("unknown directive");
    failed.add(&event(pod, "Normal", 2)).is("sound");
    Cluster::sound().add(&event("kind: Ingress, name: shop, namespace: shop", "Warning", 1)).is("unknown");
}

#[test]
fn a_rule_of_gateway_api_must_answer() {
    let ruled = |rule: &str| with_a_gateway().edit("HTTPRoute shop", &format!("spec: {{rules: [{rule}]}}"));
    ruled("{backendRefs: [{name: shop, port: 80, weight: 0}]}").is("broken, error missing-backend at route");
    ruled("{filters: [{type: RequestRedirect, requestRedirect: {scheme: https}}]}").is(DROPPED).says("without end");
    ruled("{filters: [{type: RequestRedirect, requestRedirect: {scheme: https, hostname: a.test}}]}").is("sound");
    let policy = "{apiVersion: gateway.envoyproxy.io/v1alpha1, kind: SecurityPolicy, metadata: {name: p, namespace: shop}, \
        spec: {targetRefs: [{kind: HTTPRoute, name: shop}]}, status: {ancestors: [{conditions: [{type: Accepted, status: 'False'}]}]}}";
    with_a_gateway().add(policy).is("unknown, warning route-not-served at route");
}

#[test]
fn https_needs_port_443() {
    let ports = |more: &str| {
        Cluster::sound()
            .edit("Service traefik", &format!("spec: {{ports: [{{name: a, port: 80, targetPort: 8000}}, {more}]}}"))
    };
    ports("").is("broken, error port-not-served at balancer");
    ports("{name: b, port: 8443, targetPort: 8443}").is("unknown");
}

#[test]
fn a_backend_needs_a_port_that_serves() {
    let udp = "spec: {ports: [{name: http, port: 80, protocol: UDP}]}";
    Cluster::sound().edit("Service shop", udp).is("broken, error missing-port at service");
    let published = "endpoints: [{conditions: {ready: true, serving: false}}]";
    Cluster::sound().edit("EndpointSlice shop", published).is("broken, error no-pods at pods");
    let by_hand = Cluster::sound().edit("Service shop", "spec: {selector: null}");
    by_hand.clone().edit("EndpointSlice shop", "ports: [{name: http}]").is("sound");
    by_hand.edit("EndpointSlice shop", "ports: [{name: web}]").is("broken, error missing-port at pods");
}

#[test]
fn a_redirected_solver_needs_a_listener_that_has_its_certificate() {
    let listeners = "spec: {listeners: [{name: http, port: 8000, protocol: HTTP}, \
        {name: https, port: 8443, protocol: HTTPS, hostname: shop.example.test, tls: {certificateRefs: [{name: shop-tls}]}}]}";
    let controller = "{name: c, image: cert-manager-controller, args: [--enable-gateway-api]}";
    let cluster = with_a_gateway()
        .edit("Gateway g", listeners)
        .edit("Deployment cert-manager", &format!("spec: {{template: {{spec: {{containers: [{controller}]}}}}}}"))
        .edit(
            "ClusterIssuer acme",
            "spec: {acme: {solvers: [{http01: {gatewayHTTPRoute: {parentRefs: [{name: g}]}}}]}}",
        )
        .is("sound")
        .flag("--entryPoints.web.http.redirections.entryPoint.to=:443");
    cluster.as_files().is("unknown, warning solver-not-served at solver").says("its first certificate");
    let resolved = |status: &str| {
        let patch = format!(
            "status: {{listeners: [{{name: https, conditions: [{{type: ResolvedRefs, status: '{status}'}}]}}]}}"
        );
        cluster.clone().edit("Gateway g", &patch)
    };
    resolved("True").is("sound");
    resolved("False").says("error[solver-not-served]");
}
