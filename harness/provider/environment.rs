//! The variables by which a cluster's owner gives its cloud controller other defaults.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Provider;
use crate::support::go::{go_bool, go_seconds};
use crate::support::nearest;

/// Only the variables below, so that none can point a real controller at another API.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<String, serde_json::Value>")]
pub struct Environment(BTreeMap<String, String>);

pub const DEFAULT_TYPE: &str = "DEFAULT_LB_TYPE";
pub const NETWORK: &str = "HCLOUD_NETWORK";
pub const LOCATION: &str = "HCLOUD_LOAD_BALANCERS_LOCATION";
pub const NETWORK_ZONE: &str = "HCLOUD_LOAD_BALANCERS_NETWORK_ZONE";
pub const USE_PRIVATE_IP: &str = "HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP";
pub const DISABLE_PRIVATE_INGRESS: &str = "HCLOUD_LOAD_BALANCERS_DISABLE_PRIVATE_INGRESS";
pub const DISABLE_IPV6: &str = "HCLOUD_LOAD_BALANCERS_DISABLE_IPV6";
pub const DISABLE_PUBLIC_NETWORK: &str = "HCLOUD_LOAD_BALANCERS_DISABLE_PUBLIC_NETWORK";
pub const USES_PROXY: &str = "HCLOUD_LOAD_BALANCERS_USES_PROXYPROTOCOL";
pub const ALGORITHM: &str = "HCLOUD_LOAD_BALANCERS_ALGORITHM_TYPE";
pub const TYPE: &str = "HCLOUD_LOAD_BALANCERS_TYPE";
pub const CHECK_INTERVAL: &str = "HCLOUD_LOAD_BALANCERS_HEALTH_CHECK_INTERVAL";
pub const CHECK_TIMEOUT: &str = "HCLOUD_LOAD_BALANCERS_HEALTH_CHECK_TIMEOUT";
pub const CHECK_RETRIES: &str = "HCLOUD_LOAD_BALANCERS_HEALTH_CHECK_RETRIES";

const VARIABLES: [&str; 14] = [
    DEFAULT_TYPE,
    NETWORK,
    LOCATION,
    NETWORK_ZONE,
    USE_PRIVATE_IP,
    DISABLE_PRIVATE_INGRESS,
    DISABLE_IPV6,
    DISABLE_PUBLIC_NETWORK,
    USES_PROXY,
    ALGORITHM,
    TYPE,
    CHECK_INTERVAL,
    CHECK_TIMEOUT,
    CHECK_RETRIES,
];

impl Environment {
    /// Whose controller reads a variable, if it is one that lblab knows.
    pub fn reader_of(name: &str) -> Option<Provider> {
        VARIABLES.contains(&name).then_some(if name == DEFAULT_TYPE {
            Provider::Digitalocean
        } else {
            Provider::Hetzner
        })
    }

    /// An error is a name that lblab does not know, or a value that the controller would not take.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        if Self::reader_of(name).is_none() {
            let hint = nearest(name, VARIABLES).map(|meant| format!("; did you mean {meant}?")).unwrap_or_default();
            return Err(format!("lblab knows no controller that reads the variable {name}{hint}"));
        }
        let (is_fit, expected) = match name {
            NETWORK | LOCATION | NETWORK_ZONE | TYPE => (true, ""),
            DEFAULT_TYPE => (["", "REGIONAL", "REGIONAL_NETWORK"].contains(&value), "REGIONAL or REGIONAL_NETWORK"),
            ALGORITHM => {
                let is_known = ["round_robin", "least_connections"].contains(&&*value.to_lowercase());
                (is_known, "round_robin or least_connections")
            }
            CHECK_INTERVAL | CHECK_TIMEOUT => {
                (value.is_empty() || go_seconds(value).is_some(), "a duration such as 15s")
            }
            CHECK_RETRIES => (value.is_empty() || value.parse::<i64>().is_ok(), "a whole number"),
            _ => (go_bool(value).is_some(), "true or false"),
        };
        if !is_fit {
            return Err(format!("{name} is `{value}`, and the controller takes only {expected}"));
        }
        self.0.insert(name.to_owned(), value.to_owned());
        Ok(())
    }

    /// `None` is unknown, and an empty value is known to be unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &str)> {
        VARIABLES.into_iter().filter_map(|name| Some((name, self.get(name)?)))
    }

    /// The values of `other` win.
    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.clone());
    }

    /// All that is not set is known to be unset, as when the controller's own manifest was read.
    pub fn as_whole(&self) -> Self {
        self.with_defaults([(LOCATION, ""), (NETWORK, ""), (USE_PRIVATE_IP, "false")])
    }

    /// A lab's Hetzner controller has a place and a private network, unless the topology says otherwise.
    pub fn in_a_lab(&self) -> Self {
        let location = if self.get(NETWORK_ZONE).is_some() { "" } else { "fsn1" };
        self.with_defaults([(LOCATION, location), (NETWORK, "lab"), (USE_PRIVATE_IP, "false")])
    }

    fn with_defaults(&self, defaults: [(&str, &str); 3]) -> Self {
        let defaults = defaults.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned()));
        Self(defaults.chain(self.0.clone()).collect())
    }
}

impl TryFrom<BTreeMap<String, serde_json::Value>> for Environment {
    type Error = String;

    /// YAML makes a boolean of an unquoted `true`.
    fn try_from(values: BTreeMap<String, serde_json::Value>) -> Result<Self, String> {
        let mut environment = Self::default();
        for (name, value) in values {
            environment.set(&name, &crate::support::json::scalar(&value).unwrap_or_default())?;
        }
        Ok(environment)
    }
}
