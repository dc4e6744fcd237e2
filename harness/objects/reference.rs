//! The names of Kubernetes objects.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::support::json::text;

/// One object. The namespace does not count for a kind that has none.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Reference {
    /// Without one, the kind's preferred version in any group.
    pub api_version: Option<String>,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

/// The objects of a kind, or the one of them that has the name.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub api_version: Option<String>,
    pub kind: String,
    /// Without one, in all of them.
    pub namespace: Option<String>,
    pub name: Option<String>,
}

impl Reference {
    pub fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self { namespace: Some(namespace.to_owned()), ..Self::cluster_wide(kind, name) }
    }

    pub fn cluster_wide(kind: &str, name: &str) -> Self {
        Self { api_version: None, kind: kind.to_owned(), namespace: None, name: name.to_owned() }
    }

    pub fn to(object: &Value) -> Self {
        Self {
            api_version: object["apiVersion"].as_str().map(str::to_owned),
            kind: text(&object["kind"]).to_owned(),
            namespace: object["metadata"]["namespace"].as_str().map(str::to_owned),
            name: text(&object["metadata"]["name"]).to_owned(),
        }
    }

    /// An object is the same in every version of its group.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.kind, &self.namespace, &self.name) == (&other.kind, &other.namespace, &other.name)
            && self.group().zip(other.group()).is_none_or(|(ours, theirs)| ours == theirs)
    }

    fn group(&self) -> Option<&str> {
        Some(self.api_version.as_ref()?.split_once('/').map_or("core", |(group, _)| group))
    }
}

impl Query {
    pub fn all(kind: &str, namespace: Option<&str>) -> Self {
        Self { api_version: None, kind: kind.to_owned(), namespace: namespace.map(str::to_owned), name: None }
    }

    pub fn one(&self) -> Option<Reference> {
        let Self { api_version, kind, namespace, name } = self.clone();
        Some(Reference { api_version, kind, namespace, name: name? })
    }
}

impl From<&Reference> for Query {
    fn from(at: &Reference) -> Self {
        let Reference { api_version, kind, namespace, name } = at.clone();
        Self { api_version, kind, namespace, name: Some(name) }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} \"{}\"", self.kind, self.name)
    }
}
