//! Who serves each Service of a cluster.

use std::collections::BTreeSet;

use super::controllers;
use super::options::Options;
use crate::objects::edge::names_balancer_annotation;
use crate::objects::{Gap, Index, Manifest};
use crate::provider::Provider;
use crate::provider::service::{AWS_CLASS, Service};

/// What gives a Service its address.
#[derive(Clone, Copy, PartialEq)]
pub enum Server {
    Provider(Provider),
    /// A program that brings packets to the nodes and adds nothing to them, as MetalLB does.
    PassThrough(&'static str),
    /// Nothing in the input tells, so it may be any provider.
    Any,
    /// A balancer that lblab does not know.
    Foreign,
}

pub struct Providers {
    /// The one that the user has named for this cluster, or for every cluster that names none.
    named: Option<Provider>,
    default: Option<Provider>,
    of_controller: Option<Provider>,
    /// The one that the annotations of the cluster's Services name, if they agree.
    of_services: Option<Provider>,
    /// The input has a pool of MetalLB's, its speakers or its chart.
    has_metallb: bool,
    /// By the cluster's Nodes, and the programs that it runs.
    of_cluster: Option<Server>,
}

impl Providers {
    pub fn of(index: &Index<'_>, gaps: &[Gap], options: &Options) -> Self {
        let balanced = index.services().filter(|service| service.is_load_balancer());
        let of_services: BTreeSet<Provider> =
            balanced.filter_map(|one| Provider::owning(one.metadata.annotations.keys().map(String::as_str))).collect();
        // The gaps are those of all sets, so they speak for this set only if there is no other.
        let gaps = if index.apart().is_none() { gaps } else { &[] };
        Self {
            named: options.provider,
            default: options.default_provider,
            of_controller: controllers::provider_of(index, gaps),
            of_services: of_services.first().copied().filter(|_| of_services.len() == 1),
            has_metallb: has_metallb(index)
                || index.apart().is_some_and(has_metallb)
                || gaps.iter().any(|gap| gap.clues.is_chart("metallb")),
            of_cluster: pass_through_in(index).map(Server::PassThrough).or(index.all("Node").find_map(server_of_node)),
        }
    }

    /// `class` is the Service's `loadBalancerClass`.
    pub fn for_service(&self, service: &Service, class: Option<&str>) -> Server {
        match class.filter(|class| *class != AWS_CLASS) {
            Some(class) if class.contains("metallb") => return Server::Provider(Provider::Metallb),
            Some(class) => return pass_through_by(class).map_or(Server::Foreign, Server::PassThrough),
            None => {}
        }
        let own = Provider::inferred_from(service).or(self.has_metallb.then_some(Provider::Metallb));
        let provider = match self.named {
            None | Some(Provider::Baremetal) if own == Some(Provider::Metallb) => own,
            Some(Provider::Baremetal) if self.has_metallb => Some(Provider::Metallb),
            named => named.or(self.of_controller).or(own).or(self.of_services).or(self.default),
        };
        let keys = || service.annotations.keys().map(String::as_str);
        let is_foreign = |key: &str| {
            names_balancer_annotation(key)
                || ["loadbalancer", "proxyprotocol"].iter().any(|word| key.replace('-', "").contains(word))
        };
        match (provider, keys().find_map(pass_through_by).map(Server::PassThrough).or(self.of_cluster)) {
            (Some(Provider::Baremetal), Some(known @ Server::PassThrough(_))) => known,
            (Some(provider), _) => Server::Provider(provider),
            _ if keys().any(|key| is_foreign(key) && pass_through_by(key).is_none()) => Server::Foreign,
            (None, known) => known.unwrap_or(Server::Any),
        }
    }
}

fn has_metallb(index: &Index<'_>) -> bool {
    index.has("IPAddressPool") || index.workloads().any(|one| one.is_metallb_speaker())
}

fn pass_through_in(index: &Index<'_>) -> Option<&'static str> {
    let runs = |image: &str| index.workloads().any(|one| one.has_image_with(image));
    let marks = [
        (runs("klipper-lb"), K3S),
        (runs("kube-vip-cloud-provider"), KUBE_VIP),
        (index.has("CiliumLoadBalancerIPPool"), CILIUM),
    ];
    marks.into_iter().find_map(|(is_there, name)| is_there.then_some(name))
}

/// By the domain of a class or an annotation.
fn pass_through_by(name: &str) -> Option<&'static str> {
    let domains = [
        ("kube-vip.io/", KUBE_VIP),
        ("io.cilium/", CILIUM),
        ("lbipam.cilium.io/", CILIUM),
        ("networking.gke.io/", GKE),
        ("cloud.google.com/", GKE),
    ];
    domains.into_iter().find_map(|(domain, program)| name.starts_with(domain).then_some(program))
}

fn server_of_node(node: &Manifest) -> Option<Server> {
    Some(Server::Provider(match node.text("/spec/providerID")?.split_once("://")?.0 {
        "gce" => return Some(Server::PassThrough(GKE)),
        "k3s" => return Some(Server::PassThrough(K3S)),
        "hcloud" | "hrobot" => Provider::Hetzner,
        "digitalocean" => Provider::Digitalocean,
        "azure" => Provider::Azure,
        "aws" => Provider::Aws,
        "scaleway" => Provider::Scaleway,
        "openstack" => Provider::Octavia,
        "brightbox" => Provider::Brightbox,
        _ => return None,
    }))
}

const K3S: &str = "k3s's ServiceLB";
const KUBE_VIP: &str = "kube-vip";
const CILIUM: &str = "Cilium";
pub const GKE: &str = "GKE";
