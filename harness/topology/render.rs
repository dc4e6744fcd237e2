//! The manifests of lblab's own ingresses and of the echo application.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{DEFAULT_CLASS, Ingress, IngressKind, NamedPort, PortSpec, Topology};
use crate::check::CONFIG_MAP_ANNOTATION;
use crate::pki::mint::{Flaw, Identity, KeyType, mint};

/// The name of the echo application's objects.
pub const ECHO: &str = "echo";

/// Objects without a namespace, whose `${lab.…}` variables are still to be filled in.
pub fn render(topology: &Topology) -> Vec<Value> {
    let ours: Vec<&Ingress> = topology.ingresses().filter(|ingress| ingress.kind != IngressKind::Own).collect();
    let mut objects = if ours.is_empty() { Vec::new() } else { application() };
    if ours.iter().any(|ingress| ingress.kind != IngressKind::Direct) {
        objects.push(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": ACCOUNT}}));
        objects.push(json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {"name": ACCOUNT},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "lblab-ingress"},
            "subjects": [{"kind": "ServiceAccount", "name": ACCOUNT, "namespace": "${lab.namespace}"}],
        }));
    }
    for ingress in ours {
        if topology.baremetal.is_none() {
            objects.push(service(ingress));
        }
        if ingress.kind != IngressKind::Direct {
            objects.extend(controller(ingress, topology));
        }
    }
    objects
}

/// An Ingress that leads the hosts to the echo application.
pub fn ingress_route(name: &str, class: &str, hosts: &[String], secret: Option<&str>) -> Value {
    let paths =
        json!([{"path": "/", "pathType": "Prefix", "backend": {"service": {"name": ECHO, "port": {"number": 80}}}}]);
    json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": name},
        "spec": {
            "ingressClassName": class,
            "tls": secret.map(|secret| json!({"hosts": hosts, "secretName": secret})).as_slice(),
            "rules": hosts.iter().map(|host| json!({"host": host, "http": {"paths": paths}})).collect::<Vec<_>>(),
        },
    })
}

/// The echo application's ConfigMap and Deployment.
pub fn echo_workload(image: &str) -> [Value; 2] {
    let container = json!({
        "name": ECHO,
        "image": image,
        "command": ["nginx", "-c", "/etc/lblab/echo.conf"],
        "ports": [{"name": "http", "containerPort": 80}],
        "volumeMounts": [{"name": "files", "mountPath": "/etc/lblab"}],
    });
    let pod = json!({"containers": [container], "automountServiceAccountToken": false});
    [config_map("echo-files", json!({"echo.conf": include_str!("echo.conf")})), deployment(ECHO, pod)]
}

fn application() -> Vec<Value> {
    let spec = json!({"selector": {"app": ECHO}, "ports": [{"port": 80}]});
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": ECHO}, "spec": spec});
    echo_workload("${lab.image.nginx}").into_iter().chain([service]).collect()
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
    json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": ingress.name},
        "spec": {
            "type": "LoadBalancer",
            "selector": {"app": if is_direct { ECHO } else { &ingress.name }},
            "externalTrafficPolicy": spec.external_traffic_policy,
            "loadBalancerSourceRanges": spec.load_balancer_source_ranges,
            "ports": [port(NamedPort::Http, 80, &spec.http), port(NamedPort::Https, 443, &spec.https)],
        },
    })
}

fn controller(ingress: &Ingress, topology: &Topology) -> Vec<Value> {
    let name = &ingress.name;
    let mut files = json!({"traefik.yaml": include_str!("traefik.yaml"), "default.pem": DEFAULT_IDENTITY.chain_pem, "default.key": DEFAULT_IDENTITY.key_pem});
    let mut objects = Vec::new();
    if ingress.class != DEFAULT_CLASS {
        objects.push(json!({
            "apiVersion": "networking.k8s.io/v1", "kind": "IngressClass", "metadata": {"name": ingress.class},
            "spec": {"controller": "traefik.io/ingress-controller"},
        }));
    }
    objects.push(ingress_route(&format!("{name}-ready"), &ingress.class, &[READY_HOST.to_owned()], None));
    let mut containers = vec![traefik(ingress, topology.baremetal.is_some())];
    if ingress.kind == IngressKind::Nginx {
        let switch =
            ingress.config.use_proxy_protocol.iter().map(|value| (PROXY_KEY.to_owned(), Value::from(value.as_str())));
        objects.push(config_map(name, Value::Object(switch.collect())));
        objects.push(config_map(&format!("{name}-defaults"), json!({PROXY_KEY: "false"})));
        files["nginx-true.conf"] = include_str!("nginx.conf").replace("@PROXY@", " proxy_protocol").into();
        files["nginx-false.conf"] = include_str!("nginx.conf").replace("@PROXY@", "").into();
        containers.insert(0, nginx(name));
    }
    objects.push(config_map(&format!("{name}-files"), files));
    for container in containers.iter_mut().filter(|_| ingress.shutdown_delay_seconds > 0) {
        container["lifecycle"] = json!({"preStop": {"sleep": {"seconds": ingress.shutdown_delay_seconds}}});
    }

    let mut workload = deployment(name, json!({"containers": containers, "serviceAccountName": ACCOUNT}));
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

fn traefik(ingress: &Ingress, on_host: bool) -> Value {
    let mut args = vec![
        "--global.checkNewVersion=false".to_owned(),
        "--global.sendAnonymousUsage=false".to_owned(),
        "--ping.manualRouting=true".to_owned(),
        "--providers.file.filename=/etc/lblab/traefik.yaml".to_owned(),
        "--providers.file.watch=false".to_owned(),
        "--providers.providersThrottleDuration=100ms".to_owned(),
        "--providers.kubernetesIngress.namespaces=${lab.namespace}".to_owned(),
        format!("--providers.kubernetesIngress.ingressClass={}", ingress.class),
        "--entryPoints.websecure.http.tls=true".to_owned(),
    ];
    let mut container = json!({"name": "traefik", "image": "${lab.image.traefik}", "volumeMounts": [{"name": "files", "mountPath": "/etc/lblab"}]});
    let (web, websecure) = match ingress.kind {
        // Bound to the VIP alone, it leaves port 80 of the API VIP unserved, and other scenarios their own VIPs.
        _ if on_host => ("${lab.ingressVip}:80", "${lab.ingressVip}:443"),
        IngressKind::Nginx => {
            args.push("--entryPoints.web.forwardedHeaders.trustedIPs=127.0.0.1".to_owned());
            args.push("--entryPoints.websecure.proxyProtocol.trustedIPs=127.0.0.1".to_owned());
            ("127.0.0.1:8000", "127.0.0.1:8443")
        }
        _ => {
            container["ports"] =
                json!([{"name": "http", "containerPort": 80}, {"name": "https", "containerPort": 443}]);
            (":80", ":443")
        }
    };
    for (entry_point, address) in [("web", web), ("websecure", websecure)] {
        args.push(format!("--entryPoints.{entry_point}.address={address}"));
        if !ingress.trusted_ips.is_empty() {
            args.push(format!(
                "--entryPoints.{entry_point}.proxyProtocol.trustedIPs={}",
                ingress.trusted_ips.join(",")
            ));
        }
    }
    if !on_host {
        args.push("--entryPoints.health.address=:10254".to_owned());
        // Through a route that an Ingress gives, so that no traffic comes before Traefik has read the Ingresses.
        let request = json!({"port": 10254, "path": "/", "httpHeaders": [{"name": "Host", "value": READY_HOST}]});
        container["startupProbe"] =
            json!({"httpGet": request, "periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": 180});
    }
    container["args"] = args.into();
    container
}

fn deployment(name: &str, mut pod: Value) -> Value {
    pod["volumes"] = json!([{"name": "files", "configMap": {"name": format!("{name}-files")}}]);
    pod["terminationGracePeriodSeconds"] = 1.into();
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": {"metadata": {"labels": {"app": name}}, "spec": pod}},
    })
}

fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

/// Without one, Traefik makes an RSA key whenever a route changes. Nothing trusts it, so a ConfigMap can hold the key.
static DEFAULT_IDENTITY: LazyLock<Identity> =
    LazyLock::new(|| mint(Flaw::None, KeyType::Ecdsa, &["default.invalid".to_owned()]).expect("its input is constant"));

const ACCOUNT: &str = "lblab-ingress";
const READY_HOST: &str = "lblab-ready.${lab.domain}";
const PROXY_KEY: &str = "use-proxy-protocol";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
