//! Whether a Service has pods that are ready, and what keeps a pod from being so.

use k8s_openapi::api::core::v1::Pod;

use super::trace::{Raised, Trace};
use crate::check::hop::Hop;
use crate::check::located::{Anchor, Located};
use crate::check::rules::CheckContext;
use crate::objects::names::is_misspelling;
use crate::objects::resources::Known;
use crate::objects::{Manifest, Service, Workload, pod_state};
use crate::provider::{Code, Finding};
use crate::support::json::is_placeholder;

/// Notes at `hop` what serves the Service.
pub fn judge<'a>(
    service: &'a Service,
    hop: Hop,
    context: &CheckContext<'a, '_>,
    trace: &mut Trace,
    raised: &mut Raised,
) {
    let (pods, workloads): (Vec<&Workload>, Vec<&Workload>) =
        context.index.selected_by(service).into_iter().partition(|one| one.is_bare_pod());
    workloads.iter().for_each(|workload| trace.pass(hop, workload));
    let mut raise = |finding: Located| raised.findings.add(finding.on(Anchor::Object(service.title())).at(hop));
    let Some(first) = workloads.first().or(pods.first()) else {
        return match context.observed.ready_endpoints(service).map(|ready| ready.len()) {
            Some(ready @ 1..) => trace.observe(hop, format!("{ready} ready")),
            ready => {
                trace.doubt(hop, format!("no pods of the Service {} were seen", service.name()));
                selects_nothing(service, ready.is_some(), context).into_iter().for_each(raise);
            }
        };
    };
    let replicas =
        |one: &&Workload| ["readyReplicas", "numberReady"].iter().find_map(|key| one.object["status"][key].as_u64());
    let by_status = || workloads.iter().filter_map(replicas).sum::<u64>() as usize;
    let has_statuses = workloads.first().is_some_and(|one| context.observed.is_running(one) && one.kind() != "Rollout");
    let is_scaled_down = pods.is_empty() && workloads.iter().all(|one| one.spec.replicas == Some(0));
    match context.observed.ready_endpoints(service).map(|ready| ready.len()).or(has_statuses.then(by_status)) {
        ready @ (None | Some(0)) if is_scaled_down => {
            let cause = format!("the {} has 0 replicas, so the Service {} has no pods", first.title(), service.name());
            // An autoscaler may raise the number that a manifest has.
            let finding = Finding::error(Code::NoPods, cause, "scale the workload up").sure_if(ready.is_some());
            raise(Located::new(finding, first, &["spec", "replicas"]));
        }
        None => trace.note(hop, first.title()),
        Some(0) => {
            let cause =
                format!("no pod of the {} is ready, so the Service {} has no endpoint", first.title(), service.name());
            let troubles = pods.iter().flat_map(|pod| trouble(pod, context));
            let refusal = context.observed.condition(first, &first.object["status"]["conditions"], "ReplicaFailure");
            let evidence = troubles.chain(refusal.map(|condition| format!("the {} has {condition}", first.title())));
            let evidence = evidence.chain([format!("the {} has no ready endpoint", service.title())]);
            let finding = Located::about(Finding::error(Code::NoPods, cause, MEND), first).shown_by(evidence);
            raise(if hop == Hop::Ingress { finding.symptom_of(&[Hop::Ingress]) } else { finding });
        }
        Some(ready) => {
            trace.observe(hop, format!("{}, {ready} ready", first.title()));
            troubled(first, &pods, context).into_iter().for_each(raise);
        }
    }
}

/// For a workload that still serves. It is an error if the pods in trouble are those of a rollout, since the next
/// restart then leaves none.
pub fn troubled<'a>(workload: &'a Workload, pods: &[&'a Workload], context: &CheckContext<'a, '_>) -> Option<Located> {
    let evidence = pods.iter().map(|pod| trouble(pod, context)).find(|lines| !lines.is_empty())?;
    let count = |key: &str| workload.object["status"][key].as_u64().unwrap_or_default();
    let finding = if count("updatedReplicas") < count("replicas") {
        let cause = format!("the rollout of the {} is stuck, and only its old pods serve", workload.title());
        Finding::error(Code::PodsNotReady, cause, MEND)
    } else {
        Finding::warning(Code::PodsNotReady, format!("a pod of the {} is not ready", workload.title()), MEND)
    };
    Some(Located::about(finding, workload).shown_by(evidence))
}

/// For a Deployment of a running cluster.
pub fn has_none_ready(workload: &Manifest, context: &CheckContext<'_, '_>) -> bool {
    context.observed.is_running(workload) && workload.at(&["status", "readyReplicas"]).is_none_or(|count| count == 0)
}

/// What shows that a pod is in trouble. Nothing for one that is ready, or that only needs time.
pub fn trouble<'a>(object: &'a Manifest, context: &CheckContext<'a, '_>) -> Vec<String> {
    let observed = &context.observed;
    let is_fine = |pod: &Pod| pod_state::is_ready(pod) || pod_state::has_ended(pod) || pod.is_terminating();
    let Some(pod) = observed.state::<Pod>(object).filter(|pod| !is_fine(pod)) else { return Vec::new() };
    if pod_state::is_starting(&pod) && observed.is_younger_than(TIME_TO_START, object) {
        return Vec::new();
    }
    let last_end =
        pod_state::container_statuses(&pod).find_map(|status| status.last_state.as_ref()?.terminated.as_ref());
    let ended = last_end.map(|end| {
        format!("; it last ended with exit code {} ({})", end.exit_code, end.reason.as_deref().unwrap_or_default())
    });
    let last_line = observed.log(object, |_| last_end.is_some()).into_iter().take(1);
    let state = pod_state::describe(&pod) + &ended.unwrap_or_default();
    [state].into_iter().chain(last_line).chain(observed.warnings(object, "").into_iter().take(1)).collect()
}

/// `is_seen` if the cluster shows that the Service has no endpoint.
fn selects_nothing<'a>(service: &'a Service, is_seen: bool, context: &CheckContext<'a, '_>) -> Option<Located> {
    let labels: Vec<String> = service.selector().map(|(key, value)| format!("{key}={value}")).collect();
    let is_open = labels.is_empty() || labels.iter().any(|label| is_placeholder(label));
    let is_apart = context.index.apart().is_some_and(|apart| !apart.selected_by(service).is_empty());
    if !is_seen && (is_open || is_apart || !context.is_whole || context.observed.snapshot.is_some()) {
        return None;
    }
    let is_alike = |one: &&Workload| {
        let fits = |(key, value): (&str, &str)| {
            one.pod().metadata.label(key).is_some_and(|own| own == value || is_misspelling(value, own))
        };
        !labels.is_empty() && service.selector().all(fits)
    };
    let neighbours = ["Deployment", "DaemonSet", "StatefulSet"]
        .into_iter()
        .flat_map(|kind| context.index.in_namespace(service.namespace(), kind).take(50));
    let alike = neighbours.filter_map(|one| one.workload()).find(is_alike);
    let cause = match &labels[..] {
        [] => format!("the Service {} has no selector and no endpoint", service.name()),
        _ => format!("no pod has the labels {}, which the Service {} selects", labels.join(","), service.name()),
    };
    let fix = alike.map_or("correct the Service's selector, or deploy the pods".to_owned(), |one| {
        format!("select the labels of the {}", one.title())
    });
    let is_sure = is_seen
        || alike.is_some()
        || (context.has_all("Deployment", service.namespace())
            && context.operator_for(service.name(), service.namespace()).is_none());
    let finding =
        Located::new(Finding::error(Code::NoPods, cause, fix).sure_if(is_sure), service, &["spec", "selector"]);
    Some(
        finding
            .related_to(alike.map(|one| &**one))
            .shown_by(is_seen.then(|| format!("the {} has no ready endpoint", service.title()))),
    )
}

const MEND: &str = "fix what keeps the pods from becoming ready. The evidence shows the cause";
/// In seconds.
const TIME_TO_START: i64 = 120;
