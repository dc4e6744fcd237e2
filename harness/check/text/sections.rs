//! A section for each cluster, and one for all that no cluster deploys.

use super::{gaps, paths};
use crate::check::located::{Baseline, Located};
use crate::check::report::{Checked, Report};
use crate::check::reports::Reports;
use crate::objects::{Standing, Subject};
use crate::provider::Severity;
use crate::support::some_of;

impl Reports {
    pub fn text(&self, is_verbose: bool) -> String {
        self.text_before(self.closing(), is_verbose)
    }

    pub(super) fn text_before(&self, closing: String, is_verbose: bool) -> String {
        let is_detailed =
            is_verbose || self.clusters().map(|report| report.services.len()).sum::<usize>() <= FEW_SERVICES;
        let clusters = self.clusters().flat_map(|report| cluster(report, is_detailed, is_verbose));
        let undeployed: Vec<&Report> = self.0.iter().filter(|report| report.standing != Standing::Cluster).collect();
        let paragraphs = clusters.chain(rest(&undeployed, is_verbose)).chain([closing]);
        paragraphs.filter(|paragraph| !paragraph.is_empty()).collect::<Vec<_>>().join("\n\n") + "\n"
    }
}

/// Its paragraphs, with the findings first.
fn cluster(report: &Report, is_detailed: bool, is_verbose: bool) -> Vec<String> {
    let mut lines = Vec::new();
    // A Service with an error shows its listeners, since they explain the error.
    let (detailed, plain): (Vec<&Checked>, Vec<&Checked>) = report
        .services
        .iter()
        .partition(|service| is_detailed || service.findings.iter().any(|one| one.severity == Severity::Error));
    lines.extend(detailed.iter().map(|service| service.describe(true)));
    let (ingresses, others): (Vec<&Checked>, Vec<&Checked>) =
        plain.into_iter().partition(|service| service.has_ingress());
    let listed = ingresses.iter().chain(&others);
    lines.extend(listed.clone().take(MOST_SERVICES).map(|service| service.describe(false)));
    let more = listed.count().saturating_sub(MOST_SERVICES);
    lines.extend((more > 0).then(|| format!("{more} more Services; --verbose lists them")));
    if report.services.is_empty() && report.name.is_some() {
        lines.push("No LoadBalancer Service was seen".to_owned());
    }
    if is_verbose {
        lines.extend(report.hosts.iter().map(ToString::to_string));
    } else if !report.hosts.is_empty() {
        lines.push(format!("{}; --verbose shows their paths", paths::totals(&report.hosts)));
    }
    lines.extend(report.cert_manager.iter().map(|it| {
        let version = it.version.as_deref().unwrap_or("of an unknown version");
        format!("cert-manager {version} {}", it.flags.join(" ")).trim_end().to_owned()
    }));
    lines.extend(gaps::lines(report.skipped.iter(), is_verbose));
    lines.extend((!report.assumed.is_empty()).then(|| format!("Assumed: {}", report.assumed.join("; "))));
    let heading = report.name.iter().map(|name| format!("== Cluster {name}"));
    heading.chain(findings(report)).chain([lines.join("\n")]).collect()
}

fn rest(reports: &[&Report], is_verbose: bool) -> Vec<String> {
    let services = reports.iter().flat_map(|report| &report.services);
    let mut names: Vec<String> = reports.iter().filter_map(|report| report.name.clone()).collect();
    names.dedup();
    let mut lines = Vec::new();
    lines.extend(
        (!names.is_empty())
            .then(|| format!("Read alone: {}", if is_verbose { names.join(", ") } else { some_of(&names) })),
    );
    lines.extend(
        services.take(if is_verbose { usize::MAX } else { FEW_SERVICES }).map(|service| service.describe(is_verbose)),
    );
    lines.extend(gaps::lines(reports.iter().flat_map(|report| &report.skipped), is_verbose));
    let paragraphs: Vec<String> =
        reports.iter().flat_map(|report| findings(report)).chain([lines.join("\n")]).collect();
    let has_more = |report: &&Report| {
        report.name.is_some()
            || !report.services.is_empty()
            || report.skipped.iter().any(|gap| gap.subject != Subject::File)
    };
    let heading =
        (paragraphs.len() > 1 || reports.iter().any(has_more)).then(|| "== Deployed by no cluster".to_owned());
    heading.into_iter().chain(paragraphs).collect()
}

/// Errors first, then warnings, then what is waived. What a change has fixed or left unchanged gets one line each.
fn findings(report: &Report) -> Vec<String> {
    let of_services =
        report.services.iter().flat_map(|service| service.findings.iter().map(|one| (one, &service.sets[..])));
    let mut all: Vec<_> =
        of_services.chain(report.findings.iter().chain(&report.waived).map(|one| (one, &[][..]))).collect();
    all.sort_by_key(|(finding, _)| (finding.waiver.is_some(), finding.severity));
    let unchanged: Vec<&Located> = all.extract_if(.., |(one, _)| one.is_unchanged()).map(|(one, _)| one).collect();
    let text = |(finding, sets): (_, &[String])| match sets {
        [] => format!("{finding}"),
        sets => format!("{finding}\n  in: {}", some_of(sets)),
    };
    let lists = [list(Baseline::Fixed, report.fixed.iter()), list(Baseline::Unchanged, unchanged.into_iter())];
    all.into_iter().map(text).chain(lists.into_iter().flatten()).collect()
}

fn list<'r>(baseline: Baseline, findings: impl Iterator<Item = &'r Located>) -> Option<String> {
    let line = |Located { file, line, severity, code, cause, .. }: &Located| {
        format!("{baseline}: {file}:{line}: {severity}[{code}]: {cause}")
    };
    findings.map(line).reduce(|lines, line| format!("{lines}\n{line}"))
}

/// Up to so many Services are shown with their listeners.
const FEW_SERVICES: usize = 3;
/// How many Services of a cluster get a line each.
const MOST_SERVICES: usize = 8;
