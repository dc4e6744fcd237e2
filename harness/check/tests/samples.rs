//! Inputs that were once judged wrongly. `tests/check/cases/README.md` has their sources.

use std::path::{Path, PathBuf};

use super::support::{check, verdict_on};

fn case(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/check/cases").join(path)
}

fn text(path: &str) -> String {
    std::fs::read_to_string(case(path)).unwrap()
}

fn verdict(path: &str, options: &str) -> String {
    verdict_on(&text(path), options)
}

fn with_its_flags(path: &str) -> String {
    verdict(path, text(path).lines().next().unwrap().strip_prefix("# flags:").unwrap())
}

#[test]
fn each_ingress_case_has_its_right_result() {
    let cases = [
        ("nginx-configmap-absent", "warning unknown-ingress"),
        ("nginx-default-backend", "warning probe-not-judged"),
        ("nginx-health-check-path", ""),
        ("nginx-real-ip-cidr", "error proxy-untrusted"),
        ("nginx-tcp-service", "error proxy-not-expected"),
        ("tls-to-plain-port", "error tls-to-plain-port"),
        ("traefik-config-file", "warning unknown-ingress"),
        ("traefik-default-ping-entrypoint", ""),
        ("traefik-http-probe-on-tls", "error probe-will-fail"),
        ("traefik-ping-route", ""),
        ("unrelated-catch-all", "error probe-will-fail, warning missing-class"),
    ];
    assert_eq!(std::fs::read_dir(case("ingresses")).unwrap().count(), cases.len());
    for (name, expected) in cases {
        assert_eq!(with_its_flags(&format!("ingresses/{name}.yaml")), expected, "{name}");
    }
}

#[test]
fn each_service_case_has_its_right_result() {
    let cases = [
        ("any-no-nodeports", "error rejected-value"),
        ("aws-attributes-called-absent", ""),
        ("aws-classic-local", "warning probe-gets-proxy"),
        ("aws-legacy-nlb", "warning ignored-value, warning proxy-not-sent"),
        ("aws-load-balancer-class", "error probe-gets-proxy"),
        ("aws-per-target-group", ""),
        ("aws-probe-10254", "warning probe-gets-proxy"),
        ("aws-tcp-probe-local", ""),
        ("azure-both-source-annotations", "error rejected-value"),
        ("azure-disable-load-balancer-nsg-rule", "warning locked-out"),
        ("azure-ha-ports", ""),
        ("azure-load-balancer-configurations", ""),
        ("azure-local-ignores-probe-annotations", "warning ignored-value"),
        ("azure-pip-name-ipv6", ""),
        ("azure-port-not-in-service", "warning ignored-value"),
        ("azure-probe-container-port", "warning probe-will-fail"),
        ("azure-shared-probe-mode", "error probe-will-fail"),
        ("azure-trailing-comma-range", "warning ignored-value"),
        ("azure-unmasked-range", "error locked-out"),
        ("brightbox-default-http", "error plain-http-to-tls-port"),
        ("brightbox-interval", ""),
        ("digitalocean-bad-bool-on-network-type", "error rejected-value"),
        ("digitalocean-bad-lets-encrypt-bool", "error rejected-value"),
        ("digitalocean-bad-name", "error rejected-value"),
        (
            "digitalocean-certificate-on-default-type",
            "warning ignored-value, warning ignored-value, warning ignored-value, warning tls-to-plain-port",
        ),
        ("digitalocean-empty-healthcheck-protocol", ""),
        ("digitalocean-empty-network", ""),
        ("digitalocean-empty-type", ""),
        ("digitalocean-existing-balancer", "warning proxy-unsupported"),
        ("digitalocean-https-ports-hint", "warning misspelt-annotation"),
        ("digitalocean-subnet-uuid", ""),
        ("digitalocean-tcp-probe-with-path", "warning ignored-value"),
        ("digitalocean-trailing-comma", "error rejected-value"),
        ("digitalocean-type-advice", "error proxy-unsupported"),
        ("digitalocean-v0151-revert", ""),
        ("hetzner-certificate-without-https", "error tls-to-plain-port, warning ignored-value"),
        ("hetzner-controller-default-proxy", ""),
        ("hetzner-https-on-port-80", "warning tls-on-port-80"),
        ("hetzner-location-and-zone", "warning ignored-value"),
        ("hetzner-no-location", "warning missing-location"),
        ("hetzner-probe-port-is-health-nodeport", "error probe-gets-proxy"),
        ("hetzner-probe-port-is-service-port", "warning probe-will-fail"),
        ("hetzner-udp", "error port-dropped"),
        ("octavia-old-controller", "error proxy-hairpin"),
        ("octavia-ovh-key", "warning not-simulated, warning proxy-not-sent"),
        ("octavia-xff-to-tls", "error plain-http-to-tls-port"),
        ("scaleway-bad-use-hostname", "warning ignored-value"),
        ("scaleway-ip-ids", ""),
        ("scaleway-old-controller", "error proxy-hairpin"),
        ("scaleway-one", "error proxy-not-sent"),
        ("scaleway-probe-header", ""),
        ("scaleway-send-proxy-v2", ""),
        ("scaleway-spaces", ""),
    ];
    assert_eq!(std::fs::read_dir(case("services")).unwrap().count(), cases.len());
    for (name, expected) in cases {
        // Many of them are a Service alone.
        let found = with_its_flags(&format!("services/{name}.yaml"));
        let found: Vec<&str> = found.split(", ").filter(|finding| *finding != "warning unknown-ingress").collect();
        assert_eq!(found.join(", "), expected, "{name}");
    }
}

#[test]
fn the_cases_that_are_about_words_have_them() {
    for (name, options, words) in [
        ("azure-shared-probe-mode", "--provider azure --shared-health-probe", "errors: 0, warnings: 0"),
        ("digitalocean-existing-balancer", "", "This applies to a new balancer"),
        (
            "digitalocean-existing-balancer",
            "",
            "  fix: set service.beta.kubernetes.io/do-loadbalancer-type: REGIONAL (",
        ),
        ("digitalocean-https-ports-hint", "", "do-loadbalancer-tls-ports?"),
        ("digitalocean-type-advice", "", "must be made anew, with a new address"),
        ("scaleway-probe-header", "", "probe: TCP on the nodePort of 80, no PROXY header"),
        ("aws-legacy-nlb", "", "if the built-in controller manages the Service, and not if the AWS Load Balancer"),
        ("azure-unmasked-range", "", "write the range as 203.0.113.0/24"),
    ] {
        check(&text(&format!("services/{name}.yaml")), options).says(words);
    }
}

#[test]
fn each_incident_is_found_and_its_fix_is_clean() {
    for (incident, forms, options, finding) in [
        ("N-1", &["", "-live"][..], "--controller v1.29.1", "error rejected-value"),
        ("N-1", &["", "-live"], "--controller v1.29.2", "warning port-dropped"),
        ("N-3", &[""], "", "warning ignored-value, warning proxy-not-sent"),
        ("N-3", &[""], "--aws-controller built-in", "error proxy-not-sent"),
        ("N-4", &[""], "", "warning probe-gets-proxy"),
        ("N-6", &[""], "", "warning ignored-value"),
        ("N-7", &[""], "--controller v0.32.0", "error proxy-hairpin"),
        ("N-8", &[""], "", "error solver-not-served"),
        ("N-10", &["", "-live"], "--provider octavia", "warning proxy-on-passthrough"),
        ("N-11", &["", "-live"], "", "error solver-not-served"),
    ] {
        for form in forms {
            let [broken, fixed] =
                ["broken", "fixed"].map(|state| verdict(&format!("incidents/{incident}/{state}{form}.yaml"), options));
            assert!(broken.starts_with(finding), "{incident}{form}: {broken}");
            assert!(!fixed.contains(finding) && !fixed.contains("error"), "{incident}{form}: {fixed}");
        }
    }
}

#[test]
fn each_case_of_reading_has_its_right_result() {
    let cases = [
        ("annotation-sha", "error proxy-hairpin"),
        ("comment-no-space", "error proxy-hairpin"),
        ("flow-dash", "error proxy-hairpin"),
        ("merge-after-key", "error proxy-hairpin"),
        ("istio-camel", "warning client-address-lost"),
        ("kind-empty", "error missing-issuer"),
        ("solvers-map", "error invalid-object"),
    ];
    assert_eq!(std::fs::read_dir(case("reading")).unwrap().count(), cases.len());
    for (name, expected) in cases {
        assert_eq!(with_its_flags(&format!("reading/{name}.yaml")), expected, "{name}");
    }
}

/// The second line of each file has its right result, as `tests/check/cases/README.md` explains.
#[test]
fn each_case_of_hosts_has_its_right_result() {
    let files: Vec<_> = std::fs::read_dir(case("hosts")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(files.len(), 27);
    for file in files {
        let manifests = std::fs::read_to_string(&file).unwrap();
        let mut lines = manifests.lines().map(|line| line.split(':').nth(1).unwrap_or_default().trim());
        let (flags, right) = (lines.next().unwrap(), lines.next().unwrap());
        let (found, text) = (verdict_on(&manifests, flags), check(&manifests, flags));
        let mentions = |pattern: &str| {
            let pattern =
                regex::Regex::new(&format!(r"(?m)(error|warning)\[.*({})", pattern.trim_matches('/'))).unwrap();
            pattern.is_match(&text.out)
        };
        let is_right = match right.split_once(' ') {
            None => text.code == 1.into(),
            Some(("no", "error")) => text.code == 0.into(),
            Some(("no", code)) => text.code == 0.into() && !found.contains(code),
            Some((_, pattern)) if pattern.starts_with('/') => mentions(pattern),
            Some((_, code)) => found.contains(code),
        };
        assert!(is_right, "{} should give `{right}`:\n{}", file.display(), text.out);
    }
}

#[test]
fn a_long_comment_is_read() {
    assert_eq!(verdict("folders/long-comment/service.yaml", ""), "warning unknown-ingress");
}
