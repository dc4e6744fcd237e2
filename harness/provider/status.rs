//! What a controller writes into `status.loadBalancer.ingress`.

use std::fmt;
use std::net::IpAddr;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Code, Finding};
use crate::net::addresses::Family;
use crate::support::json::{is_placeholder, items, text};

#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    Addresses(Vec<Address>, Option<IpMode>),
    Hostname(String),
    /// A name that the provider makes up and resolves.
    OwnHostname,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Address {
    #[strum(to_string = "IPv4")]
    V4,
    #[strum(to_string = "IPv6")]
    V6,
    /// On the private network that the balancer has joined.
    #[strum(to_string = "private")]
    Private,
    /// One that is not the balancer's, and that an annotation adds.
    #[strum(to_string = "{0}")]
    Added(IpAddr),
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, strum::Display)]
pub enum IpMode {
    #[serde(rename = "VIP")]
    #[strum(serialize = "VIP")]
    Vip,
    Proxy,
}

impl Status {
    /// What a running Service has, if it has anything.
    pub fn observed(status: &Value) -> Option<Self> {
        let entries = &status["loadBalancer"]["ingress"];
        let address = |entry: &Value| match text(&entry["ip"]).parse().ok()? {
            IpAddr::V4(address) if address.is_private() => Some(Address::Private),
            IpAddr::V4(_) => Some(Address::V4),
            IpAddr::V6(_) => Some(Address::V6),
        };
        let addresses: Vec<Address> = items(entries).filter_map(address).collect();
        if addresses.is_empty() {
            return items(entries)
                .find_map(|entry| entry["hostname"].as_str())
                .map(|name| Self::Hostname(name.to_owned()));
        }
        let is_proxy = items(entries).all(|entry| entry["ip"].is_null() || entry["ipMode"] == "Proxy");
        Some(Self::Addresses(addresses, Some(IpMode::proxy_if(is_proxy))))
    }

    /// Whether kube-proxy takes in-cluster traffic for the balancer straight to the pods.
    pub fn is_captured(&self) -> bool {
        matches!(self, Self::Addresses(addresses, None | Some(IpMode::Vip)) if !addresses.is_empty())
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::Hostname(String::new()) || matches!(self, Self::Addresses(addresses, _) if addresses.is_empty())
    }

    /// Whether a client can learn of the balancer's address in that family. A name's records are its owner's to make.
    pub fn shows(&self, family: Family) -> bool {
        match self {
            Self::Addresses(addresses, _) => addresses.iter().any(|address| match address {
                Address::V4 | Address::Private => family == Family::V4,
                Address::V6 => family == Family::V6,
                Address::Added(_) => false,
            }),
            _ => !self.is_empty(),
        }
    }

    pub(super) fn one_address(mode: Option<IpMode>) -> Self {
        Self::Addresses(vec![Address::V4], mode)
    }

    /// The API server refuses a status whose hostname is no DNS name in lower case, and the sync then fails.
    pub(super) fn hostname(name: &str, annotation: String) -> Result<Self, Finding> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$").expect("it is a constant")
        });
        let is_name = NAME.is_match(name) && name.len() <= 253 && name.parse::<IpAddr>().is_err();
        if is_name || name.is_empty() || is_placeholder(name) {
            return Ok(Self::Hostname(name.to_owned()));
        }
        let cause = format!("{annotation} is `{name}`, and Kubernetes refuses a status with that hostname");
        Err(Finding::error(Code::RejectedValue, cause, "use a DNS name in lower case").about(annotation))
    }
}

impl IpMode {
    pub(super) fn proxy_if(condition: bool) -> Self {
        if condition { Self::Proxy } else { Self::Vip }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (addresses, mode) = match self {
            Self::Hostname(name) if !name.is_empty() => return write!(f, "the hostname {name}, and no address"),
            Self::OwnHostname => return f.write_str("a hostname of the provider's, and no address"),
            Self::Addresses(addresses, mode) if !addresses.is_empty() => (addresses, mode),
            _ => return f.write_str("neither an address nor a hostname"),
        };
        match mode {
            None => f.write_str("an address without ipMode, which the API server reads as VIP")?,
            Some(mode) => write!(f, "an address with ipMode {mode}")?,
        }
        let kinds: Vec<String> = addresses.iter().map(ToString::to_string).collect();
        if addresses[..] == [Address::V4] { Ok(()) } else { write!(f, " ({})", kinds.join(", ")) }
    }
}
