//! What a provider's API holds for one Service. A controller writes it, ours or the real one, and the cloud runs it.

use std::fmt::Display;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::plan::Plan;
use super::{Input, azure, digitalocean, hetzner};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Resource {
    Digitalocean(digitalocean::resource::LoadBalancer),
    Hetzner(hetzner::resource::LoadBalancer),
    Azure(azure::resource::LoadBalancer),
}

/// Why an API refuses a request.
#[derive(Clone, Debug, PartialEq)]
pub struct Invalid {
    /// The request's field, or the API's own code where it has one for this.
    pub field: &'static str,
    pub cause: String,
    pub fix: String,
}

impl Resource {
    /// The input's Service serves only to say what a port number is for.
    pub fn plan(&self, input: &Input<'_>) -> Plan {
        let plan = match self {
            Self::Digitalocean(balancer) => digitalocean::cloud::plan(balancer, input),
            Self::Hetzner(balancer) => hetzner::cloud::plan(balancer, input),
            Self::Azure(balancer) => azure::cloud::plan(balancer, input),
        };
        input.settings.applied_to(plan)
    }
}

impl Invalid {
    pub fn new(field: &'static str, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { field, cause: cause.into(), fix: fix.into() }
    }

    pub fn unless_within<T: PartialOrd + Display>(
        field: &'static str,
        value: T,
        range: RangeInclusive<T>,
    ) -> Result<(), Self> {
        let bounds = format!("from {} to {}", range.start(), range.end());
        let invalid = || {
            Self::new(field, format!("{field} is {value}, and must be {bounds}"), format!("keep the value {bounds}"))
        };
        if range.contains(&value) { Ok(()) } else { Err(invalid()) }
    }

    /// A controller sends 0 for a nodePort that was never allocated.
    pub fn unless_node_port(field: &'static str, port: u16, node_port: u16) -> Result<(), Self> {
        let cause = format!("port {port} has no nodePort, and the balancer needs one");
        if node_port == 0 {
            Err(Self::new(field, cause, "remove allocateLoadBalancerNodePorts: false"))
        } else {
            Ok(())
        }
    }

    pub fn no_certificate(field: &'static str, name: &str) -> Self {
        Self::new(
            field,
            format!("there is no certificate `{name}` in the store"),
            "name a certificate that the cloud account has",
        )
    }
}
