//! Observation over time. Every wait has a deadline, and keeps what it last saw apart from what it expected.
//!
//! A look is `Ok` only if it read what it needed and found it so. Its error is what it saw instead, or why it could
//! not see. No wait turns an error into a pass, so a negative is written as a look that succeeds on absence.

use std::cell::Cell;
use std::fmt;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::{Stream, StreamExt};
use humantime::format_duration;
use tokio::time::{Instant, sleep, timeout_at};

/// How long a negative or an outage must last, where its step names no duration. One look shows neither.
pub const QUIET: Duration = Duration::from_secs(3);

pub const DEFAULT_IN_A_LAB: Duration = Duration::from_mins(3);

/// An assertion that did not hold.
#[derive(Debug, thiserror::Error)]
#[error("expected: {expected}\nlast seen: {seen}{ending}")]
pub struct Unmet {
    expected: String,
    seen: String,
    ending: Ending,
}

#[derive(Debug)]
enum Ending {
    AtOnce,
    GaveUp(Duration),
    Broke(Duration),
}

/// Looking again cannot help, so it ends a wait at once.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Hopeless(String);

/// Tells whether something has lasted long enough.
#[derive(Clone, Copy)]
pub struct Timer {
    duration: Duration,
    started: Option<Instant>,
}

impl Timer {
    pub fn started(duration: Duration) -> Self {
        Self { duration, started: Some(Instant::now()) }
    }

    pub fn stopped(duration: Duration) -> Self {
        Self { duration, started: None }
    }

    /// A timer that already runs keeps its start.
    pub fn start(&mut self) {
        self.started.get_or_insert_with(Instant::now);
    }

    pub fn has_elapsed(&self) -> bool {
        self.started.is_some() && self.remaining().is_zero()
    }

    pub fn remaining(&self) -> Duration {
        self.started.map_or(self.duration, |started| self.duration.saturating_sub(started.elapsed()))
    }
}

/// A cause that ends a wait early if it is seen at every look, for longer than controllers take to mend one.
#[derive(Default)]
pub struct Persistence(Cell<Option<Sightings>>);

#[derive(Clone, Copy)]
struct Sightings {
    since_first: Timer,
    since_last: Timer,
}

impl Persistence {
    /// Call it whenever the cause is seen.
    pub fn has_persisted(&self) -> bool {
        let unbroken = self.0.get().filter(|seen| !seen.since_last.has_elapsed());
        let since_first = unbroken.map_or_else(|| Timer::started(PERSISTENT), |seen| seen.since_first);
        self.0.set(Some(Sightings { since_first, since_last: Timer::started(LONGEST_GAP) }));
        since_first.has_elapsed()
    }
}

/// A wait that is longer than the default says that something slow is expected, so it runs to its end.
pub fn may_end_early(timeout: Duration) -> bool {
    timeout <= DEFAULT_IN_A_LAB
}

/// For a look whose cause has persisted.
pub fn dead_end(cause: impl fmt::Display) -> anyhow::Error {
    hopeless(format!("{cause:#}\n{ENDED_EARLY}. To wait anyway, pass --wait with more than 3m."))
}

/// Like `ensure!`, but a value: `Ok` if the condition holds, and otherwise an error with this message.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if $condition { anyhow::Ok(()) } else { Err(anyhow::anyhow!($($message)+)) }
    };
}
pub(crate) use require;

/// Polls until `look` succeeds.
pub async fn eventually<T>(what: &str, timeout: Duration, look: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    poll(what, timeout, Duration::from_millis(40), futures::stream::pending(), look).await
}

/// The same at the slowest pace, and also whenever there is news. The news only says when to look, so it may have gaps.
pub async fn eventually_on<T>(
    news: impl Stream<Item = ()>,
    what: &str,
    timeout: Duration,
    look: impl AsyncFnMut() -> Result<T>,
) -> Result<T> {
    poll(what, timeout, SLOWEST_POLL, news, look).await
}

async fn poll<T>(
    what: &str,
    timeout: Duration,
    mut pause: Duration,
    news: impl Stream<Item = ()>,
    mut look: impl AsyncFnMut() -> Result<T>,
) -> Result<T> {
    let (deadline, mut last) = (Instant::now() + timeout, anyhow!("nothing yet"));
    // One look serves all the news that has come since the last.
    let mut news = std::pin::pin!(news.chain(futures::stream::pending()).ready_chunks(1024));
    // A look that has begun may finish, so that even a short wait has something to report.
    while let Ok(seen) = timeout_at(deadline + LAST_LOOK, look()).await {
        match seen {
            Ok(found) => return Ok(found),
            Err(error) if is_hopeless(&error) => return Err(unmet(what, &error, Ending::AtOnce)),
            Err(error) => last = error,
        }
        if Instant::now() >= deadline {
            break;
        }
        let _ = timeout_at(deadline.min(Instant::now() + pause), news.next()).await;
        pause = (pause * 3 / 2).min(SLOWEST_POLL);
    }
    Err(gave_up(what, &last, timeout))
}

/// Polls for the whole window, and fails as soon as `look` does. Use it on what accumulates, such as a log, or changes
/// slowly; a Kubernetes object can come and go between two looks, and needs a watch.
pub async fn throughout(what: &str, window: Duration, mut look: impl AsyncFnMut() -> Result<()>) -> Result<()> {
    let (started, timer) = (Instant::now(), Timer::started(window));
    loop {
        let is_last = timer.has_elapsed();
        look().await.map_err(|seen| broke(what, &seen, window, started))?;
        if is_last {
            return Ok(());
        }
        sleep(SLOWEST_POLL.min(timer.remaining())).await;
    }
}

/// Waits until `look` succeeds, and it must then go on succeeding for [`QUIET`].
pub async fn lastingly(what: &str, timeout: Duration, look: impl AsyncFn() -> Result<()>) -> Result<()> {
    eventually(what, timeout, &look).await?;
    throughout(what, QUIET, &look).await
}

/// For what is in hand already, and cannot change.
pub fn at_once<T>(what: &str, look: Result<T>) -> Result<T> {
    look.map_err(|seen| unmet(what, &seen, Ending::AtOnce))
}

pub fn gave_up(what: &str, seen: &anyhow::Error, timeout: Duration) -> anyhow::Error {
    unmet(what, seen, Ending::GaveUp(timeout))
}

/// The end of a window that began at `started`.
pub fn broke(what: &str, seen: &anyhow::Error, window: Duration, started: Instant) -> anyhow::Error {
    unmet(&format!("{what}, for {}", format_duration(window)), seen, Ending::Broke(started.elapsed()))
}

/// An error for a look that no waiting will mend, such as one at a machine that the topology lacks.
pub fn hopeless(cause: impl fmt::Display) -> anyhow::Error {
    Hopeless(format!("{cause:#}")).into()
}

pub fn is_hopeless(error: &anyhow::Error) -> bool {
    error.is::<Hopeless>()
}

/// Whether a step has failed because time ran out: its own, or that of a program which it called.
pub fn is_timeout(error: &anyhow::Error) -> bool {
    match error.downcast_ref::<Unmet>() {
        Some(unmet) => matches!(unmet.ending, Ending::GaveUp(_)) || unmet.seen.contains(ENDED_EARLY),
        None => {
            let message = format!("{error:#}").to_lowercase();
            TIMEOUT_WORDS.iter().any(|words| message.contains(words))
        }
    }
}

/// Adds to what a failed wait saw, for details that cost too much to gather in every look.
pub fn with_more(mut error: anyhow::Error, details: impl Iterator<Item = String>) -> anyhow::Error {
    if let Some(unmet) = error.downcast_mut::<Unmet>() {
        unmet.seen.extend(details.map(|detail| format!("; {detail}")));
    }
    error
}

/// What a failed step saw, without what it expected.
pub fn seen_by(error: &anyhow::Error) -> String {
    match error.downcast_ref::<Unmet>() {
        Some(unmet) => format!("last seen: {}", unmet.seen),
        None => format!("{error:#}"),
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtOnce => Ok(()),
            Self::GaveUp(timeout) => write!(f, "\ngave up after {}", format_duration(*timeout)),
            Self::Broke(elapsed) => write!(f, ", after {elapsed:.1?}"),
        }
    }
}

fn unmet(what: &str, seen: &anyhow::Error, ending: Ending) -> anyhow::Error {
    let seen = seen.downcast_ref::<Unmet>().map_or_else(|| format!("{seen:#}"), |inner| inner.seen.clone());
    Unmet { expected: what.to_owned(), seen, ending }.into()
}

const ENDED_EARLY: &str = "Stopped waiting, because this cannot recover by itself";
/// As lblab, Helm, kubectl and the API server say it.
const TIMEOUT_WORDS: [&str; 5] = ["gave up after", "timeout", "timed out", "deadline exceeded", "did not end within"];
const SLOWEST_POLL: Duration = Duration::from_secs(1);
const PERSISTENT: Duration = Duration::from_secs(15);
const LONGEST_GAP: Duration = Duration::from_secs(5);
const LAST_LOOK: Duration = Duration::from_secs(20);

#[cfg(test)]
mod tests {
    use anyhow::{Context, bail};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_wait_that_gives_up_says_what_it_last_saw() {
        let error =
            eventually::<()>("it is ready", Duration::from_secs(90), async || bail!("pending")).await.unwrap_err();
        assert_eq!(error.to_string(), "expected: it is ready\nlast seen: pending\ngave up after 1m 30s");
    }

    #[tokio::test(start_paused = true)]
    async fn news_brings_the_next_look_forward_and_its_end_ends_nothing() {
        for (ready_ms, seen_ms) in [(300, 300), (301, 1300)] {
            let (started, news) = (Instant::now(), futures::stream::once(sleep(Duration::from_millis(300))));
            let look = async || require!(started.elapsed().as_millis() >= ready_ms, "not yet");
            eventually_on(news, "it is ready", Duration::from_secs(90), look).await.unwrap();
            assert_eq!(started.elapsed().as_millis(), seen_ms);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_window_is_watched_to_its_end() {
        let started = Instant::now();
        let calm_for = async |seconds| {
            throughout("calm", Duration::from_secs(5), async || {
                require!(started.elapsed().as_secs() < seconds, "storm")
            })
            .await
        };
        assert!(calm_for(5).await.unwrap_err().to_string().contains("storm"));
        assert!(calm_for(60).await.is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn what_holds_at_the_first_look_alone_does_not_last() {
        let started = Instant::now();
        let error =
            lastingly("absent", Duration::from_secs(90), async || require!(started.elapsed().is_zero(), "here"));
        assert_eq!(seen_by(&error.await.unwrap_err()), "last seen: here");
    }

    #[tokio::test(start_paused = true)]
    async fn a_hopeless_look_ends_the_wait_at_once() {
        let started = Instant::now();
        let error = eventually::<()>("it logs", Duration::from_secs(90), async || Err(hopeless("no such machine")));
        assert_eq!(error.await.unwrap_err().to_string(), "expected: it logs\nlast seen: no such machine");
        assert!(started.elapsed().is_zero());
    }

    #[tokio::test(start_paused = true)]
    async fn a_cause_that_was_gone_for_a_while_begins_anew() {
        let (cause, mut verdicts) = (Persistence::default(), Vec::new());
        for pause in [4, 4, 4, 6, 4, 4, 4, 4, 0] {
            verdicts.push(cause.has_persisted());
            sleep(Duration::from_secs(pause)).await;
        }
        assert_eq!(verdicts.iter().position(|has_persisted| *has_persisted), Some(8));
    }

    #[tokio::test(start_paused = true)]
    async fn a_timer_counts_from_its_first_start() {
        let mut timer = Timer::stopped(Duration::from_secs(10));
        let mut seen = Vec::new();
        for seconds in [60, 9, 1] {
            tokio::time::advance(Duration::from_secs(seconds)).await;
            seen.push((timer.has_elapsed(), timer.remaining().as_secs()));
            timer.start();
        }
        assert_eq!(seen, [(false, 10), (false, 1), (true, 0)]);
    }

    #[test]
    fn what_was_seen_never_holds_an_expectation() {
        let inner = at_once::<()>("status 418", Err(anyhow!("status 200")));
        let outer = at_once("a teapot", inner).context("in the kitchen");
        assert_eq!(seen_by(&outer.unwrap_err()), "last seen: status 200");
    }
}
