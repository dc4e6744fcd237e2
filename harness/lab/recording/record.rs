//! Puts generated Services through a real controller in a lab, one at a time, and takes down its answers.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use fastrand::Rng;
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::{LoadBalancerIngress, Service, ServiceSpec};
use serde_json::{Value, json};

use super::format::{Answer, CERTIFICATES, Case, Setup, Step, compact, whole_key};
use super::generate::{self, Draft};
use super::values::Scope;
use crate::cloud::agent::command::{self, ServiceEvent};
use crate::cloud::agent::{PROVIDER_LABEL, SETTINGS_ANNOTATION};
use crate::lab::Lab;
use crate::lab::cloud_controller::{CloudController, Executable, NamedProgram};
use crate::net::addresses::FRONTENDS;
use crate::net::pki::mint::{Flaw, KeyType, mint};
use crate::objects::reference::Reference;
use crate::provider::Provider;
use crate::provider::digitalocean::ID_ANNOTATION;
use crate::support::wait::{eventually, require};

/// Services that share a controller and its settings.
struct Batch<'a> {
    lab: &'a Lab,
    provider: Provider,
    controller: CloudController,
}

/// A step, before its events are known.
struct Taken {
    version: u64,
    step: Step,
}

/// The recording's text, with at least `count` Services.
pub async fn record(lab: &Lab, program: &NamedProgram, count: usize, seed: u64) -> Result<String> {
    let batches = (0..count.div_ceil(BATCH)).map(|number| record_batch(lab, program, number, seed));
    let cases: Vec<Vec<Case>> = futures::stream::iter(batches).buffered(4).try_collect().await?;
    cases.iter().flatten().map(|case| Ok(serde_json::to_string(case)? + "\n")).collect()
}

async fn record_batch(lab: &Lab, program: &NamedProgram, number: usize, seed: u64) -> Result<Vec<Case>> {
    let scope = Scope::of(program.provider, program.version);
    let (provider, setup) = (program.provider, generate::setup(&scope, number));
    let controller = CloudController::new(lab, &format!("record-{:07x}", fastrand::u32(..1 << 28)));
    let batch = Batch { lab, provider, controller };
    batch.open(program, &setup).await?;
    let mut rng = Rng::with_seed(seed + number as u64);
    let mut services = Vec::new();
    for name in (0..BATCH).map(|index| format!("service-{index}")) {
        let drafts = generate::drafts(&scope, &mut rng);
        services.push((batch.follow(&name, &drafts).await.with_context(|| format!("{drafts:?}"))?, name));
    }
    // Warnings take another way than verdicts, and may come after them.
    let events = batch.controller.report(lab, true).await?.events;
    batch.close().await?;
    let case =
        |(taken, name): (Vec<Taken>, String)| Case { setup: setup.clone(), steps: with_events(taken, &name, &events) };
    Ok(services.into_iter().map(case).collect())
}

impl Batch<'_> {
    async fn open(&self, program: &NamedProgram, setup: &Setup) -> Result<()> {
        let scope = &self.controller.namespace;
        let mut settings = setup.settings(program.version);
        settings.real_controller = true;
        let annotations = json!({SETTINGS_ANNOTATION: serde_json::to_string(&settings)?});
        let metadata = json!({"name": scope, "labels": {PROVIDER_LABEL: self.provider}, "annotations": annotations});
        self.lab.kubernetes.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})).await?;
        for id in CERTIFICATES.map(str::to_owned) {
            let identity = mint(Flaw::None, KeyType::Ecdsa, std::slice::from_ref(&id))?;
            self.lab.agent.call(command::StoreCertificate { scope: scope.clone(), id, identity }).await?;
        }
        self.controller
            .start(self.lab, self.provider, &settings, &Executable::File(program.path.clone()), TIMEOUT)
            .await
    }

    async fn close(&self) -> Result<()> {
        self.controller.ensure_sound(self.lab).await?;
        self.controller.stop(self.lab).await?;
        self.lab.agent.call(command::Release { scope: self.controller.namespace.clone() }).await?;
        self.lab.docker.remove_container(&self.controller.holder).await
    }

    async fn follow(&self, name: &str, drafts: &[Draft]) -> Result<Vec<Taken>> {
        let (kubernetes, at) = (&self.lab.kubernetes, Reference::new("Service", &self.controller.namespace, name));
        let (mut taken, mut before) = (Vec::new(), None);
        for draft in drafts {
            let live: Option<Service> = kubernetes.find(&at).await?.map(serde_json::from_value).transpose()?;
            let admitted: Service = serde_json::from_value(self.write(&at, draft, before.replace(draft)).await?)?;
            // An edit that changes nothing gets no answer.
            if live.is_some_and(|live| {
                live.spec == admitted.spec && live.metadata.annotations == admitted.metadata.annotations
            }) {
                continue;
            }
            self.controller.wait_until_synced(self.lab, name, TIMEOUT).await?;
            let version = admitted.metadata.resource_version.as_deref().unwrap_or_default().parse()?;
            taken.push(Taken { version, step: self.step(&at, admitted).await? });
        }
        kubernetes.delete(&at).await?;
        // A controller may refuse to delete what it refused to make. Its finalizer then has to go by hand.
        let gone = async || require!(kubernetes.find(&at).await?.is_none(), "it is still there");
        if eventually(&format!("{at} is gone"), Duration::from_secs(3), gone).await.is_err() {
            let bare = json!({"metadata": {"annotations": null}});
            crate::lab::kubernetes::unless_gone(kubernetes.patch(&at, bare).await)?;
            eventually(&format!("{at} is gone"), TIMEOUT, gone).await?;
        }
        Ok(taken)
    }

    /// An edit leaves alone what the controller has written, and answers with the Service as it was stored.
    async fn write(&self, at: &Reference, draft: &Draft, before: Option<&Draft>) -> Result<Value> {
        let key = |name: &String| whole_key(self.provider.annotations().0, name);
        let dropped = before
            .iter()
            .flat_map(|before| before.annotations.keys())
            .filter(|name| !draft.annotations.contains_key(*name));
        let changed = draft
            .annotations
            .iter()
            .filter(|(name, value)| before.is_none_or(|old| old.annotations.get(*name) != Some(value)));
        let annotations: Value = dropped
            .map(|name| (key(name), Value::Null))
            .chain(changed.map(|(name, value)| (key(name), json!(value))))
            .collect();
        let metadata = json!({"name": at.name, "namespace": at.namespace, "annotations": annotations});
        let mut object = json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": draft.spec});
        if before.is_some_and(|before| before.spec["ports"] == draft.spec["ports"]) {
            object["spec"].as_object_mut().context("a spec is an object")?.remove("ports");
        }
        if before.is_some() {
            self.lab.kubernetes.merge(at, &object).await
        } else {
            self.lab.kubernetes.create(&object).await
        }
    }

    async fn step(&self, at: &Reference, admitted: Service) -> Result<Step> {
        let now: Service = self.lab.kubernetes.get_as(at).await?;
        let call = command::ReadResource { scope: self.controller.namespace.clone(), name: at.name.clone() };
        let resource = compact(self.lab.agent.call(call).await?.as_ref());
        let short = |annotations: Option<BTreeMap<String, String>>| -> BTreeMap<String, String> {
            let prefix = self.provider.annotations().0;
            annotations
                .into_iter()
                .flatten()
                .map(|(key, value)| (key.trim_start_matches(prefix).to_owned(), value))
                .collect()
        };
        let (mut annotations, mut written) = (short(admitted.metadata.annotations), short(now.metadata.annotations));
        written.retain(|name, value| annotations.get(name) != Some(value));
        let written_back =
            written.into_iter().map(|(name, value)| (name.clone(), (name != ID_ANNOTATION).then_some(value))).collect();
        // The id follows from the address, which differs from run to run.
        annotations
            .entry(ID_ANNOTATION.to_owned())
            .and_modify(|id| *id = id.replace(|one: char| one.is_ascii_digit(), "0"));
        let entries = now.status.and_then(|status| status.load_balancer?.ingress).unwrap_or_default();
        let answer =
            Answer { resource, status: entries.iter().map(describe).collect(), written_back, ..Answer::default() };
        Ok(Step { annotations, spec: essentials(admitted.spec.unwrap_or_default()), answer })
    }
}

fn with_events(taken: Vec<Taken>, service: &str, events: &[ServiceEvent]) -> Vec<Step> {
    let ends: Vec<u64> = taken.iter().skip(1).map(|next| next.version).chain([u64::MAX]).collect();
    let own = events.iter().filter(|event| event.service == service);
    let own: Vec<&ServiceEvent> = own.take_while(|event| event.reason != "DeletingLoadBalancer").collect();
    let complete = |(Taken { version, mut step }, end): (Taken, u64)| {
        let events = || own.iter().filter(|event| (version..end).contains(&event.version));
        let verdict = events().rfind(|event| event.is_verdict()).filter(|event| event.is_warning);
        let words = |event: &&ServiceEvent| {
            event.message.rsplit("ensure load balancer: ").next().unwrap_or_default().chars().take(300).collect()
        };
        step.answer.refusal = verdict.map(words);
        let warnings = events().filter(|event| event.is_warning && !event.is_verdict());
        step.answer.warnings = warnings.map(|event| event.reason.clone()).collect();
        step
    };
    taken.into_iter().zip(ends).map(complete).collect()
}

fn describe(entry: &LoadBalancerIngress) -> String {
    let Some(address) = entry.ip.as_ref().and_then(|address| address.parse().ok()) else {
        return entry.hostname.clone().unwrap_or_default();
    };
    let kind = match address {
        IpAddr::V6(_) => "IPv6".to_owned(),
        IpAddr::V4(own) if FRONTENDS.contains(&own) && own.octets()[3] < 128 => "IPv4".to_owned(),
        IpAddr::V4(own) if FRONTENDS.contains(&own) || own.is_private() => "private".to_owned(),
        IpAddr::V4(added) => added.to_string(),
    };
    format!("{kind} {}", entry.ip_mode.as_deref().unwrap_or_default())
}

fn essentials(spec: ServiceSpec) -> ServiceSpec {
    let ports = spec.ports.map(|ports| {
        ports.into_iter().map(|port| k8s_openapi::api::core::v1::ServicePort { target_port: None, ..port }).collect()
    });
    ServiceSpec {
        type_: spec.type_,
        ports,
        external_traffic_policy: spec.external_traffic_policy,
        health_check_node_port: spec.health_check_node_port,
        load_balancer_source_ranges: spec.load_balancer_source_ranges,
        session_affinity: spec.session_affinity.filter(|affinity| affinity != "None"),
        allocate_load_balancer_node_ports: spec.allocate_load_balancer_node_ports.filter(|allocates| !allocates),
        ..ServiceSpec::default()
    }
}

const BATCH: usize = 25;
const TIMEOUT: Duration = Duration::from_mins(2);
