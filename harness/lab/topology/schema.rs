//! The topology file. The comments here are the descriptions in its JSON Schema.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cluster::Cluster;
use super::repository::{Edge, Release, Repository};
use super::shipment::{Checkout, Shipment};
use super::variables::Variables;
use crate::cloud::Frontend;
use crate::cloud::stand_in::image::Replacements;
use crate::objects::names::name_fits;
use crate::provider::Provider;
use crate::provider::families::asks_for_ipv6;
use crate::provider::keepalived::VipCheck;
use crate::provider::service::Service;
use crate::provider::settings::Settings;
use crate::support::{Text, setting, yaml};

/// The ingress class, and the gateway class, that every lab has.
pub const DEFAULT_CLASS: &str = "lblab";

/// What a scenario runs against.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Topology {
    /// The cloud. Without one, LoadBalancer Services stay pending.
    pub provider: Option<Provider>,
    pub cloud: Settings,
    pub cluster: Cluster,
    /// A cluster of a repository. It gives the provider, the ingress and cert-manager, where the topology names none.
    pub repository: Option<Repository>,
    /// The ingress that host names lead to.
    pub ingress: Option<Ingress>,
    /// More ingresses, each with a balancer of its own.
    pub other_ingresses: Vec<Ingress>,
    /// Files or folders of your own manifests, relative to this file. A folder with a kustomization is built.
    pub manifests: Vec<PathBuf>,
    pub charts: Vec<Chart>,
    /// Images to load into the nodes besides those that the manifests and charts name.
    pub images: Vec<String>,
    /// Images to run in the place of others. A key without a tag stands for every tag of that image.
    pub replace_images: Replacements,
    /// Hosts on the nodes' subnet that are not nodes, by name.
    pub machines: BTreeMap<String, Machine>,
    /// Balancers that are not Services, by name.
    pub frontends: BTreeMap<String, Frontend>,
    /// Needed with the provider baremetal, and only there.
    pub baremetal: Option<Baremetal>,
    /// Where its file is.
    #[serde(skip)]
    pub folder: PathBuf,
    /// Its file in the working tree. `None` for a doc string.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    /// What was read of `repository`.
    #[serde(skip)]
    pub edge: Option<Arc<Edge>>,
    /// The revision that its paths lead into. `None` for the working tree.
    #[serde(skip)]
    pub checkout: Option<Checkout>,
    #[serde(skip)]
    pub shipment: Option<Box<Shipment>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Ingress {
    pub kind: IngressKind,
    /// The name of its Service and its Deployment. For the kind own it may end in `*`, for a Service whose name a
    /// controller makes up.
    pub name: String,
    /// Default: the scenario's, or for the kind own wherever its Service is.
    pub namespace: Option<String>,
    /// The ingress class that it serves, or with `gateway` the gateway class.
    pub class: String,
    /// With this, even as `{}`, routes and solvers use Gateway API in place of Ingress objects.
    pub gateway: Option<Gateway>,
    /// Traefik: it serves HTTP/3 too, and its Service has the port 443/UDP.
    pub http3: bool,
    /// It redirects HTTP to HTTPS. nginx answers 308 for each host that has a route, and spares ACME challenges, as
    /// ingress-nginx does with `force-ssl-redirect`. Traefik redirects its whole entry point `web`: a GET with 301, and
    /// other methods with 308.
    pub redirect_to_https: bool,
    /// More flags for Traefik, whose entry points are `web` and `websecure`.
    pub traefik_args: Vec<String>,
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
    /// Yours, from `manifests` or `charts`. Only `name`, `namespace`, `class`, `gateway` and `service.annotations` apply.
    Own,
}

/// lblab makes it, unless the ingress is of the kind own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Gateway {
    /// Default: the ingress's.
    pub name: Option<String>,
    /// Default: the ingress's.
    pub namespace: Option<String>,
    /// The listener that the HTTP-01 solver names. Default: none, which means all.
    pub solver_listener: Option<String>,
    /// The namespaces from which the listener `http` takes routes.
    pub routes_from: RoutesFrom,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum RoutesFrom {
    #[default]
    All,
    Same,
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
    /// Default: SingleStack, in the cluster's first family.
    pub ip_family_policy: Option<IpFamilyPolicy>,
    /// For the kind direct: a UDP port, on which the echo application answers each datagram.
    pub udp_port: Option<std::num::NonZeroU16>,
    /// Port 80.
    pub http: PortSpec,
    /// Port 443.
    pub https: PortSpec,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[expect(clippy::enum_variant_names, reason = "these are Kubernetes' names")]
pub enum IpFamilyPolicy {
    SingleStack,
    PreferDualStack,
    RequireDualStack,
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

/// A Helm release.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Chart {
    pub release: String,
    /// Default: the scenario's.
    pub namespace: Option<String>,
    /// A folder or archive relative to this file, an oci:// address, or a name in `repository`.
    pub chart: String,
    pub repository: Option<String>,
    pub version: Option<String>,
    /// Relative to this file.
    #[serde(default)]
    pub values_files: Vec<PathBuf>,
    #[serde(default)]
    pub values: serde_json::Map<String, Value>,
    /// With it, `chart` is empty.
    #[serde(skip)]
    pub of_repository: Option<Arc<Release>>,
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

/// The name `api` leads to the API VIP, and every other name to the ingress VIP.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Baremetal {
    /// The nodes that can hold the API VIP, the preferred one first.
    pub api_nodes: Vec<String>,
    /// The nodes that run the ingress and can hold its VIP, the preferred one first.
    pub ingress_nodes: Vec<String>,
    #[serde(default)]
    pub api_vip: Vip,
    #[serde(default)]
    pub ingress_vip: Vip,
}

/// How keepalived chooses a VIP's holder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Vip {
    /// From 1 to 254, by node. Default: 200 for the first of its nodes, and 20 less for each that follows.
    pub priorities: BTreeMap<String, u8>,
    pub checks: Vec<VipCheck>,
}

impl Topology {
    /// Sets the field at a dotted path to a value written in YAML, or to that very text where text is wanted.
    pub fn set(&mut self, path: &str, written: &str) -> Result<(), String> {
        let with = |value: Value| {
            let mut whole = serde_json::to_value(&*self)?;
            setting::set(&mut whole, path, value)?;
            anyhow::Ok(self.with_fields(whole)?)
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
        self.with_fields(whole).map_err(|error| error.to_string())
    }

    /// With other values for all that a file can say.
    pub(super) fn with_fields(&self, whole: Value) -> serde_json::Result<Self> {
        let Self { folder, file, edge, checkout, shipment, .. } = self.clone();
        Ok(Self { folder, file, edge, checkout, shipment, ..serde_json::from_value(whole)? })
    }

    pub fn ingresses(&self) -> impl Iterator<Item = &Ingress> {
        self.ingress.iter().chain(&self.other_ingresses)
    }

    /// Its cluster, with the MetalLB that its provider may imply.
    pub fn needed_cluster(&self) -> Cluster {
        let Self { cluster, provider, .. } = self.completed();
        cluster.serving(provider)
    }

    /// Its cloud, with the IPv6 that its cluster may imply.
    pub fn cloud_settings(&self) -> Settings {
        Settings { ipv6: self.cloud.ipv6 || self.cluster.ip_family.is_some(), ..self.cloud.clone() }
    }

    /// Whether a client of that ingress may have an IPv6 address.
    pub fn has_ipv6_clients(&self, ingress: &Ingress) -> bool {
        let asks = |(key, value): (&String, &Option<String>)| value.as_ref().is_some_and(|it| asks_for_ipv6(key, it));
        self.cloud_settings().ipv6 || ingress.service.annotations.iter().any(asks)
    }
}

impl Ingress {
    /// Whether that is the name of its Service.
    pub fn is_named(&self, service: &str) -> bool {
        name_fits(&self.name, service)
    }
}

impl Vip {
    /// Each of the nodes, the preferred one first, with its priority.
    pub fn ranked(&self, nodes: &[String]) -> Vec<(String, u8)> {
        let priority = |rank: usize, node| self.priorities.get(node).copied().unwrap_or(200 - 20 * rank.min(9) as u8);
        nodes.iter().enumerate().map(|(rank, node)| (node.clone(), priority(rank, node))).collect()
    }
}

impl Chart {
    pub fn new(release: String, chart: String) -> Self {
        let (namespace, repository, version, values_files, values, of_repository) = Default::default();
        Self { release, namespace, chart, repository, version, values_files, values, of_repository }
    }

    pub fn is_remote(&self) -> bool {
        self.repository.is_some() || self.chart.contains("://")
    }
}

impl Frontend {
    pub fn as_service(&self, name: &str) -> Service {
        Service::standing_for(name, self.annotations.clone(), &self.ports)
    }
}

impl Default for Ingress {
    fn default() -> Self {
        Self {
            kind: IngressKind::Nginx,
            name: "ingress".to_owned(),
            namespace: None,
            class: DEFAULT_CLASS.to_owned(),
            gateway: None,
            http3: false,
            redirect_to_https: false,
            traefik_args: Vec::new(),
            replicas: 1,
            config: NginxConfig::default(),
            trusted_ips: Vec::new(),
            shutdown_delay_seconds: 0,
            min_ready_seconds: 0,
            service: ServiceSpec::default(),
        }
    }
}
