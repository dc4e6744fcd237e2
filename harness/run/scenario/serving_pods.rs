//! Which of the watched pods take traffic, from whom, and with which settings.

use anyhow::Result;
use k8s_openapi::api::core::v1::{Pod, PodSpec, Service};

use super::cluster::ClusterScenario;
use super::pod_causes::{Sender, ServingPod};
use super::pod_watch::{PodLife, WatchedPod};
use crate::check::{runs_an_ingress, shutdown_delay};
use crate::cloud::balancer::record::Snapshot;
use crate::objects::reference::{Query, Reference};
use crate::objects::resources::Known;
use crate::objects::{Index, Manifest, Object};

/// What the scenario has beside its pods.
struct PodContext<'a> {
    services: &'a [Service],
    snapshots: &'a [Snapshot],
    /// How many times as fast as the provider's the balancers' timers run.
    speed: u64,
    /// Of the streams.
    urls: &'a [&'a str],
    /// An ingress may have its settings there.
    config_maps: &'a [Object],
}

pub(super) async fn among(
    cluster: &ClusterScenario,
    watched: Vec<WatchedPod>,
    snapshots: &[Snapshot],
    urls: &[&str],
) -> Result<Vec<ServingPod>> {
    let (services, mut config_maps) = (cluster.list::<Service>().await?, Vec::new());
    for namespace in cluster.tenant.namespaces() {
        let found = cluster.lab().kubernetes.list(&Query::all("ConfigMap", Some(&namespace))).await?;
        config_maps.extend(found.into_iter().map(|object| Object::parse(Manifest::rendered(LIVE, object))));
    }
    let speed = cluster.deployed().and_then(|deployed| deployed.topology.cloud.speed).map_or(1, u32::from).into();
    let context = PodContext { services: &services, snapshots, speed, urls, config_maps: &config_maps };
    let mut pods: Vec<ServingPod> = watched.into_iter().filter_map(|watched| context.describe(watched)).collect();
    for pod in pods.iter_mut().filter(|pod| matches!(pod.sender, Sender::Balancer { .. })) {
        pod.min_ready_ms = min_ready_ms(cluster, &pod.life).await;
    }
    Ok(pods)
}

impl PodContext<'_> {
    /// `None` for a pod that no stream can reach, such as a hook's or a solver's.
    fn describe(&self, WatchedPod { life, pod }: WatchedPod) -> Option<ServingPod> {
        let spec = pod.spec.as_ref()?;
        let services: Vec<&Service> = self.services.iter().filter(|service| selects(service, &pod)).collect();
        let is_passing = life.owner.as_ref().is_some_and(|owner| ["Job", "Challenge"].contains(&&*owner.kind));
        if is_passing || (services.is_empty() && !is_on_its_node(spec)) {
            return None;
        }
        let object = Object::parse(Manifest::rendered(LIVE, serde_json::to_value(&pod).ok()?));
        let (workload, index) = (object.workload()?, Index::of(self.config_maps));
        let sender = self.sender(&services, spec);
        let grace = spec.termination_grace_period_seconds.unwrap_or(30);
        // No setting helps a pod that was deleted by force.
        let was_forced = pod.metadata.deletion_grace_period_seconds.is_some_and(|given| given < grace);
        let delay = shutdown_delay(workload, &index).filter(|_| !was_forced);
        Some(ServingPod {
            life,
            is_ingress: runs_an_ingress(workload, &index),
            is_dialled: !matches!(sender, Sender::Ingress),
            sender,
            shutdown_delay_ms: delay.and_then(|delay| delay.as_millis().try_into().ok()),
            grace_period_ms: milliseconds(grace),
            readiness_delay_ms: readiness_delay_ms(spec),
            min_ready_ms: None,
        })
    }

    fn sender(&self, services: &[&Service], pod: &PodSpec) -> Sender {
        let specs = || services.iter().filter_map(|service| Some((service.name(), service.spec.as_ref()?)));
        let local = specs().find(|(_, spec)| spec.external_traffic_policy.as_deref() == Some("Local"));
        if local.is_some() || is_on_its_node(pod) {
            let own = self.snapshots.iter().find(|snapshot| local.is_some_and(|(name, _)| name == snapshot.name));
            return by_probes(own.map_or(self.snapshots, std::slice::from_ref), self.speed)
                .unwrap_or(Sender::KubeProxy);
        }
        let is_exposed = specs().any(|(_, spec)| matches!(spec.type_.as_deref(), Some("LoadBalancer" | "NodePort")));
        let is_named = |service: &&Service| {
            self.urls.iter().any(|url| url.contains(&format!("//{}.{}.svc", service.name(), service.namespace())))
        };
        if is_exposed || services.iter().any(is_named) { Sender::KubeProxy } else { Sender::Ingress }
    }
}

/// The slowest of the balancers' probes. `None` if they have none.
fn by_probes(snapshots: &[Snapshot], speed: u64) -> Option<Sender> {
    let listeners = snapshots.iter().flat_map(|snapshot| &snapshot.plan.listeners);
    let times = listeners.filter_map(|listener| listener.probe.as_ref()).map(|probe| {
        let time = |count: u32| (probe.interval * if probe.answers_act_at_once { 1 } else { count }).as_millis() as u64;
        (time(probe.fall), time(probe.rise))
    });
    times.max().map(|(fall_ms, rise_ms)| Sender::Balancer { fall_ms, rise_ms, speed })
}

fn selects(service: &Service, pod: &Pod) -> bool {
    let selector = service.spec.as_ref().and_then(|spec| spec.selector.as_ref()).filter(|it| !it.is_empty());
    let has = |(key, value)| pod.metadata.labels.as_ref().is_some_and(|labels| labels.get(key) == Some(value));
    service.namespace() == pod.namespace() && selector.is_some_and(|selector| selector.iter().all(has))
}

/// Whether it listens on its node's own address.
fn is_on_its_node(spec: &PodSpec) -> bool {
    let mut ports = spec.containers.iter().flat_map(|container| container.ports.iter().flatten());
    spec.host_network == Some(true) || ports.any(|port| port.host_port.is_some())
}

/// A pod is ready when its last container is. A startup probe holds readiness back too.
fn readiness_delay_ms(spec: &PodSpec) -> Option<u64> {
    let probes = spec.containers.iter().flat_map(|one| one.readiness_probe.iter().chain(&one.startup_probe));
    probes.map(|probe| milliseconds(probe.initial_delay_seconds.unwrap_or_default().into())).max()
}

async fn min_ready_ms(cluster: &ClusterScenario, life: &PodLife) -> Option<u64> {
    let owner =
        life.owner.as_ref().filter(|owner| ["Deployment", "DaemonSet", "StatefulSet"].contains(&&*owner.kind))?;
    let workload =
        cluster.lab().kubernetes.get(&Reference::new(&owner.kind, &life.namespace, &owner.name)).await.ok()?;
    Some(milliseconds(workload["spec"]["minReadySeconds"].as_i64().unwrap_or_default()))
}

fn milliseconds(seconds: i64) -> u64 {
    u64::try_from(seconds).unwrap_or_default().saturating_mul(1000)
}

const LIVE: &str = "(the lab)";

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn describe(app: &str, container: Value) -> Option<ServingPod> {
        let spec = json!({"type": "LoadBalancer", "selector": {"app": "edge"}});
        let service = serde_json::from_value(json!({"metadata": {"name": "edge", "namespace": "a"}, "spec": spec}));
        let metadata = json!({"name": "edge-1", "namespace": "a", "labels": {"app": app}});
        let pod = serde_json::from_value(json!({"metadata": metadata, "spec": {"containers": [container]}})).unwrap();
        let context =
            PodContext { services: &[service.unwrap()], snapshots: &[], speed: 1, urls: &[], config_maps: &[] };
        context.describe(WatchedPod { life: PodLife::default(), pod })
    }

    #[test]
    fn traefiks_own_delay_adds_to_the_sleep_and_a_startup_probe_delays_readiness() {
        let web = "--entryPoints.web";
        let traefik = json!({
            "name": "traefik", "image": "traefik:v3.5.0", "lifecycle": {"preStop": {"sleep": {"seconds": 3}}},
            "args": [format!("{web}.address=:8000"), format!("{web}.transport.lifeCycle.requestAcceptGraceTimeout=8s")],
            "startupProbe": {"tcpSocket": {"port": 8000}, "initialDelaySeconds": 9},
        });
        let pod = describe("edge", traefik.clone()).unwrap();
        assert_eq!((pod.is_ingress, pod.shutdown_delay_ms, pod.readiness_delay_ms), (true, Some(11_000), Some(9000)));
        assert!(describe("unselected", traefik).is_none());
    }

    #[test]
    fn a_hook_that_cannot_be_read_may_be_a_delay() {
        let plain = describe("edge", json!({"name": "a", "image": "a"})).unwrap();
        assert_eq!((plain.is_ingress, plain.shutdown_delay_ms, plain.readiness_delay_ms), (false, Some(0), None));
        let hooked = json!({"name": "a", "image": "a", "lifecycle": {"preStop": {"exec": {"command": ["/drain"]}}}});
        assert_eq!(describe("edge", hooked).unwrap().shutdown_delay_ms, None);
    }
}
