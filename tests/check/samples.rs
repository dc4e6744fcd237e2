//! Inputs that were once judged wrongly. `cases/README.md` has their sources.

use crate::common::{Folder, findings, in_checkout};

fn verdict(path: &str, options: &str) -> String {
    let path = in_checkout("tests/check/cases").join(path);
    let ran = Folder::new().lblab(&format!("check '{}' {options} --format json", path.display()));
    let found = findings(&ran.json(), &["severity", "code"]).join(", ");
    ran.exits(found.contains("error").into());
    found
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
    assert_eq!(std::fs::read_dir(in_checkout("tests/check/cases/ingresses")).unwrap().count(), cases.len());
    for (name, expected) in cases {
        let path = format!("ingresses/{name}.yaml");
        let text = std::fs::read_to_string(in_checkout("tests/check/cases").join(&path)).unwrap();
        let flags = text.lines().next().unwrap().strip_prefix("# flags:").unwrap();
        assert_eq!(verdict(&path, flags), expected, "{name}");
    }
}

#[test]
fn each_incident_is_found_and_its_fix_is_clean() {
    for (incident, forms, options, finding) in [
        ("N-6", &[""][..], "", "warning ignored-value"),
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
fn one_environment_does_not_hide_the_error_of_another() {
    let path = in_checkout("tests/check/cases/folders/two-environments");
    let found = findings(
        &Folder::new().lblab(&format!("check '{}' --format json", path.display())).exits(1).json(),
        &["code", "file"],
    );
    assert_eq!(found, [format!("proxy-not-sent {}/prod/m.yaml", path.display())]);
}

#[test]
fn a_long_comment_is_read() {
    assert_eq!(verdict("folders/long-comment", ""), "warning unknown-ingress");
}
