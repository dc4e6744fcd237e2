//! Finds the earlier state of each cluster, and of each set of a cluster.

use std::cmp::Reverse;

use crate::check::state::{ClusterState, SetState};
use crate::objects::Standing;

/// For each cluster of `after`, its position in `before`. A cluster with another name is another cluster.
pub fn clusters(before: &[ClusterState], after: &[ClusterState]) -> Vec<Option<usize>> {
    let is_same = |old: &ClusterState, new: &ClusterState| {
        (&old.report.name, old.report.standing) == (&new.report.name, new.report.standing)
    };
    // A part that no cluster deploys is named after its files.
    let may_be_same = |old: &ClusterState, new: &ClusterState| {
        let (old, new) = (&old.report, &new.report);
        old.standing == new.standing && (old.standing != Standing::Cluster || old.name.is_none() || new.name.is_none())
    };
    let likeness = |old: &ClusterState, new: &ClusterState| {
        old.sets.iter().flat_map(|old| new.sets.iter().map(move |new| likeness(old, new))).max().unwrap_or(0)
    };
    pair(before, after, is_same, |old, new| if may_be_same(old, new) { likeness(old, new) } else { 0 })
}

/// The same for sets. Where several have a balancer, each stands for a cluster, and is known by its name.
pub fn sets(before: &[SetState], after: &[SetState]) -> Vec<Option<usize>> {
    let has_balancer = |set: &SetState| !set.services().is_empty();
    let is_one_cluster = [before, after].iter().all(|sets| sets.iter().filter(|set| has_balancer(set)).count() <= 1);
    let may_be_same = |old: &SetState, new: &SetState| {
        is_one_cluster || old.name.is_none() || new.name.is_none() || !(has_balancer(old) || has_balancer(new))
    };
    let likeness = |old: &SetState, new: &SetState| if may_be_same(old, new) { likeness(old, new) } else { 0 };
    pair(before, after, |old, new| old.name == new.name, likeness)
}

/// Pairs those that are the same, and then the most alike of the rest. A likeness of 0 makes no pair.
fn pair<T>(
    before: &[T],
    after: &[T],
    is_same: impl Fn(&T, &T) -> bool,
    likeness: impl Fn(&T, &T) -> usize,
) -> Vec<Option<usize>> {
    let (mut partners, mut free) = (Vec::new(), Vec::from_iter(0..before.len()));
    for new in after {
        partners.push(free.iter().position(|old| is_same(&before[*old], new)).map(|at| free.remove(at)));
    }
    let mut candidates = Vec::new();
    for new in (0..after.len()).filter(|new| partners[*new].is_none()) {
        candidates.extend(free.iter().map(|old| (Reverse(likeness(&before[*old], &after[new])), *old, new)));
    }
    candidates.sort_unstable();
    for (Reverse(likeness), old, new) in candidates {
        if likeness > 0 && partners[new].is_none() && !partners.contains(&Some(old)) {
            partners[new] = Some(old);
        }
    }
    partners
}

/// Each shared object counts, and counts twice if its contents are equal.
fn likeness(old: &SetState, new: &SetState) -> usize {
    let shared = new.objects.iter().filter_map(|(title, object)| Some((old.objects.get(title)?, object)));
    shared.map(|(old, new)| 1 + usize::from(old.object == new.object)).sum()
}
