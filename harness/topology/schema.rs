//! The topology file. The comments here are the descriptions in its JSON Schema.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::variables::Variables;
use crate::input::{Text, yaml};
use crate::provider::Provider;
use crate::provider::service::Service;
use crate::provider::settings::{Settings, Version};

/// The ingress class that every lab has.
pub const DEFAULT_CLASS: &str = "lblab";

/// What a scenario runs against.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Topology {
    /// The cloud. Without one, LoadBalancer Services stay pending.
    pub provider: Option<Provider>,
    pub cloud: Settings,
    pub cluster: Cluster,
    /// The ingress that host names lead to.
    pub ingress: Option<Ingress>,
    /// More ingresses, each with a balancer of its own.
    pub other_ingresses: Vec<Ingress>,
    /// Files or folders of your own manifests, relative to this file.
    pub manifests: Vec<PathBuf>,
    pub charts: Vec<Chart>,
    /// Images to load into the nodes besides those that the manifests and charts name.
    pub images: Vec<String>,
    /// Hosts on the nodes' subnet that are not nodes, by name.
    pub machines: BTreeMap<String, Machine>,
    /// Balancers that are not Services, by name.
    pub frontends: BTreeMap<String, Frontend>,
    /// Needed with the provider baremetal, and only there.
    pub baremetal: Option<Baremetal>,
}

/// Scenarios whose clusters are alike share one lab.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Cluster {
    /// A kindest/node version, such as v1.34.3.
    #[schemars(with = "Option<String>")]
    pub kubernetes: Option<Version>,
    /// Nodes besides the control plane, named worker, worker2 and so on.
    #[schemars(range(min = 1, max = 8))]
    pub workers: u8,
    pub cert_manager: CertManager,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct CertManager {
    #[schemars(with = "Option<String>")]
    pub version: Option<Version>,
    /// Values of the official chart, merged over lblab's. Images named here are loaded into the nodes.
    pub values: serde_json::Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Ingress {
    pub kind: IngressKind,
    /// The name of its Service and its Deployment.
    pub name: String,
    /// The ingress class that it serves.
    pub class: String,
    /// Replicas run on different nodes.
    pub replicas: u8,
    /// nginx: its ConfigMap.
    pub config: NginxConfig,
    /// Traefik: the ranges from which it believes a PROXY header. Without any, it expects none.
    #[serde(rename = "trustedIPs")]
    pub trusted_ips: Vec<String>,
    /// How long a pod goes on serving after it is told to stop.
    pub shutdown_delay_seconds: u16,
    /// How long a new pod must be ready before a rollout goes on.
    pub min_ready_seconds: u16,
    pub service: ServiceSpec,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum IngressKind {
    /// nginx, which demands the PROXY header if its ConfigMap says so, with Traefik behind it to route.
    Nginx,
    /// Traefik alone, which also serves connections that have no header.
    Traefik,
    /// No ingress: the Service leads straight to the echo application, in plain HTTP.
    Direct,
    /// Yours, from `manifests` or `charts`. Only `name`, `class` and `service.annotations` apply.
    Own,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields, default)]
pub struct NginxConfig {
    #[schemars(extend("enum" = ["true", "false", null]))]
    pub use_proxy_protocol: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct ServiceSpec {
    /// A null removes the annotation from a Service of your own.
    pub annotations: BTreeMap<String, Option<String>>,
    pub external_traffic_policy: TrafficPolicy,
    pub load_balancer_source_ranges: Vec<String>,
    /// Port 80.
    pub http: PortSpec,
    /// Port 443.
    pub https: PortSpec,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum TrafficPolicy {
    #[default]
    Cluster,
    Local,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct PortSpec {
    /// Default: the ingress's port of the same name.
    pub target_port: Option<NamedPort>,
    pub app_protocol: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum NamedPort {
    Http,
    Https,
}

/// A chart is rendered with `helm template`, and applied like any manifest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Chart {
    pub release: String,
    /// A folder or archive relative to this file, an oci:// address, or a name in `repository`.
    pub chart: String,
    pub repository: Option<String>,
    pub version: Option<String>,
    /// Relative to this file.
    #[serde(default)]
    pub values_files: Vec<PathBuf>,
    #[serde(default)]
    pub values: serde_json::Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Machine {
    pub runs: Program,
    /// nginx: the `server` blocks of its configuration.
    #[serde(default)]
    pub servers: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Program {
    /// It only sends requests.
    Nothing,
    /// Traefik, a Go program, answering 200 on port 6443 with the chain that a step gives it.
    HttpsServer,
    Nginx,
}

/// Described with the provider's annotations, as if it were a Service whose nodePorts equal its ports.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Frontend {
    pub ports: Vec<u16>,
    /// Names of machines or nodes.
    pub backends: Vec<String>,
    #[serde(default)]
    pub annotations: BTreeMap<String, String>,
}

/// The name `api` leads to the API VIP, and every other name to the ingress VIP.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Baremetal {
    /// The nodes that can hold the API VIP, the preferred one first.
    pub api_nodes: Vec<String>,
    /// The nodes that run the ingress and can hold its VIP, the preferred one first.
    pub ingress_nodes: Vec<String>,
}

impl Topology {
    /// Sets the field at a dotted path to a value written in YAML, or to that very text where text is wanted.
    pub fn set(&mut self, path: &str, written: &str) -> Result<(), String> {
        let with = |value: Value| {
            let mut whole = serde_json::to_value(&*self)?;
            yaml::set(&mut whole, path, value);
            serde_json::from_value::<Self>(whole)
        };
        let value = yaml::parse(&Text::new(path, written)).unwrap_or_else(|_| Value::from(written));
        let changed = with(value).or_else(|error| with(written.into()).map_err(|_| error.to_string()));
        *self = changed.map_err(|cause| match yaml::meant_instead(&cause) {
            Some(hint) => format!("{path}: {cause}; {hint}"),
            None => format!("{path}: {cause}"),
        })?;
        Ok(())
    }

    /// With the variables in all its strings filled in.
    pub fn expanded(&self, variables: &Variables) -> Result<Self, String> {
        let mut whole = serde_json::to_value(self).map_err(|error| error.to_string())?;
        variables.expand_within(&mut whole)?;
        serde_json::from_value(whole).map_err(|error| error.to_string())
    }

    pub fn ingresses(&self) -> impl Iterator<Item = &Ingress> {
        self.ingress.iter().chain(&self.other_ingresses)
    }

    /// Checks what the types cannot. An error starts with the key that it is about.
    pub fn validate(&self) -> Result<(), String> {
        let expanded = self.expanded(&Variables::sample())?;
        if self.cluster.expanded().is_none() {
            return Err("values: a lab serves many scenarios, so only podSubnet, outsideClient, publicDns and acmeServer have a value here".to_owned());
        }
        expanded.validate_values()
    }

    fn validate_values(&self) -> Result<(), String> {
        if !(1..=8).contains(&self.cluster.workers) {
            return Err("workers: must be from 1 to 8".to_owned());
        }
        if self.baremetal.is_some() != (self.provider == Some(Provider::Baremetal)) {
            return Err("baremetal: this key and the provider baremetal go together".to_owned());
        }
        if !self.frontends.is_empty() && self.provider.is_none_or(|provider| provider == Provider::Baremetal) {
            return Err("frontends: need a provider that has balancers".to_owned());
        }
        let names =
            self.ingresses().map(|ingress| &ingress.name).chain(self.machines.keys()).chain(self.frontends.keys());
        if let Some(name) = names.into_iter().find(|name| !is_label(name)) {
            return Err(format!("{name}: a name has up to 63 lowercase letters, digits and inner hyphens"));
        }
        let balancers: Vec<&String> =
            self.ingresses().map(|ingress| &ingress.name).chain(self.frontends.keys()).collect();
        if let Some(name) = balancers.iter().find(|name| balancers.iter().filter(|other| other == name).count() > 1) {
            return Err(format!("{name}: two ingresses or frontends have this name, so one would replace the other"));
        }
        for ingress in self.ingresses() {
            if ingress.config.use_proxy_protocol.as_deref().is_some_and(|value| value != "true" && value != "false") {
                return Err("use-proxy-protocol: must be \"true\" or \"false\"".to_owned());
            }
            if ingress.config != NginxConfig::default() && ingress.kind != IngressKind::Nginx {
                return Err("config: applies only to an ingress of the kind nginx".to_owned());
            }
            if !ingress.trusted_ips.is_empty() && ingress.kind != IngressKind::Traefik {
                return Err("trustedIPs: applies only to an ingress of the kind traefik".to_owned());
            }
            if ingress.replicas > self.cluster.workers {
                return Err("replicas: each needs a worker of its own".to_owned());
            }
            if self.baremetal.is_some() && ingress.kind != IngressKind::Traefik {
                return Err("kind: on baremetal the ingress is traefik".to_owned());
            }
        }
        let nodes = self.cluster.node_names();
        let holders =
            self.baremetal.iter().flat_map(|baremetal| baremetal.api_nodes.iter().chain(&baremetal.ingress_nodes));
        let backends = self
            .frontends
            .values()
            .flat_map(|frontend| &frontend.backends)
            .filter(|name| !self.machines.contains_key(*name));
        match holders.chain(backends).find(|name| !nodes.contains(name)) {
            Some(name) => Err(format!("{name}: no such node or machine; the nodes are {}", nodes.join(", "))),
            None => Ok(()),
        }
    }
}

impl Cluster {
    /// `None` if it names a variable that only a scenario has.
    pub fn expanded(&self) -> Option<Self> {
        let mut whole = serde_json::to_value(self).ok()?;
        Variables::of_any_lab().expand_within(&mut whole).ok()?;
        serde_json::from_value(whole).ok()
    }

    pub fn node_names(&self) -> Vec<String> {
        let workers =
            (1..=self.workers).map(|number| if number == 1 { "worker".to_owned() } else { format!("worker{number}") });
        ["control-plane".to_owned()].into_iter().chain(workers).collect()
    }
}

impl Frontend {
    pub fn as_service(&self, name: &str) -> Service {
        Service::standing_for(name, self.annotations.clone(), &self.ports)
    }
}

impl Default for Cluster {
    fn default() -> Self {
        Self { kubernetes: None, workers: 2, cert_manager: CertManager::default() }
    }
}

impl Default for Ingress {
    fn default() -> Self {
        Self {
            kind: IngressKind::Nginx,
            name: "ingress".to_owned(),
            class: DEFAULT_CLASS.to_owned(),
            replicas: 1,
            config: NginxConfig::default(),
            trusted_ips: Vec::new(),
            shutdown_delay_seconds: 0,
            min_ready_seconds: 0,
            service: ServiceSpec::default(),
        }
    }
}

/// Whether it can be one part of a DNS name, and so the name of an object or a container.
pub fn is_label(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    (1..=63).contains(&name.len()) && name.bytes().all(allowed) && name.trim_matches('-') == name
}
