//! What could not be read or judged, and why.

use std::fmt;

use serde::Serialize;

use super::names::qualified;
use super::{Manifest, Place};
use crate::support::{Problem, shorten_quotes};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Gap {
    pub subject: Subject,
    pub name: String,
    pub file: String,
    pub line: Option<usize>,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Subject {
    #[strum(serialize = "Service")]
    Service,
    /// Those of a cloud, on a Service that gets no balancer.
    #[strum(serialize = "the cloud's annotations on the Service")]
    Annotations,
    #[strum(serialize = "Gateway")]
    Gateway,
    /// One for which no Service is made, since its controller serves all Gateways through a Service of its own.
    #[serde(rename = "gateway")]
    #[strum(serialize = "Gateway")]
    SharedGateway,
    #[strum(serialize = "Ingress")]
    Ingress,
    Solver,
    /// One that does not parse, or that has a variable in a field which the rules read.
    Object,
    Release,
    Chart,
    Kustomization,
    Base,
    Generator,
    Template,
    /// A manifest that cannot be read, or a chart or kustomization that cannot be built whatever it is given.
    #[strum(serialize = "damaged file")]
    Damaged,
    /// One that holds no manifest.
    File,
}

impl Gap {
    pub fn file(subject: Subject, file: impl ToString, reason: impl ToString) -> Self {
        Self {
            subject,
            name: String::new(),
            file: file.to_string(),
            line: None,
            reason: shorten_quotes(&reason.to_string()),
        }
    }

    pub fn damaged(problem: Problem) -> Self {
        let reason = problem.hint.map_or(problem.cause.clone(), |hint| format!("{}; {hint}", problem.cause));
        Self { line: problem.line, ..Self::file(Subject::Damaged, problem.file, reason) }
    }

    pub fn object(subject: Subject, object: &Manifest, reason: impl ToString) -> Self {
        let Place { file, line } = object.place_of(&["metadata", "name"]);
        let name = qualified(object.namespace(), object.name());
        Self { subject, name, file, line: Some(line), reason: shorten_quotes(&reason.to_string()) }
    }
}

impl Subject {
    /// Whether it may have objects that the rest of the input refers to.
    pub fn hides_objects(self) -> bool {
        matches!(
            self,
            Self::Release
                | Self::Chart
                | Self::Kustomization
                | Self::Base
                | Self::Generator
                | Self::Template
                | Self::Damaged
        )
    }

    /// Whether a balancer, or what stands behind one, may have gone unjudged.
    pub fn may_hide_a_service(self) -> bool {
        matches!(self, Self::Service | Self::Gateway | Self::Ingress | Self::Object) || self.hides_objects()
    }
}

impl Gap {
    /// All but its place.
    pub fn message(&self) -> String {
        format!("{} not checked: {}", format!("{} {}", self.subject, self.name).trim_end(), self.reason)
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file)?;
        self.line.iter().try_for_each(|line| write!(f, ":{line}"))?;
        write!(f, ": {}", self.message())
    }
}
