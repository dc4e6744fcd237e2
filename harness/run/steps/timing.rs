//! Holds any assertion to the `within` and the `for` of its line.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use humantime::format_duration;
use tokio::time::Instant;

use super::grammar::ParsedLine;
use super::{Args, Needs, Role, Step, Subject, certbot, issuance};
use crate::run::Attachment;
use crate::run::scenario::{World, settle};
use crate::support::wait::{QUIET, broke, gave_up, throughout};

/// What a step's negative denies. That decides what its `for` and its `within` mean.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Negation {
    /// `is not`. With `within` it may become true until the deadline. With `for` alone it must be true from the start.
    State,
    /// `does not succeed`. "Not within 30s" denies it for all those 30 s.
    Action,
    /// `does not log`. Its function judges all that has happened so far, so waiting cannot make it true.
    Event,
    /// `does not exist`. Things take time to go, so the step waits for that even with `for`.
    Presence,
}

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
    let negation = (is_negative && step.role == Role::Assertion && !judges_a_result(step)).then_some(step.negation);
    if negation.is_none() && within.is_none() {
        return step.run(world, assertion.args).await;
    }
    step.provide_needs(world).await?;
    match (negation, within, window.max(within)) {
        (Some(negation), _, None) => assertion.with_no_duration(world, negation).await,
        (Some(Negation::Event), _, Some(window)) | (Some(Negation::Presence), None, Some(window)) => {
            assertion.wait_and_hold(world, window).await
        }
        (Some(Negation::Action), _, Some(window)) | (Some(Negation::State), None, Some(window)) => {
            assertion.hold_from_the_start(world, window).await
        }
        (_, Some(limit), _) => {
            let started = Instant::now();
            assertion.reach_within(world, limit).await?;
            let rest = negation.map(|_| limit.saturating_sub(started.elapsed()).max(window.unwrap_or(QUIET)));
            match rest.or(window) {
                Some(window) => assertion.hold(world, window).await,
                None => Ok(()),
            }
        }
        (None, None, _) => unreachable!("a statement with no deadline has run already"),
    }
}

struct Assertion<'a> {
    step: &'a Step,
    args: Args,
    is_negative: bool,
}

impl Assertion<'_> {
    async fn with_no_duration(&self, world: &mut World, negation: Negation) -> Result<()> {
        // The default window is shorter than an issuance, so much would be denied just before it happens.
        if self.step.needs != Needs::Nothing && (negation == Negation::State || self.step.is_held) {
            issuance::wait_until_at_rest(world).await?;
        }
        self.run(world, world.timeout, None).await?;
        if self.step.is_held { self.hold(world, QUIET).await } else { Ok(()) }
    }

    async fn wait_and_hold(&self, world: &mut World, window: Duration) -> Result<()> {
        self.run(world, world.timeout, Some(window)).await?;
        if self.step.grammar().own_window().is_some() { Ok(()) } else { self.hold(world, window).await }
    }

    async fn hold_from_the_start(&self, world: &mut World, window: Duration) -> Result<()> {
        if self.step.needs != Needs::Nothing && world.ground.cluster().is_ok() {
            settle::for_controllers(world).await?;
        }
        // The first look may itself wait for the last change, and the window begins after that.
        if self.step.grammar().own_window().is_none() {
            let (started, first) = (Instant::now(), self.run(world, Duration::ZERO, None).await);
            first.map_err(|seen| broke(STAYS, &seen, window, started))?;
        }
        self.hold(world, window).await
    }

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
        if self.step.grammar().own_window().is_some() {
            let started = Instant::now();
            let watched = self.run(world, Duration::ZERO, Some(window)).await;
            return watched.map_err(|seen| broke(STAYS, &seen, window, started));
        }
        throughout(STAYS, window, async || self.run(world, Duration::ZERO, None).await).await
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

const STAYS: &str = "it stays true";
