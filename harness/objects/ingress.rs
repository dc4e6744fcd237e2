//! An Ingress object.

use k8s_openapi::api::networking::v1::{IngressRule, IngressSpec};

use super::parsed::Parsed;

/// The longer name tells it from the ingress, which is the program that serves it.
pub type IngressObject = Parsed<IngressSpec>;

impl IngressObject {
    pub fn rules(&self) -> impl Iterator<Item = &IngressRule> {
        self.spec.rules.iter().flatten()
    }

    pub fn rule_hosts(&self) -> impl Iterator<Item = &str> {
        self.rules().filter_map(|rule| rule.host.as_deref())
    }

    pub fn tls_hosts(&self) -> impl Iterator<Item = &str> {
        self.spec.tls.iter().flatten().flat_map(|tls| tls.hosts.iter().flatten()).map(String::as_str)
    }
}
