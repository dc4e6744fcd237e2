//! Where images come from. A source is data: each component's image, the chart, and kind's patches.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::embedded::{RECIPES, cache};
use crate::provider::settings::Version;
use crate::topology::Cluster;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, clap::Args)]
pub struct Source {
    /// Where images come from
    #[arg(long = "images", env = "LBLAB_IMAGES", value_enum, default_value_t = Origin::Upstream)]
    pub origin: Origin,
    /// Pull upstream images and the chart from MIRROR/REGISTRY/NAME instead of REGISTRY/NAME
    #[arg(long, env = "LBLAB_MIRROR")]
    pub mirror: Option<String>,
    /// The Kubernetes version, for topologies that name none
    #[arg(long, env = "LBLAB_KUBERNETES", value_name = "VERSION")]
    pub kubernetes: Option<Version>,
    /// cert-manager's version, for topologies that name none
    #[arg(long, env = "LBLAB_CERT_MANAGER", value_name = "VERSION")]
    pub cert_manager: Option<Version>,
    /// Install cert-manager from this chart folder or archive
    #[arg(long, env = "LBLAB_CERT_MANAGER_CHART", value_name = "PATH")]
    pub cert_manager_chart: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// The official images, and cert-manager's official chart
    Upstream,
    /// Built here from Debian, conda-forge and Go modules
    Packages,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Component {
    Node,
    Tools,
    Pebble,
    Vault,
    Traefik,
    Nginx,
    Haproxy,
    Controller,
    Webhook,
    Cainjector,
    Acmesolver,
}

impl Source {
    /// The cluster with its versions and variables filled in.
    pub fn complete(&self, cluster: &Cluster) -> Cluster {
        let mut cluster = cluster.expanded().unwrap_or_else(|| cluster.clone());
        cluster.kubernetes = Some(self.kubernetes_of(&cluster));
        cluster.cert_manager.version = Some(self.cert_manager_of(&cluster));
        cluster
    }

    pub fn kubernetes_of(&self, cluster: &Cluster) -> Version {
        cluster.kubernetes.or(self.kubernetes).unwrap_or_else(|| packaged("KUBERNETES"))
    }

    pub fn cert_manager_of(&self, cluster: &Cluster) -> Version {
        cluster.cert_manager.version.or(self.cert_manager).unwrap_or_else(|| packaged("CERT_MANAGER"))
    }

    pub fn ensure_it_has(&self, cluster: &Cluster) -> Result<()> {
        let versions = [
            ("Kubernetes", self.kubernetes_of(cluster), "KUBERNETES"),
            ("cert-manager", self.cert_manager_of(cluster), "CERT_MANAGER"),
        ];
        for (name, wanted, built) in versions.map(|(name, wanted, key)| (name, wanted, packaged(key))) {
            ensure!(
                self.origin == Origin::Upstream || wanted == built,
                "packages give only {name} {built}; {wanted} needs --images upstream"
            );
        }
        Ok(())
    }

    pub fn image(&self, component: Component, cluster: &Cluster) -> String {
        let official = match component {
            _ if self.origin == Origin::Packages => return format!("lblab.test/{component}:{}", RECIPES.digest()),
            Component::Tools => return format!("lblab.test/upstream-tools:{}", RECIPES.digest()),
            Component::Node => format!("docker.io/kindest/node:{}", self.kubernetes_of(cluster)),
            Component::Pebble => "ghcr.io/letsencrypt/pebble:2.6.0".to_owned(),
            Component::Vault => "docker.io/hashicorp/vault:2.0.1".to_owned(),
            Component::Traefik => "docker.io/library/traefik:v3.7.11".to_owned(),
            Component::Nginx => "docker.io/library/nginx:1.30.4-alpine-slim".to_owned(),
            Component::Haproxy => "docker.io/library/haproxy:3.2.22-alpine".to_owned(),
            part => format!("quay.io/jetstack/cert-manager-{part}:{}", self.cert_manager_of(cluster)),
        };
        self.mirrored(&official)
    }

    pub fn mirrored(&self, official: &str) -> String {
        self.mirror
            .as_ref()
            .map_or(official.to_owned(), |mirror| format!("{}/{official}", mirror.trim_end_matches('/')))
    }

    /// The arguments by which Helm finds cert-manager's chart.
    pub fn chart(&self, cluster: &Cluster) -> Vec<String> {
        match (&self.cert_manager_chart, self.origin) {
            (Some(path), _) => vec![path.display().to_string()],
            (None, Origin::Packages) => vec![cache().join("packages/chart").display().to_string()],
            (None, Origin::Upstream) => {
                let chart = format!("oci://{}", self.mirrored("quay.io/jetstack/charts/cert-manager"));
                let is_loopback = ["oci://127.0.0.1", "oci://localhost"].iter().any(|start| chart.starts_with(start));
                vec![
                    chart,
                    format!("--version={}", self.cert_manager_of(cluster)),
                    format!("--plain-http={is_loopback}"),
                ]
            }
        }
    }

    /// Whether the node image has a CNI of its own, and the kubeadm patches that it needs.
    pub fn kind_patches(&self) -> (bool, Vec<Value>) {
        match self.origin {
            Origin::Upstream => (false, Vec::new()),
            // kubeadm picks etcd's flags by its tag.
            Origin::Packages => (
                true,
                vec![
                    json!({"kind": "KubeletConfiguration", "cgroupDriver": "cgroupfs"}),
                    json!({"kind": "ClusterConfiguration", "etcd": {"local": {"imageTag": packaged_text("ETCD")}}}),
                ],
            ),
        }
    }
}

fn packaged(key: &str) -> Version {
    packaged_text(key).parse().expect("versions.env holds versions")
}

fn packaged_text(key: &str) -> &'static str {
    let mut lines = include_str!("../../ci/images/versions.env").lines();
    lines.find_map(|line| line.strip_prefix(key)?.strip_prefix('=')).expect("versions.env has the key")
}
