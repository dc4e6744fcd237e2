//! What was judged of one cluster, what was found, and what was left out.

use std::collections::BTreeSet;

use serde::Serialize;

use super::cert_manager::CertManager;
use super::host_path::HostPath;
use super::located::Located;
use crate::objects::{Gap, Standing, Subject};
use crate::provider::{Provider, Severity};

/// The report on one cluster.
#[derive(Debug, Default)]
pub struct Report {
    /// `None` for objects that were just named together.
    pub name: Option<String>,
    pub standing: Standing,
    pub cert_manager: Option<CertManager>,
    /// What the input does not show, and the verdict takes for granted.
    pub assumed: Vec<String>,
    pub hosts: Vec<HostPath>,
    pub services: Vec<Checked>,
    /// Those that belong to no one Service.
    pub findings: Vec<Located>,
    pub waived: Vec<Located>,
    /// Those that only the revision of `--from` has.
    pub fixed: Vec<Located>,
    pub skipped: Vec<Gap>,
}

#[derive(Debug, Serialize)]
pub struct Checked {
    pub name: String,
    pub namespace: Option<String>,
    pub file: String,
    pub line: usize,
    /// The Gateway that a controller makes this Service for.
    pub gateway: Option<String>,
    /// The charts, overlays and folders in which it has this result. Empty where the input is one set.
    pub sets: Vec<String>,
    pub provider: Option<Provider>,
    /// What serves it, if that is known and is none of the providers.
    #[serde(rename = "servedBy")]
    pub served_by: Option<&'static str>,
    /// Whether the provider's rules gave a balancer or a refusal.
    pub judged: bool,
    /// Empty if the provider refuses the Service.
    pub listeners: Vec<Described>,
    pub status: Option<String>,
    pub findings: Vec<Located>,
}

#[derive(Debug, Serialize)]
pub struct Described {
    pub port: u16,
    pub description: String,
    pub probe: Option<String>,
    pub ingress: Option<String>,
    /// What the ingress makes of a PROXY header, or why it is unknown.
    pub detail: Option<String>,
}

impl Report {
    /// A message that says which cluster it is about.
    pub fn with_name(&self, message: String) -> String {
        self.name.iter().fold(message, |message, name| format!("{message}\n  cluster: {name}"))
    }

    pub fn providers(&self) -> BTreeSet<Provider> {
        self.services.iter().filter_map(|service| service.provider).collect()
    }

    /// Without the waived ones.
    pub fn findings(&self) -> impl Iterator<Item = &Located> {
        self.services.iter().flat_map(|service| &service.findings).chain(&self.findings)
    }

    /// Without the unchanged ones.
    pub fn count(&self, severity: Severity) -> usize {
        self.findings().filter(|finding| finding.severity == severity && !finding.is_unchanged()).count()
    }

    pub fn has_judged(&self) -> bool {
        self.services.iter().any(|service| service.judged)
    }

    /// The gaps that keep the cluster from passing.
    pub fn edge_gaps(&self) -> impl Iterator<Item = &Gap> {
        self.skipped.iter().filter(|gap| gap.is_open_in_edge())
    }

    /// Whether the API server has listed every kind that a verdict needs.
    pub fn was_fully_read(&self) -> bool {
        self.edge_gaps().all(|gap| gap.subject != Subject::Kind)
    }

    /// How much that may hold trouble went unjudged.
    pub fn count_unchecked(&self) -> usize {
        // An unknown ingress has its warning, or its Service is counted.
        let skipped = self
            .skipped
            .iter()
            .filter(|one| one.waiver.is_none() && ![Subject::File, Subject::Edge].contains(&one.subject));
        skipped.count() + self.services.iter().filter(|service| !service.judged).count()
    }
}

impl Checked {
    /// Whether an ingress that lblab knows stands behind it.
    pub fn has_ingress(&self) -> bool {
        self.listeners.iter().any(|listener| listener.ingress.is_some())
    }
}
