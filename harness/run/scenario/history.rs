//! When a scenario's steps began and what its pods did, so that lost requests can be set beside them.

use std::cell::RefCell;
use std::time::Duration;

use super::ground::Ground;
use super::losses::Losses;
use super::pod_watch::{PodWatch, WatchedPod};
use super::timeline::TimedStep;
use super::workloads::has_api_server;
use crate::net::client::now_ms;

#[derive(Default)]
pub struct History {
    steps: Vec<StepStart>,
    pods: Option<PodWatch>,
    /// The last losses that a step was told of. The reports give the same figures as its failure.
    pub(super) told: RefCell<Option<Losses>>,
}

struct StepStart {
    line: String,
    at_ms: u64,
    /// The world's `change_began_ms` when the step began. A step that makes a change moves that time on.
    change_began_ms: u64,
}

/// The step that ran at some moment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct During<'a> {
    /// Two steps may have the same line.
    pub index: usize,
    pub line: &'a str,
    /// For a step that changed nothing, the last step that did.
    pub after: Option<&'a str>,
}

impl History {
    /// A long step may call this too, to name each of its phases.
    pub fn begin_step(&mut self, line: String, change_began_ms: u64) {
        self.steps.push(StepStart { line, at_ms: now_ms(), change_began_ms });
    }

    /// Starts the watch unless it runs already. No verdict rests on it, so a scenario goes on without it.
    pub async fn watch_pods(&mut self, ground: &Ground) {
        if let Some(cluster) = ground.cluster().ok().filter(|cluster| self.pods.is_none() && has_api_server(cluster)) {
            self.pods = tokio::time::timeout(PATIENCE, PodWatch::start(cluster)).await.ok().and_then(Result::ok);
        }
    }

    pub(super) fn pods(&self, ground: &Ground) -> Vec<WatchedPod> {
        self.pods.as_ref().zip(ground.cluster().ok()).map(|(watch, cluster)| watch.pods(cluster)).unwrap_or_default()
    }

    pub(super) fn pods_unknown_from_ms(&self) -> Option<u64> {
        self.pods.as_ref()?.broke_at_ms()
    }

    pub(super) fn timed_steps(&self) -> Vec<TimedStep> {
        self.steps.iter().map(|step| TimedStep { line: step.line.clone(), at_ms: step.at_ms }).collect()
    }

    /// `change_began_ms` is the world's present value.
    pub(super) fn step_at(&self, at_ms: u64, change_began_ms: u64) -> Option<During<'_>> {
        let index = self.steps.iter().rposition(|step| step.at_ms <= at_ms)?;
        let is_change = |index: &usize| {
            let afterwards = self.steps.get(index + 1).map_or(change_began_ms, |next| next.change_began_ms);
            afterwards != self.steps[*index].change_began_ms
        };
        let change = (0..=index).rfind(is_change).filter(|change| *change != index);
        Some(During { index, line: &self.steps[index].line, after: change.map(|change| &*self.steps[change].line) })
    }
}

/// With the API server, which a scenario may have cut off.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_that_changed_nothing_names_the_change_before_it() {
        let steps = [("Given a", 100, 0), ("When b", 200, 0), ("Then c", 300, 201), ("When d", 400, 201)];
        let steps = steps.map(|(line, at_ms, change_began_ms)| StepStart { line: line.into(), at_ms, change_began_ms });
        let history = History { steps: steps.into(), ..History::default() };
        let at = |ms| history.step_at(ms, 401).map(|during| (during.line, during.after));
        assert_eq!([at(50), at(150), at(200)], [None, Some(("Given a", None)), Some(("When b", None))]);
        assert_eq!([at(350), at(450)], [Some(("Then c", Some("When b"))), Some(("When d", None))]);
    }
}
