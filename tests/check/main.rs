//! `lblab check`, as a program: files, folders and formats. The rules have unit tests.

mod builders;
#[path = "../common/mod.rs"]
mod common;
mod folders;
mod from;
mod releases;
mod reporting;
mod support;

use common::{Folder, in_checkout};
use serde_json::{Value, json};
use support::{check, edited};

const NGINX: &str = include_str!("../fixtures/ingress-nginx.yaml");

#[test]
fn the_report_says_what_is_built_and_what_breaks() {
    insta::assert_snapshot!(check(NGINX, "").exits(1).out);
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
    check(&edited(NGINX, "port: 80,", "port: eighty,"), "")
        .exits(2)
        .says(":24: damaged file ingress-nginx/ingress-nginx-controller not checked: this Service is malformed");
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
