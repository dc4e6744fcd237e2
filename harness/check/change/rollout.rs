//! Pods of an ingress that a change replaces. Only a lab shows whether that loses requests, so it is no finding.

use super::transition::Transition;
use crate::check::state::{SetState, WorkloadState};

/// What the verdict takes for granted of each ingress that rolls without a delay.
pub fn assumptions(change: Transition<'_>, before: &SetState) -> Vec<String> {
    let assumption = |workload: &WorkloadState| {
        let (old, new) = (before.objects.get(&workload.title)?, change.set.objects.get(&workload.title)?);
        let (old, new) = (&old.object["spec"], &new.object["spec"]);
        let lacks = [
            (workload.stop_delay?.is_zero(), "preStop sleep"),
            (new["minReadySeconds"].as_u64().unwrap_or(0) == 0, "minReadySeconds"),
        ];
        let lacks: Vec<&str> = lacks.into_iter().filter_map(|(is_lacking, name)| is_lacking.then_some(name)).collect();
        (old["template"] != new["template"] && !lacks.is_empty()).then(|| {
            format!("the {} rolls and loses no request, although it has no {}", workload.title, lacks.join(" and no "))
        })
    };
    change.after.workloads.iter().filter_map(assumption).collect()
}
