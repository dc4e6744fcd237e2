//! The script of action.yml, with stand-ins for the programs that it calls.

mod common;

use std::os::unix::fs::PermissionsExt;

use common::{Folder, in_checkout};
use serde_json::Value;

/// The arguments that `ci/lab` gets for these inputs, between bars.
fn arguments(inputs: &[(&str, &str)]) -> String {
    let action: Value = serde_saphyr::from_str(&std::fs::read_to_string(in_checkout("action.yml")).unwrap()).unwrap();
    let mut steps = action["runs"]["steps"].as_array().unwrap().iter();
    let step = steps.find(|step| step["run"].as_str().is_some_and(|script| script.contains("ci/action"))).unwrap();

    let folder = Folder::new();
    for (name, script) in [("ci/lab", r#"printf '%s|' "$@"; exit 7"#), ("bin/rustup", ""), ("bin/sysctl", "echo 1024")]
    {
        folder.write(name, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(folder.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    ["a", "b", "a b", "my features"].iter().for_each(|name| std::fs::create_dir(folder.path(name)).unwrap());
    std::fs::copy(in_checkout("ci/action"), folder.path("ci/action")).unwrap();
    folder.write("step.sh", step["run"].as_str().unwrap());

    let mut bash = folder.command("bash", "--noprofile --norc -eo pipefail step.sh");
    bash.env("GITHUB_ACTION_PATH", folder.path("."));
    bash.env("PATH", format!("{}:{}", folder.path("bin").display(), std::env::var("PATH").unwrap()));
    for (variable, value) in step["env"].as_object().unwrap() {
        let Some(input) = value.as_str().and_then(|value| value.strip_prefix("${{ inputs.")?.strip_suffix(" }}"))
        else {
            continue;
        };
        let given = inputs.iter().find(|(name, _)| *name == input).map(|(_, value)| *value);
        bash.env(variable, given.or(action["inputs"][input]["default"].as_str()).unwrap());
    }
    common::run(&mut bash, "").exits(7).out
}

#[test]
fn every_input_reaches_lblab() {
    for (paths, expected) in [
        ("a builtin:azure", "a|builtin:azure"),
        ("a\nb\n", "a|b"),
        ("\r\n a \r\n\r\nb\tc\r\n", "a|b|c"),
        ("my features", "my features"),
        ("a\r\n  my features \r\n", "a|my features"),
        ("a b", "a b|a|b"),
        ("* $(b) c\\d", "*|$(b)|c\\d"),
    ] {
        assert_eq!(arguments(&[("paths", paths)]), format!("run|{expected}|--out|lblab-out|--shard|1/1|"));
        assert_eq!(arguments(&[("command", "check"), ("paths", paths)]), format!("check|{expected}|--format|github|"));
    }
    let options = ("check-options", "--fetch\r\n\r\n--deny warnings\r\n");
    assert_eq!(
        arguments(&[("command", "check"), ("paths", " \n"), options, ("provider", "aws\r\n")]),
        "check|.|--fetch|--deny|warnings|--format|github|--provider|aws|"
    );
    assert_eq!(
        arguments(&[("shard", "1/2\n"), ("kubernetes", "1.33\n1.34\n"), ("cert-manager", "1.20"), ("provider", "\n")]),
        "run|features|--out|lblab-out|--shard|1/2|--kubernetes|1.33 1.34|--cert-manager|1.20|"
    );
}

#[test]
fn a_rehearsal_gets_its_revision() {
    let inputs = [("command", "rehearse"), ("paths", "a"), ("from", "main\r\n"), ("rehearse-options", "--fetch")];
    assert_eq!(arguments(&inputs), "rehearse|a|--fetch|--out|lblab-out|--from|main|");
    assert_eq!(arguments(&[("command", "check"), ("from", "main")]), "check|.|--format|github|--from|main|");
}
