//! A load balancer in DigitalOcean's API, and what that refuses. Source: `load_balancers/models` in its OpenAPI
//! specification, and the ranges in its controller's documentation.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::provider::{Input, Invalid};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoadBalancer {
    /// `None` for the one that the controller makes of the Service's UID.
    pub name: Option<String>,
    #[serde(rename = "type")]
    pub kind: Kind,
    pub network: Network,
    pub network_stack: Stack,
    pub size: Option<String>,
    pub size_unit: i64,
    pub algorithm: String,
    pub forwarding_rules: Vec<ForwardingRule>,
    pub health_check: HealthCheck,
    pub sticky_sessions: StickySessions,
    pub redirect_http_to_https: bool,
    pub enable_proxy_protocol: bool,
    pub enable_backend_keepalive: bool,
    pub disable_lets_encrypt_dns_records: bool,
    pub http_idle_timeout_seconds: Option<u64>,
    pub firewall: Firewall,
    /// The nodes that its Droplets are.
    pub nodes: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Kind {
    #[default]
    Regional,
    RegionalNetwork,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, EnumString, VariantNames)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Network {
    #[default]
    External,
    Internal,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, EnumString, VariantNames)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Stack {
    #[default]
    Ipv4,
    Dualstack,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Protocol {
    #[default]
    Tcp,
    Udp,
    Http,
    Https,
    Http2,
    Http3,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ForwardingRule {
    pub entry_protocol: Protocol,
    pub entry_port: u16,
    pub target_protocol: Protocol,
    pub target_port: u16,
    pub certificate_id: Option<String>,
    pub tls_passthrough: bool,
}

/// A request leaves out a number that is 0, and so gets the API's default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HealthCheck {
    pub protocol: Protocol,
    pub port: u16,
    pub path: String,
    pub check_interval_seconds: i64,
    pub response_timeout_seconds: i64,
    pub unhealthy_threshold: i64,
    pub healthy_threshold: i64,
    /// Where a request leaves it out, the balancer's own setting counts.
    pub proxy_protocol: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StickySessions {
    #[serde(rename = "type")]
    pub kind: String,
    pub cookie_name: String,
    pub cookie_ttl_seconds: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Firewall {
    pub allow: Vec<String>,
    pub deny: Vec<String>,
}

impl LoadBalancer {
    /// What the API has after this request, which replaces `live` if there is one.
    pub fn accepted(mut self, live: Option<&Self>, input: &Input<'_>) -> Result<Self, Invalid> {
        if let Some(live) = live {
            if live.kind != self.kind {
                return Err(Invalid::new(
                    "type",
                    "a balancer's type cannot be changed",
                    "create a new balancer, which gets a new address",
                ));
            }
            (self.network, self.network_stack) = (live.network, live.network_stack);
        }
        if self.name.as_deref().is_some_and(|name| !is_name(name)) {
            let rule =
                "a name has letters, digits, dots and dashes, starts with a letter or digit, and ends in no dash";
            return Err(Invalid::new("name", rule, "rename it"));
        }
        if self.kind == Kind::RegionalNetwork
            && self.enable_proxy_protocol
            && input.settings.assume.network_type_rejects_proxy
        {
            return Err(Invalid::new(
                "enable_proxy_protocol",
                "the REGIONAL_NETWORK type has no PROXY",
                "use REGIONAL",
            ));
        }
        Invalid::unless_within("size_unit", self.size_unit.max(1), 1..=100)?;
        Invalid::unless_within("http_idle_timeout_seconds", self.http_idle_timeout_seconds.unwrap_or(60), 30..=600)?;
        self.forwarding_rules.iter().try_for_each(|rule| rule.validate(input))?;
        self.health_check.complete(self.enable_proxy_protocol)?;
        for (field, rules) in [("firewall.allow", &self.firewall.allow), ("firewall.deny", &self.firewall.deny)] {
            if let Some(rule) = rules.iter().find(|rule| range_of(rule).is_none()) {
                let fix = "use a list such as ip:192.0.2.1,cidr:192.0.2.0/24";
                return Err(Invalid::new(field, format!("`{rule}` is no rule"), fix));
            }
        }
        // The controller takes source ranges through a map, so their order means nothing.
        self.firewall.allow.sort();
        self.firewall.allow.dedup();
        self.nodes.sort();
        Ok(self)
    }
}

impl ForwardingRule {
    fn validate(&self, input: &Input<'_>) -> Result<(), Invalid> {
        Invalid::unless_node_port("target_port", self.entry_port, self.target_port)?;
        if self.target_protocol == Protocol::Http3 {
            let cause = format!("port {} would speak HTTP/3 to the nodes, which no balancer does", self.entry_port);
            return Err(Invalid::new("target_protocol", cause, "name the port in http3-port"));
        }
        let unknown = self.certificate_id.as_deref().filter(|id| !input.has_certificate(id));
        unknown.map_or(Ok(()), |id| Err(Invalid::no_certificate("certificate_id", id)))
    }
}

impl HealthCheck {
    fn complete(&mut self, balancer_has_proxy: bool) -> Result<(), Invalid> {
        self.proxy_protocol.get_or_insert(balancer_has_proxy);
        if self.port == 0 {
            self.port = 80;
        }
        for (field, value, default, range) in [
            ("check_interval_seconds", &mut self.check_interval_seconds, 10, 3..=300),
            ("response_timeout_seconds", &mut self.response_timeout_seconds, 5, 3..=300),
            ("unhealthy_threshold", &mut self.unhealthy_threshold, 5, 2..=10),
            ("healthy_threshold", &mut self.healthy_threshold, 3, 2..=10),
        ] {
            if *value == 0 {
                *value = default;
            }
            Invalid::unless_within(field, *value, range)?;
        }
        Ok(())
    }
}

pub(super) fn range_of(firewall_rule: &str) -> Option<IpNet> {
    match firewall_rule.split_once(':')? {
        ("ip", address) => address.parse::<IpAddr>().ok().map(IpNet::from),
        ("cidr", range) => range.parse().ok(),
        _ => None,
    }
}

fn is_name(name: &str) -> bool {
    name.len() <= 255
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && !name.ends_with('-')
        && name.chars().all(|one| one.is_ascii_alphanumeric() || ".-".contains(one))
}
