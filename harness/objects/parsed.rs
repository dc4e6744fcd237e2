//! An object of a known kind, with its `spec` as a type.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use serde::Deserialize;

use super::Manifest;
use super::defect::{Defect, DefectKind};

pub type Labels = BTreeMap<String, String>;

/// Its manifest gives its kind, its name and the line of each field.
#[derive(Clone, Debug)]
pub struct Parsed<Spec> {
    pub manifest: Arc<Manifest>,
    pub metadata: Metadata,
    pub spec: Spec,
    /// What had to be changed or left out to read it.
    pub defects: Vec<Defect>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub labels: Labels,
    pub annotations: Labels,
}

impl<Spec> Parsed<Spec> {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotation(key)
    }

    /// Why it cannot be judged yet, if a variable stands in a field that takes no text.
    pub fn unfilled(&self) -> Option<String> {
        self.defects.iter().find_map(|defect| match &defect.kind {
            DefectKind::Unfilled { variable } => {
                Some(format!("a variable is still to be filled in: {} is {variable}", defect.field()))
            }
            _ => None,
        })
    }
}

impl<Spec> Deref for Parsed<Spec> {
    type Target = Manifest;

    fn deref(&self) -> &Manifest {
        &self.manifest
    }
}

impl Metadata {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    pub fn has_labels<'l>(&self, wanted: impl IntoIterator<Item = (&'l str, &'l str)>) -> bool {
        wanted.into_iter().all(|(key, value)| self.label(key) == Some(value))
    }
}

pub fn entries(labels: &Labels) -> impl Iterator<Item = (&str, &str)> {
    labels.iter().map(|(key, value)| (key.as_str(), value.as_str()))
}
