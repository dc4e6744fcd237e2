//! A host that depends on an object which the rules cannot judge does not pass.

use super::cluster::Cluster;
use super::dropped::{annotated, with_nginx};
use super::issuance::with_f5;
use super::paths::with_a_gateway;

const WAIVER: &str = "metadata: {annotations: {waive.lblab.test/unchecked: a scenario covers it}}";

fn files() -> Cluster {
    Cluster::sound().flag("--providers.kubernetesCRD").as_files()
}

fn with_backend(backend: &str) -> Cluster {
    let paths = format!("[{{path: /, pathType: Prefix, backend: {backend}}}]");
    files().edit("Ingress shop", &format!("spec: {{rules: [{{host: shop.example.test, http: {{paths: {paths}}}}}]}}"))
}

fn with_ingress_route(tls: &str, service: &str) -> Cluster {
    files().remove("Ingress shop").add(&format!(
        "{{apiVersion: traefik.io/v1alpha1, kind: IngressRoute, metadata: {{name: shop, namespace: shop}}, \
         spec: {{tls: {tls}, routes: [{{match: 'Host(`shop.example.test`)', services: [{service}]}}]}}}}"
    ))
}

fn behind_forward_auth() -> Cluster {
    annotated(files(), "traefik.ingress.kubernetes.io/router.middlewares: shop-auth@kubernetescrd").add(
        "{apiVersion: traefik.io/v1alpha1, kind: Middleware, metadata: {name: auth, namespace: shop}, \
         spec: {forwardAuth: {address: 'http://auth.shop'}}}",
    )
}

#[test]
fn an_unjudged_object_is_a_gap_until_that_object_waives_it() {
    files().is("sound").exits(0).says("Next: nothing");
    let (tls, service) = ("{secretName: shop-tls}", "{name: shop, port: 80}");
    let foreign = "spec: {issuerRef: {group: awspca.cert-manager.io, kind: AWSPCAClusterIssuer}}";
    let proxy = "{apiVersion: projectcontour.io/v1, kind: HTTPProxy, metadata: {name: shop, namespace: shop}, \
        spec: {virtualhost: {fqdn: shop.example.test}}}";
    let on_metrics = annotated(files(), "traefik.ingress.kubernetes.io/router.entrypoints: metrics")
        .flag("--entryPoints.metrics.address=:9100")
        .remove("Certificate shop")
        .edit("Ingress shop", "spec: {tls: null}");
    let to_http = "spec: {forwardAuth: null, redirectScheme: {scheme: http}}";
    let only_8443 = "spec: {ports: [{name: http, port: 80, targetPort: 8000}, {name: tls, port: 8443}]}";
    for (cluster, object, reason) in [
        (behind_forward_auth(), "Ingress shop", "lblab does not check"),
        (behind_forward_auth().edit("Middleware auth", to_http), "Ingress shop", "redirects to plain HTTP"),
        (annotated(files(), "traefik.ingress.kubernetes.io/router.middlewares: a@file"), "Ingress shop", "not seen"),
        (on_metrics, "Ingress shop", "no port of a balancer leads to its entry points"),
        (with_backend("{resource: {kind: Bucket, name: assets}}"), "Ingress shop", "does not follow the backend"),
        (with_ingress_route(tls, "{name: apii@internal}"), "IngressRoute shop", "does not follow the backend"),
        (with_ingress_route("{certResolver: le}", service), "IngressRoute shop", "gets the certificate by itself"),
        (with_ingress_route("{}", service), "IngressRoute shop", "default certificate"),
        (files().add(proxy), "HTTPProxy shop", "does not follow the kind HTTPProxy"),
        (files().edit("Certificate shop", foreign), "Certificate shop", "does not know the kind AWSPCAClusterIssuer"),
        (files().edit("Service traefik", only_8443), "Service traefik", "has no port 443"),
    ] {
        let cluster = cluster.is("unknown").exits(4).says("the path of shop.example.test not checked").says(reason);
        cluster.clone().edit("Service shop", WAIVER).exits(4);
        cluster.edit(object, WAIVER).exits(0).says("waived: a scenario covers it");
    }
}

#[test]
fn a_route_of_another_kind_is_listed_with_its_host() {
    for (version, kind, spec) in [
        ("traefik.io/v1alpha1", "IngressRouteTCP", "routes: [{match: 'HostSNI(`shop.example.test`)'}]"),
        ("traefik.io/v1alpha1", "IngressRoutes", "routes: [{match: 'Host(`shop.example.test`)'}]"),
        ("k8s.nginx.org/v1", "VirtualServer", "host: shop.example.test"),
        ("route.openshift.io/v1", "Route", "host: shop.example.test"),
    ] {
        let route = format!("{{apiVersion: {version}, kind: {kind}, metadata: {{name: a}}, spec: {{{spec}}}}}");
        let cluster = files().remove("Ingress shop").add(&route).is("unknown").exits(4);
        cluster.says(&format!("does not follow the kind {kind}")).edit(&format!("{kind} a"), WAIVER).exits(0);
    }
    files().add("{apiVersion: ec2.aws.upbound.io/v1beta1, kind: Route, metadata: {name: a}}").exits(0);
}

#[test]
fn only_the_harmless_annotations_of_ingress_nginx_pass() {
    let with = |annotation: &str| {
        annotated(with_nginx("v1.13.3", "").as_files(), &format!("nginx.ingress.kubernetes.io/{annotation}"))
    };
    for annotation in ["proxy-body-size: 8m", "ssl-redirect: 'false'", "permanent-redirect: 'https://a.test/'"] {
        with(annotation).is("sound").exits(0);
    }
    for annotation in [
        "auth-url: 'http://auth.shop'",
        "auth-type: basic",
        "proxy-ssl-secret: a/b",
        "server-alias: a.test",
        "from-to-www-redirect: 'true'",
        "permanent-redirect: 'https://shop.example.test$request_uri'",
    ] {
        with(annotation).is("unknown").exits(4);
    }
    let for_all = with_nginx("v1.13.3", "global-auth-url: 'http://auth.shop'").as_files().is("unknown").exits(4);
    annotated(for_all, "nginx.ingress.kubernetes.io/enable-global-auth: 'false'").is("sound");
    annotated(files(), "nginx.ingress.kubernetes.io/use-regex: 'true'").is("unknown").says("another ingress serves it");
}

#[test]
fn each_part_that_was_not_checked_is_named() {
    let both = "nginx.ingress.kubernetes.io/auth-type: basic, nginx.ingress.kubernetes.io/server-alias: a.test";
    annotated(with_nginx("v1.13.3", "").as_files(), both).says("auth-type").says("server-alias");
    let with_snippet = with_nginx("v1.13.3", "server-snippet: 'return 503;'").as_files().is("unknown").exits(4);
    with_snippet.edit("ConfigMap c", WAIVER).exits(0);
    with_nginx("v1.13.3", "allow-snippet-annotations: 'true'").as_files().is("sound");
    let path =
        "{path: '/a(/|$(.*)', pathType: ImplementationSpecific, backend: {service: {name: shop, port: {number: 80}}}}";
    let unclosed = format!("spec: {{rules: [{{host: shop.example.test, http: {{paths: [{path}]}}}}]}}");
    let literal = with_nginx("v1.13.3", "").as_files().edit("Ingress shop", &unclosed).is("sound");
    annotated(literal, "nginx.ingress.kubernetes.io/use-regex: 'true'").is("unknown").exits(4);
}

#[test]
fn the_risky_annotations_of_other_ingresses_are_gaps() {
    let with = |annotation: &str| annotated(with_f5().remove("Certificate shop"), annotation);
    with("nginx.org/proxy-read-timeout: 30s").exits(0);
    with("nginx.org/mergeable-ingress-type: master").exits(0);
    for annotation in [
        "nginx.org/server-snippets: a",
        "nginx.org/basic-auth-secret: a",
        "nginx.org/proxy-read-timeout: long",
        "nginx.org/mergeable-ingress-type: minion",
        "nginx.ingress.kubernetes.io/rewrite-target: /",
    ] {
        with(annotation).exits(4);
    }
}

#[test]
fn an_ingress_route_without_routes_is_an_error() {
    let sound = with_ingress_route("{secretName: shop-tls}", "{name: shop, port: 80}").exits(0);
    sound.edit("IngressRoute shop", "spec: {routes: null}").exits(1).says("it has no routes");
}

#[test]
fn a_filter_or_a_policy_of_gateway_api_is_a_gap() {
    let sound = with_a_gateway().as_files().is("sound").exits(0);
    let filter = "spec: {rules: [{backendRefs: [{name: shop, port: 80}], filters: [{type: ExtensionRef, \
        extensionRef: {group: traefik.io, kind: Middleware, name: auth}}]}]}";
    sound.clone().edit("HTTPRoute shop", filter).is("unknown").exits(4).says("the filter Middleware auth");
    let with_policy = |group: &str, kind: &str, target: &str| {
        sound.clone().add(&format!(
            "{{apiVersion: {group}/v1, kind: {kind}, metadata: {{name: p, namespace: shop}}, \
             spec: {{targetRefs: [{{{target}}}]}}}}"
        ))
    };
    for (group, kind, target) in [
        ("gateway.envoyproxy.io", "SecurityPolicy", "kind: HTTPRoute, name: shop"),
        ("gateway.envoyproxy.io", "EnvoyExtensionPolicy", "kind: Gateway, name: g"),
        ("gateway.networking.k8s.io", "BackendTLSPolicy", "kind: Service, name: shop"),
    ] {
        with_policy(group, kind, target).is("unknown").exits(4).edit(&format!("{kind} p"), WAIVER).exits(0);
    }
    with_policy("gateway.envoyproxy.io", "SecurityPolicy", "kind: HTTPRoute, name: other").is("sound");
}

#[test]
fn an_allow_list_without_the_clients_address_is_a_gap() {
    let list = "{apiVersion: traefik.io/v1alpha1, kind: Middleware, metadata: {name: a, namespace: shop}, \
        spec: {ipAllowList: {sourceRange: [203.0.113.0/24]}}}";
    let blind = files().add(list).is("unknown, warning client-address-lost at ingress").exits(4);
    blind.edit("Service traefik", "metadata: {annotations: {waive.lblab.test/client-address-lost: a}}").exits(0);
}

#[test]
fn a_wildcard_host_needs_a_traefik_that_knows_it() {
    let rule = "spec: {routes: [{match: 'Host(`*.example.test`)', services: [{name: shop, port: 80}]}]}";
    let wide = with_ingress_route("null", "").remove("Certificate shop").edit("IngressRoute shop", rule);
    wide.exits(0).traefik("v3.5.0").exits(4).says("a wildcard in Host needs Traefik");
}

#[test]
fn a_waiver_on_one_route_does_not_cover_another_route_of_the_host() {
    let other = "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: api, namespace: shop}, spec: \
        {ingressClassName: traefik, rules: [{host: shop.example.test, http: {paths: [{path: /api, pathType: Prefix, \
        backend: {service: {name: shop, port: {number: 80}}}}]}}]}}";
    behind_forward_auth().add(other).edit("Ingress api", WAIVER).exits(4);
}

#[test]
fn what_the_input_does_not_have_is_assumed_and_named() {
    let (backends, certificates) = ("the backends that were not seen exist", "do not come from cert-manager are valid");
    for (cluster, assumption) in [
        (files().remove("Service shop"), backends),
        (files().remove("Deployment shop"), backends),
        (with_ingress_route("{secretName: shop-tls}", "{name: api@internal}"), backends),
        (files().remove("Certificate shop"), certificates),
    ] {
        cluster.is("unknown").exits(0).says(assumption).says("Next: confirm what is assumed");
    }
}
