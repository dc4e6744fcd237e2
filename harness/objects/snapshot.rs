//! What `lblab explain` notes beside a cluster's objects. Each note is an object too, so that a saved file keeps it.

use std::net::IpAddr;

use k8s_openapi::jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Gap, Manifest, Subject};

/// A kind that only lblab has.
pub trait Note: Serialize + DeserializeOwned {
    const KIND: &str;

    fn to_object(&self, namespace: Option<&str>, name: &str) -> Value {
        let mut metadata = json!({"name": name});
        namespace.iter().for_each(|namespace| metadata["namespace"] = json!(namespace));
        json!({"apiVersion": API_VERSION, "kind": Self::KIND, "metadata": metadata, "spec": self})
    }

    /// `None` for an object of another kind.
    fn of(manifest: &Manifest) -> Option<serde_json::Result<Self>> {
        let is_one = manifest.kind() == Self::KIND && manifest.text("/apiVersion") == Some(API_VERSION);
        is_one.then(|| Self::deserialize(&manifest.object["spec"]))
    }
}

/// Says that the objects beside it were listed from a running cluster, and which lists are missing.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    pub read_at: Timestamp,
    #[serde(default)]
    pub unread: Vec<Unread>,
    /// The API groups that the cluster lacks, of those that lblab reads.
    #[serde(default)]
    pub not_installed: Vec<String>,
}

/// A kind that could not be listed, or not everywhere.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Unread {
    pub kind: String,
    /// The namespaces in which it could be listed.
    #[serde(default)]
    pub except_in: Vec<String>,
    pub reason: String,
}

/// The lines of a pod's log that tell of trouble. It has the pod's name and namespace.
#[derive(Debug, Serialize, Deserialize)]
pub struct PodLog {
    pub lines: Vec<String>,
}

/// What a client outside got from a host. It has the host as its name.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HostProbe {
    pub url: String,
    /// `None` if DNS gave none.
    pub address: Option<IpAddr>,
    pub answer: Answer,
    pub certificate: Option<ServedCertificate>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    Status(u16),
    Failure(String),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServedCertificate {
    pub dns_names: Vec<String>,
    pub issuer: String,
    pub is_self_signed: bool,
    pub not_after: Timestamp,
    pub is_expired: bool,
}

impl Snapshot {
    /// Whether an object of this kind would be here if the cluster had it. `None` stands for every namespace.
    pub fn has_all(&self, kind: &str, namespace: Option<&str>) -> bool {
        let is_listed = |unread: &Unread| unread.except_in.iter().any(|listed| Some(listed.as_str()) == namespace);
        !NEVER_LISTED.contains(&kind) && self.unread.iter().all(|unread| unread.kind != kind || is_listed(unread))
    }

    /// One for each kind that is missing. A log only adds evidence, so it is not in the edge.
    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        let absent =
            |group: &String| Gap { name: group.clone(), ..Gap::file(Subject::Kind, CLUSTER, "it is not installed") };
        self.not_installed.iter().map(absent).chain(self.unread.iter().map(|Unread { kind, except_in, reason }| {
            let outside = if except_in.is_empty() {
                String::new()
            } else {
                format!("outside the namespace {}, ", except_in.join(", "))
            };
            let gap = Gap { name: kind.clone(), ..Gap::file(Subject::Kind, CLUSTER, format!("{outside}{reason}")) };
            gap.in_edge(kind != PodLog::KIND).with_advice("give the account the role in docs/explain-role.yaml")
        }))
    }
}

impl Note for Snapshot {
    const KIND: &str = "Snapshot";
}

impl Note for PodLog {
    const KIND: &str = "PodLog";
}

impl Note for HostProbe {
    const KIND: &str = "HostProbe";
}

/// The name in the place of a file's, for objects that come from an API server.
pub const CLUSTER: &str = "(the cluster)";
/// Kinds that a route can name, and that a cluster is not asked for.
const NEVER_LISTED: [&str; 2] = ["ServersTransport", "TraefikService"];
const API_VERSION: &str = "lblab.test/v1";
