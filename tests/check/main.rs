//! `lblab check`, on manifests as people have them.

#[path = "../common/mod.rs"]
mod common;
mod controllers;
mod folders;
mod gateways;
mod ingresses;
mod networks;
mod reporting;
mod samples;
mod solvers;
mod support;

use common::{Folder, in_checkout};
use serde_json::{Value, json};
use support::{check, edited, findings};

const NGINX: &str = include_str!("../fixtures/ingress-nginx.yaml");
const TRAEFIK: &str = include_str!("../fixtures/traefik.yaml");
const PROXY_LINE: &str = "    service.beta.kubernetes.io/do-loadbalancer-enable-proxy-protocol: \"true\"\n";

fn cured() -> String {
    edited(
        NGINX,
        PROXY_LINE,
        &format!("{PROXY_LINE}    service.beta.kubernetes.io/do-loadbalancer-hostname: lb.example.com\n"),
    )
}

#[test]
fn the_report_says_what_is_built_and_what_breaks() {
    insta::assert_snapshot!(check(NGINX, "").exits(1).out);
}

#[test]
fn sound_manifests_give_no_finding() {
    let dns01 = "---\n{kind: ClusterIssuer, spec: {acme: {solvers: [{dns01: {}}]}}}\n";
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
    let catch_all = "---\n{kind: Ingress, spec: {defaultBackend: {service: {name: a}}}}\n";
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

#[test]
fn json_lists_folders_and_windows_files_read_alike() {
    let objects: Vec<Value> = serde_saphyr::from_multiple(NGINX).unwrap();
    let folder = Folder::new();
    folder.write(
        "list.json",
        serde_json::to_string_pretty(&json!({"kind": "List", "items": objects})).unwrap().replace("  ", "\t"),
    );
    folder.write("windows.yaml", format!("\u{feff}# Grüße\n---\n{NGINX}\n---\n\n").replace('\n', "\r\n"));
    for (index, document) in NGINX.split("---\n").enumerate() {
        folder
            .write(&format!("split/deep/{index}.yml"), document)
            .write("split/values.yaml", "replicas: 2\n")
            .write("split/notes.txt", ": {");
    }
    for path in ["list.json", "windows.yaml", "split"] {
        folder.lblab(&format!("check {path}")).exits(1).says("error[proxy-hairpin]").says("errors: 1, warnings: 0");
    }
}

#[test]
fn bad_input_exits_2_and_no_service_exits_4() {
    check("kind: Service\nmetadata:\n  name: [a\n", "").exits(2).says("(standard input):");
    check(&edited(NGINX, "port: 80,", "port: eighty,"), "").exits(2).says(":18: this Service is malformed");
    Folder::new()
        .write("a.yaml", b"kind: A\nname: caf\xe9\n")
        .lblab("check a.yaml")
        .exits(2)
        .says("a.yaml:2: this is not UTF-8");
    Folder::new().write("a.yaml", vec![b'#'; 33 << 20]).lblab("check a.yaml").exits(2).says("limit of 32 MiB");
    check(&format!("a: {}{}", "[".repeat(60), "]".repeat(60)), "").exits(4);
    check(&format!("a: {}{}", "[".repeat(100_000), "]".repeat(100_000)), "").exits(2);
    check(&format!("a: {}{}", "[".repeat(70), "]".repeat(70)), "").exits(2).says("(standard input):1: ").says("epth");
    let bomb: String = (1..10).map(|n| format!("l{n}: &l{n} [{}]\n", format!("*l{}, ", n - 1).repeat(9))).collect();
    check(&format!("l0: &l0 x\n{bomb}"), "").exits(2).says("alias");
    check("", "").exits(4).says("no LoadBalancer Service");
}

/// The scenarios themselves run `lblab check` on what they applied, beside what the lab showed. This sees to it that
/// none forgets to, and that each finding's feature does show it.
#[test]
fn every_outage_and_cure_with_a_service_holds_the_check_to_the_lab() {
    let without_services = [
        "azure/idle",
        "azure/internal-hairpin",
        "azure/key-identifiers",
        "baremetal/",
        "ca-renewal",
        "certbot",
        "skipped-webhook",
        "vault",
    ];
    // Their causes are in DNS, a protocol or a proxying balancer's timing, of which the check says nothing.
    let beyond_the_check = ["ingress/migration", "ingress/protocols", "ingress/websocket-idle", "own/grace-period"];
    let is_exempt = |path: &str| without_services.iter().chain(&beyond_the_check).any(|name| path.contains(name));
    let mut held = 0;
    for entry in walkdir::WalkDir::new(in_checkout("features"))
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file())
    {
        let feature = gherkin::Feature::parse_path(entry.path(), Default::default()).unwrap();
        let scenarios = feature.scenarios.iter().chain(feature.rules.iter().flat_map(|rule| &rule.scenarios));
        for scenario in scenarios.filter(|_| !is_exempt(entry.path().to_str().unwrap())) {
            if scenario
                .tags
                .iter()
                .chain(scenario.examples.iter().flat_map(|examples| &examples.tags))
                .any(|tag| tag == "outage" || tag == "cure")
            {
                assert!(
                    scenario.steps.iter().any(|step| step.value.starts_with("lblab check reports")),
                    "{}",
                    scenario.name
                );
                held += 1;
            }
        }
    }
    assert!(held > 40, "{held}");
}
