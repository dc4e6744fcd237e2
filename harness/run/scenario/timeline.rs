//! When a scenario's steps ran, its steady requests were sent, and its pods came and went. `results.json` holds this.

use serde::{Deserialize, Serialize};

use super::pod_watch::PodLife;
use super::real_client::Outcome;
use super::steady::{self, Stream};
use super::world::World;
use crate::net::client::now_ms;

/// All times are milliseconds since 1970.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Timeline {
    /// When the last step ended.
    pub ended_ms: u64,
    /// Each lasts until the next begins.
    pub steps: Vec<TimedStep>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub streams: Vec<TimedStream>,
    /// They are watched from the start of the first stream.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pods: Vec<PodLife>,
    /// If the watch broke off, nothing is known of the pods after this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pods_unknown_from_ms: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TimedStep {
    pub line: String,
    pub at_ms: u64,
}

/// All of a stream's requests, also those that count no more.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TimedStream {
    pub name: String,
    pub failures: Vec<String>,
    pub runs: Vec<Run>,
}

/// Requests in a row that had the same outcome.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Run {
    /// When the first began.
    pub at_ms: u64,
    /// From then until the last began.
    pub for_ms: u64,
    pub count: usize,
    /// A place in the stream's `failures`. Successes have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<usize>,
    /// They were sent before counting first started.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_warm_up: bool,
}

impl Timeline {
    /// `None` for a scenario that deployed nothing.
    pub async fn of(world: &World) -> Option<Self> {
        world.ground.deployed()?;
        let ended_ms = now_ms();
        steady::judge_received(world).await;
        let timed = |stream: &Stream| TimedStream::of(stream.name(), &stream.since(0), stream.warm_up());
        Some(Self {
            ended_ms,
            steps: world.history.timed_steps(),
            streams: world.traffic.streams.iter().map(timed).collect(),
            pods: world.history.pods(&world.ground).into_iter().map(|watched| watched.life).collect(),
            pods_unknown_from_ms: world.history.pods_unknown_from_ms(),
        })
    }

    /// Those that may hold a secret.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let streams = self.streams.iter_mut().flat_map(|it| [&mut it.name].into_iter().chain(&mut it.failures));
        self.steps.iter_mut().map(|step| &mut step.line).chain(streams)
    }
}

impl TimedStream {
    fn of(name: String, outcomes: &[Outcome], warm_up: usize) -> Self {
        let mut stream = Self { name, ..Self::default() };
        for (place, outcome) in outcomes.iter().enumerate() {
            let failure = (!outcome.is_success).then(|| stream.place_of(outcome.summary()));
            stream.add(Run {
                at_ms: outcome.exchange.started_ms,
                for_ms: 0,
                count: 1,
                failure,
                is_warm_up: place < warm_up,
            });
        }
        stream
    }

    /// Since counting first started.
    pub fn sent(&self) -> usize {
        self.runs.iter().filter(|run| !run.is_warm_up).map(|run| run.count).sum()
    }

    pub fn lost(&self) -> usize {
        self.runs.iter().filter(|run| run.is_lost()).map(|run| run.count).sum()
    }

    fn place_of(&mut self, failure: String) -> usize {
        self.failures.iter().position(|known| *known == failure).unwrap_or_else(|| {
            self.failures.push(failure);
            self.failures.len() - 1
        })
    }

    /// A pause ends a run, so that time in which nothing was sent does not look sound.
    fn add(&mut self, request: Run) {
        let goes_on = |run: &&mut Run| {
            (run.failure, run.is_warm_up) == (request.failure, request.is_warm_up)
                && request.at_ms <= run.at_ms + run.for_ms + LONGEST_PAUSE_MS
        };
        match self.runs.last_mut().filter(goes_on) {
            Some(run) => (run.for_ms, run.count) = (request.at_ms.saturating_sub(run.at_ms), run.count + 1),
            None => self.runs.push(request),
        }
    }
}

impl Run {
    pub fn is_lost(&self) -> bool {
        self.failure.is_some() && !self.is_warm_up
    }
}

const LONGEST_PAUSE_MS: u64 = 1000;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn like_requests_share_a_run_until_a_pause() {
        let mut stream = TimedStream::default();
        for (at_ms, failure) in [(0, None), (100, None), (200, Some(0)), (300, None), (5000, None), (5100, None)] {
            stream.add(Run { at_ms, count: 1, failure, ..Run::default() });
        }
        let runs: Vec<_> = stream.runs.iter().map(|run| (run.at_ms, run.for_ms, run.count)).collect();
        assert_eq!(runs, [(0, 100, 2), (200, 0, 1), (300, 0, 1), (5000, 100, 2)]);
        assert_eq!((stream.lost(), stream.sent()), (1, 6));
    }
}
