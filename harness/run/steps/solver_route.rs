//! Reads from a lab what lies between the ingress and a Challenge's solver.

use anyhow::Result;

use crate::check::SolverRoute;
use crate::lab::topology::routes::GATEWAY_API;
use crate::lab::topology::{IngressKind, READY_LABEL};
use crate::objects::gateway::Gateway;
use crate::objects::reference::Query;
use crate::objects::resources::{Challenge, HttpRoute, Known};
use crate::objects::{Manifest, Object};
use crate::run::scenario::ClusterScenario;

/// `None` for DNS-01, and until cert-manager has made the route.
pub(super) async fn solver_route(cluster: &ClusterScenario, challenge: &Challenge) -> Result<Option<SolverRoute>> {
    let Some(http01) = &challenge.spec.solver.http01 else { return Ok(None) };
    if http01.gateway_route.is_none() {
        let mut route =
            SolverRoute::by_ingress(&http01.ingress, &list(cluster, Query::all("IngressClass", None)).await?);
        let ingress = cluster.deployed().and_then(|deployed| deployed.topology.ingress.as_ref());
        if ingress.is_some_and(|ingress| ingress.kind == IngressKind::Direct) {
            route.description += "; the topology's ingress is of the kind direct, which serves no class";
        }
        return Ok(Some(route));
    }
    let mut objects = Vec::new();
    for namespace in cluster.tenant.namespaces() {
        let query = Query { api_version: Some(GATEWAY_API.to_owned()), ..Query::all("Gateway", Some(&namespace)) };
        objects.extend(list(cluster, query).await?.into_iter().map(Object::parse));
    }
    let is_the_users = |gateway: &&Gateway| gateway.metadata.label(READY_LABEL).is_none();
    let gateways: Vec<&Gateway> = objects.iter().filter_map(Object::gateway).filter(is_the_users).collect();
    let routes: Vec<HttpRoute> = cluster.lab().kubernetes.list_of(challenge.namespace()).await?;
    Ok(routes.iter().find(|route| route.is_owned_by(challenge)).map(|route| SolverRoute::by_gateway(route, &gateways)))
}

/// Whether the self check got an answer, and not from the solver.
pub(super) fn got_another_answer(challenge: &Challenge) -> bool {
    let reason = challenge.status.reason.as_deref().unwrap_or_default();
    reason.contains("wrong status code") || reason.contains("did not get expected response")
}

async fn list(cluster: &ClusterScenario, query: Query) -> Result<Vec<Manifest>> {
    let objects = cluster.lab().kubernetes.list(&query).await?;
    Ok(objects.into_iter().map(|object| Manifest::rendered("(the lab)", object)).collect())
}
