//! A finding with its object, its line, and the hosts on whose paths it lies.

use std::collections::HashMap;

use serde::Serialize;

use super::hop::Hop;
use crate::objects::{Manifest, Place, Request};
use crate::provider::{Code, Finding, Severity};
use crate::support::{cut, shorten_quotes, without_password};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Located {
    pub code: Code,
    pub severity: Severity,
    pub file: String,
    pub line: usize,
    /// The kind and the name of the object that it is about.
    pub object: String,
    /// The objects at the other end of a mismatch, since either end may be the wrong one.
    pub related: Vec<String>,
    pub cause: String,
    /// The conditions, events and lines of a log that show it. Without any, it is predicted from specs.
    pub evidence: Vec<String>,
    pub fix: String,
    /// The built-in feature that shows this outage.
    pub proof: Option<&'static str>,
    /// The Service's ports that have this trouble.
    pub ports: Vec<u16>,
    /// The reason given for accepting it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiver: Option<String>,
    /// `None` unless two revisions are compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
    /// `None` for the hop of its object.
    #[serde(skip)]
    pub hop: Option<Hop>,
    #[serde(skip)]
    pub(super) anchors: Vec<Anchor>,
    /// An error at one of these hops explains it. It then becomes that error's evidence.
    #[serde(skip)]
    pub(super) symptom_of: &'static [Hop],
}

/// How a finding stands to the revision that a change starts from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Baseline {
    New,
    Unchanged,
    Fixed,
}

/// What a host's path must have for a finding to lie on it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Anchor {
    /// By its title.
    Object(String),
    Host(String),
    /// An issuer's title, and a position among its solvers.
    Solver(String, usize),
    /// The title of what asks for a certificate, and one of its names.
    Name(String, String),
}

/// Gathers findings. One that several hosts have is kept once.
#[derive(Default)]
pub struct Findings {
    /// Each with the position in the report of the Service that it belongs to.
    all: Vec<(Option<usize>, Located)>,
    positions: HashMap<(Option<usize>, String, usize, String), usize>,
}

impl Located {
    /// A finding about the field at `path`. The object may waive it.
    pub(super) fn new(finding: Finding, object: &Manifest, path: &[impl AsRef<str>]) -> Self {
        let path: Vec<&str> = path.iter().map(AsRef::as_ref).collect();
        let (Finding { code, severity, cause, fix, .. }, Place { file, line }) = (finding, object.place_of(&path));
        Self {
            code,
            severity,
            file,
            line,
            object: object.title(),
            related: Vec::new(),
            cause: shorten_quotes(&cause),
            evidence: Vec::new(),
            fix: shorten_quotes(&fix),
            proof: code.proof(),
            ports: Vec::new(),
            waiver: super::waiver::reason(object, code),
            baseline: None,
            hop: Hop::of(code),
            anchors: vec![Anchor::Object(object.title())],
            symptom_of: &[],
        }
    }

    /// A finding about the object as a whole.
    pub(super) fn about(finding: Finding, object: &Manifest) -> Self {
        Self::new(finding, object, &["metadata", "name"])
    }

    pub(super) fn on(self, anchor: Anchor) -> Self {
        Self { anchors: vec![anchor], ..self }
    }

    pub(super) fn at(self, hop: Hop) -> Self {
        Self { hop: Some(hop), ..self }
    }

    pub(super) fn symptom_of(self, hops: &'static [Hop]) -> Self {
        Self { symptom_of: hops, ..self }
    }

    pub(super) fn related_to<'m>(mut self, objects: impl IntoIterator<Item = &'m Manifest>) -> Self {
        for title in objects.into_iter().map(Manifest::title) {
            if title != self.object && !self.related.contains(&title) {
                self.related.push(title);
            }
        }
        self
    }

    pub(super) fn shown_by(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        add_evidence(&mut self.evidence, lines);
        self
    }

    /// What a report's finding has in common with its copy on a host's path.
    pub(super) fn identity(&self) -> (Code, &str, &str) {
        (self.code, &self.object, &self.cause)
    }

    /// Whether it only says that a controller has not finished, and may be an error soon.
    pub fn is_under_way(&self) -> bool {
        self.severity == Severity::Warning && !self.symptom_of.is_empty()
    }

    /// Whether the revision that a change starts from has it too. It then fails nothing.
    pub fn is_unchanged(&self) -> bool {
        self.baseline == Some(Baseline::Unchanged)
    }

    /// Whether it is an error that nobody has waived.
    pub fn breaks(&self) -> bool {
        self.severity == Severity::Error && self.waiver.is_none()
    }
}

impl Anchor {
    pub fn name(request: Request<'_>, name: &str) -> Self {
        Self::Name(request.object.title(), name.to_lowercase())
    }
}

impl Findings {
    pub fn add(&mut self, finding: Located) {
        self.add_to(None, finding);
    }

    pub fn add_to(&mut self, service: Option<usize>, finding: Located) {
        let key = (service, finding.object.clone(), finding.line, finding.cause.clone());
        match *self.positions.entry(key).or_insert(self.all.len()) {
            known if known < self.all.len() => self.all[known].1.anchors.extend(finding.anchors),
            _ => self.all.push((service, finding)),
        }
    }

    pub fn into_all(self) -> Vec<(Option<usize>, Located)> {
        self.all
    }
}

impl Extend<Located> for Findings {
    fn extend<All: IntoIterator<Item = Located>>(&mut self, findings: All) {
        findings.into_iter().for_each(|finding| self.add(finding));
    }
}

/// Keeps the first few different lines, each on one line and short.
pub fn add_evidence(evidence: &mut Vec<String>, lines: impl IntoIterator<Item = String>) {
    for line in lines.into_iter().take(MOST_EVIDENCE) {
        let line = cut(&without_password(&line).split_whitespace().collect::<Vec<_>>().join(" "), LONGEST_EVIDENCE);
        if evidence.len() < MOST_EVIDENCE && !evidence.contains(&line) {
            evidence.push(line);
        }
    }
}

const MOST_EVIDENCE: usize = 3;
const LONGEST_EVIDENCE: usize = 500;
