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

    let github = folder.lblab("check . --format github").exits(1).out;
    let lines: Vec<&str> = github.lines().collect();
    assert_eq!(lines.len(), 4, "{github}");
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
    assert_eq!(run["results"][1]["suppressions"][0]["justification"], "moving");
    assert_eq!(run["invocations"][0]["toolExecutionNotifications"][0]["level"], "note");
}
