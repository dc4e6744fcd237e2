//! The built-in kinds that keep pods running, and roll a change out to them.

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString)]
pub enum WorkloadKind {
    Deployment,
    StatefulSet,
    DaemonSet,
}

impl WorkloadKind {
    pub fn of(kind: &str) -> Option<Self> {
        kind.parse().ok()
    }
}

pub fn is_workload(kind: &str) -> bool {
    WorkloadKind::of(kind).is_some()
}
