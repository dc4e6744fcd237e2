//! A scenario's share of a lab: its namespace, its names, its containers, and their removal.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::sync::OwnedMutexGuard;

use super::baremetal::Vips;
use super::undo::Undo;
use crate::agent::addresses::{GATEWAY, OUTSIDE_CLIENT, PODS};
use crate::agent::command::{self, DnsTarget, View};
use crate::agent::{PROVIDER_LABEL, SETTINGS_ANNOTATION};
use crate::balancer::record::Snapshot;
use crate::input::Manifest;
use crate::input::json::text;
use crate::lab::Lab;
use crate::lab::kubernetes::Reference;
use crate::lab::source::Component;
use crate::lab::vault::Vault;
use crate::topology::{Topology, Variables};
use crate::wait::{eventually, require};

pub struct ClusterScenario {
    pub lab: Arc<Lab>,
    pub variables: Variables,
    pub started: Instant,
    /// The topology as it was last deployed.
    pub deployed: Option<Topology>,
    /// The newest form of every object that the scenario has applied.
    pub applied: Vec<Manifest>,
    /// What the user should be told although nothing failed.
    pub notes: BTreeSet<String>,
    pub vault: Option<Vault>,
    pub vips: Option<Vips>,
    /// Where each name leads. The empty name stands for all the others.
    pub(super) dns_targets: HashMap<String, DnsTarget>,
    pub(super) containers: Vec<String>,
    /// Objects that the namespace's deletion does not take along.
    pub(super) unowned_objects: Vec<Reference>,
    pub(super) undo: Vec<Undo>,
    pub(super) is_alone: bool,
    claimed_hosts: HashSet<String>,
    shared_names: Option<OwnedMutexGuard<()>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Removal {
    Nothing,
    /// For a lab that goes with the run. Deleting a namespace costs the API server more than most scenarios do.
    WhatRuns,
    Everything,
}

impl ClusterScenario {
    pub(super) fn new(lab: Arc<Lab>, is_alone: bool) -> Self {
        let (mut variables, id) = (Variables::sample(), format!("s{:07x}", fastrand::u32(..1 << 28)));
        variables.set("domain", format!("{id}.example.test"));
        variables.set("namespace", id);
        variables.set("nodeSubnet", lab.network.trunc());
        variables.set("podSubnet", PODS);
        variables.set("balancerSource", lab.network.addr());
        variables.set("outsideClient", OUTSIDE_CLIENT);
        variables.set("publicDns", GATEWAY);
        variables.set("acmeServer", Lab::acme_server());
        for (name, component) in [
            ("image.nginx", Component::Nginx),
            ("image.traefik", Component::Traefik),
            ("image.haproxy", Component::Haproxy),
        ] {
            variables.set(name, lab.image(component));
        }
        Self {
            lab,
            variables,
            started: Instant::now(),
            deployed: None,
            applied: Vec::new(),
            notes: BTreeSet::new(),
            vault: None,
            vips: None,
            dns_targets: HashMap::new(),
            containers: Vec::new(),
            unowned_objects: Vec::new(),
            undo: Vec::new(),
            is_alone,
            claimed_hosts: HashSet::new(),
            shared_names: None,
        }
    }

    pub fn scope(&self) -> String {
        self.variables.namespace().to_owned()
    }

    /// An object in the scenario's namespace.
    pub fn own(&self, kind: &str, name: &str) -> Reference {
        Reference::new(kind, self.variables.namespace(), name)
    }

    pub fn container(&self, part: &str) -> String {
        self.lab.container(&format!("{}-{part}", self.scope()))
    }

    /// A name for a container that is about to be made, and that will go with the scenario.
    pub fn new_container(&mut self, part: &str) -> String {
        self.containers.push(self.container(part));
        self.container(part)
    }

    /// The name by which the agent knows a machine or a node.
    pub fn host_name(&self, name: &str) -> String {
        if self.containers.contains(&self.container(name)) {
            format!("{}/{name}", self.scope())
        } else {
            name.to_owned()
        }
    }

    pub async fn snapshots(&self, name: Option<String>) -> Result<Vec<Snapshot>> {
        let mut snapshots = Vec::new();
        for scope in self.namespaces() {
            snapshots.extend(self.lab.agent.call(command::Snapshots { scope: Some(scope), name: name.clone() }).await?);
        }
        Ok(snapshots)
    }

    /// Where one of the scenario's short names leads.
    pub fn place(&self, name: &str) -> Option<DnsTarget> {
        self.dns_targets.get(name).cloned()
    }

    pub async fn set_record(&mut self, host: &str, view: Option<View>, target: DnsTarget) -> Result<()> {
        self.claim_host(host).await?;
        self.publish(host, view, target).await
    }

    /// Makes a literal name this scenario's, leading to its ingress. The scenario's own names are that already.
    pub async fn claim_host(&mut self, host: &str) -> Result<()> {
        let is_literal =
            !self.variables.owns_host(host) && host.parse::<Ipv4Addr>().is_err() && !host.ends_with(".cluster.local");
        if is_literal && self.claimed_hosts.insert(host.to_owned()) {
            self.hold_shared_names().await;
            if let Some(target) = self.place("") {
                self.publish(host, None, target).await?;
            }
        }
        Ok(())
    }

    /// Undoes what would disturb other scenarios, and removes as much more as is asked.
    pub async fn close(mut self, removal: Removal) -> Result<()> {
        let undone = self.undo_all().await;
        if removal == Removal::Nothing {
            return undone;
        }
        let lab = self.lab.clone();
        if self.shared_names.is_some() {
            self.finish_challenges().await?;
        }
        let own: Vec<Reference> = match removal {
            Removal::WhatRuns => {
                let active = self.applied.iter().filter(|manifest| !INERT_KINDS.contains(&manifest.kind()));
                active
                    .map(|manifest| Reference::to(&manifest.object))
                    .filter(|at| !self.unowned_objects.contains(at))
                    .collect()
            }
            _ => vec![Reference::new("Namespace", "", &self.scope())],
        };
        for at in own.iter().chain(&self.unowned_objects) {
            lab.kubernetes.delete(at).await?;
        }
        for scope in self.namespaces() {
            lab.agent.call(command::Release { scope }).await?;
        }
        futures::future::try_join_all(self.containers.iter().map(|name| lab.docker.remove_container(name))).await?;
        // The next scenario may want these names. Nobody waits for our own namespace.
        for at in &self.unowned_objects {
            let gone = async || require!(lab.kubernetes.find(at).await?.is_none(), "it is still there");
            eventually(&format!("{at} is gone"), TIMEOUT, gone).await?;
        }
        undone
    }

    /// The scenario's namespace, and those that its manifests made.
    pub fn namespaces(&self) -> Vec<String> {
        let others = self.unowned_objects.iter().filter(|at| at.kind == "Namespace").map(|at| at.name.clone());
        [self.scope()].into_iter().chain(others).collect()
    }

    pub(super) async fn label_namespace(&self, topology: &Topology) -> Result<()> {
        for name in self.namespaces() {
            // A label that names no provider keeps the lab's default from applying.
            let provider = topology.provider.map_or("none".to_owned(), |provider| provider.to_string());
            let metadata = json!({"name": name, "labels": {PROVIDER_LABEL: provider}, "annotations": {SETTINGS_ANNOTATION: serde_json::to_string(&topology.cloud)?}});
            self.lab.kubernetes.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})).await?;
        }
        Ok(())
    }

    pub(super) async fn publish(&self, host: &str, view: Option<View>, target: DnsTarget) -> Result<()> {
        self.lab.agent.call(command::SetRecord { scope: self.scope(), name: host.to_owned(), view, target }).await
    }

    /// One lock for all such names, so that two scenarios can never wait for each other.
    pub(super) async fn hold_shared_names(&mut self) {
        if self.shared_names.is_none() {
            self.shared_names = Some(self.lab.shared_names.clone().lock_owned().await);
        }
    }

    /// cert-manager works on one Challenge a host name across all namespaces, so ours must be gone before the next's.
    async fn finish_challenges(&self) -> Result<()> {
        let kubernetes = &self.lab.kubernetes;
        let finish = async || {
            for namespace in self.namespaces() {
                for kind in ["Ingress", "Certificate", "Challenge"] {
                    let objects = kubernetes.list(kind, &namespace, "").await?;
                    for object in &objects {
                        kubernetes.delete(&Reference::new(kind, &namespace, text(&object["metadata"]["name"]))).await?;
                    }
                    ensure!(kind != "Challenge" || objects.is_empty(), "{} are left", objects.len());
                }
            }
            Ok(())
        };
        eventually("the scenario's Challenges are gone", TIMEOUT, finish).await
    }
}

/// These cost nothing while they wait for the lab's end. A kind that is missing here is merely deleted sooner.
const INERT_KINDS: [&str; 6] = ["ConfigMap", "Secret", "ServiceAccount", "RoleBinding", "IngressClass", "Issuer"];

/// For the lab's own work. A scenario's shorter timeout is for its assertions.
pub(super) const TIMEOUT: Duration = Duration::from_mins(3);
