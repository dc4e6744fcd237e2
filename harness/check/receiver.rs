//! What listens behind a Service port, as far as the manifests show. What they do not show is never guessed.

use std::collections::HashMap;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::{Value, json};

use super::index::{Index, pod};
use crate::input::Manifest;
use crate::input::json::items;
use crate::provider::go_bool;
use crate::provider::service::Port;

pub struct Receiver<'a> {
    pub program: &'static str,
    pub proxy: Expects,
    pub tls: bool,
    /// How to make it read the header, and how to make it stop.
    pub proxy_on: String,
    pub proxy_off: String,
    /// Its answers to a request for an unknown host, if they can be told.
    pub answers: Option<Answers>,
    pub config_map: Option<&'a Manifest>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expects {
    NoHeader,
    Header,
    /// With or without, and believed only from the listed addresses. No list means all.
    Either {
        trusted: Vec<String>,
    },
}

pub struct Answers {
    pub healthy_path: Option<&'static str>,
    pub otherwise: u16,
}

impl<'a> Receiver<'a> {
    pub fn behind(service: &'a Manifest, port: &Port, index: &Index<'a>) -> Option<Self> {
        let Some(workload) = index.selected_by(service) else {
            // The chart gives the Service and the ConfigMap one name, and people often check just those two.
            let is_ingress_nginx = service.object["spec"]["selector"]["app.kubernetes.io/name"] == "ingress-nginx";
            return Self::ingress_nginx(
                index.config_map(service, service.name()).filter(|_| is_ingress_nginx)?,
                &port.target,
            );
        };
        let pod = pod(workload);
        if let Some(name) = pod["metadata"]["annotations"][CONFIG_MAP_ANNOTATION].as_str() {
            return Self::ingress_nginx(index.config_map(workload, name)?, &port.target);
        }
        items(&pod["spec"]["containers"]).find_map(|container| {
            let args = arguments(container);
            let is_ingress_nginx = args
                .iter()
                .copied()
                .chain(container["image"].as_str())
                .any(|text| text.contains("ingress-nginx") || text.contains("nginx-ingress-controller"));
            match args.iter().find_map(|arg| arg.strip_prefix("--configmap=")).filter(|_| is_ingress_nginx) {
                Some(name) => Self::ingress_nginx(index.config_map(workload, name.rsplit('/').next()?)?, &port.target),
                None => Self::traefik(&args, container_port(container, &port.target)?),
            }
        })
    }

    fn ingress_nginx(config_map: &'a Manifest, target: &IntOrString) -> Option<Self> {
        let tls = match target {
            IntOrString::Int(80) => false,
            IntOrString::Int(443) => true,
            IntOrString::String(name) if name == "http" || name == "https" => name == "https",
            _ => return None,
        };
        let switch = &config_map.object["data"]["use-proxy-protocol"];
        let is_on = switch.as_bool().or(switch.as_str().and_then(go_bool)) == Some(true);
        let set = |value: &str| format!("set use-proxy-protocol: \"{value}\" in the ConfigMap {}", config_map.name());
        Some(Self {
            program: "nginx",
            proxy: if is_on { Expects::Header } else { Expects::NoHeader },
            tls,
            proxy_on: set("true"),
            proxy_off: set("false"),
            answers: Some(Answers { healthy_path: Some("/healthz"), otherwise: 404 }),
            config_map: Some(config_map),
        })
    }

    fn traefik(args: &[&str], port: i64) -> Option<Self> {
        let flags: HashMap<String, &str> = args
            .iter()
            .map(|arg| arg.split_once('=').unwrap_or((arg, "true")))
            .map(|(flag, value)| (flag.to_lowercase(), value))
            .collect();
        let name = flags.iter().find_map(|(flag, address)| {
            let name = flag.strip_prefix("--entrypoints.")?.strip_suffix(".address")?;
            (address.trim_end_matches("/tcp").rsplit(':').next()?.parse() == Ok(port)).then_some(name)
        })?;
        let prefix = format!("--entrypoints.{name}.");
        let has = |start: &str| flags.iter().any(|(flag, value)| flag.starts_with(start) && *value != "false");
        let proxy = match flags.get(&format!("{prefix}proxyprotocol.trustedips")) {
            _ if has(&format!("{prefix}proxyprotocol.insecure")) => Expects::Either { trusted: Vec::new() },
            Some(list) => Expects::Either { trusted: list.split(',').map(str::to_owned).collect() },
            None => Expects::NoHeader,
        };
        let answers = Answers {
            healthy_path: flags
                .get("--ping.entrypoint")
                .is_some_and(|ping| ping.eq_ignore_ascii_case(name))
                .then_some("/ping"),
            otherwise: if has(&format!("{prefix}http.redirections")) { 301 } else { 404 },
        };
        Some(Self {
            program: "Traefik",
            proxy,
            tls: has(&format!("{prefix}http.tls")),
            proxy_on: format!(
                "pass --entryPoints.{name}.proxyProtocol.trustedIPs= with the ranges of the balancer, the nodes and the pods"
            ),
            proxy_off: format!("remove --entryPoints.{name}.proxyProtocol"),
            // Routes from a file, or a ping that is routed by hand, may answer anything.
            answers: (!has("--providers.file") && !has("--ping.manualrouting")).then_some(answers),
            config_map: None,
        })
    }
}

/// Nothing in the workload's pod delays its end.
pub fn stops_at_once(workload: &Manifest) -> bool {
    !items(&pod(workload)["spec"]["containers"]).any(delays_its_end)
}

fn arguments(container: &Value) -> Vec<&str> {
    items(&container["command"]).chain(items(&container["args"])).filter_map(Value::as_str).collect()
}

fn delays_its_end(container: &Value) -> bool {
    let hook = &container["lifecycle"]["preStop"];
    // ingress-nginx's own hook signals the controller at once, and then only waits for it.
    let hook_waits = hook.is_object() && hook["exec"]["command"] != json!(["/wait-shutdown"]);
    let is_delay = |argument: &&str| {
        let (flag, value) = argument.split_once('=').unwrap_or((argument, ""));
        let flag = flag.to_lowercase();
        (flag == "--shutdown-grace-period" || flag.ends_with(".requestacceptgracetimeout"))
            && !["0", "0s"].contains(&value)
    };
    hook_waits || arguments(container).iter().any(is_delay)
}

fn container_port(container: &Value, target: &IntOrString) -> Option<i64> {
    match target {
        IntOrString::Int(number) => Some((*number).into()),
        IntOrString::String(name) => {
            items(&container["ports"]).find(|port| port["name"] == **name)?["containerPort"].as_i64()
        }
    }
}

/// On a pod, names the ConfigMap whose `use-proxy-protocol` key the pod follows as ingress-nginx does.
pub const CONFIG_MAP_ANNOTATION: &str = "lblab.test/ingress-nginx-configmap";
