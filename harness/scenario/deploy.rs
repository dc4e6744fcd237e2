//! Makes a lab match a topology, and applies manifests in a scenario's name.

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;

use super::baremetal::Vips;
use super::cluster::TIMEOUT;
use super::{ClusterScenario, compose};
use crate::agent::command::{self, DnsTarget};
use crate::input::Manifest;
use crate::input::json::text;
use crate::lab::kubernetes::{Reference, condition};
use crate::provider::plan::Entrance;
use crate::topology::Topology;
use crate::wait::{eventually, require};

impl ClusterScenario {
    /// Returns when the workloads run and the cloud has seen the Services. Health is for steps to wait for.
    pub(super) async fn deploy(&mut self, topology: &Topology) -> Result<()> {
        if self.deployed.as_ref() == Some(topology) {
            return Ok(());
        }
        self.label_namespace(topology).await?;
        if let Some(nodes) = topology.baremetal.as_ref().filter(|_| self.vips.is_none()) {
            let vips = Vips::start(&self.lab, self.scope(), nodes.clone()).await?;
            self.variables.set("apiVip", vips.addresses.api);
            self.variables.set("ingressVip", vips.addresses.ingress);
            self.vips = Some(vips);
        }
        self.start_machines(topology).await?;
        try_join_all(topology.images.iter().map(|image| self.lab.load_image(image))).await?;
        let manifests = compose::topology(topology, &self.variables, Some(&self.lab)).await?;
        self.publish_names(topology, &manifests).await?;
        self.deployed = Some(topology.clone());
        self.apply(manifests).await?;
        for (name, frontend) in &topology.frontends {
            let (provider, settings) =
                (topology.provider.context("frontends need a provider")?, topology.cloud.clone());
            let backends = frontend.backends.iter().map(|backend| self.host_name(backend)).collect();
            self.lab
                .agent
                .call(command::SetFrontend {
                    scope: self.scope(),
                    name: name.clone(),
                    provider,
                    settings,
                    frontend: frontend.clone(),
                    backends,
                })
                .await?;
        }
        Ok(())
    }

    /// Objects without a namespace go into the scenario's. One that is unchanged since its last apply is left alone.
    pub async fn apply(&mut self, mut manifests: Vec<Manifest>) -> Result<()> {
        manifests.sort_by_key(|manifest| match manifest.kind() {
            "Namespace" | "CustomResourceDefinition" => 0,
            "ServiceAccount" | "ConfigMap" | "Secret" | "Role" | "RoleBinding" | "ClusterRole"
            | "ClusterRoleBinding" => 1,
            // Once registered, a webhook whose pod has yet to start would refuse the rest.
            "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration" => 3,
            _ => 2,
        });
        let mut touched = Vec::new();
        for mut manifest in manifests {
            let at = self.prepare(&mut manifest).await.map_err(|error| manifest.problem(&[], format!("{error:#}")))?;
            touched.push(at.clone());
            let known = self.applied.iter().position(|known| Reference::to(&known.object) == at);
            if at.kind == "Namespace" || known.is_some_and(|known| self.applied[known].object == manifest.object) {
                continue;
            }
            self.lab
                .kubernetes
                .apply(&manifest.object)
                .await
                .map_err(|error| manifest.problem(&[], format!("{error:#}")))?;
            if at.kind == "CustomResourceDefinition" {
                let served = async || {
                    require!(
                        condition(&self.lab.kubernetes.get(&at).await?, "Established")["status"] == "True",
                        "not yet"
                    )
                };
                eventually(&format!("{at} is established"), TIMEOUT, served).await?;
            }
            known.map(|known| self.applied.remove(known));
            self.applied.push(manifest);
        }
        try_join_all(touched.iter().map(|at| self.settled(at))).await.map(drop)
    }

    /// Waits for a workload to roll out, or for the cloud to have seen a Service as it now is.
    pub async fn settled(&self, at: &Reference) -> Result<()> {
        let kubernetes = &self.lab.kubernetes;
        if at.kind != "Service" || self.deployed.as_ref().is_none_or(|topology| topology.provider.is_none()) {
            return kubernetes.rolled_out(at, TIMEOUT).await;
        }
        let seen = async || {
            let Some(service) = kubernetes.find(at).await? else { return Ok(()) };
            if service["spec"]["type"] != "LoadBalancer" || !service["spec"]["loadBalancerClass"].is_null() {
                return Ok(());
            }
            let namespace = kubernetes.get(&Reference::new("Namespace", "", &at.namespace)).await?;
            let [service, namespace] =
                [service, namespace].map(|object| text(&object["metadata"]["resourceVersion"]).to_owned());
            let seen =
                self.lab.agent.call(command::Reconciled { scope: at.namespace.clone(), name: at.name.clone() }).await?;
            require!(
                seen == Some(command::ResourceVersions { service, namespace }),
                "it has seen an older version, or none"
            )
        };
        eventually(&format!("the cloud controller has seen {at}"), TIMEOUT, seen).await
    }

    /// Fits an object to the lab, and gets ready what it needs: its namespace, its images and its host names.
    async fn prepare(&mut self, manifest: &mut Manifest) -> Result<Reference> {
        let lab = self.lab.clone();
        let is_namespaced = lab.kubernetes.is_namespaced(&Reference::to(&manifest.object)).await?;
        let namespace = manifest.namespace().filter(|name| *name != "default").map_or(self.scope(), str::to_owned);
        let metadata = manifest.object["metadata"].as_object_mut().context("it has no metadata")?;
        // What `kubectl get` adds belongs to another cluster.
        metadata.retain(|key, _| ["name", "labels", "annotations"].contains(&key.as_str()));
        metadata.extend(is_namespaced.then(|| ("namespace".to_owned(), namespace.clone().into())));
        let at = Reference::to(&manifest.object);

        if is_namespaced || at.kind == "Namespace" {
            self.use_namespace(if is_namespaced { &namespace } else { &at.name }).await?;
        }
        // Our ingresses' classes are the same for every scenario, and stay.
        let is_shared = at.kind == "IngressClass" && &*manifest.file == compose::OURS;
        if !self.namespaces().contains(&at.namespace)
            && at.kind != "Namespace"
            && !is_shared
            && !self.unowned_objects.contains(&at)
        {
            self.hold_shared_names().await;
            let is_free = lab.kubernetes.find(&at).await?.is_none() || at.kind == "IngressClass";
            ensure!(is_free, "{at} belongs to the lab; a @serial scenario can patch it");
            self.unowned_objects.push(at.clone());
        }
        if let Some(server) = compose::point_at_pebble(&mut manifest.object) {
            self.notes.insert(format!("{at} was pointed at Pebble instead of {server}"));
        }
        let images = if at.kind == "CustomResourceDefinition" {
            Vec::new()
        } else {
            compose::use_loaded_images(&mut manifest.object)
        };
        try_join_all(images.iter().map(|image| lab.load_image(image))).await?;
        for host in compose::hosts(manifest) {
            self.claim_host(&host).await?;
        }
        if at.kind == "Pod" {
            let account = Reference::new("ServiceAccount", &at.namespace, "default");
            eventually("the namespace has its service account", TIMEOUT, async || lab.kubernetes.get(&account).await)
                .await?;
        }
        Ok(at)
    }

    /// A namespace that the lab lacks is made, labelled like the scenario's own, and removed with it.
    async fn use_namespace(&mut self, name: &str) -> Result<()> {
        if self.namespaces().iter().any(|own| own == name) {
            return Ok(());
        }
        self.hold_shared_names().await;
        let at = Reference::new("Namespace", "", name);
        if self.lab.kubernetes.find(&at).await?.is_none() {
            self.unowned_objects.push(at);
            self.label_namespace(&self.deployed.clone().unwrap_or_default()).await?;
        }
        Ok(())
    }

    async fn start_machines(&mut self, topology: &Topology) -> Result<()> {
        let mut new = Vec::new();
        for (name, machine) in &topology.machines {
            if !self.containers.contains(&self.container(name)) {
                new.push((name, self.new_container(name), machine));
            }
        }
        let scope = self.scope();
        let starts = new.iter().map(|(name, container, machine)| {
            self.lab.start_machine(&scope, self.host_name(name), container.clone(), machine)
        });
        let addresses = try_join_all(starts).await?;
        self.dns_targets.extend(
            new.into_iter().zip(addresses).map(|((name, ..), address)| (name.clone(), DnsTarget::Address(address))),
        );
        Ok(())
    }

    async fn publish_names(&mut self, topology: &Topology, manifests: &[Manifest]) -> Result<()> {
        let balancer = |name: &str, entrance: Entrance| {
            let service = manifests.iter().find(|manifest| manifest.kind() == "Service" && manifest.name() == name);
            let namespace = service.and_then(Manifest::namespace).filter(|namespace| *namespace != "default");
            DnsTarget::Balancer {
                scope: namespace.unwrap_or(self.variables.namespace()).to_owned(),
                name: name.to_owned(),
                entrance,
            }
        };
        let names = topology.ingresses().map(|ingress| &ingress.name).chain(topology.frontends.keys());
        self.dns_targets.extend(names.map(|name| (name.clone(), balancer(name, Entrance::Frontend))));
        if let Some(main) = topology.ingress.iter().map(|ingress| &ingress.name).chain(topology.frontends.keys()).next()
        {
            self.dns_targets.insert(String::new(), balancer(main, Entrance::Frontend));
            self.dns_targets.insert("private-endpoint".to_owned(), balancer(main, Entrance::PrivateEndpoint));
        }
        if let Some(vips) = &self.vips {
            let vips = [("", vips.addresses.ingress), ("ingress", vips.addresses.ingress), ("api", vips.addresses.api)];
            self.dns_targets.extend(vips.map(|(name, vip)| (name.to_owned(), DnsTarget::Address(vip))));
        }
        for node in topology
            .frontends
            .values()
            .flat_map(|frontend| &frontend.backends)
            .filter(|name| !topology.machines.contains_key(*name))
        {
            self.dns_targets.insert(node.clone(), DnsTarget::Address(self.lab.host(node).await?.address));
        }
        for (name, target) in &self.dns_targets {
            self.publish(&self.variables.host(if name.is_empty() { "*" } else { name }), None, target.clone()).await?;
        }
        Ok(())
    }
}
