//! The formats that CI reads.

use serde_json::{Value, json};

use crate::common::Folder;
use crate::support::*;

fn broken(annotations: Value) -> String {
    stream(&[annotated(service(hetzner(true), &WEB), annotations), traefik("")])
}

#[test]
fn sarif_and_github_carry_each_finding_as_text() {
    let folder = Folder::new();
    let hostile = json!({"load-balancer.hetzner.cloud/algorithm-type": "a\n::error::[b](c) 100%", "waive.lblab.test/foreign-annotation": "moving", "loadbalancer.openstack.org/hostname": "a"});
    folder.write("a, b:ü.yaml", broken(hostile)).write("values.yaml", "a: b");

    let github = folder.lblab("check . --format github --verbose").exits(1).out;
    let lines: Vec<&str> = github.lines().collect();
    assert_eq!(lines.len(), 5, "{github}");
    assert!(
        lines[0].starts_with("::error file=a%2C b%3Aü.yaml,line=2,title=rejected-value::")
            && lines[0].contains("a%0A::error::[b](c) 100%25")
    );
    assert!(lines[1].starts_with("::notice ") && lines[2].starts_with("::notice file=values.yaml,"));

    let sarif = folder.lblab("check . --format sarif").exits(1).json();
    let (run, result) = (&sarif["runs"][0], &sarif["runs"][0]["results"][0]);
    assert_eq!(
        (&sarif["version"], &result["ruleId"], &result["level"]),
        (&json!("2.1.0"), &json!("rejected-value"), &json!("error"))
    );
    let place = json!({"artifactLocation": {"uri": "a%2C%20b%3A%C3%BC.yaml"}, "region": {"startLine": 2}});
    assert_eq!(result["locations"][0]["physicalLocation"], place);
    assert!(result["message"]["text"].as_str().unwrap().contains(r"\[b\](c)"));
    assert_eq!(run["results"].as_array().unwrap().len(), 1, "GitHub would make an alert of the waived finding");
    let waived = &run["invocations"][0]["toolExecutionNotifications"][0];
    assert_eq!(
        (&waived["level"], &waived["message"]["text"]),
        (&json!("note"), &json!("foreign-annotation is waived: moving"))
    );
    assert!(!folder.lblab("check . --format github").out.contains("values.yaml"));
}

#[test]
fn sarif_keeps_its_findings_beside_a_damaged_file_and_shows_each_gap_in_the_edge() {
    let (folder, unknown) = (
        Folder::new(),
        with(
            service(hetzner(false), &WEB),
            json!({"metadata": {"name": "other"}, "spec": {"selector": {"app": "other"}}}),
        ),
    );
    folder
        .write("a.yaml", broken(json!({})))
        .write("b.yaml", "apiVersion: v1\nkind: Service\nspec: [")
        .write("c.yaml", stream(&[unknown]));
    let run = &folder.lblab("check . --format sarif").exits(2).json()["runs"][0];
    assert_eq!(run["invocations"][0]["executionSuccessful"], true, "GitHub would drop the whole upload");
    let describe = |one: &Value| {
        format!(
            "{} {} {}",
            one["level"], one["ruleId"], one["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
        )
        .replace('"', "")
    };
    let results: Vec<String> = run["results"].as_array().unwrap().iter().map(describe).collect();
    assert_eq!(
        results,
        [
            "error proxy-not-expected a.yaml",
            "warning unknown-ingress c.yaml",
            "error unchecked c.yaml",
            "error unchecked b.yaml"
        ]
    );
    for rule in run["tool"]["driver"]["rules"].as_array().unwrap() {
        assert!(
            ["shortDescription", "fullDescription", "help"].iter().all(|key| rule[key]["text"].is_string()),
            "{rule}"
        );
    }
}
