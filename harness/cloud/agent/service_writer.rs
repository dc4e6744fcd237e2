//! What the service controller writes about a Service: its finalizer, status, annotations and events.

use std::net::{IpAddr, Ipv4Addr};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{self as core, Event};
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::{Value, json};

use crate::net::addresses::{Families, Family};
use crate::provider::api::balancer_id;
use crate::provider::{Code, Finding, Status};

pub const BALANCER_FINALIZER: &str = "service.kubernetes.io/load-balancer-cleanup";

pub struct ServiceWriter<'a> {
    pub client: &'a Client,
    pub object: &'a core::Service,
}

impl ServiceWriter<'_> {
    pub fn has_finalizer(&self) -> bool {
        self.object.finalizers().iter().any(|name| name == BALANCER_FINALIZER)
    }

    pub async fn set_finalizer(&self, is_wanted: bool) -> Result<()> {
        if self.has_finalizer() != is_wanted {
            let field = if is_wanted { "finalizers" } else { "$deleteFromPrimitiveList/finalizers" };
            let patch = Patch::Strategic(json!({"metadata": {field: [BALANCER_FINALIZER]}}));
            self.services().patch(&self.object.name_any(), &PatchParams::default(), &patch).await?;
        }
        Ok(())
    }

    /// `None` in an annotation stands for the balancer's id. Without a status, the old one stays.
    pub async fn publish(
        &self,
        address: Ipv4Addr,
        families: Families,
        annotations: &[(String, Option<String>)],
        status: Option<&Status>,
    ) -> Result<()> {
        let value = |value: &Option<String>| value.clone().unwrap_or_else(|| balancer_id(address));
        let annotations: Value = annotations.iter().map(|(key, one)| (key.clone(), value(one))).collect();
        let mut patch = json!({"metadata": {"annotations": annotations}});
        if let Some(status) = status {
            patch["status"] = json!({"loadBalancer": {"ingress": entries(status, address, families)}});
        }
        let (services, name, patch) = (self.services(), self.object.name_any(), Patch::Merge(patch));
        services.patch_status(&name, &PatchParams::default(), &patch).await.map(drop).context("cannot write the status")
    }

    pub async fn tell(&self, reason: &str, message: &str) {
        self.emit("Normal", reason, message).await
    }

    pub async fn warn(&self, reason: &str, message: &str) {
        self.emit("Warning", reason, message).await
    }

    /// Of what the lab does not simulate. The real controllers keep quiet about the other findings, and so does this.
    pub async fn warn_of_gaps(&self, findings: &[Finding]) {
        for finding in findings.iter().filter(|finding| finding.code == Code::NotSimulated) {
            self.warn("NotSimulated", &finding.cause).await;
        }
    }

    async fn emit(&self, kind: &str, reason: &str, message: &str) {
        let mut event = Event {
            involved_object: self.object.object_ref(&()),
            type_: Some(kind.to_owned()),
            reason: Some(reason.to_owned()),
            message: Some(message.to_owned()),
            reporting_component: Some("service-controller".to_owned()),
            ..Event::default()
        };
        event.metadata.generate_name = Some(format!("{}.", self.object.name_any()));
        let events = Api::<Event>::namespaced(self.client.clone(), &self.object.namespace().unwrap_or_default());
        // A namespace that is being deleted takes no more events.
        let _ = events.create(&PostParams::default(), &event).await;
    }

    fn services(&self) -> Api<core::Service> {
        Api::namespaced(self.client.clone(), &self.object.namespace().unwrap_or_default())
    }
}

pub fn own_hostname(address: Ipv4Addr) -> String {
    format!("{}.cloud.test", balancer_id(address))
}

pub fn status_addresses(service: &core::Service) -> Vec<IpAddr> {
    status_entries(service).filter_map(|entry| entry.ip.as_ref()?.parse().ok()).collect()
}

/// As [`Status::shows`], of a status that a real controller has written.
pub fn status_shows(service: &core::Service, family: Family) -> bool {
    status_addresses(service).into_iter().any(|address| Family::of(address) == family)
        || status_entries(service).any(|entry| entry.hostname.as_ref().is_some_and(|name| !name.is_empty()))
}

fn status_entries(service: &core::Service) -> impl Iterator<Item = &core::LoadBalancerIngress> {
    service.status.iter().flat_map(|status| &status.load_balancer).flat_map(|one| one.ingress.iter().flatten())
}

/// The lab's balancer has one address a family, which stands for all of its own.
fn entries(status: &Status, address: Ipv4Addr, families: Families) -> Vec<Value> {
    let own = families.all().iter().filter(|family| status.shows(**family)).map(|family| family.twin(address));
    match status {
        Status::Hostname(name) => vec![json!({"hostname": name})],
        Status::OwnHostname => vec![json!({"hostname": own_hostname(address)})],
        Status::Addresses(_, None) => own.map(|ip| json!({"ip": ip})).collect(),
        Status::Addresses(_, Some(mode)) => own.map(|ip| json!({"ip": ip, "ipMode": mode})).collect(),
    }
}
