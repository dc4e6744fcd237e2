//! What stands between a Certificate and its issuance: its own issuer, request, Order, Challenges and solver pods.

use std::collections::{HashMap, HashSet};
use std::fmt;

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;

use super::hold_up::{HoldUp, Progress};
use super::self_check::FreshFailures;
use crate::check::{Hop, HostPath};
use crate::lab::kubernetes::Kubernetes;
use crate::objects::pod_state;
use crate::objects::reference::Reference;
use crate::objects::resources::{
    AcmeState, Certificate, CertificateRequest, Challenge, Conditions, Issuer, Known, Order,
};
use crate::run::scenario::dead_end::DeadEnd;
use crate::run::scenario::workloads::has_api_server;
use crate::run::scenario::{ClusterScenario, World, diagnosis, settle};
use crate::support::wait::{eventually, hopeless, is_hopeless, require};

pub(super) struct Obstacles {
    pub progress: Progress,
    lines: Vec<String>,
    pub challenges: Vec<Challenge>,
    solvers: Vec<Pod>,
}

/// Follows an issuance from look to look.
#[derive(Default)]
pub(super) struct HoldUpObserver {
    failures: FreshFailures,
    hold_up: HoldUp,
    /// The reason of each pending Challenge's last failure. The Challenge's own is cleared after each look.
    reasons: HashMap<Reference, Option<String>>,
}

/// The Certificates that were found held up, with the time of the change after which that was seen.
#[derive(Default)]
struct HeldUp(HashSet<(Reference, u64)>);

/// Waits until each of the scenario's issuances has ended or is held up, and the ingress has the new certificates.
pub(super) async fn wait_until_at_rest(world: &mut World) -> Result<()> {
    if !world.ground.cluster().is_ok_and(|cluster| cluster.deployed().is_some() && has_api_server(cluster)) {
        return Ok(());
    }
    settle::for_controllers(world).await?;
    let mut held_up = world.state::<HeldUp>().0.clone();
    let (cluster, mut observers) = (world.ground.cluster()?, HashMap::<Reference, HoldUpObserver>::new());
    let look = async || {
        let mut verdict = Ok(());
        for certificate in cluster.list::<Certificate>().await?.iter().filter(|one| !one.is_done()) {
            let key = (certificate.reference(), world.change_began_ms);
            if held_up.contains(&key) {
                continue;
            }
            let observer = observers.entry(key.0.clone()).or_default();
            match observer.look(cluster, Obstacles::of(cluster, certificate).await?, |_| true).await {
                Ok(()) => drop(held_up.insert(key)),
                under_way => verdict = under_way,
            }
        }
        verdict
    };
    let at_rest = eventually("each issuance has ended or is held up", world.change_timeout, look).await;
    *world.state() = HeldUp(held_up);
    at_rest?;
    if observers.is_empty() { Ok(()) } else { settle::for_loaded_certificates(world).await }
}

impl HoldUpObserver {
    /// Succeeds once the looks so far show that such a cause holds the issuance up.
    pub async fn look(
        &mut self,
        cluster: &ClusterScenario,
        mut obstacles: Obstacles,
        has_cause: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let mut has_failed = false;
        for challenge in obstacles.challenges.iter_mut().filter(|one| one.status.state == AcmeState::Pending) {
            if self.failures.has_failed_again(&cluster.lab().kubernetes, challenge).await? {
                has_failed = true;
                self.reasons.insert(challenge.reference(), challenge.status.reason.clone());
            }
            challenge.status.reason = self.reasons.get(&challenge.reference()).cloned().flatten();
        }
        let seen = obstacles.describe(cluster, &has_cause).await?;
        require!(self.hold_up.observe(&obstacles.progress, has_cause(&seen), has_failed), "{seen}")
    }
}

impl Obstacles {
    pub async fn of(cluster: &ClusterScenario, certificate: &Certificate) -> Result<Self> {
        let kubernetes = &cluster.lab().kubernetes;
        let (namespace, status) = (certificate.namespace(), &certificate.status);
        let mut conditions = status.conditions.0.clone();
        conditions.retain(|one| {
            !one.is_older_than(certificate.metadata.generation) && (one.kind != "Ready" || one.status != "True")
        });
        let state =
            if conditions.is_empty() { "nothing under way".to_owned() } else { Conditions(conditions).to_string() };
        let mut lines = vec![format!("Certificate, revision {}: {state}", status.revision)];
        lines.extend(unready_issuer(kubernetes, certificate).await?);

        let next = (status.revision + 1).to_string();
        let is_next = |request: &CertificateRequest| {
            request.metadata.annotations.as_ref().and_then(|all| all.get("cert-manager.io/certificate-revision"))
                == Some(&next)
        };
        let mut requests = kubernetes.list_of::<CertificateRequest>(namespace).await?;
        requests.retain(|request| request.is_owned_by(certificate) && is_next(request));
        let unready: Vec<_> =
            requests.iter().filter(|request| !request.status.conditions.is_true("Ready", None)).collect();
        lines.extend(
            unready
                .iter()
                .map(|request| format!("CertificateRequest {}: {}", request.name(), request.status.conditions)),
        );

        let mut orders = owned_by::<Order>(kubernetes, &requests).await?;
        orders.retain(|order| order.status.state != AcmeState::Valid);
        lines.extend(orders.iter().map(|order| format!("Order {} is {}", order.name(), order.status)));
        let mut challenges = owned_by::<Challenge>(kubernetes, &orders).await?;
        challenges.retain(|challenge| challenge.status.state != AcmeState::Valid);
        let progress = Progress {
            revision: status.revision,
            requests: unready.iter().map(|request| request.name().to_owned()).collect(),
            orders: orders.iter().map(|order| (order.name().to_owned(), order.status.state)).collect(),
            challenges: challenges.iter().map(|one| (one.name().to_owned(), one.status.state)).collect(),
        };
        Ok(Self { progress, lines, solvers: owned_by(kubernetes, &challenges).await?, challenges })
    }

    /// As text. A self check that gets another answer does not say why, so the diagnosis is added if `is_enough` asks for more.
    pub async fn describe(&self, cluster: &ClusterScenario, is_enough: impl Fn(&str) -> bool) -> Result<String> {
        let seen = self.to_string();
        if is_enough(&seen) || !self.challenges.iter().any(Challenge::got_another_answer) {
            return Ok(seen);
        }
        let hosts: Vec<String> = self.challenges.iter().map(Challenge::host).collect();
        let report = diagnosis::of(cluster, &[]).await?;
        let errors = report.hosts.iter().filter(|path| hosts.contains(&path.host)).flat_map(HostPath::errors);
        let of_solver = errors.filter(|(hop, _)| hop.hop == Hop::Solver);
        let lines =
            of_solver.flat_map(|(hop, error)| [&error.cause].into_iter().chain(&hop.evidence).chain(&error.evidence));
        Ok(lines.fold(seen, |seen, line| format!("{seen}\n  {line}")))
    }
}

impl fmt::Display for Obstacles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let challenges = self.challenges.iter().map(|one| format!("Challenge {} is {}", one.spec.dns_name, one.status));
        let solvers = self.solvers.iter().map(|pod| format!("solver {}", pod_state::describe(pod)));
        let lines: Vec<String> = self.lines.iter().cloned().chain(challenges).chain(solvers).collect();
        f.write_str(&lines.join("\n  "))
    }
}

/// An error that ends the wait says what cert-manager has last reported.
pub(super) async fn ensure_no_dead_end(
    dead_end: &mut DeadEnd,
    cluster: &ClusterScenario,
    certificate: &Certificate,
) -> Result<()> {
    match dead_end.of_certificate(cluster, certificate).await {
        Err(end) if is_hopeless(&end) => {
            Err(hopeless(format!("{}\n{end}", Obstacles::of(cluster, certificate).await?)))
        }
        other => other,
    }
}

/// `None` for an external issuer, which says what is wrong on the request.
pub(super) fn issuer_of(certificate: &Certificate) -> Option<Reference> {
    let named = &certificate.spec.issuer_ref;
    let at = Reference::new(named.kind()?.into(), certificate.namespace(), &named.name);
    Some(Reference { api_version: Some(Issuer::API_VERSION.to_owned()), ..at })
}

async fn unready_issuer(kubernetes: &Kubernetes, certificate: &Certificate) -> Result<Option<String>> {
    let Some(at) = issuer_of(certificate) else { return Ok(None) };
    let Some(issuer) = kubernetes.find(&at).await? else {
        return Ok(Some(format!("{} {} does not exist", at.kind, at.name)));
    };
    let issuer: Issuer = serde_json::from_value(issuer)?;
    let (conditions, generation) = (&issuer.status.conditions, issuer.metadata.generation);
    let is_unready = conditions.current("Ready", generation).is_some_and(|ready| ready.status != "True");
    Ok(is_unready.then(|| format!("{} {}: {conditions}", at.kind, at.name)))
}

async fn owned_by<K: Known>(kubernetes: &Kubernetes, owners: &[impl Known]) -> Result<Vec<K>> {
    let Some(first) = owners.first() else { return Ok(Vec::new()) };
    let mut objects = kubernetes.list_of::<K>(first.namespace()).await?;
    objects.retain(|object| owners.iter().any(|owner| object.is_owned_by(owner)) && !object.is_terminating());
    Ok(objects)
}
