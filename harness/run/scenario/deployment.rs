//! Makes a lab follow a scenario's topology.

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde_json::json;

use super::baremetal::Vips;
use super::changes::{Changes, Named, ObjectChange, ensure_same_cluster};
use super::cluster::ClusterScenario;
use super::desired::{Desired, ensure_services_can_come, is_service_of};
use super::echo::{self, Echo};
use super::releases::{self, MoreValues};
use super::service_controller::ServiceController;
use super::tenant::Tenant;
use super::{adapt, objects, shipping, sources};
use crate::cloud::agent::command;
use crate::lab::kubernetes::unless_gone;
use crate::lab::topology::{ECHO, IngressKind, Topology, routes};
use crate::lab::{chart_values, policy_trial};
use crate::objects::Manifest;
use crate::objects::reference::Reference;

impl ClusterScenario {
    /// Returns when the workloads run and the cloud has seen the Services. Health is for steps to wait for.
    pub(super) async fn deploy(&mut self, topology: &Topology) -> Result<()> {
        let (lab, scope) = (self.lab().clone(), self.tenant.namespace().to_owned());
        ensure_same_cluster(&lab.recipe.cluster, &lab.recipe.source.complete(&topology.needed_cluster()))?;
        topology.ensure_edge_is_whole().map_err(|gaps| self.tenant.notes.cannot_run(gaps.to_string()))?;
        // The VIPs are variables, so the desired state needs them first.
        let needs_vips = topology.baremetal.is_some() && self.vips.is_none() && self.deployed.is_none();
        if needs_vips {
            self.variables.set_vips(&lab.agent.call(command::ReserveVips { scope: scope.clone() }).await?);
        }
        let policies = self.enforced_policies(topology).await?;
        let desired = sources::desired(
            &shipping::with_held_balancers(topology, &self.variables).await?,
            policies,
            &self.variables,
        )?;
        if let (true, Some(nodes), Some(addresses)) = (needs_vips, &desired.topology.baremetal, self.variables.vips()) {
            self.vips.insert(Vips::new(scope.clone(), nodes.clone(), addresses)).run_daemons(&lab).await?;
        }
        let changes = Changes::between(self.deployed.as_ref(), &desired, &scope)?;
        self.is_bringing_ingress =
            self.deployed.is_none() || (self.vips.is_none() && self.served(None).await?.is_empty());
        shipping::follow_cert_manager(self, topology.wanted_cert_manager()).await?;
        // A host that has a balancer keeps it until the change has acted, as DNS would.
        for (host, balancer) in desired.leads(&self.variables) {
            self.names.leads.entry(host).or_insert(balancer);
        }
        let made = Box::pin(self.make(&desired, changes)).await;
        self.is_bringing_ingress = false;
        made?;
        self.deployed = Some(desired);
        self.update_names().await
    }

    /// Those of the topology's repository. The others are left to `lblab check`.
    async fn enforced_policies(&mut self, topology: &Topology) -> Result<Vec<Manifest>> {
        let mut enforced = Vec::new();
        for policy in topology.edge.iter().flat_map(|edge| &edge.policies) {
            let is_built_in = policy.text("/apiVersion") == Some(policy_trial::API_VERSION);
            let is_in_the_labs = Tenant::labs_namespaces().iter().any(|name| policy.namespace() == Some(name));
            if is_built_in && !is_in_the_labs && Box::pin(policy_trial::is_enforced(self.lab())).await? {
                enforced.push(policy.clone());
            } else {
                let judge =
                    if is_built_in { "lblab check judges the policy instead" } else { "nothing has judged the policy" };
                self.tenant
                    .notes
                    .insert(format!("left out, since this lab cannot enforce it: {}; {judge}", policy.title()));
            }
        }
        Ok(enforced)
    }

    async fn make(&mut self, desired: &Desired, mut changes: Changes) -> Result<()> {
        let (lab, scope, wanted) = (self.lab().clone(), self.tenant.namespace().to_owned(), &desired.topology);
        self.tenant.notes.extend(wanted.ignored_settings().iter().map(ToString::to_string));
        self.tenant.notes.extend(routes::shared_class_caveat(wanted));
        for note in wanted.edge.iter().flat_map(|edge| &edge.notes) {
            let is_new = self.deployed.is_some() && self.tenant.notes.lines().all(|known| known != note);
            self.tenant.notes.insert(if is_new { format!("with the change, {note}") } else { note.clone() });
        }
        let ignored = chart_values::ignored_by_cert_manager(&lab.recipe)?;
        self.tenant.notes.extend(ignored.iter().map(|path| {
            format!("cert-manager's value {path} was ignored, since the chart of --images packages lacks it")
        }));
        self.tenant.account.replacements = wanted.replace_images.clone();
        if changes.cloud {
            self.tenant.set_cloud(wanted.provider, &wanted.cloud_settings()).await?;
        }
        // A controller may make its Service there, and only the scenario's namespaces are in its cloud.
        for namespace in wanted.ingresses().filter_map(|ingress| ingress.namespace.as_deref()) {
            let namespace = adapt::namespace(Some(namespace), &scope).to_owned();
            self.tenant.use_namespace(&namespace).await?;
            ensure!(
                self.tenant.namespaces().contains(&namespace),
                "the namespace {namespace} is the lab's own, so an ingress there would get no load balancer. Name \
                 another namespace"
            );
        }
        for name in changes.frontends.removed {
            lab.agent.call(command::RemoveFrontend { scope: scope.clone(), name }).await?;
        }
        self.machines.follow(&mut self.tenant, &changes.machines, &wanted.machines, &self.variables).await?;
        try_join_all(changes.images.iter().map(|image| lab.images.load(image))).await?;
        self.names.own = desired.names(&self.objects.applied, &self.variables);
        self.names.publish(&self.tenant, &self.variables).await?;

        // First, since what goes may hold a port or a node that what comes needs. Flux and Argo CD prune last.
        let is_replaced = |old: &Manifest| desired.objects.iter().any(|new| new.title() == old.title());
        let (first, last): (Vec<_>, Vec<_>) =
            changes.removed_objects.into_iter().partition(|old| wanted.edge.is_none() || is_replaced(old));
        self.objects.remove(&mut self.tenant, &first).await?;
        for name in &changes.releases.removed {
            releases::uninstall(self, name).await?;
        }
        let lacks_echo = self.echo == Echo::Shared && echo::leave_out(&mut changes.objects);
        let timeout = self.tenant.timeout;
        // The ingress is not ready until it reaches the application, so neither can wait for the other.
        let connect_echo = async {
            if lacks_echo {
                lab.kubernetes.apply(&echo::endpoints(&scope, ECHO, lab.echo.address(timeout).await?, 80)).await?;
            }
            Ok(())
        };
        tokio::try_join!(connect_echo, self.apply_all(wanted, changes.objects, &changes.releases))?;
        let is_adopted =
            |old: &Manifest| wanted.edge.iter().flat_map(|it| it.members()).any(|new| new.title() == old.title());
        self.objects.remove(&mut self.tenant, &Vec::from_iter(last.into_iter().filter(|old| !is_adopted(old)))).await?;
        self.annotate_other_services(desired).await?;
        if changes.cloud {
            self.objects.services_settled(&self.tenant).await?;
        }
        for name in changes.frontends.changed {
            self.set_frontend(desired, name).await?;
        }
        Ok(())
    }

    /// A chart may need the manifests' Secrets, and they its CRDs. So those of known kinds come before it, and others
    /// after. Nothing is waited for until all is there, since a pod may need any of it.
    async fn apply_all(&mut self, topology: &Topology, objects: Vec<ObjectChange>, charts: &Named) -> Result<()> {
        let (mut early, mut late) = (Vec::new(), Vec::new());
        for change in objects {
            let kind = (&Reference::to(&change.after.object)).into();
            let is_late =
                charts.changed.is_empty() || unless_gone(self.lab().kubernetes.is_namespaced(&kind).await)?.is_none();
            if is_late { late.push(change) } else { early.push(change) }
        }
        let mut started = self.start(early).await?;
        for chart in topology.charts.iter().filter(|chart| charts.changed.contains(&chart.release)) {
            let made = Box::pin(releases::upgrade(self, topology, chart, MoreValues::None)).await?;
            // What follows may have to pass its webhook.
            if made.iter().any(|at| at.kind.ends_with("WebhookConfiguration")) {
                objects::all_settled(&self.tenant, &made).await?;
            }
            started.extend(made);
        }
        started.extend(self.start(late).await?);
        // A step may have removed the Service of an ingress that was there before.
        if self.deployed.as_ref().is_none_or(|deployed| deployed.topology.ingresses().ne(topology.ingresses())) {
            ensure_services_can_come(topology, &self.objects.applied, &self.variables)?;
        }
        objects::all_settled(&self.tenant, &started).await
    }

    /// Carries an edit of its annotations over to an ingress's Service that is a chart's or a step's.
    async fn annotate_other_services(&mut self, desired: &Desired) -> Result<()> {
        for ingress in desired.topology.ingresses().filter(|ingress| ingress.kind == IngressKind::Own) {
            let is_it = |manifest: &&_| is_service_of(ingress, manifest, &self.variables);
            let (None, Some(service)) = (desired.objects.iter().find(is_it), self.objects.applied.iter().find(is_it))
            else {
                continue;
            };
            let mut earlier = self.deployed.iter().flat_map(|deployed| deployed.topology.ingresses());
            let before = earlier.find(|one| one.name == ingress.name).map(|one| one.service.annotations.clone());
            let (before, now) = (before.unwrap_or_default(), &ingress.service.annotations);
            let dropped = before.keys().filter(|key| !now.contains_key(*key)).map(|key| (key, &None));
            let edited: serde_json::Map<_, _> = now
                .iter()
                .filter(|(key, value)| before.get(*key) != Some(value))
                .chain(dropped)
                .map(|(key, value)| (key.clone(), json!(value)))
                .collect();
            if !edited.is_empty() {
                let at = Reference::to(&service.object);
                self.objects.annotate(&mut self.tenant, &at, edited.into()).await?;
                objects::all_settled(&self.tenant, &[at]).await?;
            }
        }
        Ok(())
    }

    async fn set_frontend(&mut self, desired: &Desired, name: String) -> Result<()> {
        let (scope, frontend) = (self.tenant.namespace().to_owned(), desired.topology.frontends[&name].clone());
        let provider = desired.topology.provider.context("frontends need a provider")?;
        let backends = frontend.backends.iter().map(|backend| desired.host(backend, &self.variables)).collect();
        self.known_balancers.borrow_mut().insert(name.clone());
        let settings = desired.topology.cloud_settings();
        self.tenant.notes.add_unsimulated(provider, &settings, &frontend.as_service(&name));
        if let ServiceController::Real(_) = self.tenant.service_controller() {
            self.tenant
                .notes
                .insert(format!("the frontend {name} is not a Service, so lblab's simulated controller built it"));
        }
        self.lab().agent.call(command::SetFrontend { scope, name, provider, settings, frontend, backends }).await
    }
}
