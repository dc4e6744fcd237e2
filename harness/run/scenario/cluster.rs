//! A scenario in a lab: its parts, and what steps ask of them.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use serde_json::Value;

use super::baremetal::Vips;
use super::baseline::Baseline;
use super::changes::ObjectChange;
use super::desired::{Desired, machine_host};
use super::echo::Echo;
use super::last_change::Versions;
use super::machines::Machines;
use super::names::Names;
use super::objects::{self, Objects};
use super::releases::Releases;
use super::service_controller::ServiceController;
use super::tenant::Tenant;
use super::wire::Client;
use super::{adapt, metallb};
use crate::cloud::agent::backends::{SERVICE_LABEL, ready_pods};
use crate::cloud::agent::command::{self, DnsTarget, RecordKey, Vantage};
use crate::cloud::balancer::record::Snapshot;
use crate::cloud::stand_in::image::replacement_note;
use crate::lab::Lab;
use crate::lab::source::Component;
use crate::lab::topology::{CertManager, Variables};
use crate::objects::Manifest;
use crate::objects::names::name_fits;
use crate::objects::reference::{Reference, Search};
use crate::objects::resources::Known;
use crate::provider::Provider;
use crate::provider::plan::Target;
use crate::support::wait::{eventually, hopeless};

pub struct ClusterScenario {
    pub tenant: Tenant,
    pub variables: Variables,
    pub objects: Objects,
    pub machines: Machines,
    pub vips: Option<Vips>,
    /// By the lab's clock.
    pub started_ms: u64,
    /// `None` until a step has changed what was deployed.
    pub(super) versions: Option<Versions>,
    pub(super) echo: Echo,
    pub(super) deployed: Option<Desired>,
    /// A deployment is under way, and there was no balancer when it began.
    pub(super) is_bringing_ingress: bool,
    pub(super) names: Names,
    pub(super) releases: Releases,
    /// What a shipped change has made of the lab's cert-manager.
    pub(super) shipped_cert_manager: Option<CertManager>,
    /// Every balancer that the scenario has made or seen.
    pub(super) known_balancers: RefCell<BTreeSet<String>>,
}

impl ClusterScenario {
    pub fn new(lab: Arc<Lab>, baseline: Rc<Baseline>, is_alone: bool, echo: Echo, timeout: Duration) -> Result<Self> {
        let tenant = Tenant::new(lab.clone(), baseline, is_alone, timeout)?;
        let mut variables = Variables::of_lab(&lab.recipe.cluster);
        variables.set("domain", format!("{}.example.test", tenant.namespace()));
        variables.set("name", lab.name());
        variables.set("namespace", tenant.namespace());
        variables.set("nodeSubnet", lab.agent_on_subnet().trunc());
        variables.set("balancerSource", lab.network.v4.addr());
        lab.network.v6.iter().for_each(|own| variables.set("nodeSubnetIPv6", own.trunc()));
        metallb::set_pools(&mut variables, lab.network);
        variables.set_image("nginx", &lab.recipe.image(Component::Nginx), None);
        variables.set_image("haproxy", &lab.recipe.image(Component::Haproxy), None);
        variables.set_image("haproxytech", &lab.recipe.image(Component::Haproxytech), None);
        let version = lab.recipe.source.traefik_version().to_string();
        variables.set_image("traefik", &lab.recipe.image(Component::Traefik), Some(&version));
        let (objects, machines, names, releases, known_balancers) = Default::default();
        Ok(Self {
            tenant,
            variables,
            objects,
            machines,
            vips: None,
            started_ms: 0,
            versions: None,
            echo,
            deployed: None,
            is_bringing_ingress: false,
            names,
            releases,
            shipped_cert_manager: None,
            known_balancers,
        })
    }

    pub(super) async fn open(&mut self) -> Result<()> {
        self.started_ms = self.lab().agent.call(command::Clock {}).await?;
        self.tenant.apply_account().await
    }

    pub fn lab(&self) -> &Arc<Lab> {
        &self.tenant.lab
    }

    pub fn deployed(&self) -> Option<&Desired> {
        self.deployed.as_ref()
    }

    /// Objects without a namespace go into the scenario's.
    pub async fn apply(&mut self, manifests: Vec<Manifest>) -> Result<()> {
        let manifests = adapt::expand(manifests, &self.variables)?;
        let started =
            self.start(manifests.into_iter().map(|after| ObjectChange { before: None, after }).collect()).await?;
        self.update_names().await?;
        objects::all_settled(&self.tenant, &started).await
    }

    pub async fn patch(&mut self, at: &Reference, patch: Value) -> Result<()> {
        self.objects.patch(&mut self.tenant, at, patch).await?;
        self.update_names().await
    }

    pub async fn delete(&mut self, at: &Reference) -> Result<()> {
        self.objects.delete(&self.tenant, at).await?;
        self.update_names().await
    }

    /// Asks the API server whether it would take the object.
    pub async fn dry_run(&self, manifest: &Manifest) -> Result<()> {
        self.lab().kubernetes.dry_run(&objects::fitted(&self.tenant, &manifest.object).await?.object).await
    }

    /// What a step means by its words. To look beyond its own namespace a scenario takes its turn, so that it sees no
    /// other scenario's objects there.
    pub async fn search(&mut self, written: Search) -> Result<Search> {
        let own = self.tenant.namespace().to_owned();
        let meant = |name: String| adapt::namespace(Some(&name), &own).to_owned();
        let name = if written.kind == "Namespace" { written.name.map(meant) } else { written.name };
        let mut search = Search { name, namespace: written.namespace.map(meant), ..written };
        // A kind that is unknown now may come with a later step's CRD. Looking at it says so if it does not.
        let (kubernetes, mut are_namespaced) = (&self.lab().kubernetes, Vec::new());
        for query in kubernetes.queries(&search).await? {
            are_namespaced.push(kubernetes.is_namespaced(&query).await.unwrap_or(true));
        }
        let has_cluster_wide = are_namespaced.contains(&false);
        if has_cluster_wide && !are_namespaced.contains(&true) {
            search.namespace = None;
        }
        if has_cluster_wide || search.namespace.as_ref().is_some_and(|name| *name != own) {
            self.tenant.hold_shared_names().await?;
        }
        Ok(search)
    }

    /// Whether an object that a search found at that moment is one that its step speaks of. A search in all namespaces
    /// finds other scenarios' objects too, and so does any search before the scenario's turn.
    pub fn is_subject(&self, search: &Search, at: &Reference, found: Instant) -> bool {
        let had_turn = self.tenant.shared_names.held_since.is_some_and(|since| since <= found);
        match at.namespace.as_deref() {
            Some(namespace) if namespace == self.tenant.namespace() => true,
            Some(_) => had_turn && (search.namespace.is_some() || self.tenant.owns(at)),
            None => had_turn,
        }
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

    pub async fn set_record(&mut self, key: RecordKey, target: DnsTarget) -> Result<()> {
        self.claim_host(&key.name).await?;
        self.names.pin(key, target);
        self.names.publish(&self.tenant, &self.variables).await
    }

    /// Each with the namespace that it is in.
    pub async fn balancers(&self, name: Option<&str>) -> Result<Vec<(String, Snapshot)>> {
        let mut balancers = Vec::new();
        for scope in self.tenant.namespaces() {
            let call = command::Snapshots { scope: Some(scope.clone()), name: name.map(str::to_owned) };
            balancers.extend(self.lab().agent.call(call).await?.into_iter().map(|snapshot| (scope.clone(), snapshot)));
        }
        self.known_balancers.borrow_mut().extend(balancers.iter().map(|(_, snapshot)| snapshot.name.clone()));
        Ok(balancers)
    }

    /// The namespace and the name of each Service or frontend that has a balancer, or an address from MetalLB.
    pub async fn served(&self, name: Option<&str>) -> Result<Vec<(String, String)>> {
        match self.tenant.service_controller() {
            ServiceController::MetalLb => {
                let mut services = metallb::services(self, name).await?;
                services.retain(|service| !service.addresses.is_empty());
                self.known_balancers.borrow_mut().extend(services.iter().map(|service| service.name.clone()));
                Ok(services.into_iter().map(|service| (service.namespace, service.name)).collect())
            }
            ServiceController::Simulated(_) | ServiceController::Real(_) | ServiceController::Nobody => {
                Ok(self.balancers(name).await?.into_iter().map(|(scope, one)| (scope, one.name)).collect())
            }
        }
    }

    /// Waits until each balancer that sends straight to pods has the ready ones, and no others.
    pub(super) async fn balancers_follow_pods(&self, timeout: Duration) -> Result<()> {
        let follow = async || {
            for (scope, Snapshot { name, plan, .. }) in self.balancers(None).await? {
                if plan.listeners.iter().any(|listener| matches!(listener.target, Target::Pod { .. })) {
                    let mut slices: Vec<EndpointSlice> = self.lab().kubernetes.list_of(&scope).await?;
                    slices.retain(|slice| {
                        slice.metadata.labels.as_ref().and_then(|all| all.get(SERVICE_LABEL)) == Some(&name)
                    });
                    ensure!(
                        ready_pods(&slices).iter().map(|pod| &pod.backend).eq(&plan.backends),
                        "\"{name}\" has other pods"
                    );
                }
            }
            Ok(())
        };
        match self.tenant.service_controller() {
            ServiceController::Simulated(Provider::Aws) => {
                eventually("the load balancers have the ready pods", timeout, follow).await
            }
            _ => Ok(()),
        }
    }

    /// Whether the scenario has ever had a Service or a frontend of that name.
    pub fn has_had_balancer(&self, name: &str) -> bool {
        let mut services = self.tenant.ledger.entries().objects.iter().filter(|at| at.kind == "Service");
        self.known_balancers.borrow().iter().any(|known| name_fits(name, known))
            || services.any(|at| name_fits(name, &at.name))
    }

    /// Where a name under the scenario's domain leads, if the topology has it.
    pub fn dns_target(&self, name: &str) -> Option<&DnsTarget> {
        self.names.own.get(name)
    }

    pub(super) async fn vantage(&self, client: &Client) -> Result<Vantage> {
        Ok(match client {
            Client::Outside => Vantage::Outside,
            Client::Pod => self.lab().cert_manager.pod_vantage().await?,
            Client::Node(name) => {
                self.lab().nodes.container(name).map(|_| Vantage::Host(name.clone())).map_err(hopeless)?
            }
            Client::Machine(name) => {
                self.machines.container(name)?;
                Vantage::Host(machine_host(name, self.tenant.namespace()))
            }
        })
    }

    /// Points the host names of the objects at the ingress, and starts to apply them.
    pub(super) async fn start(&mut self, changes: Vec<ObjectChange>) -> Result<Vec<Reference>> {
        for change in &changes {
            self.claim_hosts_of(&change.after).await?;
        }
        self.objects.start(&mut self.tenant, changes).await
    }

    /// A self check can pass before the balancer does, and Pebble validates only once. So the names of an ingress that
    /// comes together with a Certificate stay out of DNS until its balancer has started.
    pub(super) async fn claim_hosts_of(&mut self, manifest: &Manifest) -> Result<()> {
        if self.is_bringing_ingress && adapt::asks_for_a_certificate(manifest) {
            self.names.is_held_back = true;
            self.names.publish(&self.tenant, &self.variables).await?;
        }
        self.names.add_hosts_of(&mut self.tenant, &self.variables, manifest).await
    }

    /// With a misspelt key, the scenario has run the image that it meant to replace.
    pub(super) async fn note_unused_replacements(&mut self) -> Result<()> {
        if self.tenant.account.replacements.is_empty() {
            return Ok(());
        }
        self.tenant.note_stand_ins().await?;
        let is_used = |image: &String| self.tenant.notes.lines().any(|line| line.starts_with(&replacement_note(image)));
        let unused = self.tenant.account.replacements.iter().filter(|(key, image)| key != image && !is_used(image));
        let notes: Vec<String> = unused
            .map(|(key, _)| format!("`replaceImages` has {key}, but lblab found no pod that asks for that image"))
            .collect();
        self.tenant.notes.extend(notes);
        Ok(())
    }

    /// Whether an object of the scenario has or had that host.
    pub fn has_named(&self, host: &str) -> bool {
        self.names.has_named(host)
    }

    pub(super) fn holds_back_names(&self) -> bool {
        self.names.is_held_back
    }

    pub(super) async fn release_names(&mut self) -> Result<()> {
        self.names.is_held_back = false;
        self.names.publish(&self.tenant, &self.variables).await
    }

    /// Call it when objects have come, changed or gone.
    pub(super) async fn update_names(&mut self) -> Result<()> {
        let Some(desired) = &self.deployed else { return Ok(()) };
        self.names.own = desired.names(&self.objects.applied, &self.variables);
        self.names.follow(&mut self.tenant, &self.variables, &self.objects.applied).await
    }
}
