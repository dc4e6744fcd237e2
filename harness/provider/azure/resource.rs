//! One Service's share of Azure's resources: its frontend and rules on the cluster's load balancer, its rules in the
//! network security group, and its Private Link service.

use serde::{Deserialize, Serialize};

use crate::net::addresses::Families;
use crate::provider::Invalid;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoadBalancer {
    pub frontend: Frontend,
    /// Each has a frontend, with the same rules.
    pub families: Families,
    pub rules: Vec<Rule>,
    pub nodes: Vec<String>,
    pub security: Security,
    pub private_link: Option<PrivateLink>,
}

/// A name is there where the Service has chosen one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Frontend {
    Public { address_name: Option<String> },
    Internal { subnet: Option<String> },
}

/// In Azure's own spelling, so that a request's rule can be read as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    pub protocol: Transport,
    /// 0 for HA ports, where one rule serves all.
    pub frontend_port: u16,
    pub backend_port: u16,
    #[serde(rename = "enableFloatingIP")]
    pub is_floating: bool,
    pub idle_timeout_in_minutes: u32,
    #[serde(default)]
    pub enable_tcp_reset: bool,
    pub load_distribution: Distribution,
    pub probe: Option<Probe>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Transport {
    Tcp,
    Udp,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Distribution {
    Default,
    #[serde(rename = "SourceIP")]
    SourceIp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Probe {
    pub protocol: ProbeProtocol,
    pub port: u16,
    pub request_path: Option<String>,
    pub interval_in_seconds: u32,
    /// Older controllers send the same number under its earlier name.
    #[serde(alias = "numberOfProbes")]
    pub probe_threshold: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ProbeProtocol {
    Tcp,
    Http,
    Https,
}

/// Beyond the group's default rules, which admit the virtual network and nobody else.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Security {
    /// Ranges and service tags, in order.
    pub allowed: Vec<String>,
    pub denies_the_rest: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PrivateLink {
    /// `None` for the one that the controller makes of the frontend's.
    pub name: Option<String>,
    pub sends_proxy: bool,
}

impl Rule {
    pub fn validate(&self) -> Result<(), Invalid> {
        if self.frontend_port != 0 {
            Invalid::unless_node_port("backendPort", self.frontend_port, self.backend_port)?;
        }
        let Some(probe) = &self.probe else { return Ok(()) };
        Invalid::unless_node_port("probe.port", self.frontend_port, probe.port)?;
        if probe.protocol != ProbeProtocol::Tcp && [19, 21, 25, 70, 110, 119, 143, 220, 993].contains(&probe.port) {
            return Err(Invalid::new(
                "probe.port",
                format!("no HTTP probe may go to port {}", probe.port),
                "make the probe tcp",
            ));
        }
        Ok(())
    }

    pub fn order(&self) -> (u16, Transport) {
        (self.frontend_port, self.protocol)
    }
}
