//! The manifests of lblab's own ingresses.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{ECHO, Ingress, IngressKind, NamedPort, PortSpec, Topology, access, echo, routes, traefik};
use crate::check::CONFIG_MAP_ANNOTATION;
use crate::net::pki::mint::{Flaw, Identity, KeyType, mint};

/// Their `${lab.…}` variables are still to be filled in.
pub fn render(topology: &Topology) -> Vec<Value> {
    let ours: Vec<&Ingress> = topology.ingresses().filter(|ingress| ingress.kind != IngressKind::Own).collect();
    let mut objects = if ours.is_empty() { Vec::new() } else { echo::application(topology.cluster.families()) };
    for ingress in ours {
        let mut own = Vec::new();
        if topology.baremetal.is_none() {
            own.push(service(ingress));
        }
        if ingress.kind != IngressKind::Direct {
            objects.extend(access::rights(ingress));
            objects.extend(routes::class(ingress));
            objects.extend(traefik::ready_route(ingress));
            own.extend(routes::gateway(ingress, traefik::web_port(ingress)));
            own.extend(controller(ingress, topology));
        }
        for object in own.iter_mut().filter(|_| ingress.namespace.is_some()) {
            object["metadata"]["namespace"] = json!(ingress.namespace);
        }
        objects.extend(own);
    }
    objects
}

fn service(ingress: &Ingress) -> Value {
    let is_direct = ingress.kind == IngressKind::Direct;
    let port = |name: NamedPort, number: u16, spec: &PortSpec| {
        let target = if is_direct { NamedPort::Http } else { spec.target_port.unwrap_or(name) };
        let mut port = json!({"name": name, "port": number, "targetPort": target});
        if let Some(protocol) = &spec.app_protocol {
            port["appProtocol"] = protocol.as_str().into();
        }
        port
    };
    let spec = &ingress.service;
    let mut ports = vec![port(NamedPort::Http, 80, &spec.http), port(NamedPort::Https, 443, &spec.https)];
    ports.extend(ingress.http3.then(|| json!({"name": "http3", "protocol": "UDP", "port": 443, "targetPort": 443})));
    let echoing = |number| json!({"name": "udp", "protocol": "UDP", "port": number, "targetPort": echo::UDP_PORT});
    ports.extend(spec.udp_port.map(echoing));
    let mut service = json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": ingress.name},
        "spec": {
            "type": "LoadBalancer",
            "selector": {"app": if is_direct { ECHO } else { &ingress.name }},
            "externalTrafficPolicy": spec.external_traffic_policy,
            "loadBalancerSourceRanges": spec.load_balancer_source_ranges,
            "ports": ports,
        },
    });
    if let Some(policy) = spec.ip_family_policy {
        service["spec"]["ipFamilyPolicy"] = json!(policy);
    }
    service
}

fn controller(ingress: &Ingress, topology: &Topology) -> Vec<Value> {
    let name = &ingress.name;
    let mut files = json!({"traefik.yaml": include_str!("traefik.yaml"), "default.pem": DEFAULT_IDENTITY.chain_pem, "default.key": DEFAULT_IDENTITY.key_pem});
    let mut objects = Vec::new();
    let mut containers =
        vec![traefik::container(ingress, topology.baremetal.as_ref().map(|_| topology.cluster.families()))];
    if ingress.kind == IngressKind::Nginx {
        let switch =
            ingress.config.use_proxy_protocol.iter().map(|value| (PROXY_KEY.to_owned(), Value::from(value.as_str())));
        objects.push(config_map(name, Value::Object(switch.collect())));
        objects.push(config_map(&format!("{name}-defaults"), json!({PROXY_KEY: "false"})));
        let mut config = with_ipv6_lines(include_str!("nginx.conf"), topology.has_ipv6_clients(ingress));
        if ingress.redirect_to_https {
            config = config.replace("#redirect ", "");
        }
        files["nginx-true.conf"] = config.replace("@PROXY@", " proxy_protocol").into();
        files["nginx-false.conf"] = config.replace("@PROXY@", "").into();
        containers.insert(0, nginx(name));
    }
    objects.push(config_map(&format!("{name}-files"), files));
    for container in containers.iter_mut().filter(|_| ingress.shutdown_delay_seconds > 0) {
        container["lifecycle"] = json!({"preStop": {"sleep": {"seconds": ingress.shutdown_delay_seconds}}});
    }

    let mut workload = deployment(name, json!({"containers": containers, "serviceAccountName": access::ACCOUNT}));
    let spec = &mut workload["spec"];
    let replicas =
        topology.baremetal.as_ref().map_or(ingress.replicas.into(), |baremetal| baremetal.ingress_nodes.len());
    (spec["replicas"], spec["minReadySeconds"]) = (replicas.into(), ingress.min_ready_seconds.into());
    if replicas > 1 || topology.baremetal.is_some() {
        let apart = json!([{"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": name}}}]);
        spec["strategy"] = json!({"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}});
        spec["template"]["spec"]["affinity"]["podAntiAffinity"][REQUIRED] = apart;
    }
    if ingress.kind == IngressKind::Nginx {
        // nginx reads the switch when it starts, so a change of it rolls the pods.
        let switch = ingress.config.use_proxy_protocol.as_deref().unwrap_or("false");
        spec["template"]["metadata"]["annotations"] =
            json!({CONFIG_MAP_ANNOTATION: name, "lblab.test/use-proxy-protocol": switch});
        if topology.has_ipv6_clients(ingress) {
            spec["template"]["metadata"]["annotations"]["lblab.test/ipv6"] = "true".into();
        }
    }
    let pod = &mut spec["template"]["spec"];
    pod["terminationGracePeriodSeconds"] = (u32::from(ingress.shutdown_delay_seconds) + 1).into();
    if let Some(baremetal) = &topology.baremetal {
        let labelled = json!({"matchExpressions": [{"key": "lblab.test/node", "operator": "In", "values": baremetal.ingress_nodes}]});
        pod["affinity"]["nodeAffinity"][REQUIRED] = json!({"nodeSelectorTerms": [labelled]});
        pod["tolerations"] = json!([{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}]);
        pod["hostNetwork"] = true.into();
    }
    objects.push(workload);
    objects
}

fn nginx(name: &str) -> Value {
    json!({
        "name": "nginx",
        "image": "${lab.image.nginx}",
        // Kubernetes fills the key in, from the last ConfigMap that has it.
        "command": ["nginx", "-c", format!("/etc/lblab/nginx-$({PROXY_KEY}).conf")],
        "envFrom": [{"configMapRef": {"name": format!("{name}-defaults")}}, {"configMapRef": {"name": name}}],
        "ports": [{"name": "http", "containerPort": 80}, {"name": "https", "containerPort": 443}],
        "volumeMounts": [{"name": "files", "mountPath": "/etc/lblab"}],
    })
}

pub(super) fn deployment(name: &str, mut pod: Value) -> Value {
    pod["volumes"] = json!([{"name": "files", "configMap": {"name": format!("{name}-files")}}]);
    pod["terminationGracePeriodSeconds"] = 1.into();
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": {"metadata": {"labels": {"app": name}}, "spec": pod}},
    })
}

/// nginx does not start with those lines where the kernel has no IPv6, so they are comments until they are needed.
pub(super) fn with_ipv6_lines(config: &str, are_needed: bool) -> String {
    if are_needed { config.replace("#ipv6 ", "") } else { config.to_owned() }
}

pub(super) fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

/// Without one, Traefik makes an RSA key whenever a route changes. Nothing trusts it, so a ConfigMap can hold the key.
static DEFAULT_IDENTITY: LazyLock<Identity> =
    LazyLock::new(|| mint(Flaw::None, KeyType::Ecdsa, &["default.invalid".to_owned()]).expect("its input is constant"));

const PROXY_KEY: &str = "use-proxy-protocol";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
