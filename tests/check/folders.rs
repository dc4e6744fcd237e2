//! Folders of plain files, and the forms in which objects are saved.

use serde_json::json;

use crate::common::{Folder, findings, in_checkout};
use crate::support::{self, *};

fn sound() -> String {
    stream(&[service(hetzner(false), &WEB), traefik("")])
}

#[test]
fn what_is_no_manifest_is_skipped_in_a_folder_and_refused_when_named() {
    let others: [(&str, &[u8]); 5] = [
        ("values.yaml", b"replicas: 2\n"),
        ("settings.json", b"{\n  // a: comment\n  \"a\": 1,,\n}"),
        ("latin.yaml", b"name: caf\xe9\n"),
        ("template.yaml", b"apiVersion: v1\nkind: Service\nmetadata:\n  name: {{ name }}\n"),
        ("directive.yaml", b"{{- if .Values.a }}\napiVersion: v1\nkind: Service\n{{- end }}\n"),
    ];
    for (name, contents) in others {
        let folder = Folder::new();
        folder.write("edge.yaml", sound()).write(name, contents);
        assert!(!folder.lblab("check .").exits(0).out.contains(name) || contents.windows(2).any(|pair| pair == b"{{"));
        let ran = folder.lblab("check . --verbose").exits(0);
        assert!(ran.out.contains(&format!("\n{name}: ")) && ran.out.contains("not checked"), "{}", ran.out);
        folder.lblab(&format!("check edge.yaml {name}")).exits(2).says(name);
    }
}

#[test]
fn a_damaged_manifest_is_an_error_and_the_rest_is_still_reported() {
    let utf16: Vec<u8> = "\u{feff}apiVersion: v1\nkind: Service\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (contents, cause) in [
        (&b"apiVersion: v1\nkind: Service\nmetadata:\n\tname: a\n"[..], "bad.yaml:4: "),
        (b"kind: PrometheusRule\nsummary: '{{ $value }}'\nspec: [\n", "bad.yaml:"),
        (b"apiVersion: v1\nknid: Service\nmetadata: {name: a}\n", "has no kind"),
        (b"apiVersion: v1\nkind: service\nmetadata: {name: a}\n", "has no kind"),
        (&utf16, "not UTF-8"),
    ] {
        Folder::new()
            .write("edge.yaml", sound())
            .write("bad.yaml", contents)
            .lblab("check .")
            .exits(2)
            .says(cause)
            .says("Services: 1,");
    }
}

#[test]
fn siblings_are_judged_apart_with_what_they_share() {
    let keys = |is_on: bool| stream(&[config_map("edge", json!({"use-proxy-protocol": is_on.to_string()}))]);
    let namespace = stream(&[object("Namespace", "edge", json!({}))]);
    let folder = Folder::new();
    folder
        .write("common/service.yaml", stream(&[service(hetzner(true), &SAME)]) + &namespace)
        .write("common/pods.yaml", stream(&[nginx("")]) + &namespace)
        .write("prod/keys.yaml", keys(false))
        .write("staging/keys.yaml", keys(true));
    for paths in [".", "common prod staging", "staging/keys.yaml common prod/keys.yaml common/pods.yaml"] {
        let report = folder.lblab(&format!("check {paths} --format json")).exits(1).json();
        assert_eq!(findings(&report, &["code"]), ["proxy-not-expected"]);
        assert_eq!(
            (&report["services"][0]["sets"], &report["services"][1]["sets"]),
            (&json!(["prod"]), &json!(["staging"]))
        );
    }
}

#[test]
fn concatenated_json_and_a_raw_list_keep_their_lines() {
    let (service, pods) = (service(hetzner(true), &WEB), traefik(""));
    assert_eq!(support::findings(&format!("{pods}{pods}\n\n{service}\n"), ""), ["error proxy-not-expected 3"]);
    let list = json!({"kind": "ServiceList", "apiVersion": "v1", "items": [with(service, json!({"kind": null}))]});
    assert_eq!(support::findings(&format!("{pods:#}\n{list}"), "").len(), 1);
    check(&format!("{pods}\n{{\"kind\": "), "").exits(2);
}

#[test]
fn one_environment_does_not_hide_the_error_of_another() {
    let path = in_checkout("tests/check/cases/folders/two-environments");
    let found = findings(
        &Folder::new().lblab(&format!("check '{}' --format json", path.display())).exits(1).json(),
        &["code", "file"],
    );
    assert_eq!(found, [format!("proxy-not-sent {}/prod/m.yaml", path.display())]);
}
