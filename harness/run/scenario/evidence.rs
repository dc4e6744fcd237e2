//! Why a scenario failed, as far as the lab can tell, and the files that let a person go further.

use std::path::Path;

use anyhow::Result;
use k8s_openapi::api::core::v1::{Event, Secret};
use serde_json::Value;

use super::cluster::ClusterScenario;
use super::crashes::Crashes;
use super::ground::Ground;
use super::logs::{About, PodLog};
use super::traffic_report::TrafficReport;
use super::world::World;
use super::{diagnosis, prediction};
use crate::check::{Hop, HostPath, Located, Report};
use crate::cloud::agent::command;
use crate::lab::add_ons::{cert_manager, metallb};
use crate::lab::docker;
use crate::lab::logs::{LogLine, LogReader};
use crate::net::pki::Chain;
use crate::objects::reference::Query;
use crate::objects::resources::Known;
use crate::support::{REDACTED, Secrets};

/// What the lab can tell of a failure.
pub struct Explanation {
    /// The broken hops, each with its cause, its evidence and its fix.
    pub diagnosis: Vec<String>,
    /// The last request's path, crashed containers, the probes' verdicts and the warnings.
    pub lines: Vec<String>,
}

pub async fn explain(world: &World, traffic: &TrafficReport) -> Explanation {
    let mut lines: Vec<String> = traffic.paths.last().map(|path| format!("path: {path}")).into_iter().collect();
    let host =
        world.traffic.last_exchange().and_then(|one| Some(one.url.parse::<http::Uri>().ok()?.host()?.to_owned()));
    let mut live = None;
    if let Ground::Cluster(cluster) = &world.ground {
        lines.extend(Crashes::in_scenario(&cluster.tenant).describe_all().await.unwrap_or_default());
        let read = diagnosis::of(cluster, host.as_slice()).await;
        live = read.inspect_err(|error| lines.push(format!("lblab explain gave no verdict: {error:#}"))).ok();
    }
    lines.extend(live.as_ref().zip(host).and_then(|(report, host)| unrouted_host(world, report, &host)));
    for snapshot in world.ground.snapshots().await.unwrap_or_default() {
        lines.push(format!("balancer \"{}\": {}", snapshot.name, snapshot.describe_health()));
    }
    for balancer in traffic.balancers.iter().filter(|balancer| !balancer.health.is_empty()) {
        let counts: Vec<String> =
            balancer.clients.iter().map(|(client, count)| format!("{count} ({client})")).collect();
        let counts = if counts.is_empty() { "none".to_owned() } else { counts.join(", ") };
        lines.push(format!("connections seen by \"{}\": {counts}", balancer.name));
    }
    let line = |command: &str, one: &Located| {
        format!("lblab {command}: {}[{}]: {}; fix: {}", one.severity, one.code, one.cause, one.fix)
    };
    // What was never deployed can only be predicted.
    let Some(report) = live.filter(|report| !report.services.is_empty() || !report.hosts.is_empty()) else {
        match prediction::of_scenario(world).await {
            Ok(report) => lines.extend(report.findings().map(|finding| line("check", finding))),
            Err(error) => lines.push(format!("lblab check gave no verdict: {error:#}")),
        }
        return Explanation { diagnosis: Vec::new(), lines };
    };
    lines.extend(report.findings().filter(|finding| !finding.breaks()).map(|finding| line("explain", finding)));
    let unknown = report.hosts.iter().filter(|path| path.errors().next().is_some());
    lines.extend(
        unknown
            .flat_map(HostPath::unknown_hops)
            .filter(|hop| hop.hop == Hop::Solver)
            .map(|hop| format!("the solver hop is unknown: {}", hop.detail)),
    );
    Explanation { diagnosis: diagnosis::describe_errors(&report), lines }
}

/// Adds the secret values of what programs have made in the scenario's namespaces.
pub async fn add_live_secrets(world: &World, secrets: &mut Secrets) {
    if let Ground::Cluster(cluster) = &world.ground {
        for kind in ["Secret", "Pod", "Deployment", "DaemonSet", "StatefulSet", "Job"] {
            list(cluster, kind).await.iter().for_each(|object| secrets.add_from(object));
        }
    }
}

/// Secrets are left out but for their certificates. What cannot be read is left out too.
pub async fn save(world: &World, secrets: &Secrets, folder: &Path) -> Result<()> {
    let balancers = serde_json::to_string_pretty(&world.ground.snapshots().await.unwrap_or_default())?;
    let mut files = vec![("balancers.json".to_owned(), balancers)];
    files.extend(CurrentChain::of(world).map(|chain| ("chain.pem".to_owned(), chain.pem.clone())));
    match &world.ground {
        Ground::Cluster(cluster) => files.extend(cluster_files(cluster).await),
        Ground::Loopback(loopback) => {
            files.extend(
                loopback
                    .backends
                    .iter()
                    .map(|backend| (format!("{}.log", backend.name), backend.log().unwrap_or_default())),
            );
        }
    }
    std::fs::create_dir_all(folder)?;
    files.iter().try_for_each(|(name, contents)| Ok(std::fs::write(folder.join(name), secrets.redact(contents))?))
}

/// The chain that steps speak of.
pub struct CurrentChain {
    pub pem: String,
    /// One that was only read has none.
    pub key_pem: Option<String>,
}

impl CurrentChain {
    pub fn of(world: &World) -> Option<&Self> {
        world.existing_state::<Option<Self>>()?.as_ref()
    }
}

/// As `kubectl describe` shows it.
pub fn describe_event(event: &Event) -> String {
    let [kind, reason, message] =
        [&event.type_, &event.reason, &event.message].map(|part| part.as_deref().unwrap_or_default());
    format!("{kind} {reason}: {message}")
}

fn unrouted_host(world: &World, report: &Report, host: &str) -> Option<String> {
    world.traffic.last_exchange().filter(|one| one.result.as_ref().is_ok_and(|it| it.status == 404))?;
    (!report.hosts.iter().any(|path| path.host == host && path.has(Hop::Route))).then(|| {
        format!(
            "no Ingress or route of the scenario names {host}. The step `the echo application is served as` makes \
             such a route"
        )
    })
}

async fn cluster_files(cluster: &ClusterScenario) -> Vec<(String, String)> {
    let mut objects = Vec::new();
    for kind in NAMESPACED_KINDS.split_whitespace() {
        objects.extend(list(cluster, kind).await.into_iter().map(presentable));
    }
    for kind in ["IngressClass", "GatewayClass", "ClusterIssuer"] {
        let all = cluster.lab().kubernetes.list(&Query::all(kind, None)).await.unwrap_or_default();
        objects.extend(all.into_iter().map(presentable));
    }
    let mut files = vec![
        ("objects.yaml".to_owned(), serde_saphyr::to_string_multiple(&objects).unwrap_or_default()),
        ("events.log".to_owned(), events(cluster).await.unwrap_or_default()),
        ("pods.log".to_owned(), pods_log(cluster, cluster.tenant.namespaces()).await.unwrap_or_default()),
        ("cert-manager.log".to_owned(), cert_manager_log(cluster).await.unwrap_or_default()),
    ];
    if cluster.lab().metallb.is_some() {
        let log = pods_log(cluster, vec![metallb::NAMESPACE.to_owned()]).await;
        files.push(("metallb.log".to_owned(), log.unwrap_or_default()));
    }
    let own = cluster.tenant.ledger.entries().containers.iter().cloned();
    for container in own.chain(["agent", "pebble", "lets-encrypt"].map(|part| cluster.lab().containers.name_of(part))) {
        files.push((format!("{container}.log"), docker::logs(&container, "300").await.unwrap_or_default()));
    }
    for controller in cluster.tenant.controllers.running() {
        let calls = controller.report(cluster.lab(), true).await.map(|report| report.calls).unwrap_or_default();
        files.push((
            format!("{}-api-calls.log", controller.container),
            calls.iter().map(|call| format!("{call}\n")).collect(),
        ));
    }
    for secret in cluster.list::<Secret>().await.unwrap_or_default() {
        let chain = secret.data.as_ref().and_then(|data| Chain::parse(&data.get("tls.crt")?.0).ok());
        files.extend(chain.map(|chain| (format!("{}.pem", secret.name()), chain.to_pem())));
    }
    files
}

async fn list(cluster: &ClusterScenario, kind: &str) -> Vec<Value> {
    let mut objects = Vec::new();
    for namespace in cluster.tenant.namespaces() {
        objects.extend(cluster.lab().kubernetes.list(&Query::all(kind, Some(&namespace))).await.unwrap_or_default());
    }
    objects
}

async fn events(cluster: &ClusterScenario) -> Result<String> {
    let line = |event: &Event| {
        let about = &event.involved_object;
        let [kind, name] = [&about.kind, &about.name].map(|part| part.as_deref().unwrap_or_default());
        let time = event.metadata.creation_timestamp.as_ref().map(|time| time.0.to_string()).unwrap_or_default();
        format!("{time} {kind}/{name} {}\n", describe_event(event))
    };
    let mut lines: Vec<String> = cluster.list::<Event>().await?.iter().map(line).collect();
    lines.sort();
    Ok(lines.concat())
}

async fn pods_log(cluster: &ClusterScenario, namespaces: Vec<String>) -> Result<String> {
    let (agent, since_ms, mut log) = (&cluster.lab().agent, cluster.started_ms, String::new());
    for namespace in namespaces {
        let pods = agent.call(command::PastPods { namespace: namespace.clone(), since_ms }).await?;
        let names: Vec<String> = pods.into_iter().filter_map(|pod| pod.name).collect();
        let take = |LogLine { pod, container, text }| append(&mut log, &format!("[{pod}/{container}] {text}"));
        LogReader::new(&namespace, since_ms).read(agent, &names, take).await?;
    }
    Ok(log)
}

async fn cert_manager_log(cluster: &ClusterScenario) -> Result<String> {
    let mut log = String::new();
    let take = |line: &str, about: About| {
        if about != About::AnotherScenario {
            append(&mut log, line);
        }
    };
    PodLog::new(cluster, (&cert_manager::controller()).into())?.read(take).await?;
    Ok(log)
}

fn append(log: &mut String, line: &str) {
    if log.len() < LARGEST_LOG {
        *log += line;
        *log += if log.len() + 1 < LARGEST_LOG { "\n" } else { "\n(the rest is left out)\n" };
    }
}

/// Any environment variable may be a password.
fn presentable(mut object: Value) -> Value {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.remove("managedFields");
    }
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
    hide_environment(&mut object);
    object
}

fn hide_environment(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(hide_environment),
        Value::Object(fields) => {
            for variable in fields.get_mut("env").and_then(Value::as_array_mut).into_iter().flatten() {
                if let Some(value) = variable.get_mut("value") {
                    *value = REDACTED.into();
                }
            }
            fields.values_mut().for_each(hide_environment);
        }
        _ => {}
    }
}

const NAMESPACED_KINDS: &str = "Service Ingress Gateway ListenerSet HTTPRoute GRPCRoute TLSRoute ReferenceGrant \
    Deployment DaemonSet StatefulSet Job PodDisruptionBudget Pod Issuer Certificate CertificateRequest Order Challenge";
const LARGEST_LOG: usize = 4 << 20;

#[cfg(test)]
mod tests {
    #[test]
    fn variables_do_not_reach_the_evidence() {
        let pod = serde_json::json!({"metadata": {}, "spec": {"containers": [{"env": [{"name": "DB", "value": "hunter2"}]}]}});
        assert!(!super::presentable(pod).to_string().contains("hunter2"));
    }
}
