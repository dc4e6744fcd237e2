//! A container's run that has ended.

use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, Pod};

use super::kubernetes::Kubernetes;
use crate::objects::pod_state;
use crate::objects::resources::Known;

pub struct Crash<'a> {
    pod: &'a Pod,
    status: &'a ContainerStatus,
    end: &'a ContainerStateTerminated,
}

impl<'a> Crash<'a> {
    /// Of a container that is not ready, or that has failed for good.
    pub fn of(pod: &'a Pod) -> Option<Self> {
        pod_state::container_statuses(pod).filter(|_| !pod.is_terminating()).find_map(|status| {
            let crash = Self::last_of(pod, status)?;
            let has_done_its_work =
                crash.end.exit_code == 0 && (pod_state::has_ended(pod) || status.restart_count == 0);
            (!status.ready && !has_done_its_work).then_some(crash)
        })
    }

    /// Whether or not the container runs again.
    pub fn last_of(pod: &'a Pod, status: &'a ContainerStatus) -> Option<Self> {
        let mut ends = [&status.state, &status.last_state].into_iter().flatten().flat_map(|state| &state.terminated);
        Some(Self { pod, status, end: ends.next()? })
    }

    /// A program may fail once or twice while what it needs is starting.
    pub fn is_a_loop(&self) -> bool {
        self.end.exit_code != 0 && self.ended_runs() >= 3
    }

    pub fn ended_runs(&self) -> i32 {
        let is_running = self.status.state.as_ref().is_some_and(|state| state.running.is_some());
        self.status.restart_count + i32::from(!is_running)
    }

    pub fn began(&self) -> Option<i64> {
        // A program that could not be started has the epoch for its start.
        let times = [&self.end.started_at, &self.end.finished_at].into_iter().flatten();
        times.map(|at| at.0.as_second()).find(|at| *at > 0)
    }

    /// With its last lines.
    pub async fn describe(&self, kubernetes: &Kubernetes) -> String {
        let Self { pod, status, end } = self;
        let is_running = status.state.as_ref().is_some_and(|state| state.running.is_some());
        let log = kubernetes.last_lines(pod, &status.name, is_running).await;
        let log = log.unwrap_or_else(|cause| format!("(they cannot be read: {cause:#})"));
        // The runtime gives the message for a program that it could not start.
        let lines: String =
            end.message.iter().chain([&log]).flat_map(|text| text.lines()).map(|line| format!("\n  {line}")).collect();
        format!(
            "the container {} of the pod {} ended with exit code {} ({}), after {} restarts{}{lines}",
            status.name,
            pod.name(),
            end.exit_code,
            end.reason.as_deref().unwrap_or("no reason given"),
            status.restart_count,
            if lines.is_empty() { ", and logged nothing" } else { "; its last lines:" },
        )
    }
}
