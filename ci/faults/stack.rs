//! The sound stacks, and the parts of them that a fault may edit.

use std::fs;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub struct Stack {
    /// Also the name of its topology.
    pub name: &'static str,
    /// Their `${lab.…}` variables are still to be filled in.
    pub objects: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    Service,
    IngressSettings,
    Routes,
    Certificate,
    Issuer,
}

impl Stack {
    pub fn all() -> Result<Vec<Self>> {
        NAMES.into_iter().map(|name| Self::read(name).with_context(|| format!("the stack {name}"))).collect()
    }

    fn read(name: &'static str) -> Result<Self> {
        let text = fs::read_to_string(crate::home().join(format!("scenarios/manifests/{name}.yaml")))?;
        Ok(Self { name, objects: serde_saphyr::from_multiple(&text)? })
    }
}

impl Part {
    pub const ALL: [Self; 5] = [Self::Service, Self::IngressSettings, Self::Routes, Self::Certificate, Self::Issuer];

    pub fn of(object: &Value) -> Option<Self> {
        match object["kind"].as_str()? {
            "Service" => Some(Self::Service),
            "Deployment" => Some(Self::IngressSettings),
            "Ingress" | "Gateway" | "HTTPRoute" => Some(Self::Routes),
            "Certificate" => Some(Self::Certificate),
            "Issuer" => Some(Self::Issuer),
            _ => None,
        }
    }

    /// The JSON pointers below which an edit may fall. Another kind or name would make a second object, and edit none.
    pub fn roots(self) -> &'static [&'static str] {
        match self {
            Self::IngressSettings => &["/spec/template/spec/containers/0/args"],
            _ => &["/metadata/annotations", "/spec"],
        }
    }
}

const NAMES: [&str; 4] = ["hetzner-ingress", "digitalocean-ingress", "azure-gateway", "scaleway-gateway"];
