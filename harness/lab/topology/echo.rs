//! The manifests of the echo application.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::render::{config_map, deployment, with_ipv6_lines};
use crate::net::addresses::{Families, Family};

/// The name of the echo application's objects.
pub const ECHO: &str = "echo";
pub(super) const UDP_PORT: u16 = 7;
/// A drain leaves such pods in place. With one replica they would lose requests, whatever the ingress did.
pub const STAYS_LABEL: &str = "lblab.test/stays";

/// The echo application's ConfigMap and Deployment.
pub fn echo_workload(image: &str, families: Families) -> [Value; 2] {
    let container = json!({
        "name": ECHO,
        "image": image,
        "command": ["nginx", "-c", "/etc/lblab/echo.conf"],
        "ports": [{"name": "http", "containerPort": 80}],
        "volumeMounts": [{"name": "files", "mountPath": "/etc/lblab"}],
    });
    // A scenario that scales it wants it to outlive a node.
    let apart = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": ECHO}}});
    let preferred = json!([{"weight": 100, "podAffinityTerm": apart}]);
    let affinity = json!({"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}});
    let pod = json!({"containers": [container], "automountServiceAccountToken": false, "affinity": affinity});
    let mut workload = deployment(ECHO, pod);
    workload["spec"]["template"]["metadata"]["labels"][STAYS_LABEL] = "true".into();
    let config = with_ipv6_lines(include_str!("echo.conf"), families.has(Family::V6));
    [config_map("echo-files", json!({"echo.conf": config})), workload]
}

/// The configuration of an echo application that stands in for another. It needs no root, and it says whose place it has.
pub(super) fn config_for_ports(application: &str, ports: &BTreeSet<i32>, families: Families) -> String {
    let (http, _) = include_str!("echo.conf").split_once("stream {").expect("it is a constant");
    let listen: String =
        ports.iter().map(|port| format!("    listen {port};\n    #ipv6 listen [::]:{port};\n")).collect();
    let folders =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|it| format!("  {it}_temp_path /tmp/{it};\n"));
    let name = application.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.', "-");
    let all = Vec::from_iter(ports.iter().map(i32::to_string)).join(" ");
    let config = http
        .replace("    listen 80;\n    #ipv6 listen [::]:80;\n", &listen)
        .replace("  access_log off;\n", &format!("  access_log off;\n{}", folders.concat()))
        .replace("\\nhost: ", &format!("\\napplication: {name}\\nport: $server_port\\nports: {all}\\nhost: "));
    with_ipv6_lines(&config, families.has(Family::V6))
}

pub(super) fn application(families: Families) -> Vec<Value> {
    let spec = json!({"selector": {"app": ECHO}, "ports": [{"port": 80}]});
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": ECHO}, "spec": spec});
    echo_workload("${lab.image.nginx}", families).into_iter().chain([service]).collect()
}
