//! Steps about the scenario itself.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use tokio::time::Instant;

use super::Step;
use super::typed::choice;
use super::words::Pattern;
use crate::check::Report;
use crate::provider::Severity;
use crate::run::Attachment;
use crate::run::scenario::{World, prediction};
use crate::support::wait::{at_once, gave_up, require, seen_by};

pub fn steps() -> Vec<Step> {
    vec![
        Step::assertion("lblab check reports the [error|warning] {finding}", reports).means(
            "Checks all that the scenario has applied, so that the prediction and the lab must agree.",
            r#"Then lblab check reports the error "proxy-hairpin""#,
        ),
        Step::assertion("lblab check reports no error", reports_no_error).means(
            "Warnings are allowed, but every Service must have been checked.",
            "Then lblab check reports no error",
        ),
        Step::preparation("every wait gives up after {duration}", set_timeout).means(
            "For the assertions that follow. The default is `--wait`. It can give rollouts more time too, and \
             never less.",
            "Given every wait gives up after 30s",
        ),
        Step::assertion("the step {string} fails with {pattern}( after a wait of {duration})(:)", expect_failure)
            .wrapping()
            .means(
                "Runs a step, and passes only if that fails and has seen this. What it expected does not count. A \
                 step that waits has failed only when the scenario's whole wait is over, unless the line gives it a \
                 shorter one. End the line with a colon to give that step its table or doc string.",
                r#"Then the step 'the response status is 500' fails with "status 200" after a wait of 3s"#,
            ),
    ]
}

choice!(pub(super) Level { Error = "error", Warning = "warning" });

impl Level {
    pub(super) fn severity(self) -> Severity {
        if self == Self::Error { Severity::Error } else { Severity::Warning }
    }
}

async fn reports(world: &mut World, (level, code): (Level, String)) -> Result<()> {
    let report = prediction::of_scenario(world).await?;
    let is_there =
        report.findings().any(|finding| finding.severity == level.severity() && finding.code.to_string() == code);
    at_once(&format!("the {level} {code}"), require!(is_there, "{}", describe(&report)))
}

async fn reports_no_error(world: &mut World, (): ()) -> Result<()> {
    let report = prediction::of_scenario(world).await?;
    let is_clean = || {
        ensure!(
            !report.services.is_empty(),
            "the scenario has no LoadBalancer Service to check: {}",
            describe(&report)
        );
        let is_skipped = report.skipped.iter().any(|one| one.subject.may_hide_a_service());
        let is_checked = !is_skipped && report.services.iter().all(|service| service.judged);
        require!(is_checked && report.count(Severity::Error) == 0, "{}", describe(&report))
    };
    at_once("every Service is checked, with no error", is_clean())
}

async fn set_timeout(world: &mut World, timeout: Duration) -> Result<()> {
    world.set_timeout(timeout);
    Ok(())
}

/// Passing even once fails at once. Failing for another reason is a state to wait out, like any other.
async fn expect_failure(world: &mut World, args: (String, Pattern, Option<Duration>, Attachment)) -> Result<()> {
    let (line, reason, wait, attachment) = args;
    let (what, timeout) = (format!("`{line}` fails with {reason}"), world.timeout);
    world.timeout = wait.unwrap_or(timeout);
    // Not `eventually`, which would cut short a step that watches a long window or waits for its turn.
    let deadline = Instant::now() + timeout;
    let verdict = loop {
        match world.run_with(&line, attachment.clone()).await.map_err(|error| seen_by(&error)) {
            Ok(()) => break at_once(&what, Err(anyhow!("it passed"))),
            Err(seen) if reason.is_in(&seen) => break Ok(()),
            Err(seen) if Instant::now() >= deadline => {
                break Err(gave_up(&what, &anyhow!("another failure: {seen}"), timeout));
            }
            Err(_) => tokio::time::sleep(Duration::from_millis(250)).await,
        }
    };
    world.timeout = timeout;
    verdict
}

fn describe(report: &Report) -> String {
    let findings: Vec<String> = report.findings().map(ToString::to_string).collect();
    let findings = if findings.is_empty() { "no findings".to_owned() } else { findings.join("\n") };
    report.skipped.iter().fold(findings, |text, skipped| format!("{text}\n{skipped}"))
}
