//! The way from an ingress to the solver of a running Challenge: what the solver asked for, and what there is.

use crate::objects::Manifest;
use crate::objects::cert_manager::IngressSolver;
use crate::objects::gateway::{Gateway, Listener};
use crate::objects::resources::{HttpRoute, Known};

pub struct SolverRoute {
    pub description: String,
    /// What it names does not exist, or has refused it.
    pub is_broken: bool,
}

impl SolverRoute {
    pub fn by_ingress(solver: &IngressSolver, classes: &[Manifest]) -> Self {
        let class = solver.ingress_class_name.as_ref().or(solver.class.as_ref());
        let is_missing = class.is_some_and(|class| classes.iter().all(|one| one.name() != class));
        let wanted = match (class, &solver.name) {
            (Some(class), _) if is_missing => format!("wants the ingress class \"{class}\", which does not exist"),
            (Some(class), _) => format!("wants the ingress class \"{class}\" to serve it on port 80"),
            (None, Some(name)) => format!("adds its path to the Ingress \"{name}\""),
            (None, None) => "names no ingress class, so it needs a default one".to_owned(),
        };
        let describe =
            |one: &Manifest| format!("{} ({})", one.name(), one.text("/spec/controller").unwrap_or_default());
        let description =
            format!("the solver {wanted}; the ingress classes are {}", joined(classes.iter().map(describe)));
        // The older field is an annotation, which a controller can follow with no such object.
        Self { description, is_broken: is_missing && solver.ingress_class_name.is_some() }
    }

    /// `route` is the one that cert-manager has made for the Challenge.
    pub fn by_gateway(route: &HttpRoute, gateways: &[&Gateway]) -> Self {
        let place = |one: &Gateway| format!("{}/{}", one.namespace().unwrap_or_default(), one.name());
        let (mut wanted, mut can_attach) = (Vec::new(), false);
        for parent in &route.spec.parent_refs {
            let at = format!("{}/{}", parent.namespace.as_deref().unwrap_or(route.namespace()), parent.name);
            let mut listeners = gateways.iter().filter(|one| place(one) == at).flat_map(|one| one.listeners());
            // The solver's other kinds of parent are not looked for.
            let is_missing = !listeners.any(|listener| parent.chooses(listener)) && parent.kind() == "Gateway";
            can_attach |= !is_missing;
            let listener =
                parent.section_name.as_ref().map_or("a listener".to_owned(), |name| format!("the listener \"{name}\""));
            let remark = if is_missing { ", which does not exist" } else { "" };
            wanted.push(format!("{listener} of the {} {at}{remark}", parent.kind()));
        }
        let verdicts = route.status.parents.iter().filter_map(|parent| parent.conditions.current("Accepted", None));
        let (accepted, refused): (Vec<_>, Vec<_>) = verdicts.partition(|one| one.status == "True");
        let reasons = refused.iter().map(|one| one.reason.as_deref().unwrap_or_default());
        let refusals: String = reasons.map(|reason| format!("; its route is refused as {reason}")).collect();
        let describe = |gateway: &&Gateway| {
            format!("{} with {}", place(gateway), joined(gateway.listeners().map(describe_listener)))
        };
        Self {
            description: format!(
                "the solver, in the namespace {}, wants {}{refusals}; the Gateways are {}",
                route.namespace(),
                joined(wanted.into_iter()),
                joined(gateways.iter().map(describe))
            ),
            is_broken: !can_attach || (accepted.is_empty() && !refused.is_empty()),
        }
    }
}

fn describe_listener(Listener { name, protocol, port, hostname, allowed_routes, .. }: &Listener) -> String {
    let host = hostname.as_ref().map(|host| format!(" for {host}")).unwrap_or_default();
    let from = allowed_routes.namespaces.from.as_deref().unwrap_or("Same");
    format!("\"{name}\" ({protocol} on {port}{host}, routes from {from})")
}

fn joined(parts: impl Iterator<Item = String>) -> String {
    parts.reduce(|all, next| format!("{all}, {next}")).unwrap_or_else(|| "none".to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::objects::Object;

    #[test]
    fn a_route_is_broken_only_if_no_parent_can_take_it() {
        let metadata = json!({"namespace": "edge", "name": "public"});
        let gateway = json!({"kind": "Gateway", "metadata": metadata, "spec": {"listeners": [{"name": "web"}]}});
        let gateway = Object::parse(Manifest::rendered("", gateway));
        let is_broken = |sections: &[&str], accepted: &[&str]| {
            let parent = |name| json!({"kind": "Gateway", "namespace": "edge", "name": "public", "sectionName": name});
            let verdict = |status| json!({"conditions": [{"type": "Accepted", "status": status}]});
            let (parents, verdicts): (Value, Value) =
                (sections.iter().map(parent).collect(), accepted.iter().map(verdict).collect());
            let route = json!({"metadata": {}, "spec": {"parentRefs": parents}, "status": {"parents": verdicts}});
            SolverRoute::by_gateway(&serde_json::from_value(route).unwrap(), &[gateway.gateway().unwrap()]).is_broken
        };
        assert!(is_broken(&["http"], &[]) && is_broken(&["web"], &["False"]));
        assert!(!is_broken(&["web"], &[]) && !is_broken(&["http", "web"], &["False", "True"]));
    }
}
