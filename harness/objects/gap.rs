//! What could not be read or judged, and why.

use std::fmt;

use serde::Serialize;

use super::names::qualified;
use super::{Clues, Manifest, Place, waiver};
use crate::support::{Problem, shorten_quotes};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Gap {
    pub subject: Subject,
    pub name: String,
    pub file: String,
    pub line: Option<usize>,
    pub reason: String,
    /// It may lie between a client and a certificate, so the cluster cannot pass. The rules decide that.
    #[serde(rename = "edge")]
    pub is_in_edge: bool,
    /// The reason given for accepting it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiver: Option<String>,
    /// The title of the object that it is about, if one.
    #[serde(skip)]
    pub object: Option<String>,
    #[serde(skip)]
    pub remedy: Option<Remedy>,
    #[serde(skip)]
    pub clues: Box<Clues>,
}

/// What a person can do to close a gap.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Remedy {
    Fetch,
    Advice(String),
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
    /// An issuer or a class that an object names, and that the cluster may or may not have.
    #[strum(serialize = "a reference of")]
    Reference,
    /// A release or a source that a Flux release waits for, and that the cluster may or may not have.
    #[serde(rename = "reference")]
    #[strum(serialize = "a reference of")]
    Dependency,
    Release,
    Chart,
    Kustomization,
    Base,
    Generator,
    Template,
    /// A field of a release that changes what is deployed, and that lblab does not apply.
    #[strum(serialize = "a field of the release")]
    Field,
    /// What Terraform, helmfile or a script installs.
    Installation,
    #[strum(serialize = "hidden folder")]
    Hidden,
    /// The ingress of a cluster or of a Service, where none was seen or it is unknown.
    #[strum(serialize = "the ingress of")]
    Edge,
    /// The objects of a kind that the API server did not list.
    #[strum(serialize = "the kind")]
    Kind,
    /// A hop of a host's path.
    #[strum(serialize = "the path of")]
    Host,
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
            is_in_edge: false,
            waiver: None,
            object: None,
            remedy: None,
            clues: Box::default(),
        }
    }

    pub fn damaged(problem: Problem) -> Self {
        let reason = problem.hint.map_or(problem.cause.clone(), |hint| format!("{}; {hint}", problem.cause));
        Self { line: problem.line, ..Self::file(Subject::Damaged, problem.file, reason) }
    }

    pub fn object(subject: Subject, object: &Manifest, reason: impl ToString) -> Self {
        let Place { file, line } = object.place_of(&["metadata", "name"]);
        let name = qualified(object.scope(), object.name());
        Self {
            name,
            line: Some(line),
            waiver: Self::waiver_of(object),
            object: Some(object.title()),
            ..Self::file(subject, file, reason)
        }
    }

    /// The reason for which the object accepts its gaps.
    pub fn waiver_of(object: &Manifest) -> Option<String> {
        waiver::reason(object, waiver::GAP).filter(|reason| waiver::is_reason(reason))
    }

    pub fn with_clues(self, clues: Clues) -> Self {
        Self { clues: Box::new(clues), ..self }
    }

    pub fn with_advice(self, advice: impl Into<String>) -> Self {
        Self { remedy: Some(Remedy::Advice(advice.into())), ..self }
    }

    pub fn in_edge(self, is_in_edge: bool) -> Self {
        Self { is_in_edge, ..self }
    }

    /// Whether it keeps its cluster from passing.
    pub fn is_open_in_edge(&self) -> bool {
        self.is_in_edge && self.waiver.is_none()
    }

    /// Whether a name has the gap's own in it, as the objects of a chart have that of their release.
    pub fn is_named_in(&self, name: &str) -> bool {
        self.name.rsplit('/').next().is_some_and(|own| !own.is_empty() && name.contains(own))
    }

    /// Whether it may hold a class or an issuer of this name.
    pub fn may_define(&self, name: &str) -> bool {
        let own_name = self.name.rsplit('/').next().unwrap_or_default();
        self.subject.hides_objects() && (own_name.contains(name) || self.clues.mention(name))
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
                | Self::Field
                | Self::Installation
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
