//! A host that depends on an object which the rules cannot judge does not pass.

use super::cluster::Cluster;
use super::dropped::annotated;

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
    let only_8443 = "spec: {ports: [{name: http, port: 80, targetPort: 8000}, {name: tls, port: 8443}]}";
    for (cluster, object, reason) in [
        (behind_forward_auth(), "Ingress shop", "lblab does not check"),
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
