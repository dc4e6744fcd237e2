//! Tells an issuance that no waiting will finish from one that is under way.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;

use super::issuance::{self, Obstacles};
use super::solver_route::{got_another_answer, solver_route};
use crate::cloud::balancer::record::CHALLENGE_PATH;
use crate::net::client::Request;
use crate::objects::pod_state;
use crate::objects::resources::{AcmeState, Certificate, Challenge, Known};
use crate::run::scenario::ClusterScenario;
use crate::support::wait::{Persistence, Timer, dead_end, may_end_early};

pub(super) struct DeadEnd {
    /// `None` if the wait is to run to its end.
    next_look: Option<Timer>,
    cause: Persistence,
}

impl DeadEnd {
    pub fn within(timeout: Duration) -> Self {
        Self { next_look: may_end_early(timeout).then(|| Timer::started(2 * PAUSE)), cause: Persistence::default() }
    }

    /// Call it at each look that finds the Certificate unfinished. Its error ends the wait.
    pub async fn ensure_not_reached(&mut self, cluster: &ClusterScenario, certificate: &Certificate) -> Result<()> {
        if self.next_look.is_none_or(|pause| !pause.has_elapsed()) {
            return Ok(());
        }
        self.next_look = Some(Timer::started(PAUSE));
        if !is_blocked(cluster, certificate).await? {
            self.cause = Persistence::default();
        } else if self.cause.has_persisted() {
            return Err(dead_end(Obstacles::of(cluster, certificate).await?));
        }
        Ok(())
    }
}

async fn is_blocked(cluster: &ClusterScenario, certificate: &Certificate) -> Result<bool> {
    let (kubernetes, conditions) = (&cluster.lab().kubernetes, &certificate.status.conditions);
    // cert-manager's next try comes after an hour.
    let has_failed =
        conditions.current("Issuing", certificate.metadata.generation).is_some_and(|it| it.status == "False");
    let lacks_issuer = match issuance::issuer_of(certificate) {
        Some(at) => kubernetes.find(&at).await?.is_none(),
        None => false,
    };
    if has_failed || lacks_issuer {
        return Ok(!has_starting_pod(cluster).await?);
    }
    for challenge in kubernetes.list_of::<Challenge>(certificate.namespace()).await? {
        let is_its = certificate.spec.dns_names.contains(&challenge.host()) && !challenge.is_terminating();
        if is_its && challenge.status.state == AcmeState::Pending && is_unserved(cluster, &challenge).await? {
            return Ok(!has_starting_pod(cluster).await?);
        }
    }
    Ok(false)
}

/// The Challenge's reason stays while a later check is passing, so lblab asks for itself.
async fn is_unserved(cluster: &ClusterScenario, challenge: &Challenge) -> Result<bool> {
    if challenge.status.reason.is_none() {
        return Ok(false);
    }
    if !got_another_answer(challenge) {
        return Ok(solver_route(cluster, challenge).await?.is_some_and(|route| route.is_broken));
    }
    let url = format!("http://{}{CHALLENGE_PATH}{}", challenge.spec.dns_name, challenge.spec.token);
    let request = Request { follow_redirects: true, ..Request::get(url, Duration::from_secs(1)) };
    let exchange = cluster.lab().agent.fetch(cluster.lab().cert_manager.pod_vantage().await?, request).await?;
    // A server error is what an ingress says while it has the route, and not yet the solver's endpoint.
    Ok(exchange.result.is_ok_and(|response| response.status < 500 && !response.body.starts_with(&challenge.spec.token)))
}

/// It may be the solver, the ingress, or an operator that has yet to make the issuer.
async fn has_starting_pod(cluster: &ClusterScenario) -> Result<bool> {
    Ok(cluster.list::<Pod>().await?.iter().any(pod_state::is_starting))
}

/// Each look takes several lists.
const PAUSE: Duration = Duration::from_secs(2);
