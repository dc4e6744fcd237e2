//! What a comparison needs of one set of objects, beyond what its report shows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::hop::Hop;
use super::host_path::HostPath;
use super::ingress::{Expects, Program, ServiceBackend};
use super::located::Located;
use super::providers::Server;
use super::report::Report;
use super::rules::{BalancedService, CheckContext, ListenerPath, allowing_both, demands_it, needs_client_address};
use crate::objects::{Manifest, Object, Service, Set, Workload, edge};
use crate::provider::plan::{Listener, Plan};
use crate::provider::{Provider, go_bool};

/// One cluster at one revision.
#[derive(Default)]
pub struct ClusterState {
    pub(super) report: Report,
    pub(super) sets: Vec<SetState>,
}

#[derive(Default)]
pub struct SetState {
    pub name: Option<String>,
    /// By their titles.
    pub objects: BTreeMap<String, Arc<Object>>,
    /// By the titles of their Services.
    pub balancers: BTreeMap<String, BalancerState>,
    /// The hosts that have a route, each with the titles of the objects on its path.
    pub hosts: BTreeMap<String, Vec<String>>,
    /// Those of them that are served over TLS.
    pub secured_hosts: Vec<String>,
    /// As they are before the report joins those of several sets.
    pub findings: Vec<Located>,
    /// The findings on each host's path.
    pub on_paths: Vec<(String, Arc<Located>)>,
}

pub struct BalancerState {
    pub service: Service,
    /// The title of the Gateway that the Service is made for.
    pub gateway: Option<String>,
    pub server: Server,
    /// `None` if the provider refuses the Service, or is one that lblab does not know.
    pub plan: Option<Plan>,
    pub is_local: bool,
    /// One for each listener and each workload behind it.
    pub ports: Vec<PortState>,
    pub workloads: Vec<WorkloadState>,
}

pub struct PortState {
    pub listener: Listener,
    pub sends_header: bool,
    /// `None` if the ingress is unknown.
    pub receiver: Option<Receiver>,
}

/// What the ingress behind a port makes of a PROXY header.
pub struct Receiver {
    pub program: Program,
    pub takes_plain: bool,
    pub takes_header: bool,
    /// How to make it take connections with and without the header, if it can.
    pub allowing_both: Option<String>,
    /// It filters by the client's address, or reads that from X-Forwarded-For.
    pub needs_client_address: bool,
}

pub struct WorkloadState {
    pub title: String,
    pub is_on_every_node: bool,
    pub stop_delay: Option<Duration>,
}

impl ClusterState {
    /// The names of the cluster and of its sets. Most of them are paths.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.report.name.iter().chain(self.sets.iter().flat_map(|set| &set.name))
    }
}

impl SetState {
    pub fn of<'a>(
        set: &Set,
        fronts: &[BalancedService<'a>],
        findings: Vec<Located>,
        hosts: &[HostPath],
        context: &CheckContext<'a, '_>,
    ) -> Self {
        let routed = hosts.iter().filter(|path| path.has(Hop::Route));
        let on_path = |path: &HostPath| {
            Vec::from_iter(path.hops.iter().flat_map(|hop| &hop.findings).map(|one| (path.host.clone(), one.clone())))
        };
        Self {
            name: set.name.clone(),
            objects: set.members.iter().map(|object| (object.title(), object.clone())).collect(),
            balancers: fronts.iter().map(|front| (front.service.title(), BalancerState::of(front, context))).collect(),
            hosts: routed.map(|path| (path.host.clone(), path.objects.clone())).collect(),
            secured_hosts: hosts.iter().filter(|path| path.has_tls).map(|path| path.host.clone()).collect(),
            findings,
            on_paths: hosts.iter().flat_map(on_path).collect(),
        }
    }

    /// The Services of the type LoadBalancer by their titles, also those that lblab could not judge.
    pub fn services(&self) -> BTreeMap<&String, &Service> {
        let written = self.objects.iter().filter_map(|(title, object)| Some((title, object.service()?)));
        let judged = self.balancers.iter().map(|(title, balancer)| (title, &balancer.service));
        written.filter(|(_, service)| service.is_load_balancer()).chain(judged).collect()
    }

    /// The titles of the Services whose balancers lead to a host.
    pub fn balancers_of(&self, host: &str) -> BTreeSet<&String> {
        self.hosts.get(host).into_iter().flatten().filter(|title| self.balancers.contains_key(*title)).collect()
    }

    /// The first route on a host's path.
    pub fn route_of(&self, host: &str) -> Option<&Manifest> {
        let objects = self.hosts.get(host)?.iter().filter_map(|title| Some(&***self.objects.get(title)?));
        objects.min_by_key(|object| !edge::is_route(object))
    }
}

impl BalancerState {
    fn of<'a>(front: &BalancedService<'a>, context: &CheckContext<'a, '_>) -> Self {
        let balanced = &front.balanced;
        let is_built = match front.server {
            Server::Provider(provider) => provider == balanced.provider,
            Server::Foreign => false,
            Server::PassThrough(_) | Server::Any => true,
        };
        // A Service without a type may have an older balancer, which sends the header.
        let may_send_header = balanced.provisioned.if_new.is_some()
            && balanced.provider == Provider::Digitalocean
            && front.service.annotation(DIGITALOCEAN_PROXY).and_then(go_bool) == Some(true);
        let mut ports = Vec::new();
        for (listener, behind) in balanced.used_listeners().flat_map(|it| front.behind.iter().map(move |one| (it, one)))
        {
            ports.extend(is_built.then(|| PortState {
                listener: listener.clone(),
                sends_header: may_send_header || listener.mode.preamble().is_sent(),
                receiver: Receiver::of(&ListenerPath { balanced, listener, behind, context }),
            }));
        }
        Self {
            service: Service::clone(&front.service),
            gateway: front.behind.iter().find_map(|behind| Some(behind.gateway?.title())),
            server: front.server,
            plan: is_built.then(|| balanced.provisioned.plan.clone()),
            is_local: balanced.is_local(),
            ports,
            workloads: front.behind.iter().filter_map(WorkloadState::of).collect(),
        }
    }

    /// Each port beside each state that the same port had before.
    pub fn ports_since<'s>(&'s self, before: &'s Self) -> impl Iterator<Item = (&'s PortState, &'s PortState)> {
        self.ports.iter().flat_map(|port| {
            before.ports.iter().filter(|old| old.listener.port == port.listener.port).map(move |old| (old, port))
        })
    }
}

impl Receiver {
    fn of(way: &ListenerPath<'_, '_>) -> Option<Self> {
        let (ingress, socket) = way.receiver()?;
        Some(Self {
            program: ingress.program,
            takes_plain: !demands_it(way, &socket.expects),
            // A list of those who must send the header may leave the nodes out.
            takes_header: matches!(socket.expects, Expects::Either(_)) || demands_it(way, &socket.expects),
            allowing_both: allowing_both(ingress.program, socket),
            needs_client_address: needs_client_address(way),
        })
    }

    /// Whether it serves a connection that has the header, or one that lacks it.
    pub fn takes(&self, has_header: bool) -> bool {
        if has_header { self.takes_header } else { self.takes_plain }
    }
}

impl WorkloadState {
    fn of(behind: &ServiceBackend<'_>) -> Option<Self> {
        let workload: &Workload = behind.workload?;
        let pod = &workload.pod().spec;
        let chooses_nodes = pod.affinity.as_ref().is_some_and(|affinity| affinity.node_affinity.is_some())
            || pod.node_selector.iter().flatten().any(|(label, _)| label != "kubernetes.io/os");
        Some(Self {
            title: workload.title(),
            is_on_every_node: workload.kind() == "DaemonSet" && !chooses_nodes,
            stop_delay: behind.stop_delay(),
        })
    }
}

const DIGITALOCEAN_PROXY: &str = "service.beta.kubernetes.io/do-loadbalancer-enable-proxy-protocol";
