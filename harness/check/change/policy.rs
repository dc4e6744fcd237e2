//! A move to traffic policy Local. kube-proxy follows it at once, and the balancer only after its probes have failed.

use std::time::Duration;

use super::transition::Transition;
use crate::check::located::Located;
use crate::check::providers::{GKE, Server};
use crate::check::state::BalancerState;
use crate::provider::plan::{Probe, Target};
use crate::provider::{Code, Finding, Provider};

pub fn finding(change: Transition<'_>) -> Option<Located> {
    let Transition { before, after, .. } = change;
    let has_pods_everywhere = |state: &BalancerState| state.workloads.iter().any(|one| one.is_on_every_node);
    let sends_to_pods =
        !after.ports.is_empty() && after.ports.iter().all(|port| matches!(port.listener.target, Target::Pod { .. }));
    // These announce an address from the nodes that have a pod, and send no probes.
    let follows_at_once = after.server == Server::Provider(Provider::Metallb)
        || matches!(after.server, Server::PassThrough(program) if program != GKE);
    let is_safe = sends_to_pods || follows_at_once || (has_pods_everywhere(before) && has_pods_everywhere(after));
    if before.is_local || !after.is_local || is_safe {
        return None;
    }
    let delay = after.ports.iter().filter_map(|port| port.listener.probe.as_ref()).map(time_to_notice).max();
    let delay = delay.map(|delay| format!(", which takes up to {}", humantime::format_duration(delay)));
    let cause = format!(
        "the change sets externalTrafficPolicy: Local. Each node without a pod of the ingress then drops connections \
         until the balancer's probe notices{}",
        delay.unwrap_or_default()
    );
    let fix = "first add a DaemonSet of the ingress that has a pod on every node, and set the policy in a later \
        change. Or make a second Service with the policy Local, and move DNS to its balancer";
    Some(change.locate(Finding::warning(Code::LocalBeforeProbe, cause, fix), &["spec", "externalTrafficPolicy"]))
}

/// kube-proxy answers on the healthCheckNodePort. A probe of a nodePort gets no answer, and has to time out.
fn time_to_notice(probe: &Probe) -> Duration {
    match probe.target {
        Target::HealthCheckNodePort(_) if probe.answers_act_at_once => probe.interval,
        Target::HealthCheckNodePort(_) => probe.interval * probe.fall,
        _ => probe.interval * probe.fall + probe.timeout,
    }
}
