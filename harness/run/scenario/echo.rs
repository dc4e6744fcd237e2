//! Whose echo application a scenario's Service `echo` leads to.

use std::net::IpAddr;

use serde_json::{Value, json};

use super::changes::ObjectChange;
use crate::lab::topology::{ECHO, IngressKind, Topology, echo_workload};
use crate::net::addresses::{Families, Family};
use crate::objects::Manifest;

/// Lint chooses. A scenario that could tell the difference has its own.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Echo {
    Own,
    #[default]
    Shared,
}

impl Echo {
    /// Users' objects may select its pods, and a direct Service does.
    pub fn for_topology(topology: &Topology) -> Self {
        let is_direct = topology.ingresses().any(|ingress| ingress.kind == IngressKind::Direct);
        if is_direct || topology.repository.is_some() || !topology.manifests.is_empty() || !topology.charts.is_empty() {
            Self::Own
        } else {
            Self::Shared
        }
    }

    /// For a step's line or a cell of its table, which may name one of its objects, or any object of their kinds.
    pub fn for_words(text: &str) -> Self {
        let kinds = ["Pod", "Deployment", "ReplicaSet", "Service", "Endpoints", "EndpointSlice", "ConfigMap", "Event"];
        let means_any = |kind: &&str| ["a", "an"].iter().any(|article| text.contains(&format!("{article} {kind}")));
        if text.replace("the echo application", "").contains(ECHO) || kinds.iter().any(means_any) {
            Self::Own
        } else {
            Self::Shared
        }
    }
}

/// Takes the application's workload out of the changes, and its selector out of its Service. `true` if it was there.
pub(super) fn leave_out(changes: &mut Vec<ObjectChange>) -> bool {
    let (workload, count) = (echo_workload("", Families::V4), changes.len());
    let is_part = |one: &Manifest| {
        workload.iter().any(|part| part["kind"] == one.kind() && part["metadata"]["name"] == one.name())
    };
    changes.retain(|change| !is_part(&change.after));
    for change in changes.iter_mut().filter(|change| (change.after.kind(), change.after.name()) == ("Service", ECHO)) {
        change.after.object["spec"]["selector"] = Value::Null;
    }
    changes.len() < count
}

/// For a Service that has no selector.
pub(super) fn endpoints(namespace: &str, service: &str, address: IpAddr, port: u16) -> Value {
    let labels = json!({"kubernetes.io/service-name": service, "endpointslice.kubernetes.io/managed-by": "lblab"});
    json!({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "metadata": {"name": service, "namespace": namespace, "labels": labels},
        "addressType": Family::of(address), "ports": [{"name": "", "port": port}],
        "endpoints": [{"addresses": [address], "conditions": {"ready": true, "serving": true}}],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_that_could_see_the_application_gets_its_own() {
        for line in [r#"I scale the Deployment "echo" to 0"#, "a Pod does not exist", "an EndpointSlice has nothing"] {
            assert_eq!(Echo::for_words(line), Echo::Own, "{line}");
        }
        for line in [r#"the echo application is served as "a""#, r#"a pod requests "http://a/""#, r#"the Service "x""#]
        {
            assert_eq!(Echo::for_words(line), Echo::Shared, "{line}");
        }
    }
}
