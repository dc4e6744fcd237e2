//! What a topology can say about the cloud itself.

use std::fmt;
use std::num::{NonZeroU16, NonZeroU32};
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::environment::Environment;
use super::plan::{AllDown, Plan, Protocol};
use crate::net::proxy_protocol::Preamble;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Settings {
    /// The cloud controller's version, such as v1.20.0. Default: the newest that lblab knows.
    #[schemars(with = "Option<String>")]
    pub controller: Option<Version>,
    /// DigitalOcean, Hetzner, Azure: the provider's own controller serves the Services, in the place of lblab's.
    pub real_controller: bool,
    /// DigitalOcean, Hetzner: variables that give the controller other defaults, such as DEFAULT_LB_TYPE.
    #[schemars(with = "std::collections::BTreeMap<String, serde_json::Value>")]
    pub controller_env: Environment,
    /// AWS: the controller that takes a Service which names neither. Default: the built-in one.
    pub aws_controller: Option<AwsController>,
    /// How many times faster than the provider's the probe intervals and idle timeouts run. Default: 1.
    pub speed: Option<NonZeroU32>,
    /// Azure: the controller's shared health probe mode.
    pub shared_health_probe: bool,
    /// Balancers have the IPv6 addresses that the provider gives unasked. Setting `cluster.ipFamily` does this too.
    pub ipv6: bool,
    /// Behaviour that no source confirms.
    pub assume: Assumptions,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum AwsController {
    /// cloud-provider-aws
    BuiltIn,
    /// The AWS Load Balancer Controller, whose webhook gives every new Service its class
    LoadBalancerController,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Assumptions {
    /// Hetzner: the PROXY version that the balancer sends.
    pub proxy_version: ProxyVersion,
    /// Hetzner, Octavia, Brightbox: probes carry the header when connections do.
    pub probes_carry_proxy: bool,
    /// Hetzner: removing an annotation, such as that for PROXY, leaves the balancer as it was.
    pub absent_annotation_keeps_proxy: bool,
    /// What a proxying TCP listener does when no backend is healthy.
    pub all_down: AllDown,
    /// DigitalOcean, Hetzner: the idle timeout covers TCP listeners as well as HTTP ones.
    pub tcp_idle_timeout: bool,
    /// All but Azure: after how many seconds a silent UDP flow is forgotten.
    pub udp_idle_seconds: NonZeroU16,
    /// Hetzner: a listener that ends TLS offers its clients HTTP/2.
    pub https_offers_http2: bool,
    /// DigitalOcean: the API refuses PROXY on the REGIONAL_NETWORK type, instead of ignoring it.
    pub network_type_rejects_proxy: bool,
    /// DigitalOcean: the status codes that pass an HTTP probe. `?` stands for a digit.
    pub passing_statuses: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ProxyVersion {
    V1,
    V2,
}

/// `v1.2.3`, with the `v` and the last part optional.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Version(pub u32, pub u32, pub u32);

impl Settings {
    pub fn in_a_lab(&self) -> Self {
        Self { controller_env: self.controller_env.in_a_lab(), ..self.clone() }
    }

    pub(super) fn applied_to(&self, mut plan: Plan) -> Plan {
        for listener in plan.listeners.iter_mut().filter(|listener| listener.protocol == Protocol::Udp) {
            listener.idle_timeout.get_or_insert(Duration::from_secs(self.assume.udp_idle_seconds.get().into()));
        }
        Plan { all_down: self.assume.all_down, ..plan }.sped_up(self.speed.map_or(1, u32::from))
    }

    pub fn probe_preamble(&self, on_connections: Preamble) -> Preamble {
        if self.assume.probes_carry_proxy { on_connections } else { Preamble::Omit }
    }
}

impl Default for Assumptions {
    fn default() -> Self {
        Self {
            proxy_version: ProxyVersion::V2,
            probes_carry_proxy: true,
            absent_annotation_keeps_proxy: true,
            all_down: AllDown::Close,
            tcp_idle_timeout: false,
            udp_idle_seconds: const { NonZeroU16::new(60).unwrap() },
            https_offers_http2: true,
            network_type_rejects_proxy: false,
            passing_statuses: vec!["2??".to_owned(), "3??".to_owned()],
        }
    }
}

impl Version {
    /// Without the `v`.
    pub fn number(self) -> String {
        format!("{}.{}.{}", self.0, self.1, self.2)
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Result<Vec<u32>, _> = text.strip_prefix('v').unwrap_or(text).split('.').map(str::parse).collect();
        match parts.as_deref() {
            Ok(&[major, minor]) => Ok(Self(major, minor, 0)),
            Ok(&[major, minor, patch]) => Ok(Self(major, minor, patch)),
            _ => Err(format!("`{text}` is no version such as v1.21.0")),
        }
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.to_string()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.number())
    }
}
