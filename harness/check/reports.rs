//! The reports on all clusters of one run, with their totals and their form in JSON.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Value, json};

use super::report::Report;
use crate::objects::{Gap, Standing, Subject};
use crate::provider::{Provider, Severity};

#[derive(Default)]
pub struct Reports(pub Vec<Report>);

impl Reports {
    pub fn count(&self, severity: Severity) -> usize {
        self.0.iter().map(|report| report.count(severity)).sum()
    }

    pub fn providers(&self) -> BTreeSet<Provider> {
        self.0.iter().flat_map(Report::providers).collect()
    }

    pub fn count_unchecked(&self) -> usize {
        self.0.iter().map(Report::count_unchecked).sum()
    }

    /// A Service that its folder leaves out does not count.
    pub fn has_judged(&self) -> bool {
        self.0.iter().any(|report| report.standing != Standing::LeftOut && report.has_judged())
    }

    pub fn gaps(&self) -> impl Iterator<Item = &Gap> {
        self.0.iter().flat_map(|report| &report.skipped)
    }

    pub fn edge_gaps(&self) -> impl Iterator<Item = &Gap> {
        self.0.iter().flat_map(Report::edge_gaps)
    }

    pub fn damaged(&self) -> impl Iterator<Item = &Gap> {
        self.gaps().filter(|gap| gap.subject == Subject::Damaged)
    }

    pub fn clusters(&self) -> impl Iterator<Item = &Report> {
        self.0.iter().filter(|report| report.standing == Standing::Cluster)
    }

    /// Each list holds the entries of all clusters.
    pub fn json(&self) -> Value {
        let cluster = |report: &Report| {
            json!({
                "name": report.name,
                "providers": report.providers(),
                "judged": report.has_judged() && report.edge_gaps().next().is_none(),
                "certManager": report.cert_manager,
                "assumed": report.assumed,
            })
        };
        json!({
            "clusters": self.clusters().map(cluster).collect::<Vec<_>>(),
            "hosts": self.entries(|report| &report.hosts),
            "services": self.entries(|report| &report.services),
            "findings": self.entries(|report| &report.findings),
            "waived": self.entries(|report| &report.waived),
            "skipped": self.entries(|report| &report.skipped),
        })
    }

    pub(super) fn entries<T: Serialize>(&self, list: fn(&Report) -> &Vec<T>) -> Vec<Value> {
        let with_cluster = |report: &Report, entry: &T| {
            let (mut entry, is_deployed) = (json!(entry), report.standing == Standing::Cluster);
            entry["cluster"] = json!(report.name.as_ref().filter(|_| is_deployed));
            entry["deployed"] = is_deployed.into();
            entry
        };
        self.0.iter().flat_map(|report| list(report).iter().map(move |entry| with_cluster(report, entry))).collect()
    }
}
