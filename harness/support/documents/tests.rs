use std::time::{Duration, Instant};

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Node, read};
use crate::support::{Problem, Text};

fn nodes(raw: &str) -> Result<Vec<Node>, Problem> {
    read(&Text::new("in.yaml", raw), 0)
}

fn values(raw: &str) -> Result<Vec<Value>, Problem> {
    Ok(nodes(raw)?.into_iter().map(|node| node.value).filter(|value| !value.is_null()).collect())
}

fn line_of(node: &Node, path: &str) -> usize {
    path.split('.')
        .fold(&node.lines, |lines, key| &lines.below.iter().rfind(|(name, _)| &**name == key).unwrap().1)
        .line
}

/// A case has a text, and as `kubectl` each object's `v`, or null if kubectl refuses the text. Where lblab is known
/// to differ, `differs` says why. `tests/fixtures/kubectl-yaml.py` records the answers.
#[test]
fn kubectls_recorded_answers_are_ours() {
    let mut wrong = Vec::new();
    for line in include_str!("../../../tests/fixtures/kubectl-yaml.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let text = case["text"].as_str().unwrap().replace("@HEAD", "apiVersion: a.test/v1\nkind: A");
        let ours = values(&text).map(|objects| objects.iter().map(|object| object["v"].clone()).collect::<Value>());
        if (*ours.as_ref().unwrap_or(&Value::Null) == case["kubectl"]) == case["differs"].is_string() {
            wrong.push(format!("{line}\n    ours: {ours:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn fields_keep_their_lines() {
    let yaml = "a: \"\u{2028}\"\n--- # two\nb: &b\n  c: 1\nd:\n  e: 1\n  <<: *b\n  e: 2\nf:\n- 1\n\n- g: 1\n";
    let found = nodes(yaml).unwrap();
    assert_eq!(["b", "b.c", "d.c", "d.e", "f.0", "f.1.g"].map(|path| line_of(&found[1], path)), [3, 4, 7, 8, 10, 12]);

    let found = nodes("{\"a\": 1}\n\n{\n\t\"b\":\n[\n1\n,\n{\"c\": 2}]}").unwrap();
    assert_eq!(found[1].lines.line, 3);
    assert_eq!(["b", "b.0", "b.1.c"].map(|path| line_of(&found[1], path)), [4, 6, 8]);
}

#[test]
fn a_refusal_has_its_line_and_quotes_nothing() {
    for (mistake, line) in [
        ("b: *hunter2\nc: 1", 4),
        ("b: !!int hunter2\nc: 1", 4),
        ("b: !!binary hunter2\nc: 1", 4),
        ("b: \"hunter2\nc: 1", 4),
        ("b: [hunter2,\n  c", 4),
        ("hunter2\nc: 1", 4),
        ("b: hunter2: x\nc: 1", 4),
        ("b: 1\nc: hunter2\u{1}\nd: 1", 5),
        ("b: 1\n--- hunter2", 5),
        ("b: 1\n...\nc: hunter2", 6),
        ("b: 1\nc: [!hunter2, d]", 5),
        ("? [hunter2]\n: 1", 4),
        ("<<: hunter2", 4),
    ] {
        let problem = nodes(&format!("a: 1\n---\nkind: Secret\n{mistake}\n")).unwrap_err();
        assert_eq!(problem.line, Some(line), "{mistake}: {problem}");
        assert!(!problem.to_string().contains("hunter2"), "{problem}");
    }
    assert_eq!(nodes("{}\n{}\n{\n\"a\" 1}").unwrap_err().line, Some(4));
}

#[test]
fn the_limits_are_those_of_the_manual() {
    let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    let aliases = |value: &str, count: usize| format!("a: &a {value}\nb: [{}]\n", "*a,".repeat(count));
    let items = format!("[{}]", "1,".repeat(999));
    for (within, beyond) in [
        (nested(64), nested(65)),
        (format!("a: {}", nested(63)), format!("a: {}", nested(64))),
        (aliases(&nested(62), 1), aliases(&nested(63), 1)),
        (aliases("1", 10_000), aliases("1", 10_000) + "---\n" + &aliases("1", 1)),
        (aliases(&items, 200), aliases(&items, 201)),
        (aliases(&"x".repeat(1 << 16), 1024), aliases(&"x".repeat(1 << 16), 1025)),
    ] {
        assert_eq!(nodes(&within).err(), None);
        assert!(nodes(&beyond).is_err_and(|problem| problem.cause.contains("too complex")), "{beyond:.80}");
    }
}

#[test]
fn bombs_are_refused_quickly() {
    let level = |level: usize| format!("a{}: &a{0} {{<<: [{}]}}\n", level + 1, format!("*a{level},").repeat(9));
    let directives: String = (0..100_000).map(|number| format!("%TAG !a{number}! b\n")).collect();
    let started = Instant::now();
    for bomb in [
        "a0: &a0 {}\n".to_owned() + &(0..20).map(level).collect::<String>(),
        "[".repeat(200_000),
        "- ".repeat(200_000),
        format!("a: 1\n...\n{directives}"),
        directives,
    ] {
        assert!(nodes(&bomb).is_err());
    }
    assert!(started.elapsed() < Duration::from_secs(30));
}

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        "[ -~é😀\n\t]{0,12}".prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec(("[ -~]{0,6}", inner), 0..4).prop_map(|fields| fields.into_iter().collect()),
        ]
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_value_reads_the_same_as_json_and_as_yaml(value in any_value()) {
        let object = json!({"v": value});
        let twice = vec![object.clone(), object.clone()];
        prop_assert_eq!(&values(&format!("{object:#}{object}")).unwrap(), &twice);
        prop_assert_eq!(&values(&format!("---\n{object:#}\n---\nv: {value}")).unwrap(), &twice);
    }

    #[test]
    fn a_commit_id_is_never_refused(id in "[0-9]{1,6}e[0-9]{1,6}|[0-9a-f]{7,12}") {
        let read = values(&format!("v: {id}")).unwrap().remove(0);
        prop_assert!(read["v"] == id || read["v"].is_number());
    }

    #[test]
    fn noise_is_read_or_refused_at_one_of_its_lines(raw in "([a1é:,?%&*\\[\\]{}|>#!\"'\\\\ \t\n-]|<<: |---|\\.\\.\\.){0,40}") {
        if let Err(problem) = nodes(&raw) {
            prop_assert!((1..=raw.split('\n').count()).contains(&problem.line.unwrap()), "{}", problem);
        }
    }
}
