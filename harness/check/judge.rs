//! Runs the rules on each set of manifests, and gathers one report.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use super::exposed::{ExposedServices, may_expect_a_balancer};
use super::options::Options;
use super::report::{Checked, Located, Report};
use super::rules::{BalancedService, CheckContext, defects, references, solvers};
use super::service::{self, Judged};
use super::waiver;
use crate::objects::{Index, Inventory, Object, Service, Set};
use crate::provider::{Code, Severity};
use crate::support::Problem;

pub fn check(inventory: &Inventory, options: &Options) -> Result<Report, Problem> {
    inventory.objects().try_for_each(|object| waiver::validate(object))?;
    let sets = &inventory.sets;
    let others = || sets.iter().filter(|_| sets.len() > 1);
    let everything = Index::of(others().flat_map(Set::objects));
    // A set with a balancer of its own may be another environment. One without may well complete this one.
    let apart = Index::of(others().filter(|set| !set.objects().any(has_balancer)).flat_map(Set::objects));
    let is_whole = !inventory.gaps.iter().any(|one| one.subject.hides_objects());
    let mut report = Report { skipped: inventory.gaps.clone(), ..Report::default() };
    for set in sets {
        let index = Index::of(set.objects()).beside(&apart);
        let mut own = check_set(set, &CheckContext::new(&index, &everything, is_whole, options));
        own.services.iter_mut().for_each(|service| service.sets.extend(set.name.clone()));
        report.append(own);
    }
    Ok(tidy(report))
}

fn has_balancer(object: &Object) -> bool {
    object.gateway().is_some() || object.service().is_some_and(Service::is_load_balancer)
}

fn check_set(set: &Set, context: &CheckContext<'_, '_>) -> Report {
    let ExposedServices { services, gaps } = ExposedServices::of(context.index);
    let (mut report, mut fronts) = (Report::default(), Vec::new());
    for exposed in services {
        let mut findings = defects(&exposed.service, &exposed.service.defects);
        match service::judge(&exposed.service, &exposed.backends, context) {
            Ok(Judged { checked, balancer }) => {
                findings.extend(checked.findings);
                for finding in findings.iter_mut().filter(|finding| finding.waiver.is_none()) {
                    finding.waiver = exposed.gateway().and_then(|gateway| waiver::reason(gateway, finding.code));
                }
                let (at, behind) = (report.services.len(), exposed.backends);
                let kept = balancer.filter(|_| context.has_http_solver);
                fronts.extend(kept.map(|balanced| BalancedService { at, balanced, behind }));
                report.services.push(Checked { findings, ..checked });
            }
            Err(unknown) => {
                report.findings.extend(findings);
                report.skipped.push(exposed.unjudged(unknown));
            }
        }
    }
    report.skipped.extend(gaps);
    let others = set.objects().filter(|object| !object.service().is_some_and(may_expect_a_balancer));
    report.findings.extend(others.flat_map(|object| defects(object, &object.defects)));
    report.findings.extend(references(context));
    solvers(&fronts, context, &mut report);
    report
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
