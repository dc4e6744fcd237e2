//! The cluster generator, over the clusters that the input shows.

use std::collections::HashSet;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::core::SelectorExt;
use serde_json::{Map, Value, json};

use super::parameters::{Parameters, normalize};
use super::spec::{Clusters, refusal, selector};
use super::template::Syntax;
use crate::objects::Manifest;
use crate::source::RenderError;
use crate::support::json::{is_placeholder, pairs};

pub fn generate(
    clusters: &Clusters,
    secrets: &[Arc<Manifest>],
    syntax: Syntax,
) -> Result<Vec<Parameters>, RenderError> {
    let selector = selector(&clusters.selector)?;
    let is_selected = |secret: &&Arc<Manifest>| {
        let labels = pairs(&secret.object["metadata"]["labels"]).map(|(key, value)| (key.into(), value.into()));
        selector.as_ref().is_none_or(|selector| selector.matches(&labels.collect()))
    };
    let mut found: Vec<Value> = secrets.iter().filter(is_selected).map(|one| cluster(one)).collect::<Result<_, _>>()?;
    // The local cluster has no Secret unless somebody makes one, and so it has no label for a selector to match.
    if selector.is_none() && !found.iter().any(|cluster| cluster["server"] == LOCAL_SERVER) {
        found.push(json!({"name": LOCAL_NAME, "nameNormalized": LOCAL_NAME, "server": LOCAL_SERVER, "project": ""}));
    }
    let (mut sets, mut names) = (Vec::new(), HashSet::new());
    for cluster in found {
        if !names.insert(cluster["name"].to_string()) {
            return Err(refusal(format!("more than one cluster has the name {}", cluster["name"])));
        }
        let mut parameters = Parameters::default();
        parameters.add(cluster, syntax);
        sets.push(parameters);
    }
    Ok(sets)
}

fn cluster(secret: &Manifest) -> Result<Value, RenderError> {
    let (name, server, project) = (entry(secret, "name")?, entry(secret, "server")?, entry(secret, "project")?);
    if server.is_empty() {
        return Err(refusal(format!("the cluster Secret {} does not show its server", secret.name())));
    }
    let mut metadata = Map::new();
    for key in ["labels", "annotations"] {
        // That annotation repeats the whole Secret, with its credentials.
        let entries = pairs(&secret.object["metadata"][key]).filter(|(name, _)| *name != LAST_APPLIED);
        let entries: Map<String, Value> = entries.map(|(name, value)| (name.into(), value.into())).collect();
        if !entries.is_empty() {
            metadata.insert(key.into(), entries.into());
        }
    }
    let normalized = normalize(&name);
    Ok(json!({"name": name, "nameNormalized": normalized, "server": server, "project": project, "metadata": metadata}))
}

/// One entry of the Secret, which is empty if it is absent.
fn entry(secret: &Manifest, key: &str) -> Result<String, RenderError> {
    let text = match (&secret.object["stringData"][key], &secret.object["data"][key]) {
        (Value::String(text), _) => Some(text.clone()),
        (Value::Null, Value::String(encoded)) => {
            STANDARD.decode(encoded.replace('\n', "")).ok().and_then(|bytes| String::from_utf8(bytes).ok())
        }
        (Value::Null, Value::Null) => Some(String::new()),
        _ => None,
    };
    text.filter(|text| !is_placeholder(text))
        .ok_or_else(|| refusal(format!("the cluster Secret {} does not show its {key}", secret.name())))
}

const LOCAL_NAME: &str = "in-cluster";
const LOCAL_SERVER: &str = "https://kubernetes.default.svc";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
