//! The objects that releases refer to, as far as a cluster has been read.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::argo::application;
use super::checkout::Checkout;
use crate::objects::edge::has_entry;
use crate::objects::{Manifest, may_be_one_namespace};
use crate::support::json::mentions;

/// Where in a cluster's tree of deployments an object is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Position {
    /// The cluster that Argo CD or Flux is told to deploy to. `None` for the one in which it runs.
    pub destination: Option<String>,
    /// The names of the releases that lead to the object, as the parts of a path.
    pub chain: PathBuf,
}

#[derive(Default)]
pub struct Known {
    by_name: HashMap<(String, String), Vec<Placed>>,
    /// The Secrets by which Argo CD knows other clusters.
    pub cluster_secrets: Vec<Arc<Manifest>>,
    /// The names of the objects that make such a Secret, and of the clusters that Applications deploy to.
    other_clusters: BTreeSet<String>,
}

type Placed = (Arc<Position>, Arc<Manifest>);

/// What one release can refer to.
pub struct Scope<'a> {
    pub cluster: &'a Known,
    /// The chart repositories of the whole input. They are often declared in a place of their own.
    pub repositories: &'a Known,
    pub checkout: &'a Checkout,
    pub position: &'a Position,
}

impl Known {
    pub fn add<'m>(&mut self, position: &Position, objects: impl IntoIterator<Item = &'m Arc<Manifest>>) {
        const KINDS: [&str; 4] = ["ConfigMap", "Secret", "HelmChart", "HelmChartConfig"];
        let (position, is_referred_to) =
            (Arc::new(position.clone()), |kind: &str| KINDS.contains(&kind) || kind.ends_with("Repository"));
        for object in objects {
            self.other_clusters.extend(other_cluster(object));
            if !is_referred_to(object.kind()) {
                continue;
            }
            let key = (object.kind().to_owned(), object.name().to_owned());
            self.by_name.entry(key).or_default().push((position.clone(), object.clone()));
            if object.object["metadata"]["labels"]["argocd.argoproj.io/secret-type"] == "cluster" {
                self.cluster_secrets.push(object.clone());
            }
        }
    }

    /// A cluster that Argo CD seems to know, and whose Secret is not in the input.
    pub fn unseen_cluster(&self) -> Option<&str> {
        let is_seen = |name: &str| {
            self.cluster_secrets.iter().any(|secret| !secret.object["data"].is_null() || mentions(&secret.object, name))
        };
        self.other_clusters.iter().map(String::as_str).find(|name| !is_seen(name))
    }

    /// Of several with one name, the one that was deployed nearest to the position wins, and then the later one.
    pub fn find(&self, kind: &str, namespace: Option<&str>, name: &str, near: &Position) -> Option<&Arc<Manifest>> {
        let shared = |chain: &Path| chain.iter().zip(&near.chain).take_while(|(one, other)| one == other).count();
        let named = self.by_name.get(&(kind.to_owned(), name.to_owned()))?.iter();
        let fitting = named
            .filter(|(at, one)| at.destination == near.destination && may_be_one_namespace(one.namespace(), namespace));
        fitting.max_by_key(|(at, one)| (one.namespace() == namespace, shared(&at.chain))).map(|(_, one)| one)
    }
}

impl<'a> Scope<'a> {
    pub fn find(&self, kind: &str, namespace: Option<&str>, name: &str) -> Option<&'a Arc<Manifest>> {
        let anywhere = || self.repositories.find(kind, namespace, name, &Position::default());
        self.cluster.find(kind, namespace, name, self.position).or_else(anywhere)
    }
}

fn other_cluster(object: &Manifest) -> Option<String> {
    let is_label = |key: &str, value: &Value| key == "argocd.argoproj.io/secret-type" && value == "cluster";
    match object.kind() {
        "Application" => application::destination(object, &Known::default()),
        kind => (kind != "Secret" && kind.ends_with("Secret") && has_entry(&object.object, &is_label))
            .then(|| object.name().to_owned()),
    }
}
