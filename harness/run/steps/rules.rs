//! Holds every built-in step to the rules of the phrases, so that a new step cannot leave them out.

use std::collections::BTreeSet;
use std::path::Path;

use super::grammar::can_negate;
use super::phrase::{Part, negates};
use super::{Args, Role, Step, Vocabulary};
use crate::run::suite;

/// Assertions whose phrases have no negative, with the step that says the opposite. Both are given by some of their words.
const OPPOSITES: [(&str, &str); 22] = [
    ("for {name} is [issued|renewed]", "is not [issued|renewed]"),
    ("is held up by", "for {name} is [issued|renewed]"),
    ("is stuck with", "for {name} is [issued|renewed]"),
    ("validation] went through", "never saw [the self check"),
    ("the self check bypassed", "validation] went through"),
    ("the request [went through|bypassed]", "never saw the request"),
    ("is redirected {int}", "[is|is not] redirected"),
    ("{client} gets {name}", "does not get {name}"),
    ("some steady requests fail", "no steady request has failed"),
    ("a steady request failed while", "no steady request has failed"),
    ("accepts this:", "refuses this with"),
    ("refuses this with", "accepts this:"),
    ("accepts the change", "rejects the change"),
    ("rejects the change", "accepts the change"),
    ("accepts the chain", "rejects the chain"),
    ("rejects the chain", "accepts the chain"),
    ("chain verifies against", "chain fails against"),
    ("chain fails against", "chain verifies against"),
    ("check reports the", "check does not report"),
    ("explain reports the", "explain does not report"),
    ("[succeeds|fails]", "[succeeds|fails]"),
    ("[down|up]", "[down|up]"),
];

/// Assertions that have no sensible negative, with the reason.
const WITHOUT_A_NEGATIVE: [(&str, &str); 10] = [
    ("{int} healthy backend", COUNT),
    ("{int} node(s)", COUNT),
    ("rules {int} time(s)", COUNT),
    ("at most {int} login", COUNT),
    ("at most {percent}", "`some` says that requests fail, and a lowest share of failures proves nothing more"),
    ("takes at least", "a request's time limit says that it is fast"),
    ("[Ready|Degraded]", "there are only these two states"),
    ("answered as before", "a scenario asserts the new answer instead"),
    ("last signing used a login", "a scenario counts the logins instead"),
    ("the step {string} fails", "the step itself is the opposite"),
];
const COUNT: &str = "a scenario states the count that it expects";

fn assertions(vocabulary: &Vocabulary) -> impl Iterator<Item = &Step> {
    vocabulary.steps.iter().filter(|step| step.role == Role::Assertion)
}

/// Whether its lines can be negatives, statements or both.
fn polarities(step: &Step) -> Vec<bool> {
    let parts = &step.grammar().parts;
    let is_always = |part: &Part| match part {
        Part::Choice(choices) => choices.iter().all(|words| negates(words)),
        fixed => can_negate(fixed),
    };
    match (parts.iter().any(is_always), parts.iter().any(can_negate)) {
        (true, _) => vec![true],
        (false, true) => vec![false, true],
        (false, false) => vec![false],
    }
}

#[test]
fn every_assertion_has_a_negative_or_a_reason() {
    let vocabulary = Vocabulary::with(Vec::new());
    let listed = || OPPOSITES.iter().chain(&WITHOUT_A_NEGATIVE).map(|(words, _)| *words);
    let lacking: Vec<&str> =
        assertions(&vocabulary).filter(|step| polarities(step) == [false]).map(|step| step.phrase).collect();
    for phrase in &lacking {
        assert!(listed().any(|words| phrase.contains(words)), "give `{phrase}` a choice such as [is|is not]");
    }
    for words in listed() {
        assert!(lacking.iter().any(|phrase| phrase.contains(words)), "`{words}` need not be listed");
    }
    for (_, opposite) in OPPOSITES {
        assert!(assertions(&vocabulary).any(|step| step.phrase.contains(opposite)), "no step has `{opposite}`");
    }
}

#[test]
fn every_assertion_takes_within_and_no_negative_demands_a_duration() {
    let vocabulary = Vocabulary::with(Vec::new());
    for step in assertions(&vocabulary) {
        let line = step.example.lines().next().and_then(|line| line.split_once(' ')).unwrap().1;
        let timed = line.strip_suffix(':').map_or(format!("{line} within 7s"), |line| format!("{line} within 7s:"));
        let (found, parsed) = vocabulary.parse(&timed).unwrap();
        assert_eq!((found.phrase, parsed.within.map(|limit| limit.as_secs())), (step.phrase, Some(7)));
        assert!(!step.phrase.ends_with(" for {duration}"), "make the duration of `{}` optional", step.phrase);
    }
}

#[test]
fn a_phrase_that_names_one_of_a_family_names_the_others() {
    let vocabulary = Vocabulary::with(Vec::new());
    for (member, family) in [
        ("VIP", "[API|ingress] VIP"),
        ("error", "[error|warning]"),
        ("warning", "[error|warning]"),
        ("IPv4", "[IPv4|IPv6]"),
    ] {
        for step in vocabulary.steps.iter().filter(|step| step.phrase.contains(member)) {
            assert!(step.phrase.contains(family), "`{}` lacks {family}", step.phrase);
        }
    }
    for (one, other) in [("lblab check report", "lblab explain report"), ("check does not", "explain does not")] {
        let after = |start: &str| -> BTreeSet<&str> {
            vocabulary.steps.iter().filter_map(|step| Some(step.phrase.split_once(start)?.1)).collect()
        };
        assert_eq!(after(one), after(other));
    }
    for subject in ["the request", "the self check"] {
        for line in
            ["S went through the load balancer", "S bypassed the load balancer", "the load balancer never saw S"]
        {
            vocabulary.parse(&line.replace('S', subject)).unwrap();
        }
    }
}

#[test]
fn every_assertion_and_every_negative_is_shown_to_fail() {
    let vocabulary = Vocabulary::with(Vec::new());
    let cases = suite::load(&[Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/assertions")], &vocabulary).unwrap();
    let mut shown = BTreeSet::new();
    for line in cases.iter().flat_map(|case| &case.lines) {
        let (step, values) = vocabulary.find(&line.step.value).unwrap();
        if let Some(inner) = step.wrapped_line(&Args { values, ..Args::default() }) {
            let (step, parsed) = vocabulary.parse(inner).unwrap();
            shown.insert((step.phrase, parsed.is_negative));
        }
    }
    let forms =
        |step: &'_ Step| polarities(step).into_iter().map(|is_negative| (step.phrase, is_negative)).collect::<Vec<_>>();
    let missing: Vec<_> = assertions(&vocabulary).flat_map(forms).filter(|form| !shown.contains(form)).collect();
    assert!(missing.is_empty(), "tests/assertions has no `the step … fails with` for (phrase, negative) {missing:#?}");
}
