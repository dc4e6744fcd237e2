//! What was judged, what was found, and what was left out.

use serde::Serialize;

use crate::objects::{Gap, Manifest, Place, Subject};
use crate::provider::{Code, Finding, Provider, Severity};
use crate::support::shorten_quotes;

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub services: Vec<Checked>,
    /// Those that belong to no one Service.
    pub findings: Vec<Located>,
    pub waived: Vec<Located>,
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

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Located {
    pub code: Code,
    pub severity: Severity,
    pub file: String,
    pub line: usize,
    pub cause: String,
    pub fix: String,
    /// The built-in feature that shows this outage.
    pub proof: Option<&'static str>,
    /// The Service's ports that have this trouble.
    pub ports: Vec<u16>,
    /// The reason given for accepting it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiver: Option<String>,
}

impl Report {
    pub fn append(&mut self, other: Self) {
        self.services.extend(other.services);
        self.findings.extend(other.findings);
        self.waived.extend(other.waived);
        self.skipped.extend(other.skipped);
    }

    /// Without the waived ones.
    pub fn findings(&self) -> impl Iterator<Item = &Located> {
        self.services.iter().flat_map(|service| &service.findings).chain(&self.findings)
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings().filter(|finding| finding.severity == severity).count()
    }

    pub fn has_judged(&self) -> bool {
        self.services.iter().any(|service| service.judged)
    }

    /// How much that may hold trouble went unjudged.
    pub fn count_unchecked(&self) -> usize {
        let skipped = self.skipped.iter().filter(|skipped| skipped.subject != Subject::File);
        skipped.count() + self.services.iter().filter(|service| !service.judged).count()
    }
}

impl Located {
    /// A finding about the field at `path`. The object may waive it.
    pub(super) fn new(finding: Finding, object: &Manifest, path: &[&str]) -> Self {
        let (Finding { code, severity, cause, fix, .. }, Place { file, line }) = (finding, object.place_of(path));
        let waiver = super::waiver::reason(object, code);
        let (cause, fix) = (shorten_quotes(&cause), shorten_quotes(&fix));
        Self { code, severity, file, line, cause, fix, proof: code.proof(), ports: Vec::new(), waiver }
    }
}
