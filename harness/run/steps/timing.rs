//! Holds any assertion to the `within` and the `for` of its line.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use humantime::format_duration;
use tokio::time::Instant;

use super::grammar::ParsedLine;
use super::{Args, Step, Subject, certbot};
use crate::run::Attachment;
use crate::run::scenario::World;
use crate::support::wait::{QUIET, broke, gave_up, throughout};

/// Refuses a `for` that would promise more than the step can watch.
pub fn ensure_it_fits(step: &Step, line: &ParsedLine) -> Result<()> {
    if line.window.is_some() && step.grammar().own_window().is_none() {
        ensure!(!judges_a_result(step), "this step judges what an earlier step has finished, so it takes no `for`");
        ensure!(line.is_negative, "only the negative of this step takes `for`; to set a deadline, write `within`");
    }
    Ok(())
}

pub async fn run(step: &Step, world: &mut World, line: ParsedLine, attachment: Attachment) -> Result<()> {
    let ParsedLine { values, is_negative, window, within } = line;
    let assertion = Assertion { step, args: Args { values, attachment }, is_negative };
    let window = window.or((is_negative && step.is_held && within.is_none()).then_some(QUIET));
    let watches_itself = step.grammar().own_window().is_some();
    if within.is_none() && (window.is_none() || watches_itself) {
        return step.run(world, assertion.args).await;
    }
    step.provide_needs(world).await?;
    let started = Instant::now();
    // "Does not log within 10s" speaks of all those ten seconds, and there is nothing to wait for.
    let is_cumulative = is_negative && step.is_cumulative;
    if is_cumulative && watches_itself {
        return assertion.run(world, world.timeout, window.max(within)).await;
    }
    match within.filter(|_| !is_cumulative) {
        Some(limit) => assertion.reach_within(world, limit).await?,
        None => assertion.run(world, world.timeout, None).await?,
    }
    let must_stay = is_negative && !judges_a_result(step);
    let rest = within.filter(|_| must_stay).map(|limit| limit.saturating_sub(started.elapsed()));
    match window.or((must_stay && !is_cumulative).then_some(QUIET)).max(rest) {
        Some(window) => assertion.hold(world, window).await,
        None => Ok(()),
    }
}

struct Assertion<'a> {
    step: &'a Step,
    args: Args,
    is_negative: bool,
}

impl Assertion<'_> {
    /// All of the step's time counts, since an answer that came late shows nothing about the time before.
    async fn reach_within(&self, world: &mut World, limit: Duration) -> Result<()> {
        let started = Instant::now();
        // A negative without a window would take its default one, which is no part of this time.
        self.run(world, limit, self.is_negative.then_some(Duration::ZERO)).await?;
        let taken = started.elapsed() + time_of_result(self.step, world);
        if taken <= limit {
            return Ok(());
        }
        let seen = anyhow!(
            "lblab had seen it true only after {taken:.1?}. That includes any wait for the last change to take effect, \
             and all the answers that a verdict needs"
        );
        Err(gave_up(&format!("it is true within {}", format_duration(limit)), &seen, limit))
    }

    /// With no time to wait, each look must find the assertion true.
    async fn hold(&self, world: &mut World, window: Duration) -> Result<()> {
        const WHAT: &str = "it stays true";
        if self.step.grammar().own_window().is_some() {
            let started = Instant::now();
            let watched = self.run(world, Duration::ZERO, Some(window)).await;
            return watched.map_err(|seen| broke(WHAT, &seen, window, started));
        }
        throughout(WHAT, window, async || self.run(world, Duration::ZERO, None).await).await
    }

    /// `window` goes to a step whose function takes one.
    async fn run(&self, world: &mut World, timeout: Duration, window: Option<Duration>) -> Result<()> {
        let mut args = self.args.clone();
        if let Some(at) = self.step.grammar().own_window() {
            args.values[at] = window.map(|window| format!("{}ms", window.as_millis()));
        }
        let usual = std::mem::replace(&mut world.timeout, timeout);
        let outcome = self.step.run(world, args).await;
        world.timeout = usual;
        outcome
    }
}

fn judges_a_result(step: &Step) -> bool {
    matches!(step.about[..], [Subject::Sample | Subject::Chain | Subject::Certbot])
}

/// How long the earlier step took over the result that this one judges.
fn time_of_result(step: &Step, world: &World) -> Duration {
    match step.about[..] {
        [Subject::Sample] => {
            let sample = || world.traffic.sample.iter().map(|outcome| &outcome.exchange);
            let (first, last) = (sample().map(|one| one.started_ms).min(), sample().map(|one| one.ended_ms).max());
            Duration::from_millis(last.unwrap_or(0).saturating_sub(first.unwrap_or(0)))
        }
        [Subject::Certbot] => certbot::time_taken(world),
        _ => Duration::ZERO,
    }
}
