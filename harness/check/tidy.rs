//! Says once what several sets or objects have in common, and sets the waived findings aside.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use super::located::Located;
use super::report::{Checked, Report};
use crate::provider::{Code, Severity};

pub fn tidy(mut report: Report) -> Report {
    report.services = distinct_services(report.services);
    for findings in report.services.iter_mut().map(|service| &mut service.findings).chain([&mut report.findings]) {
        report.waived.extend(findings.extract_if(.., |finding| finding.waiver.is_some()));
        findings.sort_by_key(|finding| finding.severity);
    }
    for findings in [&mut report.findings, &mut report.waived] {
        let mut seen = HashSet::new();
        findings.retain(|one| seen.insert((one.file.clone(), one.line, one.cause.clone(), one.object.clone())));
    }
    report.findings = with_absences_counted(report.findings);
    report.hosts.sort_by(|one, other| (one.state, &one.host).cmp(&(other.state, &other.host)));
    report.hosts.dedup();
    let mut seen = HashSet::new();
    report.skipped.sort_by_key(|gap| !gap.is_in_edge);
    report.skipped.retain(|gap| seen.insert(gap.to_string()));
    let mut seen = HashSet::new();
    report.assumed.retain(|assumption| seen.insert(assumption.clone()));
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
