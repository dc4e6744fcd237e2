//! What steady traffic has lost since counting started: how many requests, for how long, when, and why.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::history::{During, PATIENCE};
use super::pod_causes::{self, Loss, LostRequests, PodCause, Symptom};
use super::real_client::{Answer, Outcome};
use super::serving_pods;
use super::steady::{self, Stream};
use super::traffic_report::{Path, Way};
use super::world::World;
use crate::cloud::agent::command::Vantage;
use crate::cloud::balancer::record::Snapshot;
use crate::net::client::{Exchange, FailureKind};
use crate::support::wait::at_once;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Losses {
    /// Every stream, also one that lost nothing.
    pub streams: Vec<StreamLosses>,
    /// What a balancer did with the first lost request, as a sentence.
    pub first_failure: Option<String>,
    /// The settings that stopping or starting pods lack. They may explain only some of the losses.
    pub causes: Vec<PodCause>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct StreamLosses {
    /// Its client and its URL.
    pub name: String,
    pub sent: usize,
    pub lost: usize,
    pub longest_gap: Option<Gap>,
    /// Whether its last request was lost.
    pub is_failing: bool,
    /// In the order of the steps.
    pub steps: Vec<StepLosses>,
    /// The commonest first.
    pub kinds: Vec<KindLosses>,
}

/// From the start of the last success before some lost requests to the start of the first success after them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Gap {
    pub duration_ms: u64,
    /// If not, the duration runs to the start of the last request.
    pub has_ended: bool,
}

/// A request belongs to the step during which it began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepLosses {
    pub step: String,
    /// For a step that changed nothing, the last step that did.
    pub after: Option<String>,
    pub lost: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KindLosses {
    pub kind: String,
    pub lost: usize,
}

impl Losses {
    /// Of the answers that have come so far. It waits for nothing, so an empty result is no verdict.
    pub async fn of(world: &World) -> Self {
        steady::judge_received(world).await;
        let streams = &world.traffic.streams;
        let step_at = |at_ms| world.history.step_at(at_ms, world.change_began_ms);
        let figures = |stream: &Stream| {
            let all = stream.since(0);
            StreamLosses::of(stream.name(), &all, stream.counted_from(), step_at)
        };
        let mut losses = Self { streams: streams.iter().map(figures).collect(), ..Self::default() };
        if let Some(first) = lost_in(streams).iter().min_by_key(|one| one.exchange.started_ms) {
            let snapshots = world.ground.snapshots().await.unwrap_or_default();
            losses.first_failure = fate_of(&first.exchange, &snapshots).map(|fate| format!("the first failure {fate}"));
            losses.causes = pod_causes_in(world, &snapshots).await.unwrap_or_default();
            world.history.told.replace(Some(losses.clone()));
        }
        losses
    }

    /// For the report of a scenario that failed with `error`. If that quotes losses, these are the same ones.
    pub async fn behind(world: &World, error: &str) -> Option<Self> {
        match world.history.told.take().filter(|told| error.contains(&told.to_string())) {
            Some(told) => Some(told),
            None => Some(Self::of(world).await).filter(|losses| !losses.is_empty()),
        }
    }

    /// Waits until the last change has acted, and then for twenty more requests of each stream. An empty result
    /// means that no request was lost.
    ///
    /// # Errors
    /// If starvation may be behind every loss. Also if nothing was lost, and a stream has stopped or was too slow.
    pub async fn once_settled(world: &World) -> Result<Self> {
        let places = steady::places_once_settled(world).await?;
        let waited = steady::until_enough_follow(world, &places, EXPECTED).await;
        let losses = Self::of(world).await;
        if losses.is_empty() {
            return waited.map(|()| losses);
        }
        at_once(EXPECTED, world.ensure_not_lost_to_starvation(&lost_in(&world.traffic.streams)))?;
        Ok(losses)
    }

    pub fn is_empty(&self) -> bool {
        self.lost() == 0
    }

    pub fn lost(&self) -> usize {
        self.streams.iter().map(|stream| stream.lost).sum()
    }

    pub fn sent(&self) -> usize {
        self.streams.iter().map(|stream| stream.sent).sum()
    }

    /// The first line of the text.
    pub fn headline(&self) -> String {
        format!("lost {} of {} steady requests", self.lost(), self.sent())
    }

    /// Those that may hold a secret.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let streams = self.streams.iter_mut().flat_map(|stream| {
            let steps = stream.steps.iter_mut().flat_map(|it| [&mut it.step].into_iter().chain(&mut it.after));
            steps.chain(stream.kinds.iter_mut().map(|it| &mut it.kind)).chain([&mut stream.name])
        });
        let causes = self.causes.iter_mut().flat_map(|it| [&mut it.cause, &mut it.fix]);
        streams.chain(causes).chain(&mut self.first_failure)
    }
}

impl StreamLosses {
    /// The outcomes before `counted_from` only tell where a gap began.
    fn of<'a>(name: String, all: &[Outcome], counted_from: usize, step_at: impl Fn(u64) -> Option<During<'a>>) -> Self {
        let counted = &all[counted_from..];
        let lost: Vec<&Outcome> = counted.iter().filter(|one| !one.is_success).collect();
        let (mut steps, mut kinds) = (BTreeMap::new(), BTreeMap::<String, usize>::new());
        for outcome in &lost {
            *kinds.entry(outcome.summary()).or_default() += 1;
            if let Some(During { index, line, after }) = step_at(outcome.exchange.started_ms) {
                let none = || StepLosses { step: line.to_owned(), after: after.map(str::to_owned), lost: 0 };
                steps.entry(index).or_insert_with(none).lost += 1;
            }
        }
        Self {
            name,
            sent: counted.len(),
            lost: lost.len(),
            longest_gap: longest_gap(all, counted_from),
            is_failing: counted.last().is_some_and(|last| !last.is_success),
            steps: steps.into_values().collect(),
            kinds: commonest(kinds),
        }
    }

    /// Such as `3.1 s` or `12.0 s, and had not ended`.
    pub fn gap_in_words(&self) -> Option<String> {
        let Gap { duration_ms, has_ended } = self.longest_gap?;
        let ending = match (has_ended, self.is_failing) {
            (false, _) => ", and had not ended",
            (true, true) => ", and a later one had not ended",
            (true, false) => "",
        };
        Some(format!("{}{ending}", seconds(duration_ms)))
    }
}

impl fmt::Display for Losses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.headline())?;
        self.streams.iter().try_for_each(|stream| write!(f, "\n{stream}"))?;
        self.first_failure.iter().try_for_each(|fate| write!(f, "\n{fate}"))?;
        self.causes.iter().try_for_each(|PodCause { cause, fix, .. }| write!(f, "\ncause: {cause}\n  fix: {fix}"))
    }
}

impl fmt::Display for StreamLosses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(gap) = self.gap_in_words() else { return write!(f, "{} lost none of {}", self.name, self.sent) };
        write!(f, "{} lost {} of {}; the longest gap was {gap}", self.name, self.lost, self.sent)?;
        for StepLosses { step, after, lost } in &self.steps {
            write!(f, "\n  {lost} during `{step}`")?;
            after.iter().try_for_each(|change| write!(f, ", after `{change}`"))?;
        }
        self.kinds.iter().try_for_each(|KindLosses { kind, lost }| write!(f, "\n  {lost} × {kind}"))
    }
}

pub fn seconds(ms: u64) -> String {
    format!("{:.1} s", ms as f64 / 1000.0)
}

fn lost_in(streams: &[Stream]) -> Vec<Outcome> {
    let lost = |stream: &Stream| stream.counted().iter().filter(|one| !one.is_success).cloned().collect::<Vec<_>>();
    streams.iter().flat_map(lost).collect()
}

/// `None` where the pods or their settings cannot be read.
async fn pod_causes_in(world: &World, snapshots: &[Snapshot]) -> Option<Vec<PodCause>> {
    let (cluster, streams) = (world.ground.cluster().ok()?, &world.traffic.streams);
    let watched = world.history.pods(&world.ground);
    if watched.iter().all(|pod| pod.life.phases.len() < 2) {
        return None;
    }
    let urls: Vec<&str> = streams.iter().map(|stream| &*stream.sending.request.url).collect();
    let pods =
        tokio::time::timeout(PATIENCE, serving_pods::among(cluster, watched, snapshots, &urls)).await.ok()?.ok()?;
    let lost = |stream: &Stream| {
        let counted = stream.counted();
        let loss = |outcome: &Outcome| Loss { at_ms: outcome.exchange.started_ms, symptom: symptom_of(outcome) };
        LostRequests {
            lost: counted.iter().filter(|one| !one.is_success).map(loss).collect(),
            last_ms: counted.last().map_or(0, |last| last.exchange.started_ms),
        }
    };
    Some(pod_causes::find(&streams.iter().map(lost).collect::<Vec<_>>(), &pods))
}

fn symptom_of(outcome: &Outcome) -> Symptom {
    match outcome.exchange.result.as_ref().map(|response| response.status).map_err(|failure| failure.kind) {
        _ if matches!(outcome.answer, Answer::RefusedCertificate(_)) => Symptom::NotConfigured,
        Ok(404) => Symptom::NotConfigured,
        Ok(502..=504) | Err(FailureKind::Timeout) => Symptom::NoBackend,
        Err(FailureKind::Refused | FailureKind::Closed) => Symptom::NoConnection,
        _ => Symptom::Other,
    }
}

/// Among the gaps that reach beyond the place `counted_from`.
pub fn longest_gap(all: &[Outcome], counted_from: usize) -> Option<Gap> {
    let (mut gaps, mut place) = (Vec::new(), 0);
    for run in all.chunk_by(|one, next| one.is_success == next.is_success) {
        let (before, after) = (all[..place].last(), all.get(place + run.len()));
        place += run.len();
        if !run[0].is_success && place > counted_from {
            let [from, to] = [before.unwrap_or(&run[0]), after.unwrap_or(&all[place - 1])];
            let duration_ms = to.exchange.started_ms.saturating_sub(from.exchange.started_ms);
            gaps.push(Gap { duration_ms, has_ended: after.is_some() });
        }
    }
    gaps.into_iter().max_by_key(|gap| gap.duration_ms)
}

fn commonest(counts: BTreeMap<String, usize>) -> Vec<KindLosses> {
    let mut kinds: Vec<KindLosses> = counts.into_iter().map(|(kind, lost)| KindLosses { kind, lost }).collect();
    kinds.sort_by_key(|kind| Reverse(kind.lost));
    if kinds.len() > MOST_KINDS {
        let lost = kinds.drain(MOST_KINDS - 1..).map(|kind| kind.lost).sum();
        kinds.push(KindLosses { kind: "other failures".to_owned(), lost });
    }
    kinds
}

/// Where a balancer sent the request, and how long it took to find that backend down. `None` if none has its record.
fn fate_of(failed: &Exchange, snapshots: &[Snapshot]) -> Option<String> {
    let Way::Through { balancer, backend, end } = Path::of(&Vantage::Outside, failed, snapshots).way else {
        return None;
    };
    let Some(backend) = backend else { return Some(format!("was ended by \"{balancer}\" as {end}")) };
    let changes = &snapshots.iter().find(|snapshot| snapshot.name == balancer)?.changes;
    let next = changes.iter().find(|change| change.backend == backend && change.at_ms > failed.started_ms);
    let noticed = next.filter(|change| !change.is_up).map(|change| {
        let delay = Duration::from_millis(change.at_ms - failed.started_ms);
        format!(", which it found down only {delay:.1?} later")
    });
    Some(format!("was sent by \"{balancer}\" to {backend}{}", noticed.unwrap_or_default()))
}

/// What a step that wants no losses expects.
pub const EXPECTED: &str = "no steady request fails";
const MOST_KINDS: usize = 6;

/// One request each 100 ms. A dot is a success, and a digit the last one of a status 50x.
#[cfg(test)]
pub fn outcomes_of(marks: &str) -> Vec<Outcome> {
    let outcome = |(place, mark): (usize, char)| {
        let status = mark.to_digit(10).map_or(200, |digit| 500 + digit);
        let exchange = serde_json::json!({
            "url": "http://shop/", "redirects": [], "started_ms": place * 100, "ended_ms": place * 100 + 5,
            "result": {"Ok": {"status": status, "headers": [], "body": ""}},
        });
        let answer = if mark == '.' { Answer::Success } else { Answer::Failure };
        Outcome { exchange: serde_json::from_value(exchange).unwrap(), answer, is_success: mark == '.' }
    };
    marks.chars().enumerate().map(outcome).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stream(marks: &str, counted_from: usize) -> StreamLosses {
        let step_at = |at_ms| match at_ms {
            ..500 => Some(During { index: 1, line: "When a", after: None }),
            _ => Some(During { index: 2, line: "Then b", after: Some("When a") }),
        };
        StreamLosses::of("pod → http://shop/".to_owned(), &outcomes_of(marks), counted_from, step_at)
    }

    #[test]
    fn the_text_gives_each_streams_figures_steps_and_kinds() {
        let losses = Losses { streams: vec![stream("..2.333...", 0), stream("...", 0)], ..Losses::default() };
        let wanted = [
            "lost 4 of 13 steady requests",
            "pod → http://shop/ lost 4 of 10; the longest gap was 0.4 s",
            "  2 during `When a`",
            "  2 during `Then b`, after `When a`",
            "  3 × status 503",
            "  1 × status 502",
            "pod → http://shop/ lost none of 3",
        ];
        assert_eq!(losses.to_string(), wanted.join("\n"));
        assert!(!losses.is_empty());
    }

    #[test]
    fn a_gap_runs_from_success_to_success_and_says_if_it_is_open() {
        for (marks, counted_from, wanted) in [
            (".2.", 0, Some("0.2 s")),
            ("..222", 0, Some("0.3 s, and had not ended")),
            (".222.2", 0, Some("0.4 s, and a later one had not ended")),
            ("22222.2.", 6, Some("0.2 s")),
            ("22...", 2, None),
            ("", 0, None),
        ] {
            assert_eq!(stream(marks, counted_from).gap_in_words().as_deref(), wanted, "{marks}");
        }
    }

    #[test]
    fn rare_kinds_are_counted_together() {
        let kinds = stream(".001234567", 0).kinds;
        assert_eq!((kinds.len(), kinds[0].lost, &*kinds[5].kind, kinds[5].lost), (6, 2, "other failures", 3));
    }
}
