//! Users' text on standard output and standard error, read as a terminal and GitHub's runner read it.

mod common;

use common::{Folder, LBLAB, Ran};

const HOSTILE: &str = "a\n::error::one\r \t::error::two\n\u{200b}::error::three ##[error]four \
    \u{1b}[2J\u{7}\u{8}\u{7f}\u{85}\u{9b}2J\u{61c}\u{200f}\u{202e}\u{2066}\u{2028}%0A::error::five";

/// A Service with a finding that is waived for a hostile reason, in a file with a hostile name.
fn repository() -> Folder {
    let annotations = serde_json::json!({
        "load-balancer.hetzner.cloud/uses-proxyprotocol": HOSTILE,
        "load-balancer.hetzner.cloud/name": "edge",
        "waive.lblab.test/unknown-ingress": HOSTILE,
    });
    let service = serde_json::json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": "edge", "annotations": annotations},
        "spec": {"type": "LoadBalancer", "ports": [{"port": 80}]},
    });
    let folder = Folder::new();
    folder.write(&format!("{HOSTILE}.json"), service.to_string());
    folder.write(&format!("{HOSTILE}.yaml"), "apiVersion: v1\nkind: Service\nspec: [\n");
    folder
}

/// The lines that the runner would obey. No other line may hold a command, and no line a control character.
#[track_caller]
fn commands(ran: &Ran) -> Vec<&str> {
    let is_control = |c: char| c.is_control() && c != '\t' || "\u{61c}\u{200f}\u{202e}\u{2066}\u{2028}".contains(c);
    let lines = ran.out.split('\n').chain(ran.err.split('\n'));
    lines.clone().for_each(|line| assert!(!line.contains(is_control) && !line.contains("##["), "{line:?}"));
    lines.filter(|line| line.replace('\u{200b}', "").trim_start().starts_with("::")).collect()
}

#[test]
fn no_format_of_check_carries_a_command_or_an_escape_code() {
    for format in ["text", "json", "sarif"] {
        let ran = repository().lblab(&format!("check . --format {format}")).exits(2);
        assert!(ran.out.contains("four") && ran.err.contains("four"), "{ran:?}");
        assert_eq!(commands(&ran), [""; 0]);
    }
}

#[test]
fn json_and_sarif_decode_to_the_same_strings() {
    let report = repository().lblab("check . --format json").json();
    assert_eq!(report["services"][0]["file"], format!("{HOSTILE}.json"));

    let folder = Folder::new();
    let service = serde_json::json!({
        "apiVersion": "v1", "kind": "Service", "spec": {"type": "LoadBalancer", "ports": [{"port": 80}]},
        "metadata": {"name": "edge", "annotations": {"waive.lblab.test/missing-location": HOSTILE}},
    });
    let ran = folder.write("a.json", service.to_string()).lblab("check a.json --provider hetzner --format sarif");
    assert_eq!(commands(&ran), [""; 0]);
    let waived = &ran.json()["runs"][0]["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"];
    assert_eq!(waived.as_str().unwrap().replace('\\', ""), format!("missing-location is waived: {HOSTILE}"));
}

#[test]
fn the_annotations_of_check_are_the_only_commands() {
    let ran = repository().lblab("check . --format github").exits(2);
    let commands = commands(&ran);
    assert_eq!(commands.len(), ran.out.lines().count() - 2);
    assert!(commands.iter().any(|line| line.contains("title=not checked::")), "{commands:?}");
    for line in commands {
        assert!(line.contains(" file=a%0A%3A%3Aerror%3A%3Aone%0D") && line.contains("%250A"), "{line}");
    }
}

#[test]
fn a_run_annotates_its_failure_and_nothing_else() {
    let feature = "Feature: A\nScenario: ##[error]a \u{1b}[2J\nGiven a chain with the flaw \"none\"\n\
        Then the strict profile accepts the chain\n\
        Scenario: b\nGiven the \"hetzner/plain\" topology\nAnd a backend \"a\" on loopback\n\
        And every wait gives up after 1s\nThen the load balancer has 2 healthy backends\n";
    let folder = Folder::new();
    folder.write(&format!("features/{HOSTILE}.feature"), feature);
    let ran = common::run(folder.command(LBLAB, "run").env("GITHUB_ACTIONS", "true"), "").exits(1);
    assert!(matches!(commands(&ran)[..], [line] if line.starts_with("::error file=features/a%0A")), "{ran:?}");
    assert_eq!(commands(&folder.lblab("run --list").exits(0)), [""; 0]);
}

#[test]
fn an_argument_that_is_refused_is_inert() {
    for (line, argument) in [("check", format!("--{HOSTILE}")), ("lint", HOSTILE.into()), ("merge", HOSTILE.into())] {
        let ran = common::run(Folder::new().command(LBLAB, line).arg(argument), "").exits(2).says("one");
        assert_eq!(commands(&ran), [""; 0]);
    }
}
