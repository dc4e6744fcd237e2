//! A scenario in a lab: its parts, and the deployment that makes them follow its topology.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::try_join_all;

use super::adapt;
use super::baremetal::Vips;
use super::baseline::Baseline;
use super::changes::{Changes, ObjectChange, ensure_same_cluster};
use super::desired::{Desired, machine_host};
use super::echo::{self, Echo};
use super::machines::Machines;
use super::names::Names;
use super::objects::{self, Objects};
use super::sources::Sources;
use super::tenant::Tenant;
use super::wire::Client;
use crate::agent::command::{self, DnsTarget, Vantage, View};
use crate::balancer::record::Snapshot;
use crate::input::Manifest;
use crate::lab::Lab;
use crate::lab::reference::Query;
use crate::lab::resources::Known;
use crate::lab::source::Component;
use crate::topology::{Topology, Variables};
use crate::wait::hopeless;

pub struct ClusterScenario {
    pub tenant: Tenant,
    pub variables: Variables,
    pub objects: Objects,
    pub machines: Machines,
    pub vips: Option<Vips>,
    /// By the lab's clock.
    pub started_ms: u64,
    echo: Echo,
    deployed: Option<Desired>,
    names: Names,
    sources: Sources,
    /// Every frontend that the scenario has had.
    frontends: BTreeSet<String>,
}

impl ClusterScenario {
    pub fn new(lab: Arc<Lab>, baseline: Rc<Baseline>, is_alone: bool, echo: Echo, timeout: Duration) -> Result<Self> {
        let tenant = Tenant::new(lab.clone(), baseline, is_alone, timeout)?;
        let mut variables = Variables::of_any_lab();
        variables.set("domain", format!("{}.example.test", tenant.namespace()));
        variables.set("namespace", tenant.namespace());
        variables.set("nodeSubnet", lab.network.trunc());
        variables.set("balancerSource", lab.network.addr());
        variables.set("image.nginx", lab.image(Component::Nginx));
        variables.set("image.traefik", lab.image(Component::Traefik));
        variables.set("image.haproxy", lab.image(Component::Haproxy));
        let (objects, machines, names, sources, frontends) = Default::default();
        Ok(Self {
            tenant,
            variables,
            objects,
            machines,
            vips: None,
            started_ms: 0,
            echo,
            deployed: None,
            names,
            sources,
            frontends,
        })
    }

    pub(super) async fn open(&mut self) -> Result<()> {
        self.started_ms = self.lab().agent.call(command::Clock {}).await?;
        self.tenant.open_namespaces().await
    }

    pub fn lab(&self) -> &Arc<Lab> {
        &self.tenant.lab
    }

    pub fn deployed(&self) -> Option<&Desired> {
        self.deployed.as_ref()
    }

    /// Returns when the workloads run and the cloud has seen the Services. Health is for steps to wait for.
    pub(super) async fn deploy(&mut self, topology: &Topology) -> Result<()> {
        let (lab, scope) = (self.lab().clone(), self.tenant.namespace().to_owned());
        ensure_same_cluster(&lab.recipe.cluster, &lab.recipe.source.complete(&topology.cluster))?;
        // The VIPs are variables, so the desired state needs them first.
        if let (Some(nodes), None, None) = (&topology.baremetal, &self.vips, &self.deployed) {
            let vips = self.vips.insert(Vips::start(&lab, scope.clone(), nodes.clone()).await?);
            self.variables.set_vips(vips.addresses);
        }
        let desired = self.sources.desired(topology, &self.variables, Some(&lab)).await?;
        let mut changes = Changes::between(self.deployed.as_ref(), &desired, &scope)?;

        let wanted = &desired.topology;
        self.tenant.notes.extend(wanted.ignored_settings().iter().map(ToString::to_string));
        if changes.cloud {
            self.tenant.set_cloud(wanted.provider, &wanted.cloud).await?;
        }
        for name in changes.frontends.removed {
            lab.agent.call(command::RemoveFrontend { scope: scope.clone(), name }).await?;
        }
        self.machines.follow(&mut self.tenant, &changes.machines, &wanted.machines).await?;
        try_join_all(changes.images.iter().map(|image| lab.load_image(image))).await?;
        self.names.own = desired.names.clone();
        self.names.publish(&self.tenant, &self.variables).await?;
        // First, since what goes may hold a port or a node that what comes needs.
        self.objects.remove(&mut self.tenant, &changes.removed_objects).await?;
        if self.echo == Echo::Shared && echo::leave_out(&mut changes.objects) {
            let timeout = self.tenant.timeout;
            // The ingress is not ready until it reaches the application, so neither can wait for the other.
            let connect =
                async { lab.kubernetes.apply(&echo::endpoints(&scope, lab.shared_echo(timeout).await?)).await };
            tokio::try_join!(connect, self.change(changes.objects))?;
        } else {
            self.change(changes.objects).await?;
        }
        if changes.cloud {
            self.objects.services_settled(&self.tenant).await?;
        }
        for name in changes.frontends.changed {
            self.set_frontend(&desired, name).await?;
        }
        self.deployed = Some(desired);
        Ok(())
    }

    /// Objects without a namespace go into the scenario's.
    pub async fn apply(&mut self, manifests: Vec<Manifest>) -> Result<()> {
        let manifests = adapt::expand(manifests, &self.variables)?;
        self.change(manifests.into_iter().map(|after| ObjectChange { before: None, after }).collect()).await
    }

    /// Asks the API server whether it would take the object.
    pub async fn dry_run(&self, manifest: &Manifest) -> Result<()> {
        self.lab().kubernetes.dry_run(&objects::fitted(&self.tenant, &manifest.object).await?.object).await
    }

    /// What a step means by a kind, a name and a namespace. To look beyond its own namespace a scenario takes its turn,
    /// so that it sees no other scenario's objects there.
    pub async fn query(&mut self, kind: &str, name: Option<&str>, namespace: Option<&str>) -> Result<Query> {
        let own = self.tenant.namespace().to_owned();
        let mut query =
            Query { name: name.map(str::to_owned), ..Query::all(kind, Some(adapt::namespace(namespace, &own))) };
        if kind == "Namespace" {
            query.name = name.map(|name| adapt::namespace(Some(name), &own).to_owned());
        }
        // A kind that is unknown now may come with a later step's CRD. Looking at it says so if it does not.
        if !self.lab().kubernetes.is_namespaced(&query).await.unwrap_or(true) {
            query.namespace = None;
        }
        if query.namespace.as_ref() != Some(&own) {
            self.tenant.hold_shared_names().await?;
        }
        Ok(query)
    }

    /// In all of the scenario's namespaces.
    pub async fn list<K: Known>(&self) -> Result<Vec<K>> {
        let mut objects = Vec::new();
        for namespace in self.tenant.namespaces() {
            objects.extend(self.lab().kubernetes.list_of(&namespace).await?);
        }
        Ok(objects)
    }

    pub async fn claim_host(&mut self, host: &str) -> Result<()> {
        self.names.claim(&mut self.tenant, &self.variables, host).await
    }

    pub async fn set_record(&mut self, host: String, view: View, target: DnsTarget) -> Result<()> {
        self.claim_host(&host).await?;
        self.names.pin(host, view, target);
        self.names.publish(&self.tenant, &self.variables).await
    }

    /// Each with the namespace that it is in.
    pub async fn balancers(&self, name: Option<&str>) -> Result<Vec<(String, Snapshot)>> {
        let mut balancers = Vec::new();
        for scope in self.tenant.namespaces() {
            let call = command::Snapshots { scope: Some(scope.clone()), name: name.map(str::to_owned) };
            balancers.extend(self.lab().agent.call(call).await?.into_iter().map(|snapshot| (scope.clone(), snapshot)));
        }
        Ok(balancers)
    }

    /// Whether the scenario has ever had a Service or a frontend of that name.
    pub fn has_had_balancer(&self, name: &str) -> bool {
        self.frontends.contains(name)
            || self.tenant.ledger.entries().objects.iter().any(|at| at.kind == "Service" && at.name == name)
    }

    pub(super) async fn vantage(&self, client: &Client) -> Result<Vantage> {
        Ok(match client {
            Client::Outside => Vantage::Outside,
            Client::Pod => self.lab().pod_vantage().await?,
            Client::Node(name) => {
                self.lab().node_container(name).map(|_| Vantage::Host(name.clone())).map_err(hopeless)?
            }
            Client::Machine(name) => {
                self.machines.container(name)?;
                Vantage::Host(machine_host(name, self.tenant.namespace()))
            }
        })
    }

    async fn change(&mut self, changes: Vec<ObjectChange>) -> Result<()> {
        for host in changes.iter().flat_map(|change| adapt::hosts(&change.after)) {
            self.claim_host(&host).await?;
        }
        self.objects.apply(&mut self.tenant, changes).await
    }

    async fn set_frontend(&mut self, desired: &Desired, name: String) -> Result<()> {
        let (scope, frontend) = (self.tenant.namespace().to_owned(), desired.topology.frontends[&name].clone());
        let provider = desired.topology.provider.context("frontends need a provider")?;
        let backends = frontend.backends.iter().map(|backend| desired.host(backend, &self.variables)).collect();
        self.frontends.insert(name.clone());
        let settings = desired.topology.cloud.clone();
        self.lab().agent.call(command::SetFrontend { scope, name, provider, settings, frontend, backends }).await
    }
}
