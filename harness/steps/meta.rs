//! Steps about the scenario itself.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::{Args, Step};
use crate::check::Report;
use crate::provider::Severity;
use crate::scenario::World;
use crate::wait::{eventually, require};

pub fn steps() -> Vec<Step> {
    vec![
        Step::new("lblab check reports the [error|warning] {finding}", async |world, args| {
            let report = world.check().await?;
            let is_there = report.findings().any(|finding| finding.severity.to_string() == args.text(0) && finding.code.to_string() == args.text(1));
            require!(is_there, "expected: the {} {}\nlast seen: {}", args.text(0), args.text(1), describe(&report))
        })
        .means("Checks all that the scenario has applied, so that the prediction and the lab must agree.", r#"Then lblab check reports the error "proxy-hairpin""#),
        Step::new("lblab check reports no error", async |world, _| {
            let report = world.check().await?;
            ensure!(!report.services.is_empty(), "the scenario has no LoadBalancer Service to check");
            require!(report.count(Severity::Error) == 0, "expected: no error\nlast seen: {}", describe(&report))
        })
        .means("Warnings are allowed.", "Then lblab check reports no error"),
        Step::new("every wait gives up after {duration}", async |world, args| args.duration(0).map(|timeout| world.timeout = timeout))
            .means("For the assertions that follow. The default is 3 minutes, and 20 s on loopback.", "Given every wait gives up after 30s"),
        Step::new(Step::EXPECT_FAILURE, expect_failure).means(
            "Runs a step with a wait of one second, and passes only if that fails and says why. It shows that an assertion can fail.",
            r#"Then the step 'the response status is 500' fails with "status 200""#,
        ),
    ]
}

impl Step {
    pub(crate) const EXPECT_FAILURE: &'static str = "the step {string} fails with {pattern}";
}

/// Passing even once fails at once. Failing for another reason is a state to wait out, like any other.
async fn expect_failure(world: &mut World, args: &Args) -> Result<()> {
    let (line, reason) = (args.text(0), args.pattern(1)?);
    let timeout = std::mem::replace(&mut world.timeout, Duration::from_secs(1));
    let has_failed = async || match world.run(line).await {
        Ok(()) => Ok(false),
        Err(error) => require!(reason.is_in(&format!("{error:#}")), "{error:#}").map(|()| true),
    };
    let has_failed = eventually(&format!("a failure with {reason}"), timeout, has_failed).await;
    world.timeout = timeout;
    require!(has_failed?, "expected: `{line}` fails\nlast seen: it passed")
}

fn describe(report: &Report) -> String {
    let findings: Vec<String> = report.findings().map(ToString::to_string).collect();
    if findings.is_empty() { "no findings".to_owned() } else { findings.join("\n") }
}
