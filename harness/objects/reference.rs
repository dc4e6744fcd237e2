//! The names of Kubernetes objects.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::support::json::text;

/// One object. The namespace does not count for a kind that has none.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Reference {
    /// Without one, the kind's preferred version. Of several groups, Kubernetes' own come first.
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

/// Objects as a person names them, which may be of several API groups.
#[derive(Clone, Debug, PartialEq)]
pub struct Search {
    pub kind: String,
    /// `GROUP` or `VERSION.GROUP`, as kubectl takes it after a kind. Without one, every group that has the kind.
    pub group: Option<String>,
    /// Without one, in all of them.
    pub namespace: Option<String>,
    pub name: Option<String>,
}

/// The group that has no name is called `core`.
pub fn group_and_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("core", api_version))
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
        Some(group_and_version(self.api_version.as_ref()?).0)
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

impl Search {
    pub fn allows(&self, api_version: &str) -> bool {
        let (group, version) = group_and_version(api_version);
        self.group.as_ref().is_none_or(|written| written == group || *written == format!("{version}.{group}"))
    }

    pub fn query(&self, api_version: Option<&str>) -> Query {
        let Self { kind, namespace, name, .. } = self.clone();
        Query { api_version: api_version.map(str::to_owned), kind, namespace, name }
    }
}

impl From<&Query> for Search {
    fn from(query: &Query) -> Self {
        let Query { api_version, kind, namespace, name } = query.clone();
        let group = api_version.as_deref().map(group_and_version).map(|(group, version)| format!("{version}.{group}"));
        Self { kind, group, namespace, name }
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
