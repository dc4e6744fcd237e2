//! Ends a wait once the scenario's diagnosis is of a kind that no waiting mends.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;

use super::cluster::ClusterScenario;
use super::diagnosis;
use crate::check::{Hop, HostPath, Located, may_recover};
use crate::cloud::agent::command::Vantage;
use crate::cloud::balancer::record::CHALLENGE_PATH;
use crate::net::client::Request;
use crate::objects::pod_state;
use crate::objects::resources::{AcmeState, Certificate, Challenge, Known};
use crate::provider::Code;
use crate::support::wait::{Timer, dead_end, may_end_early};

pub struct DeadEnd {
    /// `None` if the wait is to run to its end.
    next_look: Option<Timer>,
    /// How many looks in a row have found a cause.
    sightings: usize,
}

impl DeadEnd {
    pub fn within(timeout: Duration) -> Self {
        Self { next_look: may_end_early(timeout).then(|| Timer::started(PAUSE)), sightings: 0 }
    }

    /// Call it at each look that finds the Certificate unfinished. Its error ends the wait.
    pub async fn of_certificate(&mut self, cluster: &ClusterScenario, certificate: &Certificate) -> Result<()> {
        self.look(cluster, async || blocks_issuance(cluster, certificate).await).await
    }

    /// Call it whenever a request for the host has failed.
    pub async fn of_host(&mut self, cluster: &ClusterScenario, host: &str, from: &Vantage) -> Result<()> {
        let stops_requests = |hop: Hop, error: &Located| match error.code {
            Code::ProxyHairpin => *from != Vantage::Outside,
            Code::ProxyUntrusted => false,
            code => hop <= Hop::Secret || code == Code::HostNotCovered,
        };
        self.look(cluster, async || lasting_error(cluster, &[host.to_owned()], stops_requests).await).await
    }

    async fn look(
        &mut self,
        cluster: &ClusterScenario,
        cause: impl AsyncFnOnce() -> Result<Option<String>>,
    ) -> Result<()> {
        if self.next_look.is_none_or(|pause| !pause.has_elapsed()) {
            return Ok(());
        }
        self.next_look = Some(Timer::started(PAUSE));
        let sightings = std::mem::take(&mut self.sightings) + 1;
        // It may be the solver, the ingress, or an operator that has yet to make the issuer.
        if cluster.list::<Pod>().await?.iter().any(pod_state::is_starting) {
            return Ok(());
        }
        match cause().await? {
            Some(cause) if sightings == SIGHTINGS => return Err(dead_end(cause)),
            Some(_) => self.sightings = sightings,
            None => {}
        }
        Ok(())
    }
}

async fn blocks_issuance(cluster: &ClusterScenario, certificate: &Certificate) -> Result<Option<String>> {
    let (names, generation) = (&certificate.spec.dns_names, certificate.metadata.generation);
    // cert-manager's next try comes after an hour.
    if let Some(failure) =
        certificate.status.conditions.current("Issuing", generation).filter(|it| it.status == "False")
    {
        return Ok(Some(failure.to_string()));
    }
    let challenges = cluster.lab().kubernetes.list_of::<Challenge>(certificate.namespace()).await?;
    let is_stuck = |one: &&Challenge| {
        let is_pending = one.status.state == AcmeState::Pending && one.status.reason.is_some() && !one.is_terminating();
        is_pending && names.contains(&one.host()) && one.spec.solver.http01.is_some()
    };
    let mut has_failed_request = false;
    // A Challenge's reason stays while a later check is passing, so lblab asks for itself.
    for challenge in challenges.iter().filter(is_stuck) {
        let url = format!("http://{}{CHALLENGE_PATH}{}", challenge.spec.dns_name, challenge.spec.token);
        let request = Request { follow_redirects: true, ..Request::get(url, Duration::from_secs(1)) };
        match cluster.lab().agent.fetch(cluster.lab().cert_manager.pod_vantage().await?, request).await?.result {
            // A server error is what an ingress says while it has the route, and not yet the solver's endpoint.
            Ok(response) if response.status >= 500 || response.body.starts_with(&challenge.spec.token) => {}
            Ok(_) if challenge.got_another_answer() => return Ok(Some(challenge.status.to_string())),
            _ => has_failed_request = true,
        }
    }
    let holds_up = |hop: Hop, error: &Located| {
        hop >= Hop::Certificate || (has_failed_request && hop <= Hop::Ingress && error.code != Code::ProxyUntrusted)
    };
    lasting_error(cluster, names, holds_up).await
}

/// The broken hops of the first of these hosts that has an error which matters, and which cannot recover.
async fn lasting_error(
    cluster: &ClusterScenario,
    hosts: &[String],
    matters: impl Fn(Hop, &Located) -> bool,
) -> Result<Option<String>> {
    let report = diagnosis::of(cluster, hosts).await?;
    // The lab keeps names out of DNS while a balancer starts.
    let is_lasting = |code: Code| !may_recover(code) && (code != Code::DnsMissing || !cluster.holds_back_names());
    let is_stuck = |path: &&HostPath| {
        hosts.contains(&path.host)
            && path.errors().any(|(hop, error)| is_lasting(error.code) && matters(hop.hop, error))
    };
    if report.services.len() == 1 && report.hosts.iter().all(|path| !hosts.contains(&path.host)) {
        // No route names the host, and it can lead only to this balancer.
        let is_in_the_way = |error: &&Located| {
            let hop = Hop::of(error.code).filter(|hop| Hop::WAY_IN.contains(hop));
            error.breaks() && is_lasting(error.code) && hop.is_some_and(|hop| matters(hop, error))
        };
        return Ok(report.services[0].findings.iter().find(is_in_the_way).map(|error| error.cause.clone()));
    }
    Ok(report.hosts.iter().find(is_stuck).map(HostPath::headline))
}

/// A look reads the whole scenario. So a cause ends a wait after 16 to 24 s, which is longer than controllers take.
const PAUSE: Duration = Duration::from_secs(8);
const SIGHTINGS: usize = 3;
