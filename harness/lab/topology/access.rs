//! Which namespaces one of lblab's ingresses serves, and its rights in them.

use serde_json::{Value, json};

use super::{DEFAULT_CLASS, Ingress};

/// On a scenario's namespace, and on its other objects that are in none and that no other scenario could name.
pub const SCENARIO_LABEL: &str = "lblab.test/scenario";
pub(super) const ACCOUNT: &str = "lblab-ingress";
pub(super) const SCENARIO: &str = "${lab.namespace}";

/// `None` stands for all. With the default class that would take in the routes of other scenarios.
pub(super) fn served_namespaces(ingress: &Ingress) -> Option<Vec<&str>> {
    match ingress.namespace.as_deref().filter(|name| *name != "default") {
        None => Some(vec![SCENARIO]),
        Some(own) if ingress.class == DEFAULT_CLASS => Some(vec![SCENARIO, own]),
        Some(_) => None,
    }
}

/// Ingresses of one namespace have the same ones. They go to no other account, so a user's chart must bring its own.
pub(super) fn rights(ingress: &Ingress) -> Vec<Value> {
    let home = ingress.namespace.as_deref().unwrap_or(SCENARIO);
    let name = ingress.namespace.as_ref().map_or(ACCOUNT.to_owned(), |namespace| format!("{ACCOUNT}-of-{namespace}"));
    let binding = |kind: &str, role: &str, metadata: Value| {
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": metadata,
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "name": ACCOUNT, "namespace": home}],
        })
    };
    let everywhere = |role: &str| {
        let metadata = json!({"name": format!("{SCENARIO}-{role}-{home}"), "labels": {SCENARIO_LABEL: "true"}});
        binding("ClusterRoleBinding", role, metadata)
    };
    let within = |namespace: &&str| binding("RoleBinding", ROLE, json!({"name": name, "namespace": namespace}));
    let account =
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": ACCOUNT, "namespace": home}});
    let routes =
        served_namespaces(ingress).map_or_else(|| vec![everywhere(ROLE)], |served| served.iter().map(within).collect());
    [account, everywhere("lblab-ingress-classes")].into_iter().chain(routes).collect()
}

const ROLE: &str = "lblab-ingress";
