//! Runs the rules on each set of manifests, and gathers one report.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::ingress::{Gateways, GeneratedService, ServiceBackend, Unknown, behind, dedicated, is_gateway};
use super::options::Options;
use super::report::{Checked, Located, Report};
use super::rules::{BalancedService, CheckContext, references, solvers};
use super::{service, waiver};
use crate::objects::index::Index;
use crate::objects::{Manifest, Origin, Set, Skipped, Subject};
use crate::provider::{Code, Severity};
use crate::support::Problem;

/// `skipped` is what could not be made into a set.
pub fn check(sets: &[Set], skipped: Vec<Skipped>, options: &Options<'_>) -> Result<Report, Problem> {
    sets.iter().flat_map(Set::objects).try_for_each(waiver::validate)?;
    let others = || sets.iter().filter(|_| sets.len() > 1);
    let everything = Index::of(others().flat_map(Set::objects));
    // A set with a balancer of its own may be another environment. One without may well complete this one.
    let apart = Index::of(others().filter(|set| !has_balancer(set)).flat_map(Set::objects));
    let is_whole = !skipped.iter().any(|one| one.subject.hides_objects());
    let mut report = Report { skipped, ..Report::default() };
    for set in sets {
        let index = Index::of(set.objects()).beside(&apart);
        let mut own = check_set(&CheckContext::new(&index, &everything, is_whole, options))?;
        own.services.iter_mut().for_each(|service| service.sets.extend(set.name.clone()));
        report.services.extend(own.services);
        report.findings.extend(own.findings);
        report.skipped.extend(own.skipped);
    }
    Ok(tidy(report))
}

fn has_balancer(set: &Set) -> bool {
    set.objects().any(|one| is_gateway(one) || (one.kind() == "Service" && service::is_balanced(one)))
}

fn check_set<'a>(context: &CheckContext<'a, '_>) -> Result<Report, Problem> {
    let (index, gateways) = (context.index, Gateways::of(context.index));
    let (mut report, mut fronts) = (Report::default(), Vec::new());
    let mut served: HashSet<*const Manifest> = HashSet::new();
    let mut add = |manifest: &Manifest,
                   subject: Subject,
                   written: &Manifest,
                   behind: Vec<ServiceBackend<'a>>|
     -> Result<(), Problem> {
        match service::judge(manifest, &behind, context)? {
            Ok((checked, balanced)) => {
                let kept = balanced.filter(|_| context.has_http_solver);
                fronts.extend(kept.map(|balanced| BalancedService { at: report.services.len(), balanced, behind }));
                report.services.push(checked);
            }
            Err(Unknown(reason)) => report.skipped.push(Skipped::object(subject, written, reason)),
        }
        Ok(())
    };
    for manifest in index.all("Service").filter(|one| service::is_of_interest(one)) {
        let behind = behind(manifest, index, &gateways);
        if service::is_balanced(manifest) {
            served.extend(behind.iter().flat_map(ServiceBackend::gateways).map(std::ptr::from_ref));
        }
        let subject = if service::is_balanced(manifest) { Subject::Service } else { Subject::Annotations };
        add(manifest, subject, manifest, behind)?;
    }
    let mut unmade = Vec::new();
    for (gateway, made) in &gateways.all {
        match made {
            _ if served.contains(&std::ptr::from_ref(*gateway)) => {}
            Ok(made) => {
                let behind = ServiceBackend::of(made);
                served.extend(behind.gateways().map(std::ptr::from_ref));
                add(&manifest_of(made), Subject::Gateway, gateway, vec![behind])?;
            }
            Err(Unknown(reason)) => unmade.push(Skipped::object(Subject::Gateway, gateway, reason)),
        }
    }
    report.skipped.extend(unmade);
    let reason = "Cilium may make a Service for it alone, which lblab does not work out";
    report.skipped.extend(dedicated(index).map(|ingress| Skipped::object(Subject::Ingress, ingress, reason)));
    report.findings = references(context);
    for verdict in solvers(&fronts, context) {
        match verdict {
            Ok((Some(at), finding)) => report.services[at].findings.push(finding),
            Ok((None, finding)) => report.findings.push(finding),
            Err(skipped) => report.skipped.push(skipped),
        }
    }
    Ok(report)
}

/// The Service, with its fields traced back to the Gateway and its controller's objects.
fn manifest_of(made: &GeneratedService<'_>) -> Manifest {
    let values = made.parameters.iter().chain([&made.gateway]).map(|one| Arc::new((*one).clone())).collect();
    let origin = Origin { values, ..Origin::at(made.gateway.place_of(&["metadata", "name"])) };
    Manifest::rendered(&made.gateway.file, made.service.clone()).made_from(Arc::new(origin))
}

/// Sets the waived findings aside, and says once what several sets or objects have in common.
fn tidy(mut report: Report) -> Report {
    report.services = distinct_services(report.services);
    for findings in report.services.iter_mut().map(|service| &mut service.findings).chain([&mut report.findings]) {
        report.waived.extend(findings.extract_if(.., |finding| finding.waiver.is_some()));
        findings.sort_by_key(|finding| finding.severity);
    }
    for findings in [&mut report.findings, &mut report.waived] {
        let mut seen = HashSet::new();
        findings.retain(|one| seen.insert((one.file.clone(), one.line, one.cause.clone())));
    }
    report.findings = with_absences_counted(report.findings);
    let mut seen = HashSet::new();
    report.skipped.retain(|skipped| seen.insert(skipped.clone()));
    report
}

fn distinct_services(services: Vec<Checked>) -> Vec<Checked> {
    let mut distinct: Vec<Checked> = Vec::new();
    let mut positions = HashMap::<String, usize>::new();
    for mut service in services {
        let sets = std::mem::take(&mut service.sets);
        if sets.is_empty() {
            distinct.push(service);
            continue;
        }
        match positions.entry(format!("{service:?}")) {
            Entry::Occupied(known) => distinct[*known.get()].sets.extend(sets),
            Entry::Vacant(new) => {
                new.insert(distinct.len());
                distinct.push(Checked { sets, ..service });
            }
        }
    }
    distinct
}

/// An issuer or a class that may just be elsewhere gets one warning, however many objects name it.
fn with_absences_counted(findings: Vec<Located>) -> Vec<Located> {
    let is_absence = |one: &Located| {
        one.severity == Severity::Warning && matches!(one.code, Code::MissingIssuer | Code::MissingClass)
    };
    let mut counts = HashMap::<String, usize>::new();
    findings.iter().filter(|one| is_absence(one)).for_each(|one| *counts.entry(one.cause.clone()).or_default() += 1);
    let counted = |finding: Located| match is_absence(&finding).then(|| counts.remove(&finding.cause)) {
        None | Some(Some(1)) => Some(finding),
        Some(Some(count)) => Some(Located { cause: format!("{} (named in {count} places)", finding.cause), ..finding }),
        Some(None) => None,
    };
    findings.into_iter().filter_map(counted).collect()
}
