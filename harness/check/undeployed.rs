//! Objects that no cluster of the input deploys. They are judged for what they have, and not for what they lack.

use std::collections::HashSet;

use super::edge::needs_an_ingress;
use super::located::Located;
use super::report::Report;
use crate::objects::{Gap, Inventory, Object, Remedy, Standing, Subject, edge};
use crate::provider::{Code, Severity};

/// An unclaimed part with an ingress and with something that uses one is taken for a cluster that a script deploys.
pub fn standing(inventory: &Inventory) -> Standing {
    let is_front =
        |object: &Object| object.gateway().is_some() || (object.service().is_some() && edge::is_edge_object(object));
    let has_front = inventory.objects().any(is_front) || inventory.gaps.iter().any(is_unread_ingress);
    let is_whole =
        has_front && inventory.objects().any(|object| needs_an_ingress(object) || edge::is_entry_point(object));
    if inventory.standing == Standing::Unclaimed && is_whole { Standing::Cluster } else { inventory.standing }
}

pub fn forgive(report: &mut Report, inventory: &Inventory) {
    let is_lack = |finding: &Located| LACKS.contains(&finding.code);
    report.hosts.clear();
    let is_left_out = report.standing == Standing::LeftOut;
    let patches: HashSet<String> =
        inventory.objects().filter(|one| may_be_a_patch(one)).map(|one| one.title()).collect();
    let is_of_patch = |finding: &Located| finding.code == Code::InvalidObject && patches.contains(&finding.object);
    for findings in report.services.iter_mut().map(|service| &mut service.findings).chain([&mut report.findings]) {
        findings.retain(|finding| !is_lack(finding));
        // What is left out breaks nothing until someone lists it again.
        let harmless = findings.iter_mut().filter(|finding| is_left_out || is_of_patch(finding));
        harmless.for_each(|finding| finding.severity = Severity::Warning);
    }
    report.skipped.retain(|gap| {
        ![Subject::Edge, Subject::Solver, Subject::Reference, Subject::Dependency].contains(&gap.subject)
    });
    for gap in &mut report.skipped {
        let may_be_installed = [Subject::Installation, Subject::Hidden].contains(&gap.subject);
        let is_remote_ingress = is_unread_ingress(gap) && gap.remedy == Some(Remedy::Fetch);
        gap.is_in_edge = !is_left_out && gap.clues.show_the_edge() && (may_be_installed || is_remote_ingress);
    }
    // Someone who applies this release by hand puts its routes into a cluster that was judged without them.
    let has_edge = inventory.objects().any(|object| edge::is_edge_object(object));
    if let Some(release) = inventory.objects().find(|object| has_edge && !is_left_out && edge::is_entry_point(object)) {
        let gap =
            Gap::object(Subject::Release, release, "it deploys a part of the edge, and is in no cluster's folder");
        let advice = format!("pass {} together with the folder of its cluster, or waive this gap", gap.file);
        report.skipped.push(gap.in_edge(true).with_advice(advice));
    }
}

/// A patch for a workload has only the fields that it changes, and a selector cannot change.
fn may_be_a_patch(object: &Object) -> bool {
    object.workload().is_some() && object.kind() != "Pod" && object.object["spec"]["selector"].is_null()
}

fn is_unread_ingress(gap: &Gap) -> bool {
    gap.subject.hides_objects() && gap.clues.sources.iter().any(|source| edge::leads_to_ingress(source))
}

/// Other objects of the cluster that gets the part may undo these.
const LACKS: [Code; 14] = {
    use Code::*;
    [
        BlockedByPolicy,
        MissingBackend,
        MissingCertificate,
        MissingClass,
        MissingDependency,
        MissingGrant,
        MissingIssuer,
        MissingLocation,
        NoPods,
        NotAnnounced,
        RouteNotServed,
        SolverNotServed,
        UnknownIngress,
        UnknownProvider,
    ]
};
