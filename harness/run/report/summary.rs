//! `summary.md`, for a job's summary or a comment on a pull request. The verdict comes first, and details are folded.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::markdown::{block, fitted, folded, text};
use super::{Results, ScenarioResult, Status};
use crate::run::scenario::losses::{Losses, StreamLosses};
use crate::run::scenario::timeline::TimedStream;

/// The budgets of its parts add up to less than the 65,536 characters that GitHub allows a comment.
pub fn render(results: &Results) -> String {
    let with = |status| results.scenarios.iter().filter(move |outcome| outcome.status == status);
    let not_run = with(Status::NotRun).filter(|outcome| !outcome.explanation.is_empty()).map(|outcome| {
        format!("#### Not run: {}\n\n{}", text(&outcome.name, 200), block(&results.why_not_run(outcome), 1000))
    });
    let parts = [
        format!("### {}\n\n{results}.\n\n", verdict(results)),
        results.lab_error.iter().map(|error| block(error, 1000)).collect(),
        fitted(with(Status::Failed).map(failure), 34_000),
        fitted(not_run, 5000),
        section("Steady traffic in the scenarios that passed", with(Status::Passed).filter_map(traffic), 3000),
        section("What was not real and other notes", notes(results), 12_000),
        folded("Results by feature", &features(results)),
    ];
    let body = parts.concat();
    format!("{body}{}", seal(&body))
}

/// Whether lblab wrote this text, and nobody has changed it since.
pub fn is_untouched(summary: &str) -> bool {
    summary.rfind(SEAL).is_some_and(|at| summary[at..] == seal(&summary[..at]))
}

fn seal(body: &str) -> String {
    format!("{SEAL}{:08x} -->\n", crc32c::crc32c(body.as_bytes()))
}

/// In the order of the exit codes: a lab that failed voids all else.
fn verdict(results: &Results) -> &'static str {
    let is_whole = results.count(Status::NotRun) == 0 && !results.scenarios.is_empty();
    match (&results.lab_error, results.count(Status::Failed)) {
        (None, 0) if is_whole => "✅ lblab: passed",
        (None, 1..) => "❌ lblab: failed",
        _ => "⚠️ lblab: no verdict",
    }
}

fn section(title: &str, items: impl Iterator<Item = String>, bytes: usize) -> String {
    let items = fitted(items, bytes);
    if items.is_empty() { items } else { format!("#### {title}\n\n{items}") }
}

fn failure(outcome: &ScenarioResult) -> String {
    let mut parts = vec![format!("#### {}\n\n", text(&outcome.name, 200))];
    let losses = outcome.losses.as_ref();
    match outcome.failed_step() {
        Some(step) => {
            let (line, file) = (text(&format!("{} {}", step.keyword, step.text), 300), text(&outcome.file, 200));
            parts.push(format!("Failed at **{line}** ({file}, line {}).\n\n", step.line));
            parts.extend(rest_of_error(step.error.as_deref().unwrap_or_default(), losses).map(|it| block(&it, 1500)));
        }
        None => parts.push(block(&outcome.explanation.join("\n"), 1500)),
    }
    parts.extend(losses.map(figures));
    if !outcome.diagnosis.is_empty() {
        parts.push(format!("What is broken:\n\n{}", block(&outcome.diagnosis.join("\n"), 1500)));
    }
    parts.push(folded("Details", &block(&outcome.failure(), 3000)));
    // Text that needs many escapes may outgrow its share.
    fitted(parts, 24_000)
}

/// What a step's error says beyond the losses, which get a table.
fn rest_of_error(error: &str, losses: Option<&Losses>) -> Option<String> {
    let Some(losses) = losses else { return Some(error.to_owned()) };
    let rest = error.replace(&losses.to_string(), &losses.headline());
    let says_no_more = rest.lines().count() == 2 && rest.ends_with(&format!("\nlast seen: {}", losses.headline()));
    (!says_no_more).then_some(rest)
}

/// The table has each stream's figures. Steps and kinds of failure are added up, and the details have them by stream.
fn figures(losses: &Losses) -> String {
    let head = "| Stream | Lost | Longest gap |\n|---|--:|---|\n";
    let mut streams: Vec<&StreamLosses> = losses.streams.iter().collect();
    streams.sort_by_key(|stream| stream.lost == 0);
    let rows = streams.iter().map(|stream| {
        let (name, gap) = (text(&stream.name, 200), stream.gap_in_words().unwrap_or_default());
        format!("| {name} | {} of {} | {gap} |\n", stream.lost, stream.sent)
    });
    let steps = streams.iter().flat_map(|stream| &stream.steps).map(|share| {
        let after = share.after.as_ref().map(|change| format!(", after *{}*", text(change, 150))).unwrap_or_default();
        (format!("during *{}*{after}", text(&share.step, 150)), share.lost)
    });
    let kinds = streams.iter().flat_map(|it| &it.kinds).map(|it| (format!("× {}", text(&it.kind, 200)), it.lost));
    let causes = losses
        .causes
        .iter()
        .map(|found| format!("- **Cause:** {}.\n  **Fix:** {}.\n", text(&found.cause, 500), text(&found.fix, 300)));
    let lines = causes.chain([added_up("When", steps), added_up("How", kinds)].into_iter().flatten());
    let (rows, lines) = (fitted(rows, 4000), fitted(lines, 8000));
    format!("**Lost {} of {} steady requests.**\n\n{head}{rows}{lines}", losses.lost(), losses.sent())
}

/// One item of a list, with the largest totals first.
fn added_up(title: &str, counts: impl Iterator<Item = (String, usize)>) -> Option<String> {
    let mut totals = BTreeMap::<String, usize>::new();
    counts.for_each(|(what, count)| *totals.entry(what).or_default() += count);
    let mut totals = Vec::from_iter(totals);
    totals.sort_by_key(|(_, count)| Reverse(*count));
    let shown: Vec<String> = totals.iter().take(5).map(|(what, count)| format!("{count} {what}")).collect();
    let rest: usize = totals.iter().skip(5).map(|(_, count)| count).sum();
    let rest = if rest > 0 { format!("; {rest} more") } else { String::new() };
    (!shown.is_empty()).then(|| format!("- **{title}:** {}{rest}.\n", shown.join("; ")))
}

/// A scenario may pass although it lost requests, if it expects an outage.
fn traffic(outcome: &ScenarioResult) -> Option<String> {
    let streams = &outcome.timeline.as_ref()?.streams;
    let [lost, sent] = [TimedStream::lost, TimedStream::sent].map(|count| streams.iter().map(count).sum::<usize>());
    (sent > 0).then(|| format!("- {}: lost {lost} of {sent} requests\n", text(&outcome.name, 200)))
}

fn notes(results: &Results) -> impl Iterator<Item = String> {
    results.notes().into_iter().map(|(note, names)| {
        let whose = match names[..] {
            _ if names.len() == results.scenarios.len() => String::new(),
            [only] => format!(" (in *{}*)", text(only, 100)),
            _ => format!(" (in {} scenarios)", names.len()),
        };
        format!("- {}{whose}\n", text(note, 1000))
    })
}

fn features(results: &Results) -> String {
    let rows = results.by_feature().into_iter().map(|scenarios| {
        let [passed, failed, not_run] = [Status::Passed, Status::Failed, Status::NotRun]
            .map(|status| scenarios.iter().filter(|one| one.status == status).count());
        format!("| {} | {passed} | {failed} | {not_run} |\n", text(&scenarios[0].feature, 200))
    });
    format!("| Feature | Passed | Failed | Not run |\n|---|--:|--:|--:|\n{}", fitted(rows, 6000))
}

const SEAL: &str = "<!-- lblab summary ";

#[cfg(test)]
mod tests {
    use super::super::StepResult;
    use super::*;

    fn scenario(status: Status, words: &str) -> ScenarioResult {
        let own = || words.to_owned();
        let step = StepResult { text: own(), status, error: Some(own()), ..StepResult::default() };
        let stream = StreamLosses { name: own(), lost: 1, ..StreamLosses::default() };
        ScenarioResult {
            feature: own(),
            file: own(),
            name: own(),
            status,
            steps: vec![step],
            explanation: vec![own()],
            diagnosis: vec![own()],
            notes: vec![own()],
            losses: Some(Losses { streams: vec![stream; 100], ..Losses::default() }),
            ..ScenarioResult::default()
        }
    }

    #[test]
    fn only_a_whole_run_with_no_failure_has_passed() {
        for (statuses, lab_error, wanted) in [
            (&[Status::Passed][..], None, "lblab: passed"),
            (&[Status::Passed, Status::NotRun], None, "no verdict"),
            (&[Status::Failed, Status::NotRun], None, "lblab: failed"),
            (&[Status::Passed], Some("it died".to_owned()), "no verdict"),
            (&[], None, "no verdict"),
        ] {
            let scenarios = statuses.iter().map(|status| scenario(*status, "a")).collect();
            let summary = render(&Results { scenarios, lab_error, ..Results::default() });
            assert!(summary.lines().next().unwrap().ends_with(wanted), "{summary}");
        }
    }

    #[test]
    fn a_huge_run_fits_into_a_comment_and_keeps_a_failure_and_its_notes() {
        for filler in ["a", "@", "`", "🦀"] {
            let statuses = [Status::Failed, Status::Passed, Status::NotRun].into_iter().cycle().take(90);
            let one = |(index, status)| scenario(status, &format!("{index}{}", filler.repeat(5000)));
            let (scenarios, lab_error) = (statuses.enumerate().map(one).collect(), Some(filler.repeat(70_000)));
            let summary = render(&Results { scenarios, lab_error, ..Results::default() });
            assert!(summary.len() < 65_536, "{filler}: {}", summary.len());
            assert!(summary.contains("Failed at") && summary.contains("other notes\n\n- 0"), "{filler}");
        }
    }

    #[test]
    fn any_edit_breaks_the_seal() {
        let summary = render(&Results::default());
        assert!(is_untouched(&summary));
        assert!(!is_untouched(&format!("{summary}mine\n")) && !is_untouched(&summary.replace("0 passed", "1 passed")));
    }
}
