//! What runs pods: a Deployment, DaemonSet, StatefulSet or Rollout, or a bare Pod.

use k8s_openapi::api::core::v1::{Container, ContainerPort, PodSpec};
use serde::Deserialize;

use super::parsed::{Metadata, Parsed};

pub type Workload = Parsed<WorkloadSpec>;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct WorkloadSpec {
    pub replicas: Option<i32>,
    pub template: PodTemplate,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct PodTemplate {
    pub metadata: Metadata,
    pub spec: PodSpec,
}

impl Workload {
    pub fn pod(&self) -> &PodTemplate {
        &self.spec.template
    }

    pub fn is_bare_pod(&self) -> bool {
        self.kind() == "Pod"
    }

    /// Whether it is a pod that a workload has made. Its owner says how it is set up.
    pub fn is_replica(&self) -> bool {
        self.is_bare_pod() && self.owner().is_some_and(|(kind, _)| kind != "Node")
    }

    /// Without the init containers.
    pub fn containers(&self) -> impl Iterator<Item = &Container> {
        self.pod().spec.containers.iter()
    }

    pub fn container_ports(&self) -> impl Iterator<Item = &ContainerPort> {
        self.containers().flat_map(|container| container.ports.iter().flatten())
    }

    /// Whether it runs cert-manager's controller, going by its image or by the labels of the official chart.
    pub fn is_cert_manager(&self) -> bool {
        let labels = [("app.kubernetes.io/name", "cert-manager"), ("app.kubernetes.io/component", "controller")];
        self.has_image_with("cert-manager-controller")
            || self.containers().any(|container| container.name == "cert-manager-controller")
            || self.pod().metadata.has_labels(labels)
    }

    pub fn is_metallb_speaker(&self) -> bool {
        let labels = [("app.kubernetes.io/name", "metallb"), ("app.kubernetes.io/component", "speaker")];
        self.has_image_with("metallb/speaker") || self.pod().metadata.has_labels(labels)
    }

    pub fn has_image_with(&self, part: &str) -> bool {
        self.containers().any(|container| container.image.as_ref().is_some_and(|image| image.contains(part)))
    }
}
