//! What `lblab init` must know of a chart, from the objects that it renders. No I/O.

use anyhow::{Context, Result};
use serde::Serialize;

use crate::check::Class;
use crate::objects::names::is_label;
use crate::objects::{Index, Manifest, Request};
use crate::run::scenario::adapt;
use crate::support::json::items;

#[derive(Serialize)]
pub struct Survey {
    service: Named,
    other_services: Vec<String>,
    /// The one behind the Service.
    workload: Option<Named>,
    workers: u64,
    class: Option<String>,
    gateway: Option<Named>,
    /// Those for which the chart asks for a certificate, without wildcards.
    hosts: Vec<String>,
    /// The first of them has no route in the chart.
    is_host_unrouted: bool,
    /// Its issuer, if that is or will be an ACME one.
    acme_issuer: Option<Named>,
    pub missing_issuers: Vec<Named>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Named {
    kind: String,
    name: String,
    /// `None` for the scenario's, and for a kind that has none.
    namespace: Option<String>,
}

impl Survey {
    /// `scenario` is the namespace that stood for the scenario's when the chart was rendered.
    pub fn of(objects: &[Manifest], scenario: &str) -> Result<Self> {
        let named = |one: &Manifest| Named::new(one.kind(), one.name(), one, scenario);
        let of_kind = |kind: &'static str| objects.iter().filter(move |one| one.kind() == kind);
        let mut services: Vec<&Manifest> =
            of_kind("Service").filter(|one| one.text("/spec/type") == Some("LoadBalancer")).collect();
        services.sort_by_key(|one| {
            !items(&one.object["spec"]["ports"]).any(|port| port["port"] == 80 || port["port"] == 443)
        });
        let service = *services.first().context(
            "with these values it has no Service of the type LoadBalancer; if another chart brings the ingress, start \
             from that one, and add this one under `charts`",
        )?;
        let workload = Index::of(objects).selected_by(service).into_iter().find(|one| one.kind() != "Pod");

        let gateway = of_kind("Gateway").next();
        let class = match gateway {
            Some(gateway) => gateway.text("/spec/gatewayClassName"),
            None => of_kind("IngressClass")
                .map(Manifest::name)
                .chain(of_kind("Ingress").filter_map(|one| Class::of(one).name()))
                .next(),
        };
        let requests: Vec<(Named, Vec<String>)> = objects
            .iter()
            .filter_map(Request::of)
            .map(|one| (Named::new(one.kind, one.name, one.object, scenario), certified_hosts(&one)))
            .collect();
        let find = |issuer: &Named| objects.iter().find(|one| named(one) == *issuer);
        let (mut hosts, mut missing_issuers) = (Vec::new(), Vec::new());
        for (issuer, its_hosts) in &requests {
            hosts.extend(its_hosts.iter().filter(|host| !hosts.contains(*host)).cloned().collect::<Vec<_>>());
            if find(issuer).is_none() && !missing_issuers.contains(issuer) {
                missing_issuers.push(issuer.clone());
            }
        }
        let first_issuer = requests.iter().find(|(_, hosts)| !hosts.is_empty()).map(|(issuer, _)| issuer);
        let is_route = |one: &&Manifest| one.kind() == "Ingress" || one.kind().ends_with("Route");
        let may_route = |route: &Manifest| {
            adapt::hosts(route).is_empty() || hosts.first().is_some_and(|host| adapt::hosts(route).contains(host))
        };
        Ok(Self {
            service: named(service),
            other_services: services[1..].iter().map(|one| one.name().to_owned()).collect(),
            workload: workload.map(named),
            workers: workload.map_or(FEWEST_WORKERS, workers_for),
            class: class.map(str::to_owned),
            gateway: gateway.map(named),
            is_host_unrouted: !objects.iter().filter(is_route).any(may_route),
            acme_issuer: first_issuer
                .filter(|issuer| find(issuer).is_none_or(|one| one.object["spec"]["acme"].is_object()))
                .cloned(),
            hosts,
            missing_issuers,
        })
    }

    /// A line each, for the console.
    pub fn findings(&self) -> Vec<String> {
        let mut lines = vec![format!("Service: {}", self.service.name)];
        lines.extend(self.other_services.iter().map(|name| format!("not tested: the LoadBalancer Service {name}")));
        lines.push(match (&self.gateway, &self.class) {
            (Some(gateway), _) => format!("Gateway: {}", gateway.name),
            (None, Some(class)) => format!("ingress class: {class}"),
            (None, None) => "ingress class: none found, so set ingress.class in the topology".to_owned(),
        });
        lines.push(match &self.hosts[..] {
            [] => "hosts: none with a certificate, so lblab's echo application is put behind it".to_owned(),
            hosts => format!("hosts: {}", hosts.join(", ")),
        });
        let lacks = |issuer: &Named| {
            format!("the chart lacks the {} {}, so the suite has one; put yours there", issuer.kind, issuer.name)
        };
        lines.extend(self.missing_issuers.iter().map(lacks));
        lines
    }
}

impl Named {
    fn new(kind: &str, name: &str, beside: &Manifest, scenario: &str) -> Self {
        let namespace = Some(adapt::namespace(beside.namespace(), scenario))
            .filter(|it| *it != scenario && kind != "ClusterIssuer");
        Self { kind: kind.to_owned(), name: name.to_owned(), namespace: namespace.map(str::to_owned) }
    }
}

/// A name within the cluster, such as a webhook's, is none that a client asks for.
fn certified_hosts(request: &Request<'_>) -> Vec<String> {
    let is_public = |host: &String| {
        host.contains('.')
            && host.split('.').all(|label| is_label(label) && label != "svc")
            && !host.ends_with(".local")
    };
    request.hosts().into_iter().map(str::to_lowercase).filter(is_public).collect()
}

/// Pods that must run apart need a spare node for a rollout.
fn workers_for(workload: &Manifest) -> u64 {
    let spec = &workload.object["spec"];
    let apart =
        &spec["template"]["spec"]["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let needed = if apart.is_array() { spec["replicas"].as_u64().unwrap_or(1) + 1 } else { 0 };
    needed.clamp(FEWEST_WORKERS, 8)
}

/// With two, a drain puts every pod on one node, and the next empties that before the balancer has taken the other back.
const FEWEST_WORKERS: u64 = 3;
