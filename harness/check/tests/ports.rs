//! The balancer's ports against the ingress behind them.

use super::support::{edited, findings};

const NGINX: &str = include_str!("../../../tests/fixtures/ingress-nginx.yaml");
const TRAEFIK: &str = include_str!("../../../tests/fixtures/traefik.yaml");
const PROXY_LINE: &str = "    service.beta.kubernetes.io/do-loadbalancer-enable-proxy-protocol: \"true\"\n";

fn cured() -> String {
    edited(
        NGINX,
        PROXY_LINE,
        &format!("{PROXY_LINE}    service.beta.kubernetes.io/do-loadbalancer-hostname: lb.example.com\n"),
    )
}

#[test]
fn sound_manifests_give_no_finding() {
    let dns01 = "---\n{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: a}, spec: \
        {acme: {server: s, privateKeySecretRef: {name: a}, solvers: [{dns01: {route53: {}}}]}}}\n";
    assert_eq!(findings(&cured(), ""), [""; 0]);
    assert_eq!(findings(TRAEFIK, ""), [""; 0]);
    assert_eq!(findings(TRAEFIK, "--controller v1.20.0"), [""; 0]);
    assert_eq!(findings(&format!("{NGINX}{dns01}"), ""), ["warning proxy-hairpin 17"]);
}

#[test]
fn an_ingress_that_is_not_in_the_input_is_not_guessed_at() {
    let service_alone = NGINX.split("---\n").nth(1).unwrap();
    assert_eq!(findings(service_alone, ""), ["warning unknown-ingress 14", "warning proxy-hairpin 8"]);
    let elsewhere = NGINX.replacen("namespace: ingress-nginx", "namespace: other", 1);
    assert_eq!(findings(&elsewhere, ""), ["warning unknown-ingress 23", "warning proxy-hairpin 17"]);
}

#[test]
fn each_mistake_is_found_on_its_line() {
    let tls = "    service.beta.kubernetes.io/do-loadbalancer-certificate-id: a\n    service.beta.kubernetes.io/do-loadbalancer-hostname";
    for (manifests, expected) in [
        (edited(&cured(), "use-proxy-protocol: \"true\"", "a: b"), &["error proxy-not-expected 17"][..]),
        (
            edited(&cured(), "enable-proxy-protocol: \"true\"", "enable-proxy-protocol: \"false\""),
            &["error proxy-not-sent 17"],
        ),
        (
            edited(NGINX, "REGIONAL", "REGIONAL_NETWORK"),
            &["error proxy-unsupported 17", "warning stops-before-probe 23"],
        ),
        (edited(NGINX, "REGIONAL", "regional"), &["error rejected-value 16"]),
        (edited(&cured(), ": \"true\"", ": true"), &["error unquoted-value 17", "error unquoted-value 8"]),
        (
            edited(&cured(), "enable-proxy-protocol", "enable-proxyprotocol"),
            &["error proxy-not-sent 17", "warning misspelt-annotation 17"],
        ),
        (
            edited(&cured(), "    service.beta.kubernetes.io/do-loadbalancer-hostname", tls),
            &["error plain-http-to-tls-port 25", "warning pinned-certificate 18"],
        ),
        (edited(TRAEFIK, "10.0.0.0/8", "10.0.0.2/32"), &["error proxy-untrusted 12"]),
        (
            edited(TRAEFIK, "            - --entryPoints.web.proxyProtocol.trustedIPs=10.0.0.0/8\n", ""),
            &["error proxy-not-expected 8"],
        ),
        (
            edited(TRAEFIK, "location: nbg1", "health-check-http-path: /ping"),
            &["warning missing-location 12", "warning ignored-value 7"],
        ),
    ] {
        assert_eq!(findings(&manifests, ""), expected, "{manifests}");
    }
}

#[test]
fn the_same_manifests_on_another_cloud_have_other_troubles() {
    let plain = edited(&edited(NGINX, "Local", "Cluster"), "use-proxy-protocol: \"true\"", "a: b");
    let foreign = ["warning foreign-annotation 17", "warning foreign-annotation 16"];
    assert_eq!(findings(&plain, "--provider azure"), [&["error probe-will-fail 23"][..], &foreign].concat());
    let catch_all = "---\n{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}, \
        spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}}\n";
    let unjudged = [&foreign[..], &["warning probe-not-judged 23"]].concat();
    assert_eq!(findings(&format!("{plain}{catch_all}"), "--provider azure"), unjudged);
}

#[test]
fn a_pod_that_outlasts_its_signal_ends_the_warning_about_rollouts() {
    let warns = |more: &str| {
        findings(&format!("{NGINX}{more}\n"), "--provider azure").iter().any(|one| one.contains("stops-before-probe"))
    };
    assert!(warns("            - --shutdown-grace-period=0"));
    assert!(warns("          lifecycle: {preStop: {exec: {command: [/wait-shutdown]}}}"));
    assert!(warns("          lifecycle: {preStop: {exec: {command: [sh, -c, sleep 2; /wait-shutdown]}}}"));
    assert!(warns("            - --shutdown-grace-period=15\n      terminationGracePeriodSeconds: 1"));
    assert!(!warns("            - --shutdown-grace-period=15"));
    assert!(!warns("          lifecycle: {preStop: {sleep: {seconds: 15}}}"));
}
