//! Lint's hints for lines that no step reads, and the search of `lblab steps`.

mod common;

use std::collections::BTreeMap;

use common::{Folder, in_checkout};
use regex::Regex;

/// How many lines of a file got the right hint first, and how many got it at all.
struct Rates {
    lines: usize,
    first: usize,
    shown: usize,
}

/// For each line that lint refuses, its hint's heading and then each of its suggestions.
fn hints(lines: &[&str]) -> BTreeMap<usize, Vec<String>> {
    let folder = Folder::new();
    folder.write("a.feature", format!("Feature: A\nScenario: B\n{}\n", lines.join("\n")));
    let mut hints = BTreeMap::new();
    for problem in format!("\n{}", folder.lblab("lint a.feature").exits(2).err).split("\na.feature:").skip(1) {
        let Some((first_line, hint)) = problem.trim_end().split_once("\n  hint: ") else { continue };
        let number: usize = first_line.split(':').next().unwrap().parse().unwrap();
        let parts = hint.replace("\n     ", "\u{0}");
        hints.insert(number - 3, parts.split("\n    ").map(|part| part.replace('\u{0}', "\n ")).collect());
    }
    hints
}

fn labelled(file: &str) -> Vec<(String, Regex)> {
    let text = std::fs::read_to_string(in_checkout(&format!("tests/drafts/{file}"))).unwrap();
    let rows = text.lines().filter(|row| !row.starts_with('#')).map(|row| row.split_once(" => ").unwrap());
    rows.map(|(line, label)| (line.to_owned(), Regex::new(label).unwrap())).collect()
}

fn rates(file: &str) -> Rates {
    let rows = labelled(file);
    let hints = hints(&rows.iter().map(|(line, _)| line.as_str()).collect::<Vec<_>>());
    let mut rates = Rates { lines: rows.len(), first: 0, shown: 0 };
    for (at, (line, label)) in rows.iter().enumerate() {
        let hint = hints.get(&at).unwrap_or_else(|| panic!("a step reads `{line}` now, so take it out of {file}"));
        // The advice on waiting is a heading.
        let rank = hint
            .iter()
            .position(|part| label.is_match(part.split("\n  #").next().unwrap()))
            .map(|place| place.saturating_sub(1));
        rates.first += usize::from(rank == Some(0));
        rates.shown += usize::from(rank.is_some());
    }
    println!("{file}: of {} lines, {} first and {} shown", rates.lines, rates.first, rates.shown);
    rates
}

/// With `--nocapture` it prints the figures of docs/lint.md. The floors leave room for new steps.
#[test]
fn the_hints_lead_to_the_steps_that_testers_mean() {
    for (file, first, shown) in [("first-draft.txt", 80, 100), ("tuning.txt", 80, 90), ("held-out.txt", 65, 75)] {
        let rates = rates(file);
        assert!(100 * rates.first >= first * rates.lines && 100 * rates.shown >= shown * rates.lines, "{file}");
    }
}

#[test]
fn each_undefined_line_of_the_first_draft_has_a_label_and_no_other_line_is_refused() {
    let refused = Folder::new().lblab(&format!("lint '{}'", in_checkout("tests/drafts/first-draft.feature").display()));
    let labelled = labelled("first-draft.txt");
    let problems: Vec<String> =
        refused.exits(2).err.lines().filter(|it| !it.starts_with(' ')).map(str::to_owned).collect();
    assert_eq!(problems.len(), labelled.len(), "{problems:#?}");
    for (problem, (line, _)) in problems.iter().zip(&labelled) {
        assert!(problem.ends_with(&format!("no step reads `{}`", line.split_once(' ').unwrap().1)), "{problem}");
    }
    let rewritten = in_checkout("tests/drafts/second-draft.feature");
    Folder::new().lblab(&format!("lint '{}'", rewritten.display())).exits(0).says("no mistakes in 5 scenarios");
}

#[test]
fn every_suggestion_can_be_pasted() {
    let rows: Vec<_> =
        ["first-draft.txt", "tuning.txt", "held-out.txt", "senses.txt"].into_iter().flat_map(labelled).collect();
    let hints = hints(&rows.iter().map(|(line, _)| line.as_str()).collect::<Vec<_>>());
    let suggestions: Vec<&String> = hints.values().flat_map(|hint| &hint[1..]).collect();
    assert!(suggestions.len() >= rows.len());
    let scenarios: Vec<String> = suggestions.iter().map(|step| format!("Scenario: B\n{step}\n")).collect();
    let folder = Folder::new();
    // No step has its context here, so only mistakes within a step count.
    let said = folder.write("a.feature", format!("Feature: A\n{}", scenarios.concat())).lblab("lint a.feature").err;
    for mistake in
        ["no step reads", "two steps read", "is no good", "this step needs", "takes no", "not Gherkin", "unknown field"]
    {
        assert!(!said.contains(mistake), "{mistake}: {said}");
    }
}

#[test]
fn a_line_that_is_nearly_right_is_corrected() {
    let cases = [
        ("Then the responce status is 200", "Then the response status is 200"),
        ("Then The response status is \"404\".", "Then the response status is 404"),
        ("Then the response status shouldn't be 500", "Then the response status is not 500"),
        ("Then the response body should contain /a+ b/", "Then the response body has /a+ b/"),
        ("Then the response body contains 'say \"hi\"'", "Then the response body has 'say \"hi\"'"),
        ("Then the certificate for \"blog is issued", "Then the certificate for \"blog\" is issued"),
        ("Then the certificate for “blog” is issued", "Then the certificate for \"blog\" is issued"),
        ("When a pod requests http://blog/a", "When a pod requests \"http://blog/a\""),
        ("When a pod requests \"blog/a\"", "When a pod requests \"http://blog/a\""),
        ("When I request a certificate for \"a\" over http01", "When I request a certificate for \"a\" over HTTP-01"),
        ("When I scale the deployment \"web\" to three", "When I scale the Deployment \"web\" to 3"),
        ("When the node worker2 is stopped", "When the node \"worker2\" is stopped"),
    ];
    let hints = hints(&cases.map(|(line, _)| line));
    for (at, (line, meant)) in cases.iter().enumerate() {
        assert_eq!(hints[&at], ["did you mean this?", meant], "{line}");
    }
}

#[test]
fn a_hint_does_not_pretend() {
    let long = format!("Then {}", "the response is odd and ".repeat(20_000));
    let hints = hints(&[
        "Then the giraffe juggles marmalade",
        "Then the load balancer does not have 2 healthy backends",
        &long,
    ]);
    assert!(matches!(&hints[&0][..], [only] if only.starts_with("no step comes close. `lblab steps WORD`")));
    // No step is its negative, and the opposite of a line is no correction of it.
    assert!(hints[&1].iter().all(|part| !part.contains("has 2 healthy")), "{:?}", hints[&1]);
    assert!(!hints[&2][0].starts_with("did you mean"));
}

#[test]
fn a_word_that_negates_gets_the_negative() {
    let cases = [
        ("Then the Pod \"a\" is gone", "Then the Pod \"a\" does not exist"),
        ("Then the Service \"a\" should be removed", "Then the Service \"a\" does not exist"),
        ("Then the ingress never logs \"a\"", "Then the ingress does not log \"a\""),
    ];
    let hints = hints(&cases.map(|(line, _)| line));
    for (at, (line, meant)) in cases.iter().enumerate() {
        assert_eq!(hints[&at][1], *meant, "{line}");
    }
}

#[test]
fn a_hint_keeps_the_sense_of_its_line_or_says_where_it_differs() {
    let rows = labelled("senses.txt");
    let hints = hints(&rows.iter().map(|(line, _)| line.as_str()).collect::<Vec<_>>());
    let said = |at: usize| hints[&at].join(" | ").replace("\n ", "");
    let wrong = rows.iter().enumerate().filter(|(at, (_, label))| !label.is_match(&said(*at)));
    let wrong: Vec<String> = wrong.map(|(at, (line, _))| format!("{line} => {}", said(at))).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn steps_searches_in_every_format() {
    let folder = Folder::new();
    let first = |words: &str| folder.lblab(&format!("steps {words} --format json")).exits(0).json()[0].clone();
    for (words, example) in [
        ("trigger renewal", "I force a renewal"),
        ("drian", "is drained"),
        ("latency load balancer", "delays connections"),
        ("ingress replicas", "| ingress.replicas |"),
        ("redirectToHttps", "| ingress.redirectToHttps | true |"),
        ("ingress.redirectToHttps", "| ingress.redirectToHttps | true |"),
        ("redirect to HTTPS", "| ingress.redirectToHttps | true |"),
    ] {
        let found = first(words);
        assert!(found["example"].as_str().unwrap().contains(example), "{words}: {found}");
    }
    let text = folder.lblab("steps vault").exits(0).says("a Vault issuer {label}").says("{label}  A string").out;
    assert!(!text.contains("the node {string}") && !text.contains("{url}"), "{text}");
    folder.lblab("steps vault --format markdown").exits(0).says("```gherkin\nWhen Vault is stopped\n```");
    assert!(folder.lblab("steps within").exits(0).out.starts_with("Any assertion may end with `within {duration}`"));
    assert!(first("nodeSubnet")["example"].as_str().unwrap().ends_with("| cluster.nodeSubnet | 10.50.0.0/24 |"));
    folder.lblab("steps sleep").says("each assertion waits by itself");
    for format in ["text", "json", "markdown"] {
        let ran = folder.lblab(&format!("steps giraffe --format {format}")).exits(4);
        assert_eq!(ran.says("no step or setting matches `giraffe`").out, "");
    }
}
