//! The echo application in the place of an application, with its labels and ports.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::{Value, json};

use crate::lab::topology::echo::{STAYS_LABEL, config_for_ports};
use crate::net::addresses::Families;
use crate::objects::{Index, Workload};

pub struct StandIn {
    pub deployment: Value,
    /// Where it listens, if the application declares no port. They are those that its Services lead to.
    pub guessed_ports: Option<BTreeSet<i32>>,
}

impl StandIn {
    /// It passes the Pod Security Standard "restricted". It loses no request as it stops, so that no loss is its doing.
    pub fn of(workload: &Workload, index: &Index<'_>, families: Families) -> Self {
        let declared: Vec<_> =
            workload.container_ports().filter(|port| port.protocol.as_deref().is_none_or(|it| it == "TCP")).collect();
        let known: BTreeSet<i32> = declared.iter().map(|port| port.container_port).chain(probed(workload)).collect();
        let guessed_ports = known.is_empty().then(|| targets(workload, index));
        let ports = guessed_ports.clone().unwrap_or(known);
        let mut labels = json!(workload.pod().metadata.labels);
        let selector = workload.at(&["spec", "selector"]).cloned().unwrap_or(json!({"matchLabels": labels}));
        labels[STAYS_LABEL] = "true".into();

        let mut container = json!({
            "name": "echo", "image": "${lab.image.nginx}", "command": ["nginx", "-e", "stderr", "-c", "/etc/lblab/echo.conf"],
            "ports": Vec::from_iter(declared.iter().map(|it| json!({"name": it.name, "containerPort": it.container_port}))),
            "volumeMounts": [{"name": "files", "mountPath": "/etc/lblab"}, {"name": "tmp", "mountPath": "/tmp"}],
            "lifecycle": {"preStop": {"exec": {"command": ["sleep", "5"]}}},
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        });
        if let Some(port) = ports.first() {
            container["readinessProbe"] = json!({"tcpSocket": {"port": port}, "periodSeconds": 1, "timeoutSeconds": 5});
        }
        let file = json!({"path": "echo.conf", "fieldRef": {"fieldPath": format!("metadata.annotations['{CONFIG}']")}});
        let pod = json!({
            "containers": [container], "automountServiceAccountToken": false, "terminationGracePeriodSeconds": 6,
            "volumes": [{"name": "files", "downwardAPI": {"items": [file]}}, {"name": "tmp", "emptyDir": {}}],
            "securityContext": {
                "runAsNonRoot": true, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"},
                "sysctls": [{"name": "net.ipv4.ip_unprivileged_port_start", "value": "0"}],
            },
        });
        let config = config_for_ports(workload.name(), &ports, families);
        let mut deployment = json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": workload.name()},
            "spec": {
                "replicas": workload.spec.replicas.unwrap_or(1).min(1), "selector": selector,
                "template": {"metadata": {"labels": labels, "annotations": {CONFIG: config}}, "spec": pod},
            },
        });
        if let Some(namespace) = workload.namespace() {
            deployment["metadata"]["namespace"] = namespace.into();
        }
        // The API server refuses Recreate beside the fields that it would fill in for a rolling update.
        deployment["spec"]["strategy"] = match workload.text("/spec/strategy/type") {
            Some("Recreate") => json!({"type": "Recreate"}),
            _ => json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}),
        };
        Self { deployment, guessed_ports }
    }
}

/// A port that passes a probe is one on which the application listens.
fn probed(workload: &Workload) -> impl Iterator<Item = i32> {
    let probes = workload.containers().flat_map(|one| [&one.readiness_probe, &one.liveness_probe]).flatten();
    probes.filter_map(|probe| {
        number(probe.http_get.as_ref().map(|it| &it.port).or(probe.tcp_socket.as_ref().map(|it| &it.port))?)
    })
}

fn targets(workload: &Workload, index: &Index<'_>) -> BTreeSet<i32> {
    let services =
        index.services().filter(|one| index.selected_by(one).iter().any(|it| it.title() == workload.title()));
    let ports = services.flat_map(|service| service.spec.ports.iter().flatten());
    ports.filter_map(|port| port.target_port.as_ref().map_or(Some(port.port), number)).collect()
}

fn number(port: &IntOrString) -> Option<i32> {
    if let IntOrString::Int(number) = port { Some(*number) } else { None }
}

/// The pod's annotation that holds nginx's configuration.
const CONFIG: &str = "lblab.test/echo.conf";
