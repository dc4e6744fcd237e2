//! Lays out a scenario's steps, steady requests, backends' health and pods on one time axis.

use serde::Serialize;

use super::ScenarioResult;
use crate::cloud::balancer::record::BackendHealth;
use crate::run::scenario::losses::seconds;
use crate::run::scenario::pod_watch::{Phase, PodLife};
use crate::run::scenario::timeline::{Run, TimedStream, Timeline};
use crate::run::scenario::traffic_report::BalancerReport;

#[derive(Serialize)]
pub struct Chart {
    /// What the axis counts from.
    origin: &'static str,
    ticks: Vec<Tick>,
    groups: Vec<Group>,
    /// When requests were lost. These are shaded across all lanes.
    outages: Vec<Span>,
}

#[derive(Serialize)]
struct Tick {
    at: f64,
    label: String,
}

#[derive(Serialize)]
struct Group {
    title: &'static str,
    /// The classes of its spans, which are also their names.
    legend: Vec<&'static str>,
    lanes: Vec<Lane>,
}

#[derive(Serialize)]
struct Lane {
    label: String,
    detail: String,
    spans: Vec<Span>,
}

/// In percent of the axis.
#[derive(Serialize)]
struct Span {
    start: f64,
    width: f64,
    class: &'static str,
    title: String,
}

#[derive(Clone, Copy)]
struct Axis {
    from_ms: u64,
    to_ms: u64,
}

impl Chart {
    /// `None` if there was neither steady traffic nor a probe.
    pub fn of(outcome: &ScenarioResult) -> Option<Self> {
        let absent = Timeline::default();
        let timeline = outcome.timeline.as_ref().unwrap_or(&absent);
        let (axis, origin) = Axis::of(outcome, timeline);
        let health = outcome
            .traffic
            .balancers
            .iter()
            .flat_map(|balancer| balancer.health.iter().map(move |health| health_lane(balancer, health, axis)));
        let health = Group::new("Backends' health", health);
        let requests = Group::new("Steady requests", timeline.streams.iter().map(|it| stream_lane(it, axis)));
        if health.lanes.is_empty() && requests.lanes.is_empty() {
            return None;
        }
        let steps = Group { legend: Vec::new(), ..Group::new("Steps", step_lanes(outcome, timeline, axis)) };
        let mut pods: Vec<&PodLife> = timeline.pods.iter().collect();
        pods.sort_by_key(|pod| (&pod.namespace, pod.owner.as_ref().map(|owner| &owner.name)));
        let pods = Group::new("Pods", pods.iter().map(|pod| pod_lane(pod, timeline.pods_unknown_from_ms, axis)));
        let groups = [steps, requests, health, pods].into_iter().filter(|group| !group.lanes.is_empty()).collect();
        Some(Self { origin, ticks: axis.ticks(), groups, outages: outages(timeline, axis) })
    }
}

impl Group {
    fn new(title: &'static str, lanes: impl Iterator<Item = Lane>) -> Self {
        let lanes: Vec<Lane> = lanes.filter(|lane| !lane.spans.is_empty()).collect();
        let is_used = |class: &&str| lanes.iter().flat_map(|lane| &lane.spans).any(|span| span.class == *class);
        Self { title, legend: CLASSES.into_iter().filter(is_used).collect(), lanes }
    }
}

impl Axis {
    /// It leaves out the time before there was anything to draw, which may hold a long wait for a turn.
    fn of(outcome: &ScenarioResult, timeline: &Timeline) -> (Self, &'static str) {
        let runs = || timeline.streams.iter().flat_map(|stream| &stream.runs);
        let changes = outcome.traffic.balancers.iter().flat_map(|balancer| &balancer.changes);
        let (from_ms, origin) = match (runs().map(|run| run.at_ms).min(), changes.map(|change| change.at_ms).min()) {
            (Some(first), _) => (first, "the first steady request"),
            (None, Some(first)) => (first, "the first probe"),
            (None, None) => (outcome.started_ms, "the start"),
        };
        let ended_ms = match timeline.ended_ms {
            // The results of an earlier release have no timeline.
            0 => outcome.started_ms.saturating_add(outcome.waited_ms).saturating_add(outcome.duration_ms),
            known => known,
        };
        let to_ms = runs().map(end_of).fold(ended_ms, u64::max).max(from_ms.saturating_add(1));
        (Self { from_ms, to_ms }, origin)
    }

    /// `None` for a time that lies outside the axis.
    fn span(self, from_ms: u64, to_ms: u64, class: &'static str, what: &str) -> Option<Span> {
        if to_ms < self.from_ms || from_ms > self.to_ms {
            return None;
        }
        let [from, to] = [from_ms, to_ms.max(from_ms)].map(|ms| ms.clamp(self.from_ms, self.to_ms) - self.from_ms);
        let title = format!("{} to {}: {what}", seconds(from), seconds(to));
        Some(Span { start: self.percent(from), width: self.percent(to - from), class, title })
    }

    fn percent(self, ms: u64) -> f64 {
        (10_000.0 * ms as f64 / (self.to_ms - self.from_ms).max(1) as f64).round() / 100.0
    }

    fn ticks(self) -> Vec<Tick> {
        let length = self.to_ms - self.from_ms;
        let round = [100, 200, 500, 1000, 2000, 5000, 10_000, 20_000, 30_000, 60_000, 120_000, 300_000];
        let apart = round.into_iter().find(|apart| length / apart < MOST_TICKS).unwrap_or(length / MOST_TICKS);
        let tick = |ms: u64| Tick { at: self.percent(ms), label: format!("{} s", ms as f64 / 1000.0) };
        // A label at the very end would not fit.
        (0..MOST_TICKS).map(|index| tick(index * apart)).filter(|tick| tick.at < 92.0).collect()
    }
}

fn step_lanes(outcome: &ScenarioResult, timeline: &Timeline, axis: Axis) -> impl Iterator<Item = Lane> {
    let failed = outcome.failed_step().map(|step| format!("{} {}", step.keyword, step.text));
    let failed = timeline.steps.iter().rposition(|step| Some(&step.line) == failed.as_ref());
    let ends = timeline.steps.iter().skip(1).map(|next| next.at_ms).chain([axis.to_ms]);
    timeline.steps.iter().zip(ends).enumerate().map(move |(index, (step, end))| {
        let span = axis.span(step.at_ms, end, if Some(index) == failed { "failed-step" } else { "step" }, &step.line);
        Lane { label: step.line.clone(), detail: String::new(), spans: span.into_iter().collect() }
    })
}

fn stream_lane(stream: &TimedStream, axis: Axis) -> Lane {
    let span = |run: &Run| {
        let failure = run.failure.and_then(|place| stream.failures.get(place));
        let class = match run.failure {
            _ if run.is_warm_up => "uncounted",
            Some(_) => "lost",
            None => "succeeded",
        };
        axis.span(run.at_ms, end_of(run), class, &format!("{} × {}", run.count, failure.map_or("success", |it| it)))
    };
    let detail = format!("lost {} of {}", stream.lost(), stream.sent());
    Lane { label: stream.name.clone(), detail, spans: stream.runs.iter().filter_map(span).collect() }
}

fn health_lane(balancer: &BalancerReport, health: &BackendHealth, axis: Axis) -> Lane {
    let changes: Vec<_> = balancer.changes.iter().filter(|change| health.is_subject_of(change)).collect();
    let ends = changes.iter().skip(1).map(|next| next.at_ms).chain([axis.to_ms]);
    let spans = changes.iter().zip(ends).filter_map(|(change, end)| {
        axis.span(change.at_ms, end, if change.is_up { "up" } else { "down" }, &change.reason)
    });
    let label = format!("{}:{}", balancer.name, health.port_in_words());
    Lane { label, detail: health.backend.clone(), spans: spans.collect() }
}

fn pod_lane(pod: &PodLife, unknown_from_ms: Option<u64>, axis: Axis) -> Lane {
    let ends = pod.phases.iter().skip(1).map(|next| next.at_ms).chain([unknown_from_ms.unwrap_or(axis.to_ms)]);
    let phases = pod.phases.iter().zip(ends).filter(|(start, _)| start.phase != Phase::Gone);
    let mut spans: Vec<Span> =
        phases.filter_map(|(start, end)| axis.span(start.at_ms, end, start.phase.into(), start.phase.into())).collect();
    let is_there = pod.phases.last().is_some_and(|last| last.phase != Phase::Gone);
    let unknown = unknown_from_ms.filter(|_| is_there);
    spans.extend(unknown.and_then(|from| axis.span(from, axis.to_ms, "unknown", "the watch had broken off")));
    Lane { label: pod.name.clone(), detail: pod.node.clone().unwrap_or_default(), spans }
}

/// Lost requests of any stream that are less than a second apart make one span.
fn outages(timeline: &Timeline, axis: Axis) -> Vec<Span> {
    let mut lost: Vec<&Run> = timeline.streams.iter().flat_map(|it| &it.runs).filter(|run| run.is_lost()).collect();
    lost.sort_by_key(|run| run.at_ms);
    let mut times: Vec<(u64, u64)> = Vec::new();
    for run in lost {
        match times.last_mut().filter(|(_, end)| run.at_ms.saturating_sub(*end) < 1000) {
            Some((_, end)) => *end = end_of(run).max(*end),
            None => times.push((run.at_ms, end_of(run))),
        }
    }
    times.into_iter().filter_map(|(from, to)| axis.span(from, to, "outage", "lost requests")).collect()
}

/// A request stands for the tenth of a second until the next.
fn end_of(run: &Run) -> u64 {
    run.at_ms.saturating_add(run.for_ms).saturating_add(100)
}

const MOST_TICKS: u64 = 8;
const CLASSES: [&str; 10] =
    ["succeeded", "lost", "uncounted", "up", "down", "starting", "ready", "unready", "stopping", "unknown"];

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Its one backend comes up at 101 s, and goes down at 106 s.
    fn scenario(more: Value) -> ScenarioResult {
        let old: Value = serde_json::from_str(include_str!("../../../tests/fixtures/results-v1.json")).unwrap();
        let mut scenario = old["scenarios"][0].clone();
        let changes = &mut scenario["picture"]["balancers"][0]["changes"];
        let backend = changes[0]["backend"].clone();
        let change = |at, up| json!({"atMs": at, "ports": [80], "backend": backend, "isUp": up, "reason": ""});
        *changes = json!([change(101_000, true), change(106_000, false)]);
        json_patch::merge(&mut scenario, &more);
        serde_json::from_value(scenario).unwrap()
    }

    fn spans(chart: &Chart, title: &str) -> Vec<(&'static str, f64, f64)> {
        let group = chart.groups.iter().find(|group| group.title == title).unwrap();
        group.lanes[0].spans.iter().map(|span| (span.class, span.start, span.width)).collect()
    }

    #[test]
    fn health_fills_the_axis_after_a_wait_for_a_turn() {
        let chart = Chart::of(&scenario(json!({"startedMs": 0, "waitedMs": 100_000, "durationMs": 11_000}))).unwrap();
        assert_eq!(spans(&chart, "Backends' health"), [("up", 0.0, 50.0), ("down", 50.0, 50.0)]);
    }

    #[test]
    fn all_lanes_share_the_axis_of_the_steady_traffic() {
        let runs = json!([
            {"atMs": 104_000, "forMs": 900, "count": 10}, {"atMs": 105_000, "forMs": 900, "count": 10, "failure": 0},
        ]);
        let phases = [(104_000, "ready"), (105_000, "stopping"), (107_000, "gone")];
        let chart = Chart::of(&scenario(json!({"timeline": {
            "endedMs": 114_000,
            "steps": [{"line": "Given a", "atMs": 0}, {"line": "When b", "atMs": 103_000}],
            "streams": [{"name": "a", "failures": ["a timeout"], "runs": runs}],
            "pods": [{"name": "a", "phases": phases.map(|(at_ms, phase)| json!({"atMs": at_ms, "phase": phase}))}],
        }})))
        .unwrap();
        assert_eq!(spans(&chart, "Steps"), [("step", 0.0, 100.0)]);
        assert_eq!(spans(&chart, "Steady requests"), [("succeeded", 0.0, 10.0), ("lost", 10.0, 10.0)]);
        assert_eq!(spans(&chart, "Backends' health"), [("up", 0.0, 20.0), ("down", 20.0, 80.0)]);
        assert_eq!(spans(&chart, "Pods"), [("ready", 0.0, 10.0), ("stopping", 10.0, 20.0)]);
        assert_eq!((chart.outages[0].start, chart.outages[0].width), (10.0, 10.0));
    }
}
