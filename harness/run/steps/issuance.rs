//! What stands between a Certificate and its issuance: its own issuer, request, Order, Challenges and solver pods.

use std::collections::HashMap;
use std::fmt;

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;

use super::hold_up::Progress;
use super::solver_route::{got_another_answer, solver_route};
use crate::check::SolverRoute;
use crate::lab::kubernetes::Kubernetes;
use crate::objects::pod_state;
use crate::objects::reference::{Query, Reference};
use crate::objects::resources::{
    AcmeState, Certificate, CertificateRequest, Challenge, Conditions, Issuer, Known, Order,
};
use crate::run::scenario::ClusterScenario;

pub(super) struct Obstacles {
    pub progress: Progress,
    lines: Vec<String>,
    pub challenges: Vec<Challenge>,
    /// By the Challenge's name.
    routes: HashMap<String, SolverRoute>,
    solvers: Vec<Pod>,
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
        let mut routes = HashMap::new();
        for challenge in &challenges {
            routes.extend(solver_route(cluster, challenge).await?.map(|route| (challenge.name().to_owned(), route)));
        }
        Ok(Self { progress, lines, routes, solvers: owned_by(kubernetes, &challenges).await?, challenges })
    }
}

impl fmt::Display for Obstacles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let challenges = self.challenges.iter().map(|one| format!("Challenge {} is {}", one.spec.dns_name, one.status));
        let solvers = self.solvers.iter().map(|pod| format!("solver {}", pod_state::describe(pod)));
        // Where the self check does not even reach an ingress, a sound route would only mislead.
        let routes = self.challenges.iter().filter_map(|challenge| {
            let route = self.routes.get(challenge.name())?;
            (route.is_broken || got_another_answer(challenge)).then(|| route.description.clone())
        });
        let lines: Vec<String> = self.lines.iter().cloned().chain(challenges).chain(solvers).chain(routes).collect();
        f.write_str(&lines.join("\n  "))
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
        let mut others = Vec::new();
        for kind in ["Issuer", "ClusterIssuer"] {
            let all = kubernetes.list_metadata(&Query { kind: kind.to_owned(), name: None, ..(&at).into() }).await?;
            others.extend(all.into_iter().filter_map(|one| Some(format!("{kind} {}", one.name?))));
        }
        let others = if others.is_empty() { "no other".to_owned() } else { others.join(", ") };
        return Ok(Some(format!("{} {} does not exist; there is {others}", at.kind, at.name)));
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
