//! Lists all that lies on a cluster's paths, and notes what could not be listed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, bail};
use futures::{FutureExt, StreamExt};
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use serde_json::Value;

use super::kinds::Kind;
use super::logs;
use super::requests::{Failure, Requests};
use super::trim::{IsProgram, has_settings, pod_of, trimmed};
use crate::objects::snapshot::{CLUSTER, Note, PodLog, Snapshot, Unread};
use crate::objects::{Inventory, Manifest, Set};
use crate::support::json::{mentions, pairs, text};

pub enum Scope {
    /// A kind that the account may not list everywhere is listed in this namespace.
    Cluster { fallback: String },
    /// One tenant of a lab. Of the namespaces in `add_ons`, only the workloads and MetalLB's objects are read.
    Tenant { namespaces: Vec<String>, add_ons: Vec<String> },
}

/// The objects, trimmed and redacted, after the [`Snapshot`] that speaks of them.
pub async fn read(client: Client, scope: &Scope, is_program: IsProgram) -> Result<Vec<Value>> {
    let reader = Reader { requests: Requests::open(client).await?, scope, is_program };
    let mut found = Found::default();
    // A slow kind does not hold up those behind it.
    let lists: Vec<_> =
        Kind::all().enumerate().map(|(at, kind)| reader.list(kind).map(move |part| (at, part))).collect();
    let parts: BTreeMap<usize, Found> = futures::stream::iter(lists).buffer_unordered(AT_A_TIME).collect().await;
    parts.into_values().for_each(|part| found.add(part));
    if let Some(first) = found.unread.first().filter(|_| found.objects.is_empty()) {
        bail!("nothing could be listed; for the kind {}, {}", first.kind, first.reason);
    }
    let programs: Vec<&Value> = found.objects.iter().filter(|object| has_settings(object)).collect();
    let parts = [reader.settings(&programs, &found.objects).await, reader.logs(&programs, &found.objects).await];
    parts.into_iter().for_each(|part| found.add(part));
    let not_installed =
        ["cert-manager.io"].into_iter().filter(|group| !reader.requests.has_group(group)).map(str::to_owned).collect();
    let snapshot = Snapshot { read_at: Timestamp::now(), unread: found.unread, not_installed };
    Ok([snapshot.to_object(None, "cluster")].into_iter().chain(found.objects).collect())
}

pub fn inventory(objects: Vec<Value>) -> Inventory {
    let members = objects.into_iter().map(|object| Arc::new(Manifest::rendered(CLUSTER, object))).collect();
    Inventory::new(vec![Set { name: None, members }], Vec::new())
}

struct Reader<'r> {
    requests: Requests,
    scope: &'r Scope,
    is_program: IsProgram,
}

#[derive(Default)]
struct Found {
    objects: Vec<Value>,
    unread: Vec<Unread>,
}

impl Reader<'_> {
    async fn list(&self, kind: Kind) -> Found {
        let keep = |object: Value| trimmed(object, self.is_program);
        match self.scope {
            Scope::Tenant { namespaces, add_ons } if kind.is_namespaced() => {
                self.in_each(
                    kind,
                    namespaces
                        .iter()
                        .chain(add_ons.iter().filter(|_| kind.is_of_an_add_on()))
                        .map(String::as_str)
                        .collect(),
                    &keep,
                )
                .await
            }
            scope => match (self.requests.list(kind, None, &keep).await, scope) {
                (Ok(objects), _) => Found { objects, unread: Vec::new() },
                (Err(Failure::Forbidden), Scope::Cluster { fallback }) if kind.is_namespaced() => {
                    let objects = self.requests.list(kind, Some(fallback), &keep).await.ok();
                    let except_in = Vec::from_iter(objects.as_ref().map(|_| fallback.clone()));
                    Found {
                        objects: objects.unwrap_or_default(),
                        unread: vec![unread(kind.name, except_in, &Failure::Forbidden)],
                    }
                }
                (Err(failure), _) => {
                    Found { objects: Vec::new(), unread: vec![unread(kind.name, Vec::new(), &failure)] }
                }
            },
        }
    }

    async fn in_each(
        &self,
        kind: Kind,
        namespaces: BTreeSet<&str>,
        keep: &(dyn Fn(Value) -> Option<Value> + Sync),
    ) -> Found {
        let (mut found, mut listed, mut failed) = (Found::default(), Vec::new(), None);
        for namespace in namespaces {
            match self.requests.list(kind, Some(namespace), keep).await {
                Ok(objects) => {
                    found.objects.extend(objects);
                    listed.push(namespace.to_owned());
                }
                Err(failure) => failed = Some(failure),
            }
        }
        found.unread.extend(failed.map(|failure| unread(kind.name, listed, &failure)));
        found
    }

    /// The ConfigMaps that the programs or the Gateways name, and those that Istio and Cilium find by themselves.
    async fn settings(&self, programs: &[&Value], all: &[Value]) -> Found {
        let gateways = all.iter().filter(|one| one["spec"]["infrastructure"]["parametersRef"]["kind"] == "ConfigMap");
        let users: Vec<&Value> = programs.iter().copied().chain(gateways).collect();
        let keep = |config_map: Value| {
            let name = text(&config_map["metadata"]["name"]);
            let is_named =
                |user: &&Value| namespace_of(user) == namespace_of(&config_map) && mentions(&user["spec"], name);
            let is_known = name == "cilium-config"
                || config_map["data"]["mesh"].is_string()
                || mentions(&config_map["metadata"]["labels"], "gateway.istio.io/");
            (is_known || users.iter().any(is_named)).then(|| trimmed(config_map, self.is_program))?
        };
        self.in_each(Kind::CONFIG_MAP, users.iter().map(|user| namespace_of(user)).collect(), &keep).await
    }

    /// Of the programs' pods, those that are not ready first. Only an ingress's log is read while its pod is well.
    async fn logs(&self, programs: &[&Value], all: &[Value]) -> Found {
        let has_labels = |pod: &Value, labels: &Value| {
            labels.is_object() && pairs(labels).all(|(key, value)| pod["metadata"]["labels"][key] == value)
        };
        let balancers: Vec<&Value> = all.iter().filter(|one| one["spec"]["type"] == "LoadBalancer").collect();
        let is_ready = |pod: &Value| !mentions(&pod["status"]["conditions"], "ContainersNotReady");
        let is_wanted = |pod: &&Value| {
            let is_near = |other: &&&Value| namespace_of(other) == namespace_of(pod);
            pod["kind"] == "Pod"
                && programs
                    .iter()
                    .filter(is_near)
                    .any(|program| has_labels(pod, &pod_of(program)["metadata"]["labels"]))
                && (!is_ready(pod)
                    || balancers.iter().filter(is_near).any(|service| has_labels(pod, &service["spec"]["selector"])))
        };
        let mut pods: Vec<&Value> = all.iter().filter(is_wanted).collect();
        pods.sort_by_key(|pod| is_ready(pod));
        let reads: Vec<_> = pods.into_iter().take(MOST_LOGS).map(|pod| logs::of_pod(&self.requests, pod)).collect();
        let mut found = Found::default();
        for log in futures::stream::iter(reads).buffered(AT_A_TIME).collect::<Vec<_>>().await {
            match log {
                Ok(log) => found.objects.extend(log),
                Err(failure) => found.unread = vec![unread(PodLog::KIND, Vec::new(), &failure)],
            }
        }
        found
    }
}

impl Found {
    fn add(&mut self, part: Self) {
        self.objects.extend(part.objects);
        self.unread.extend(part.unread);
    }
}

fn unread(kind: &str, except_in: Vec<String>, failure: &Failure) -> Unread {
    Unread { kind: kind.to_owned(), except_in, reason: failure.to_string() }
}

fn namespace_of(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

const AT_A_TIME: usize = 6;
const MOST_LOGS: usize = 24;
