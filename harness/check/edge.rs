//! Decides which gaps lie in a cluster's edge, and adds one where an ingress is unknown or was not seen.

use std::collections::HashSet;

use super::exposed::ExposedService;
use super::report::{Checked, Report};
use crate::objects::{Gap, Inventory, Object, Set, Subject, edge};
use crate::provider::Code;

/// The gap of a Service that may serve hosts, and that was not judged together with an ingress.
pub fn of_service(exposed: &ExposedService<'_>, checked: &Checked, is_lone: bool) -> Option<Gap> {
    let is_recognised = exposed.backends.iter().any(|backend| backend.is_recognised);
    let finding = checked.findings.iter().find(|finding| match finding.code {
        Code::UnknownProvider => exposed.may_serve_hosts(),
        Code::UnknownIngress => {
            !is_lone && checked.judged && (is_recognised || finding.ports.iter().any(|port| [80, 443].contains(port)))
        }
        _ => false,
    })?;
    let cause = finding.cause.split_once("was not judged: ").map_or(&*finding.cause, |(_, cause)| cause);
    let gap = Gap::object(Subject::Edge, exposed.written(), cause).in_edge(true);
    // Who accepts the warning has accepted what it is about.
    let gap = Gap { waiver: gap.waiver.or(finding.waiver.clone()), ..gap };
    Some(if finding.code == Code::UnknownProvider { gap.with_advice("pass --provider") } else { gap })
}

/// Services with nothing beside them are handed in to see what the provider makes of them.
pub fn has_only_services(inventory: &Inventory) -> bool {
    let is_more =
        |object: &Object| object.workload().is_some() || object.kind() == "ConfigMap" || needs_an_ingress(object);
    inventory.name.is_none() && !inventory.objects().any(is_more)
}

/// Whether it is a route, or an issuer with an HTTP-01 solver.
pub fn needs_an_ingress(object: &Object) -> bool {
    edge::is_route(object)
        || object.issuer().is_some_and(|issuer| issuer.solvers().iter().any(|one| one.http01.is_some()))
}

/// Marks the gaps that the reader has found. `unread` is how many of the report's gaps those are.
pub fn mark(report: &mut Report, unread: usize, inventory: &Inventory) {
    let (has_ingress, has_judged) = (report.services.iter().any(Checked::has_ingress), report.has_judged());
    for gap in &mut report.skipped[..unread] {
        let may_be_the_ingress = !has_ingress && may_be_anything(gap) && gap.clues.ask_for_a_balancer();
        gap.is_in_edge |= gap.subject != Subject::File && (gap.clues.show_the_edge() || may_be_the_ingress);
    }
    // To waive a gap of these kinds says nothing about the cluster's ingress.
    let is_aside = |gap: &Gap| {
        gap.waiver.is_some()
            && [Subject::Hidden, Subject::Object, Subject::Reference, Subject::Dependency, Subject::Field]
                .contains(&gap.subject)
    };
    let is_explained =
        report.skipped.iter().any(|gap| gap.is_in_edge && gap.subject != Subject::Solver && !is_aside(gap));
    if !has_ingress && is_explained {
        // Their cause is the other gap, and to waive that one is enough.
        report.skipped.iter_mut().filter(|gap| gap.subject == Subject::Solver).for_each(|gap| gap.is_in_edge = false);
        return;
    }
    // Sets that were just named together may complete each other. The sets of a cluster exclude each other.
    let is_served = |set: &&Set| match &set.name {
        Some(name) if inventory.name.is_some() => {
            report.services.iter().any(|one| one.has_ingress() && one.sets.contains(name))
        }
        _ => has_ingress,
    };
    let unserved = inventory.sets.iter().filter(|set| !is_served(set)).flat_map(Set::objects);
    if let Some(first) =
        unserved.filter(|object| needs_an_ingress(object)).min_by_key(|object| object.issuer().is_none())
    {
        let reason = format!("this {} needs an ingress, and none was seen behind a LoadBalancer Service", first.kind());
        let advice = "also pass the ingress's manifests or its chart, or waive this gap";
        report
            .skipped
            .iter_mut()
            .filter(|gap| !has_ingress && gap.subject == Subject::Solver)
            .for_each(|gap| gap.is_in_edge = false);
        report.skipped.push(Gap::object(Subject::Edge, first, reason).in_edge(true).with_advice(advice));
    } else if !has_judged {
        // Where nothing at all was judged, any part that was not read may be the edge.
        report.skipped[..unread].iter_mut().for_each(|gap| gap.is_in_edge |= may_be_anything(gap));
    }
}

/// Adds a gap for each host that depends on an object which the rules cannot judge, unless that object has a gap already.
pub fn add_hosts(report: &mut Report) {
    let in_edge = || report.skipped.iter().filter(|gap| gap.is_in_edge);
    let listed: HashSet<_> = in_edge().map(|gap| (&gap.object, &gap.file)).collect();
    let (mut gaps, mut seen) = (Vec::new(), HashSet::new());
    for path in &report.hosts {
        let own = path.unjudged.iter().filter(|gap| !listed.contains(&(&gap.object, &gap.file)));
        gaps.extend(
            own.map(|gap| Gap { name: path.host.clone(), ..gap.clone() }).filter(|gap| seen.insert(gap.clone())),
        );
    }
    let end = in_edge().count();
    report.skipped.splice(end..end, gaps);
}

fn may_be_anything(gap: &Gap) -> bool {
    gap.subject.hides_objects() && !gap.clues.sources.iter().any(|source| edge::is_no_ingress(source))
}
