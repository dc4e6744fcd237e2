//! Holds the clusters of one revision against those of another.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::{Value, json};

use super::baseline::{Verdicts, gap_is_beyond_its_waiver, is_beyond_its_waiver};
use super::transition::Transition;
use super::{address, hosts, pairs, policy, proxy, pruning, rollout};
use crate::check::judge::check_states;
use crate::check::located::{Baseline, Located};
use crate::check::options::Options;
use crate::check::report::Report;
use crate::check::reports::Reports;
use crate::check::state::{ClusterState, SetState};
use crate::objects::{Gap, Inventory, Remedy, Standing, Subject};
use crate::provider::Code;
use crate::support::Problem;

/// The reports after a change. Each finding has its baseline, and each gap in the earlier edge is among the gaps.
pub struct Comparison {
    pub reports: Reports,
    pub origin: Origin,
}

/// The revision that a change starts from.
#[derive(Clone, Serialize)]
pub struct Origin {
    /// As the user has named it.
    pub revision: String,
    pub commit: String,
}

/// Gives a text about the earlier revision the paths of the working tree.
type Shown<'a> = &'a dyn Fn(&str) -> String;

/// What a change of one cluster brings: its new findings, the warnings about its transitions, and those that are waived.
///
/// A finding about an object that the change removes has the file name that `before` gives it.
pub fn brought_by(before: &Inventory, after: &Inventory, options: &Options) -> Result<Vec<Located>, Problem> {
    let state = |inventory| Ok::<_, Problem>(check_states(std::slice::from_ref(inventory), options)?.remove(0));
    let origin = Origin { revision: String::new(), commit: String::new() };
    let report = compare(state(before)?, state(after)?, &origin, &str::to_owned);
    let new = report.findings().filter(|finding| !finding.is_unchanged());
    Ok(new.chain(&report.waived).cloned().collect())
}

impl Comparison {
    /// `unread` says why the earlier revision could not be read, if that is so.
    pub fn of(
        mut before: Vec<ClusterState>,
        unread: Option<Problem>,
        after: Vec<ClusterState>,
        origin: Origin,
        shown: Shown<'_>,
    ) -> Self {
        for cluster in &mut before {
            let names = cluster.sets.iter_mut().map(|set| &mut set.name).chain([&mut cluster.report.name]);
            names.flatten().for_each(|name| *name = shown(name));
        }
        let partners = pairs::clusters(&before, &after);
        let mut before: Vec<Option<ClusterState>> = before.into_iter().map(Some).collect();
        let mut reports = Vec::new();
        for (new, partner) in after.into_iter().zip(partners) {
            let old = partner.and_then(|at| before[at].take());
            reports.push(compare(old.unwrap_or_default(), new, &origin, shown));
        }
        // What is left is no longer in the input.
        for old in before.into_iter().flatten() {
            let report = Report { name: old.report.name.clone(), standing: old.report.standing, ..Report::default() };
            let report = compare(old, ClusterState { report, sets: Vec::new() }, &origin, shown);
            let is_empty = report.findings.len() + report.fixed.len() + report.waived.len() + report.skipped.len() == 0;
            reports.extend((!is_empty).then_some(report));
        }
        if let Some((problem, first)) = unread.zip(reports.first_mut()) {
            first.skipped.push(earlier_gap(relocated(Gap::damaged(problem), shown), &origin));
        }
        Self { reports: Reports(reports), origin }
    }

    /// The keys of a plain check, and two more.
    pub fn json(&self) -> Value {
        let mut json = self.reports.json();
        json["from"] = json!(self.origin);
        json["fixed"] = self.reports.entries(|report| &report.fixed).into();
        json
    }
}

fn compare(before: ClusterState, mut after: ClusterState, origin: &Origin, shown: Shown<'_>) -> Report {
    let (mut verdicts, empty) = (Verdicts::default(), SetState::default());
    for (set, partner) in after.sets.iter().zip(pairs::sets(&before.sets, &after.sets)) {
        verdicts.add(partner.map_or(&empty, |at| &before.sets[at]), set);
    }
    let is_deployed = match before.report.standing {
        Standing::Cluster => true,
        // Someone may apply such a part by hand. To delete its files deletes nothing.
        Standing::Unclaimed => !after.sets.is_empty(),
        Standing::LeftOut | Standing::Unread => false,
    };
    let transitions = if is_deployed { of_cluster(&before.sets, &mut after) } else { Vec::new() };
    let mut report = after.report;
    let of_services = report.services.iter_mut().flat_map(|service| &mut service.findings);
    for finding in of_services.chain(&mut report.findings) {
        finding.baseline = Some(if verdicts.is_new(finding) { Baseline::New } else { Baseline::Unchanged });
    }
    let with_baseline = |finding: Located, baseline| {
        let (file, cause, fix) = (shown(&finding.file), shown(&finding.cause), shown(&finding.fix));
        Located { file, cause, fix, baseline, ..finding }
    };
    for finding in report.waived.extract_if(.., |one| is_beyond_its_waiver(one, &before.report.waived)) {
        let fix = format!(
            "{}. The waiver was written for another finding. To accept this one too, change the waiver's reason",
            finding.fix
        );
        report.findings.push(Located { fix, waiver: None, baseline: Some(Baseline::New), ..finding });
    }
    for gap in report.skipped.iter_mut().filter(|gap| gap_is_beyond_its_waiver(gap, &before.report.skipped)) {
        let advice = "test the host again, and change the reason of its waiver, which was written for another gap";
        *gap = Gap { waiver: None, ..gap.clone() }.with_advice(advice);
    }
    for finding in transitions {
        match finding.waiver {
            Some(_) => report.waived.push(with_baseline(finding, None)),
            None => report.findings.push(with_baseline(finding, Some(Baseline::New))),
        }
    }
    // A finding that has gone behind a gap is not fixed.
    if !report.skipped.iter().any(|gap| gap.is_in_edge || gap.subject == Subject::Damaged) {
        let fixed = before.report.findings().filter(|finding| verdicts.is_fixed(finding));
        report.fixed = fixed.map(|finding| with_baseline(finding.clone(), Some(Baseline::Fixed))).collect();
    }
    // No change moves a cluster to another cloud, so one of the two states was judged for the wrong one.
    let (was, now) = (before.report.providers(), report.providers());
    if let Some(((old, new), service)) =
        was.first().zip(now.first()).zip(report.services.first()).filter(|_| was.is_disjoint(&now))
    {
        let reason = format!("its cloud seems to be {old} before the change, and {new} after it");
        let gap = Gap {
            name: service.name.clone(),
            line: Some(service.line),
            ..Gap::file(Subject::Service, &service.file, reason)
        };
        report.skipped.push(gap.in_edge(true).with_advice("pass --provider"));
    }
    let open = before.report.skipped.iter().filter(|gap| gap.is_open_in_edge() || gap.subject == Subject::Damaged);
    let open = open.filter(|gap| may_hide_a_transition(gap, &before.report)).cloned();
    let is_listed = |old: &Gap| report.skipped.iter().any(|gap| gap.is_in_edge && is_same(gap, old));
    let closed: Vec<Gap> = open.map(|gap| relocated(gap, shown)).filter(|gap| !is_listed(gap)).collect();
    report.skipped.extend(closed.into_iter().map(|gap| earlier_gap(gap, origin)));
    report
}

/// Also adds what it assumes to the report.
fn of_cluster(before: &[SetState], after: &mut ClusterState) -> Vec<Located> {
    let (partners, empty, report) = (pairs::sets(before, &after.sets), SetState::default(), &mut after.report);
    // What seems to be removed may lie in a part that was not read. That gap keeps the cluster from passing.
    let is_whole = !report
        .edge_gaps()
        .chain(report.skipped.iter().filter(|gap| gap.subject == Subject::Damaged))
        .any(|gap| gap.subject.hides_objects());
    let mut findings = Vec::new();
    for (at, old) in before.iter().enumerate() {
        let new = partners.iter().position(|partner| *partner == Some(at)).map_or(&empty, |at| &after.sets[at]);
        for change in Transition::all(old, new) {
            findings.extend(proxy::findings(change));
            findings.extend(policy::finding(change));
            findings.extend(address::of_settings(change));
            for assumption in rollout::assumptions(change, old) {
                report.assumed.extend((!report.assumed.contains(&assumption)).then_some(assumption));
            }
        }
        findings.extend(hosts::moved(old, new));
        if is_whole {
            let services = old.services().into_iter();
            findings.extend(services.filter_map(|(title, service)| address::of_service(title, service, old, new)));
            findings.extend(hosts::removed(old, new).into_iter().chain(hosts::removed_backends(old, new)));
            findings.extend(pruning::findings(old, new, &report.skipped));
        }
    }
    let mut seen = HashSet::new();
    findings.retain(|one| seen.insert((one.file.clone(), one.line, one.cause.clone(), one.object.clone())));
    findings
}

/// Whether a gap of the earlier revision still matters once the change has closed it.
///
/// No transition depends on a solver or on the order of releases. A host with a gap is compared like any other host. An
/// object whose class did not exist served nothing.
fn may_hide_a_transition(gap: &Gap, earlier: &Report) -> bool {
    let had_no_class =
        |one: &Located| one.code == Code::MissingClass && one.breaks() && gap.object.as_ref() == Some(&one.object);
    ![Subject::Solver, Subject::Dependency, Subject::Host].contains(&gap.subject)
        && !earlier.findings().any(had_no_class)
}

/// Whether a gap of the working tree stands for an earlier one. Its waiver then holds for both.
fn is_same(gap: &Gap, earlier: &Gap) -> bool {
    (gap.subject, &gap.name) == (earlier.subject, &earlier.name) && (!gap.name.is_empty() || gap.file == earlier.file)
}

fn relocated(gap: Gap, shown: Shown<'_>) -> Gap {
    Gap { name: shown(&gap.name), file: shown(&gap.file), reason: shown(&gap.reason), ..gap }
}

/// A damaged file of the earlier revision is no mistake in the user's input, and may hide any object.
fn earlier_gap(gap: Gap, origin: &Origin) -> Gap {
    let subject = if gap.subject == Subject::Damaged { Subject::Object } else { gap.subject };
    let gap = Gap { subject, reason: format!("at {}, {}", origin.revision, gap.reason), ..gap }.in_edge(true);
    if gap.remedy == Some(Remedy::Fetch) {
        return gap;
    }
    gap.with_advice("review this part of the change by hand, since only the earlier revision has the gap")
}
