//! Why a chart, a kustomization or a release gives no manifests.

use std::fmt;

use crate::objects::{Gap, Remedy, Subject};
use crate::support::{Problem, shorten_quotes};

#[derive(Clone, Debug)]
pub enum RenderError {
    /// It needs something that is not here, such as values or a generated file.
    MissingInput(String),
    /// It needs this remote part, and may not fetch it.
    Remote(String),
    /// It is wrong whatever it is given, or it names a path that may not be read.
    Damaged(String),
}

impl RenderError {
    /// A damaged part is reported as such, whatever it is.
    pub fn into_gap(self, gap: Gap) -> Gap {
        let subject = if matches!(self, Self::Damaged(_)) { Subject::Damaged } else { gap.subject };
        let remedy = if matches!(self, Self::Remote(_)) { Some(Remedy::Fetch) } else { gap.remedy };
        Gap { subject, reason: self.to_string(), remedy, ..gap }
    }

    pub(super) fn reworded(self, reword: impl Fn(&str) -> String) -> Self {
        match self {
            Self::MissingInput(cause) => Self::MissingInput(reword(&cause)),
            Self::Remote(part) => Self::Remote(reword(&part)),
            Self::Damaged(cause) => Self::Damaged(reword(&cause)),
        }
    }
}

impl fmt::Display for RenderError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Remote(part) => write!(f, "{} is remote; pass --fetch", shorten_quotes(part)),
            Self::MissingInput(cause) | Self::Damaged(cause) => {
                f.write_str(&shorten_quotes(&cause.split_whitespace().collect::<Vec<_>>().join(" ")))
            }
        }
    }
}

impl std::error::Error for RenderError {}

impl From<std::io::Error> for RenderError {
    fn from(error: std::io::Error) -> Self {
        Self::MissingInput(format!("a working copy cannot be made: {error}"))
    }
}

impl From<Problem> for RenderError {
    fn from(problem: Problem) -> Self {
        Self::Damaged(problem.to_string())
    }
}
