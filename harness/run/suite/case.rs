//! One scenario, ready to run: outlines expanded, backgrounds in front, and its needs known.

use super::schedule::Isolation;
use super::sharing::Sharing;
use crate::lab::topology::{Library, Topology};
use crate::run::Attachment;
use crate::run::scenario::echo::Echo;
use crate::support::Secrets;

#[derive(Clone)]
pub struct Case {
    pub feature: String,
    pub file: String,
    pub line: usize,
    pub name: String,
    /// Its own, its rule's and its feature's, without the `@`.
    pub tags: Vec<String>,
    pub lines: Vec<Line>,
    pub library: Library,
    /// As it stands after the last step.
    pub topology: Topology,
    pub needs_cluster: bool,
    pub isolation: Isolation,
    pub echo: Echo,
    /// `None` if it needs an install of its own.
    pub sharing: Option<Sharing>,
    pub programs: Vec<String>,
    /// The values of the Secrets that its steps spell out.
    pub secrets: Secrets,
}

#[derive(Clone)]
pub struct Line {
    pub step: gherkin::Step,
    pub attachment: Attachment,
}

impl Case {
    pub fn is_alone(&self) -> bool {
        self.isolation != Isolation::None
    }
}
