//! Follows LoadBalancer Services. It serves each as its provider's controller would, unless the real one does that.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;
use futures::StreamExt;
use k8s_openapi::api::core::v1::{self as core, Namespace};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::api::ListParams;
use kube::runtime::controller::Action;
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::{Controller, WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};

use super::account::Accounts;
use super::announcements;
use super::backends::{self, SERVICE_LABEL};
use super::cloud::{Cloud, Key};
use super::command::{DnsTarget, RecordKey, ResourceVersions};
use super::dns::Dns;
use super::hosts::Hosts;
use super::service_writer::{ServiceWriter, own_hostname, status_addresses, status_shows};
use crate::provider::service::{Node, Service, is_load_balancer};
use crate::provider::settings::Settings;
use crate::provider::{Built, Input, Provider, Status, families};

/// On a namespace, these choose the provider and its settings for the Services in it.
pub const PROVIDER_LABEL: &str = "lblab.test/provider";
pub const SETTINGS_ANNOTATION: &str = "lblab.test/cloud";

#[derive(Default)]
pub struct Progress(Mutex<HashMap<Key, Done>>);

#[derive(Clone)]
struct Done {
    versions: ResourceVersions,
    /// `None` after a failure, so that the retry is not skipped.
    settled: Option<Wanted>,
    failures: u32,
}

#[derive(Clone, PartialEq)]
struct Wanted {
    provider: Provider,
    settings: Settings,
    service: Service,
    nodes: Vec<Node>,
    pods: Vec<Node>,
}

struct Reconciler {
    client: Client,
    default_provider: Option<Provider>,
    nodes: Store<core::Node>,
    hosts: Arc<Hosts>,
    cloud: Arc<Cloud>,
    dns: Arc<Dns>,
    accounts: Arc<Accounts>,
    progress: Arc<Progress>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
struct Failed(anyhow::Error);

impl Progress {
    pub fn versions(&self, key: &Key) -> Option<ResourceVersions> {
        self.0.lock().unwrap().get(key).map(|done| done.versions.clone())
    }

    fn may_follow_pods(&self, key: &Key) -> bool {
        let done = self.0.lock().unwrap();
        done.get(key).and_then(|done| done.settled.as_ref()).is_none_or(|wanted| wanted.provider == Provider::Aws)
    }

    fn note(&self, key: Key, done: Done) {
        self.0.lock().unwrap().insert(key, done);
    }
}

pub async fn run(
    client: Client,
    default_provider: Option<Provider>,
    hosts: Arc<Hosts>,
    cloud: Arc<Cloud>,
    dns: Arc<Dns>,
    accounts: Arc<Accounts>,
    progress: Arc<Progress>,
) {
    let (nodes, writer) = reflector::store();
    let (changed, node_changes) = futures::channel::mpsc::unbounded();
    let node_events =
        watcher(Api::<core::Node>::all(client.clone()), watcher::Config::default()).backoff(Steady).reflect(writer);
    let follow_nodes = node_events.map(|_| Ok(())).forward(changed);

    let controller =
        Controller::new(Api::<core::Service>::all(client.clone()), watcher::Config::default()).trigger_backoff(Steady);
    let services = controller.store();
    let services_in = move |namespace: Namespace| {
        let inside =
            services.state().into_iter().filter(|service| service.metadata.namespace == namespace.metadata.name);
        inside.map(|service| ObjectRef::from_obj(&*service)).collect::<Vec<_>>()
    };
    let known = progress.clone();
    let service_of = move |slice: EndpointSlice| {
        let key = (slice.namespace()?, slice.labels().get(SERVICE_LABEL)?.clone());
        known.may_follow_pods(&key).then(|| ObjectRef::new(&key.1).within(&key.0))
    };
    let reconciler =
        Arc::new(Reconciler { client: client.clone(), default_provider, nodes, hosts, cloud, dns, accounts, progress });
    let reconciles = controller
        .watches(Api::all(client.clone()), watcher::Config::default(), services_in)
        .watches(Api::all(client), watcher::Config::default(), service_of)
        .reconcile_all_on(node_changes)
        .run(
            |service, reconciler| async move { reconciler.reconcile(&service).await.map_err(Failed) },
            |service, error, _| {
                eprintln!("Service {}: {error}", service.name_any());
                Action::requeue(Duration::from_secs(1))
            },
            reconciler,
        );
    let _ = tokio::join!(follow_nodes, reconciles.for_each(|_| std::future::ready(())));
}

/// No finalizer holds MetalLB's Services back for a last look, so their end is watched for.
pub async fn forget_deleted(client: Client, dns: Arc<Dns>) {
    let events = watcher(Api::<core::Service>::all(client), watcher::Config::default()).backoff(Steady);
    let forget = |event| {
        if let Ok(watcher::Event::<core::Service>::Delete(gone)) = event {
            dns.set_status(&(gone.namespace().unwrap_or_default(), gone.name_any()), Vec::new());
        }
        std::future::ready(())
    };
    events.for_each(forget).await;
}

impl Reconciler {
    async fn reconcile(&self, object: &core::Service) -> Result<Action> {
        let (key, writer) = (
            (object.namespace().unwrap_or_default(), object.name_any()),
            ServiceWriter { client: &self.client, object },
        );
        if !is_load_balancer(object) || object.metadata.deletion_timestamp.is_some() {
            return self.clean_up(&writer, &key).await;
        }
        let namespace = Api::<Namespace>::all(self.client.clone()).get(&key.0).await?;
        let named = namespace.labels().get(PROVIDER_LABEL).map(|name| Provider::from_str(name, true).ok());
        let Some(provider) = named.unwrap_or(self.default_provider) else { return Ok(Action::await_change()) };
        let settings = namespace.annotations().get(SETTINGS_ANNOTATION).map(|json| serde_json::from_str(json));
        let settings: Settings = settings.transpose()?.unwrap_or_default();
        let versions = ResourceVersions {
            service: object.resource_version().unwrap_or_default(),
            namespace: namespace.resource_version().unwrap_or_default(),
        };
        if provider == Provider::Metallb {
            self.follow_status(&key, object).await?;
            self.progress.note(key, Done { versions, settled: None, failures: 0 });
            return Ok(Action::await_change());
        }
        let Some(service) = Service::of(object) else { return self.clean_up(&writer, &key).await };
        if !provider.takes(&service) {
            self.progress.note(key, Done { versions, settled: None, failures: 0 });
            return Ok(Action::await_change());
        }
        if settings.real_controller && !self.accounts.has_judged(&key, &service) {
            return Ok(Action::requeue(Duration::from_millis(if self.accounts.has(&key.0) { 50 } else { 1000 })));
        }

        let wanted = self.wanted(&key, provider, settings, service).await?;
        let before = self.progress.0.lock().unwrap().get(&key).cloned();
        let is_settled = before.as_ref().is_some_and(|done| done.settled.as_ref() == Some(&wanted));
        if wanted.settings.real_controller {
            if !is_settled {
                let input = Input::new(&wanted.service, &wanted.nodes, &wanted.settings);
                writer.warn_of_gaps(&provider.build(&input).findings).await;
            }
            self.cloud.set_published(&key, |family| status_shows(object, family));
            self.progress.note(key, Done { versions, settled: Some(wanted), failures: 0 });
            return Ok(Action::await_change());
        }
        let failures = match is_settled || self.ensure(&writer, &key, &wanted).await? {
            true => 0,
            false => before.map_or(0, |done| done.failures) + 1,
        };
        self.progress.note(key, Done { versions, settled: (failures == 0).then_some(wanted), failures });
        // The service controller backs off from 5 s to 300 s.
        Ok(failures
            .checked_sub(1)
            .map_or(Action::await_change(), |retry| Action::requeue(Duration::from_secs((5 << retry.min(6)).min(300)))))
    }

    /// MetalLB serves the Service, and the lab only leads its names and its traffic to the addresses that it gets.
    async fn follow_status(&self, key: &Key, object: &core::Service) -> Result<()> {
        let (known, mut routed) = (self.dns.status(key), Vec::new());
        for address in status_addresses(object) {
            if known.contains(&address) || announcements::take_in(&self.hosts, address).await? {
                routed.push(address);
            }
        }
        self.dns.set_status(key, routed);
        Ok(())
    }

    async fn wanted(&self, key: &Key, provider: Provider, settings: Settings, mut service: Service) -> Result<Wanted> {
        self.nodes.wait_until_ready().await?;
        let known = self.nodes.state();
        let mut nodes: Vec<Node> = known
            .iter()
            .filter(|node| backends::gets_traffic(node))
            .filter_map(|node| backends::describe(node, &self.hosts))
            .collect();
        nodes.sort_by(|a, b| a.backend.name.cmp(&b.backend.name));
        let mut slices = Vec::new();
        if provider == Provider::Aws {
            let its_own = ListParams::default().labels(&format!("{SERVICE_LABEL}={}", key.1));
            slices = Api::<EndpointSlice>::namespaced(self.client.clone(), &key.0).list(&its_own).await?.items;
        }
        backends::resolve_target_ports(&mut service, &slices);
        Ok(Wanted { provider, settings, service, nodes, pods: backends::ready_pods(&slices) })
    }

    /// Whether the provider accepted the Service. If not, the status stays as it was.
    async fn ensure(&self, writer: &ServiceWriter<'_>, key: &Key, wanted: &Wanted) -> Result<bool> {
        writer.set_finalizer(true).await?;
        writer.tell("EnsuringLoadBalancer", "Ensuring load balancer").await;
        let Wanted { provider, settings, service, nodes, pods } = wanted;
        if nodes.is_empty() {
            writer.warn("UnAvailableLoadBalancer", "There are no available nodes for LoadBalancer").await;
        }
        let (previous, certificates) = (self.cloud.resource(key), self.cloud.certificate_names(&key.0));
        let input =
            Input { service, nodes, pods, previous: previous.as_ref(), certificates: Some(&certificates), settings };
        let Built { outcome, effects, findings } = provider.build(&input);
        writer.warn_of_gaps(&findings).await;
        for (reason, message) in &effects.warnings {
            writer.warn(reason, message).await;
        }
        let mut failure =
            outcome.as_ref().err().filter(|_| !effects.is_left_alone).map(|refusal| refusal.cause.clone());
        let (plan, status) = match outcome {
            Ok(provisioned) => (Some(provisioned.plan), Some(provisioned.status)),
            Err(_) => (effects.resource.as_ref().map(|resource| resource.plan(&input)), None),
        };
        if let Some(plan) = plan.map(|plan| families::in_a_lab(plan, service, settings)) {
            let families = plan.families;
            match self.cloud.apply(key, effects.resource, plan).await {
                Ok(address) => {
                    if status == Some(Status::OwnHostname) {
                        let target = DnsTarget::Addresses(vec![address.into()]);
                        self.dns.set(&key.0, RecordKey::everywhere(own_hostname(address)), target);
                    }
                    writer.publish(address, families, &effects.write_back, status.as_ref()).await?;
                    status.iter().for_each(|status| self.cloud.set_published(key, |family| status.shows(family)));
                }
                Err(error) => failure = failure.or(Some(format!("{error:#}"))),
            }
        }
        match &failure {
            None => writer.tell("EnsuredLoadBalancer", "Ensured load balancer").await,
            Some(cause) => {
                let message = format!("Error syncing load balancer: failed to ensure load balancer: {cause}");
                writer.warn("SyncLoadBalancerFailed", &message).await;
            }
        }
        Ok(failure.is_none())
    }

    async fn clean_up(&self, writer: &ServiceWriter<'_>, key: &Key) -> Result<Action> {
        self.progress.0.lock().unwrap().remove(key);
        self.dns.set_status(key, Vec::new());
        if !writer.has_finalizer() {
            return Ok(Action::await_change());
        }
        // A real controller does it itself, unless its scenario ends first.
        if self.accounts.has(&key.0) {
            return Ok(Action::requeue(Duration::from_secs(1)));
        }
        writer.tell("DeletingLoadBalancer", "Deleting load balancer").await;
        self.cloud.delete(key).await?;
        writer.tell("DeletedLoadBalancer", "Deleted load balancer").await;
        writer.set_finalizer(false).await.map(|()| Action::await_change())
    }
}

/// Scenarios restart the API server, and the default back-off would leave the cloud deaf for long after.
pub(super) struct Steady;

impl Iterator for Steady {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        Some(Duration::from_millis(500))
    }
}

impl kube::runtime::utils::Backoff for Steady {
    fn reset(&mut self) {}
}
