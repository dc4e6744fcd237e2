//! A Service.

use k8s_openapi::api::core::v1 as core;
use kube::api::ObjectMeta;

use super::parsed::{Parsed, entries};

pub type Service = Parsed<core::ServiceSpec>;

impl Service {
    /// Its `spec.type`.
    pub fn service_type(&self) -> &str {
        self.spec.type_.as_deref().filter(|written| !written.is_empty()).unwrap_or("ClusterIP")
    }

    pub fn is_load_balancer(&self) -> bool {
        self.service_type() == "LoadBalancer"
    }

    pub fn selector(&self) -> impl Iterator<Item = (&str, &str)> {
        self.spec.selector.iter().flat_map(entries)
    }

    pub fn selects(&self, key: &str) -> Option<&str> {
        self.spec.selector.as_ref()?.get(key).map(String::as_str)
    }

    pub fn port_numbers(&self) -> impl Iterator<Item = u16> {
        self.spec.ports.iter().flatten().filter_map(|port| port.port.try_into().ok())
    }

    /// As a cloud controller would get it from the API server.
    pub fn to_api(&self) -> core::Service {
        let (name, annotations) = (Some(self.name().to_owned()), Some(self.metadata.annotations.clone()));
        let metadata = ObjectMeta { name, annotations, ..ObjectMeta::default() };
        core::Service { metadata, spec: Some(self.spec.clone()), status: None }
    }
}
