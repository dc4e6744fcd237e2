//! Where images come from. A source is data: each component's image, and the chart.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::versions::{Product, listed};
use crate::lab::topology::{Cluster, IpFamily, KubeProxyMode};
use crate::provider::settings::Version;
use crate::support::embedded::{HAPROXYTECH_RECIPE, RECIPES, cache};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, clap::Args)]
pub struct Source {
    /// Where the lab's container images come from
    #[arg(long = "images", env = "LBLAB_IMAGES", value_enum, default_value_t = Origin::Upstream)]
    pub origin: Origin,
    /// Pull upstream images and the chart from MIRROR/REGISTRY/NAME instead of REGISTRY/NAME
    #[arg(long, env = "LBLAB_MIRROR")]
    pub mirror: Option<String>,
    /// The Kubernetes version, for topologies that name no version
    #[arg(long, env = "LBLAB_KUBERNETES", value_name = "VERSION")]
    pub kubernetes: Option<Version>,
    /// cert-manager's version, for topologies that name no version
    #[arg(long, env = "LBLAB_CERT_MANAGER", value_name = "VERSION")]
    pub cert_manager: Option<Version>,
    /// Install cert-manager from this chart folder or archive
    #[arg(long, env = "LBLAB_CERT_MANAGER_CHART", value_name = "PATH")]
    pub cert_manager_chart: Option<PathBuf>,
    /// Install MetalLB from this chart folder or archive
    #[arg(long, env = "LBLAB_METALLB_CHART", value_name = "PATH")]
    #[serde(default)]
    pub metallb_chart: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// The official images, and cert-manager's official chart
    Upstream,
    /// Images that are built on this machine from Debian, conda-forge and Go modules
    Packages,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Component {
    Node,
    Tools,
    Pebble,
    Vault,
    Traefik,
    Nginx,
    Haproxy,
    Haproxytech,
    Controller,
    Webhook,
    Cainjector,
    Acmesolver,
    MetallbController,
    MetallbSpeaker,
}

/// Where a chart is.
pub enum ChartSource {
    Local(PathBuf),
    /// An `oci://` address.
    Registry(String),
}

impl Component {
    pub fn is_of_cert_manager(self) -> bool {
        matches!(self, Self::Controller | Self::Webhook | Self::Cainjector | Self::Acmesolver)
    }

    pub fn is_of_metallb(self) -> bool {
        matches!(self, Self::MetallbController | Self::MetallbSpeaker)
    }
}

impl Source {
    /// The cluster with its versions and variables filled in.
    pub fn complete(&self, cluster: &Cluster) -> Cluster {
        let mut cluster = cluster.expanded().unwrap_or_else(|| cluster.clone());
        // Saying so changes the balancers, and not the lab.
        cluster.ip_family = cluster.ip_family.filter(|family| *family != IpFamily::Ipv4);
        cluster.kubernetes = Some(self.kubernetes_of(&cluster));
        cluster.cert_manager.version = Some(self.cert_manager_of(&cluster));
        cluster
    }

    pub fn kubernetes_of(&self, cluster: &Cluster) -> Version {
        cluster.kubernetes.or(self.kubernetes).unwrap_or_else(|| Product::Kubernetes.default_version())
    }

    pub fn cert_manager_of(&self, cluster: &Cluster) -> Version {
        cluster.cert_manager.version.or(self.cert_manager).unwrap_or_else(|| Product::CertManager.default_version())
    }

    pub fn ensure_it_has(&self, cluster: &Cluster) -> Result<()> {
        let kubernetes = self.kubernetes_of(cluster);
        ensure!(
            cluster.kube_proxy_mode != KubeProxyMode::Nftables || kubernetes >= Version(1, 31, 0),
            "kube-proxy's nftables mode needs Kubernetes 1.31, and this is {kubernetes}; tag the scenario @kubernetes>=1.31"
        );
        match self.origin {
            Origin::Upstream => Ok(()),
            Origin::Packages => {
                self.versions(cluster).into_iter().try_for_each(|(of, version)| of.ensure_packaged(version))
            }
        }
    }

    /// A line for each version that is outside the supported range.
    pub fn caveats(&self, cluster: &Cluster) -> Vec<String> {
        self.versions(cluster).into_iter().filter_map(|(of, version)| of.caveat(version)).collect()
    }

    pub fn image(&self, component: Component, cluster: &Cluster) -> String {
        let official = match component {
            _ if self.origin == Origin::Packages => return self.packaged_image(component, cluster),
            Component::Tools => return format!("lblab.test/upstream-tools:{}", RECIPES.digest()),
            Component::Node => format!("docker.io/kindest/node:{}", self.kubernetes_of(cluster)),
            Component::Pebble => "ghcr.io/letsencrypt/pebble:2.6.0".to_owned(),
            Component::Vault => "docker.io/hashicorp/vault:2.0.1".to_owned(),
            Component::Traefik => format!("docker.io/library/traefik:{}", self.traefik_version()),
            Component::Nginx => "docker.io/library/nginx:1.30.4-alpine-slim".to_owned(),
            Component::Haproxy => "docker.io/library/haproxy:3.2.22-alpine".to_owned(),
            Component::Haproxytech => format!("docker.io/haproxytech/kubernetes-ingress:{HAPROXYTECH_VERSION}"),
            Component::MetallbController => format!("quay.io/metallb/controller:{}", metallb_version()),
            Component::MetallbSpeaker => format!("quay.io/metallb/speaker:{}", metallb_version()),
            part => format!("quay.io/jetstack/cert-manager-{part}:{}", self.cert_manager_of(cluster)),
        };
        self.mirrored(&official)
    }

    pub fn traefik_version(&self) -> Version {
        match self.origin {
            Origin::Upstream => Version(3, 7, 11),
            Origin::Packages => listed("TRAEFIK")[0],
        }
    }

    pub fn mirrored(&self, official: &str) -> String {
        self.mirror
            .as_ref()
            .map_or(official.to_owned(), |mirror| format!("{}/{official}", mirror.trim_end_matches('/')))
    }

    pub fn chart(&self, cluster: &Cluster) -> ChartSource {
        match (&self.cert_manager_chart, self.origin) {
            (Some(path), _) => ChartSource::Local(path.clone()),
            (None, Origin::Packages) => {
                ChartSource::Local(cache().join(format!("packages/chart-{}", self.cert_manager_of(cluster).number())))
            }
            (None, Origin::Upstream) => {
                ChartSource::Registry(format!("oci://{}", self.mirrored("quay.io/jetstack/charts/cert-manager")))
            }
        }
    }

    pub fn chart_of_metallb(&self) -> ChartSource {
        match (&self.metallb_chart, self.origin) {
            (Some(path), _) => ChartSource::Local(path.clone()),
            (None, Origin::Packages) => ChartSource::Local(cache().join("packages/metallb-chart")),
            (None, Origin::Upstream) => {
                ChartSource::Registry(format!("oci://{}", self.mirrored("quay.io/metallb/chart/metallb")))
            }
        }
    }

    /// As `ci/images/build.sh` names it.
    fn packaged_image(&self, component: Component, cluster: &Cluster) -> String {
        let (kubernetes, cert_manager) = (self.kubernetes_of(cluster), self.cert_manager_of(cluster));
        let versions = match component {
            Component::Node => format!("{kubernetes}-{cert_manager}-"),
            part if part.is_of_cert_manager() => format!("{cert_manager}-"),
            Component::Haproxytech => format!("{HAPROXYTECH_VERSION}-{}-", HAPROXYTECH_RECIPE.digest()),
            _ => String::new(),
        };
        format!("lblab.test/{component}:{versions}{}", RECIPES.digest())
    }

    fn versions(&self, cluster: &Cluster) -> [(Product, Version); 2] {
        [(Product::Kubernetes, self.kubernetes_of(cluster)), (Product::CertManager, self.cert_manager_of(cluster))]
    }
}

/// Of HAProxy Technologies' ingress controller.
pub const HAPROXYTECH_VERSION: &str = "1.11.12";

pub fn metallb_version() -> Version {
    listed("METALLB")[0]
}
