//! Certificates that the manifests show will never be issued.

use super::cluster::Cluster;
use super::dropped::annotated;

const REFUSED: &str = "broken, error issuance-failed at issuer";

fn files() -> Cluster {
    Cluster::sound().as_files()
}

pub fn with_f5() -> Cluster {
    let container = "{name: c, image: 'nginx/nginx-ingress:5.0.0', args: [-ingress-class=traefik, \
        -default-http-listener-port=8000, -default-https-listener-port=8443]}";
    files()
        .edit("Deployment traefik", &format!("spec: {{template: {{spec: {{containers: [{container}]}}}}}}"))
        .edit("IngressClass traefik", "spec: {controller: nginx.org/ingress-controller}")
}

#[test]
fn lets_encrypt_refuses_a_redundant_name_and_an_ed25519_key() {
    let over_dns = files().edit("ClusterIssuer acme", "spec: {acme: {solvers: [{dns01: {route53: {region: a}}}]}}");
    let with = |spec: &str| over_dns.clone().edit("Certificate shop", &format!("spec: {{{spec}}}"));
    with("dnsNames: [shop.example.test, '*.shop.example.test']").is("sound");
    with("dnsNames: [shop.example.test, '*.example.test']").is(REFUSED).says("a wildcard of the same certificate");
    with("privateKey: {algorithm: ECDSA}").is("sound");
    let of_ed25519 = with("privateKey: {algorithm: Ed25519}").is(REFUSED).says("Ed25519");
    of_ed25519.edit("ClusterIssuer acme", "spec: {acme: {server: 'https://ca.example.test/acme'}}").is("sound");
}

#[test]
fn a_public_ca_takes_only_public_names() {
    let with = |spec: &str| files().edit("Certificate shop", &format!("spec: {{{spec}}}"));
    with("dnsNames: [shop.example.test, a.example.co.uk], commonName: shop.example.test").is("sound");
    for name in ["shop.homelab", "my_shop.example.org", "shop.example.con"] {
        with(&format!("dnsNames: [shop.example.test, {name}]")).is(REFUSED).says(&format!("{name} is no public name"));
    }
    with("ipAddresses: [10.0.0.5]").is(REFUSED);
    with("commonName: www.example.test").is(REFUSED).says("not among the dnsNames");
}

#[test]
fn the_secrets_of_an_issuer_are_assumed() {
    const ASSUMED: &str = "the Secrets that the issuers name are valid";
    assert!(!files().text().contains(ASSUMED));
    files().edit("ClusterIssuer acme", "spec: {acme: null, ca: {secretName: a}}").exits(0).says(ASSUMED);
}

#[test]
fn zerossl_needs_an_account_binding() {
    let unbound = files().edit("ClusterIssuer acme", "spec: {acme: {server: 'https://acme.zerossl.com/v2/DV90'}}");
    let binding = "spec: {acme: {externalAccountBinding: {keyID: a, keySecretRef: {name: b, key: c}}}}";
    unbound.is(REFUSED).says("externalAccountBinding").edit("ClusterIssuer acme", binding).is("sound");
}

#[test]
fn cert_manager_must_read_the_duration_in_an_annotation() {
    let lasting = |duration: &str| {
        let annotations = format!("cert-manager.io/cluster-issuer: acme, cert-manager.io/duration: {duration}");
        annotated(files().remove("Certificate shop"), &annotations)
    };
    lasting("2160h, cert-manager.io/renew-before: 720h").is("sound");
    lasting("2160h, cert-manager.io/renew-before: 2400h").is("broken, error not-issued at certificate");
    lasting("90d").is("broken, error not-issued at certificate");
}

#[test]
fn a_dns_01_webhook_must_be_seen() {
    let solver = "spec: {acme: {solvers: [{dns01: {webhook: {groupName: acme.example.test, solverName: a}}}]}}";
    let served = "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1alpha1.acme.example.test}, \
        spec: {group: acme.example.test}}";
    files().edit("ClusterIssuer acme", solver).is("unknown").exits(4).add(served).is("sound").exits(0);
}

#[test]
fn a_route_with_a_high_priority_takes_the_challenge() {
    let beside = |rule: &str| {
        files().flag("--providers.kubernetesCRD").add(&format!(
            "{{apiVersion: traefik.io/v1alpha1, kind: IngressRoute, metadata: {{name: plain, namespace: shop}}, \
             spec: {{entryPoints: [web], routes: [{{services: [{{name: shop, port: 80}}], {rule}}}]}}}}"
        ))
    };
    const TAKEN: &str = "broken, error solver-not-served at solver";
    beside("match: 'Host(`shop.example.test`)', priority: 10").is("sound");
    beside("match: 'Host(`shop.example.test`) && PathPrefix(`/a`)', priority: 1000").is("sound");
    let others = ["a", "b", "c", "d"].map(|name| format!("Host(`{name}.example.test`) || ")).concat();
    beside(&format!("match: '{others}Host(`shop.example.test`)'")).is(TAKEN);
    beside(&format!("match: '({others}Host(`shop.example.test`) || Host(`e.test`)) && Path(`/a`)'")).is("sound");
    let higher = "spec: {acme: {solvers: [{http01: {ingress: {ingressClassName: traefik, ingressTemplate: \
        {metadata: {annotations: {traefik.ingress.kubernetes.io/router.priority: '2000'}}}}}}]}}";
    beside("match: 'Host(`shop.example.test`)', priority: 1000")
        .is(TAKEN)
        .edit("ClusterIssuer acme", higher)
        .is("sound");
    annotated(files(), "traefik.ingress.kubernetes.io/router.priority: '1000'").is(TAKEN);
}

#[test]
fn f5_gives_a_host_to_one_ingress_also_for_a_written_certificate() {
    let in_place = "metadata: {annotations: {acme.cert-manager.io/http01-override-ingress-name: shop}}";
    with_f5().is("broken, error solver-not-served at solver").edit("Certificate shop", in_place).is("sound");
}
