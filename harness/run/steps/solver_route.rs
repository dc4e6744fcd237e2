//! The way from an ingress to an HTTP-01 solver: what the solver asked for, and what there is.

use anyhow::Result;
use serde_json::Value;

use crate::lab::kubernetes::Kubernetes;
use crate::lab::topology::routes::GATEWAY_API;
use crate::lab::topology::{IngressKind, READY_LABEL};
use crate::objects::reference::Query;
use crate::objects::resources::{Challenge, Known};
use crate::run::scenario::ClusterScenario;
use crate::support::json::{items, text};

pub(super) struct SolverRoute {
    pub description: String,
    /// What it names does not exist, or has refused it.
    pub is_broken: bool,
}

impl SolverRoute {
    /// `None` for DNS-01.
    pub async fn of(cluster: &ClusterScenario, challenge: &Challenge) -> Result<Option<Self>> {
        let (kubernetes, solver) = (&cluster.lab().kubernetes, &challenge.spec.solver["http01"]);
        if solver["ingress"].is_object() {
            let classes = kubernetes.list(&Query::all("IngressClass", None)).await?;
            let mut route = Self::by_ingress(&solver["ingress"], &classes);
            let ingress = cluster.deployed().and_then(|deployed| deployed.topology.ingress.as_ref());
            if ingress.is_some_and(|ingress| ingress.kind == IngressKind::Direct) {
                route.description += "; the topology's ingress is of the kind direct, which serves no class";
            }
            return Ok(Some(route));
        }
        if !solver["gatewayHTTPRoute"].is_object() {
            return Ok(None);
        }
        let mut gateways = Vec::new();
        for namespace in cluster.tenant.namespaces() {
            gateways.extend(list(kubernetes, "Gateway", &namespace).await?);
        }
        let mut routes = list(kubernetes, "HTTPRoute", challenge.namespace()).await?;
        let is_its = |owner: &Value| owner["uid"].as_str() == challenge.metadata.uid.as_deref();
        routes.retain(|route| items(&route["metadata"]["ownerReferences"]).any(is_its));
        Ok(routes.first().map(|route| Self::by_gateway(route, &gateways)))
    }

    fn by_ingress(solver: &Value, classes: &[Value]) -> Self {
        let class = solver["ingressClassName"].as_str().or(solver["class"].as_str());
        let is_missing = class.is_some_and(|class| classes.iter().all(|one| one["metadata"]["name"] != class));
        let wanted = match (class, solver["name"].as_str()) {
            (Some(class), _) if is_missing => format!("wants the ingress class \"{class}\", which does not exist"),
            (Some(class), _) => format!("wants the ingress class \"{class}\" to serve it on port 80"),
            (None, Some(name)) => format!("adds its path to the Ingress \"{name}\""),
            (None, None) => "names no ingress class, so it needs a default one".to_owned(),
        };
        let describe =
            |one: &Value| format!("{} ({})", text(&one["metadata"]["name"]), text(&one["spec"]["controller"]));
        let description =
            format!("the solver {wanted}; the ingress classes are {}", joined(classes.iter().map(describe)));
        // The older field is an annotation, which a controller can follow with no such object.
        Self { description, is_broken: is_missing && solver["ingressClassName"].is_string() }
    }

    fn by_gateway(route: &Value, gateways: &[Value]) -> Self {
        let place = |one: &Value| format!("{}/{}", text(&one["metadata"]["namespace"]), text(&one["metadata"]["name"]));
        let (mut wanted, mut can_attach) = (Vec::new(), false);
        for parent in items(&route["spec"]["parentRefs"]) {
            let namespace = parent["namespace"].as_str().unwrap_or(text(&route["metadata"]["namespace"]));
            let (at, section) = (format!("{namespace}/{}", text(&parent["name"])), parent["sectionName"].as_str());
            let mut listeners =
                gateways.iter().filter(|one| place(one) == at).flat_map(|one| items(&one["spec"]["listeners"]));
            let exists = listeners.any(|listener| section.is_none_or(|name| listener["name"] == name));
            // The solver's other kinds of parent are not looked for.
            let is_missing = !exists && parent["kind"] == "Gateway";
            can_attach |= !is_missing;
            let listener = section.map_or("a listener".to_owned(), |name| format!("the listener \"{name}\""));
            let remark = if is_missing { ", which does not exist" } else { "" };
            wanted.push(format!("{listener} of the {} {at}{remark}", text(&parent["kind"])));
        }
        let verdicts = items(&route["status"]["parents"]).flat_map(|parent| items(&parent["conditions"]));
        let (accepted, refused): (Vec<_>, Vec<_>) =
            verdicts.filter(|one| one["type"] == "Accepted").partition(|one| one["status"] == "True");
        let refusals: String =
            refused.iter().map(|one| format!("; its route is refused as {}", text(&one["reason"]))).collect();
        let describe = |gateway: &Value| {
            format!("{} with {}", place(gateway), joined(items(&gateway["spec"]["listeners"]).map(describe_listener)))
        };
        let shown = gateways.iter().filter(|one| one["metadata"]["labels"][READY_LABEL].is_null());
        Self {
            description: format!(
                "the solver, in the namespace {}, wants {}{refusals}; the Gateways are {}",
                text(&route["metadata"]["namespace"]),
                joined(wanted.into_iter()),
                joined(shown.map(describe))
            ),
            is_broken: !can_attach || (accepted.is_empty() && !refused.is_empty()),
        }
    }
}

/// Whether the self check got an answer, and not from the solver.
pub(super) fn got_another_answer(challenge: &Challenge) -> bool {
    let reason = challenge.status.reason.as_deref().unwrap_or_default();
    reason.contains("wrong status code") || reason.contains("did not get expected response")
}

fn describe_listener(listener: &Value) -> String {
    let host = listener["hostname"].as_str().map(|host| format!(" for {host}")).unwrap_or_default();
    let from = listener["allowedRoutes"]["namespaces"]["from"].as_str().unwrap_or("Same");
    format!(
        "\"{}\" ({} on {}{host}, routes from {from})",
        text(&listener["name"]),
        text(&listener["protocol"]),
        listener["port"]
    )
}

async fn list(kubernetes: &Kubernetes, kind: &str, namespace: &str) -> Result<Vec<Value>> {
    kubernetes.list(&Query { api_version: Some(GATEWAY_API.to_owned()), ..Query::all(kind, Some(namespace)) }).await
}

fn joined(parts: impl Iterator<Item = String>) -> String {
    parts.reduce(|all, next| format!("{all}, {next}")).unwrap_or_else(|| "none".to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_route_is_broken_only_if_no_parent_can_take_it() {
        let gateway =
            json!({"metadata": {"namespace": "edge", "name": "public"}, "spec": {"listeners": [{"name": "web"}]}});
        let is_broken = |sections: &[&str], accepted: &[&str]| {
            let parent = |name| json!({"kind": "Gateway", "namespace": "edge", "name": "public", "sectionName": name});
            let verdict = |status| json!({"conditions": [{"type": "Accepted", "status": status}]});
            let (parents, verdicts): (Value, Value) =
                (sections.iter().map(parent).collect(), accepted.iter().map(verdict).collect());
            let route = json!({"spec": {"parentRefs": parents}, "status": {"parents": verdicts}});
            SolverRoute::by_gateway(&route, std::slice::from_ref(&gateway)).is_broken
        };
        assert!(is_broken(&["http"], &[]) && is_broken(&["web"], &["False"]));
        assert!(!is_broken(&["web"], &[]) && !is_broken(&["http", "web"], &["False", "True"]));
    }
}
