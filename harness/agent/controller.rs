//! The cloud controller: it follows LoadBalancer Services, and writes status and events as their provider would.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::ValueEnum;
use futures::StreamExt;
use k8s_openapi::api::core::v1::{self as core, Event, Namespace};
use kube::api::{Patch, PatchParams, PostParams};
use kube::runtime::controller::Action;
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::{Controller, WatchStreamExt, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::{Value, json};

use super::cloud::{Cloud, Key};
use super::command::{DnsTarget, ResourceVersions};
use super::dns::Dns;
use crate::provider::plan::Backend;
use crate::provider::service::{Node, Service};
use crate::provider::settings::Settings;
use crate::provider::{Code, Input, Provider, Provisioned, Status};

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
}

struct Reconciler {
    client: Client,
    default_provider: Option<Provider>,
    nodes: Store<core::Node>,
    cloud: Arc<Cloud>,
    dns: Arc<Dns>,
    progress: Arc<Progress>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
struct Failed(anyhow::Error);

impl Progress {
    pub fn versions(&self, key: &Key) -> Option<ResourceVersions> {
        self.0.lock().unwrap().get(key).map(|done| done.versions.clone())
    }
}

pub async fn run(
    client: Client,
    default_provider: Option<Provider>,
    cloud: Arc<Cloud>,
    dns: Arc<Dns>,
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
    let reconciler = Arc::new(Reconciler { client: client.clone(), default_provider, nodes, cloud, dns, progress });
    let reconciles = controller
        .watches(Api::all(client), watcher::Config::default(), services_in)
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

impl Reconciler {
    async fn reconcile(&self, object: &core::Service) -> Result<Action> {
        let key = (object.namespace().unwrap_or_default(), object.name_any());
        let Some(service) = Service::of(object).filter(|_| object.metadata.deletion_timestamp.is_none()) else {
            return self.clean_up(object, &key).await;
        };
        let namespace = Api::<Namespace>::all(self.client.clone()).get(&key.0).await?;
        let named = namespace.labels().get(PROVIDER_LABEL).map(|name| Provider::from_str(name, true).ok());
        let Some(provider) = named.unwrap_or(self.default_provider) else { return Ok(Action::await_change()) };
        let settings =
            namespace.annotations().get(SETTINGS_ANNOTATION).map(|json| serde_json::from_str(json)).transpose()?;
        self.nodes.wait_until_ready().await?;
        let mut nodes: Vec<Node> = self.nodes.state().iter().filter_map(|node| as_backend(node)).collect();
        nodes.sort_by(|a, b| a.backend.name.cmp(&b.backend.name));

        let wanted = Wanted { provider, settings: settings.unwrap_or_default(), service, nodes };
        let before = self.progress.0.lock().unwrap().get(&key).cloned();
        let is_settled = before.as_ref().is_some_and(|done| done.settled.as_ref() == Some(&wanted));
        let failures = match is_settled || self.ensure(object, &key, &wanted).await? {
            true => 0,
            false => before.map_or(0, |done| done.failures) + 1,
        };
        let versions = ResourceVersions {
            service: object.resource_version().unwrap_or_default(),
            namespace: namespace.resource_version().unwrap_or_default(),
        };
        self.progress
            .0
            .lock()
            .unwrap()
            .insert(key, Done { versions, settled: (failures == 0).then_some(wanted), failures });
        // The service controller backs off from 5 s to 300 s.
        Ok(failures
            .checked_sub(1)
            .map_or(Action::await_change(), |retry| Action::requeue(Duration::from_secs((5 << retry.min(6)).min(300)))))
    }

    /// Whether the provider accepted the Service. If not, the balancer and the status stay as they were.
    async fn ensure(&self, object: &core::Service, key: &Key, wanted: &Wanted) -> Result<bool> {
        if !object.finalizers().iter().any(|name| name == BALANCER_FINALIZER) {
            self.services(key)
                .patch(
                    &key.1,
                    &PatchParams::default(),
                    &Patch::Strategic(json!({"metadata": {"finalizers": [BALANCER_FINALIZER]}})),
                )
                .await?;
        }
        self.tell(object, "Normal", "EnsuringLoadBalancer", "Ensuring load balancer").await;
        let Wanted { provider, settings, service, nodes } = wanted;
        if nodes.is_empty() {
            self.tell(object, "Warning", "UnAvailableLoadBalancer", "There are no available nodes for LoadBalancer")
                .await;
        }
        let previous = self.cloud.plan(key).await;
        let (built, findings) = provider.build(&Input { service, nodes, previous: previous.as_ref(), settings });
        // The real controllers keep quiet about the other findings, and so does this one.
        for finding in findings.iter().filter(|finding| finding.code == Code::NotSimulated) {
            self.tell(object, "Warning", "NotSimulated", &finding.cause).await;
        }
        let applied = match built {
            Ok(provisioned) => {
                self.cloud.apply(key, provisioned.plan.clone()).await.map(|address| (address, provisioned))
            }
            Err(refusal) => Err(anyhow!(refusal.cause)),
        };
        match applied {
            Ok((address, provisioned)) => self.publish(key, address, provisioned).await?,
            Err(error) => {
                self.tell(
                    object,
                    "Warning",
                    "SyncLoadBalancerFailed",
                    &format!("Error syncing load balancer: {error:#}"),
                )
                .await;
                return Ok(false);
            }
        }
        self.tell(object, "Normal", "EnsuredLoadBalancer", "Ensured load balancer").await;
        Ok(true)
    }

    async fn publish(&self, key: &Key, address: Ipv4Addr, provisioned: Provisioned) -> Result<()> {
        let id = format!("lb-{}", address.to_string().replace('.', "-"));
        let entry = match provisioned.status {
            Status::Address(None) => json!({"ip": address}),
            Status::Address(Some(mode)) => json!({"ip": address, "ipMode": mode}),
            Status::Hostname(name) => json!({"hostname": name}),
            Status::OwnHostname => {
                let name = format!("{id}.cloud.test");
                self.dns.set(&key.0, &name, None, DnsTarget::Address(address));
                json!({"hostname": name})
            }
        };
        let annotations: serde_json::Map<_, _> = provisioned
            .write_back
            .into_iter()
            .map(|(name, value)| (name, value.unwrap_or(id.clone()).into()))
            .collect();
        self.write_status(
            key,
            json!({"metadata": {"annotations": annotations}, "status": {"loadBalancer": {"ingress": [entry]}}}),
        )
        .await
    }

    async fn clean_up(&self, object: &core::Service, key: &Key) -> Result<Action> {
        if object.finalizers().iter().any(|name| name == BALANCER_FINALIZER) {
            self.cloud.delete(key).await?;
            self.progress.0.lock().unwrap().remove(key);
            self.tell(object, "Normal", "DeletedLoadBalancer", "Deleted load balancer").await;
            let patch = json!({"metadata": {"$deleteFromPrimitiveList/finalizers": [BALANCER_FINALIZER]}});
            self.services(key).patch(&key.1, &PatchParams::default(), &Patch::Strategic(patch)).await?;
        }
        Ok(Action::await_change())
    }

    async fn write_status(&self, key: &Key, patch: Value) -> Result<()> {
        self.services(key)
            .patch_status(&key.1, &PatchParams::default(), &Patch::Merge(patch))
            .await
            .map(drop)
            .context("cannot write the status")
    }

    async fn tell(&self, object: &core::Service, kind: &str, reason: &str, message: &str) {
        let mut event = Event {
            involved_object: object.object_ref(&()),
            type_: Some(kind.to_owned()),
            reason: Some(reason.to_owned()),
            message: Some(message.to_owned()),
            reporting_component: Some("service-controller".to_owned()),
            ..Event::default()
        };
        event.metadata.generate_name = Some(format!("{}.", object.name_any()));
        let events = Api::<Event>::namespaced(self.client.clone(), &object.namespace().unwrap_or_default());
        // A namespace that is being deleted takes no more events.
        let _ = events.create(&PostParams::default(), &event).await;
    }

    fn services(&self, key: &Key) -> Api<core::Service> {
        Api::namespaced(self.client.clone(), &key.0)
    }
}

fn as_backend(node: &core::Node) -> Option<Node> {
    let is_leaving =
        node.spec.as_ref()?.taints.iter().flatten().any(|taint| taint.key == "ToBeDeletedByClusterAutoscaler");
    if is_leaving || node.labels().contains_key("node.kubernetes.io/exclude-from-external-load-balancers") {
        return None;
    }
    let address = node
        .status
        .as_ref()?
        .addresses
        .iter()
        .flatten()
        .find(|address| address.type_ == "InternalIP")?
        .address
        .parse()
        .ok()?;
    let name = node.labels().get("lblab.test/node").cloned().unwrap_or_else(|| node.name_any());
    Some(Node { backend: Backend { name, address, only_port: None }, labels: node.labels().clone() })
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

pub const BALANCER_FINALIZER: &str = "service.kubernetes.io/load-balancer-cleanup";
