//! What `lblab init` must know of a chart, from the objects that it renders. No I/O.

use anyhow::{Result, bail};
use serde::Serialize;

use crate::check::{Class, ExposedService, ExposedServices};
use crate::objects::names::is_label;
use crate::objects::{Index, Inventory, Manifest, Object, Request, Workload};
use crate::run::scenario::adapt;

#[derive(Serialize)]
pub struct Survey {
    service: Named,
    other_services: Vec<String>,
    /// A Gateway's controller makes the Service, and the chart does not.
    is_service_generated: bool,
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
    pub fn of(inventory: &Inventory, scenario: &str) -> Result<Self> {
        let index = Index::of(inventory.objects());
        let named = |one: &Manifest| Named::new(one.kind(), one.name(), one, scenario);
        let services = balanced_services(&index)?;
        let exposed = &services[0];
        let workload = exposed.backends.iter().filter_map(|one| one.workload).find(|one| !one.is_bare_pod());
        let gateway = exposed.gateway().or(index.gateways().next());
        let class = match gateway {
            Some(gateway) => Some(gateway.class_name()),
            None => {
                let asked_for = index.ingresses().filter_map(|one| Class::of(one).name());
                index.all("IngressClass").map(Manifest::name).chain(asked_for).next()
            }
        };

        let (mut hosts, mut missing_issuers, mut acme_issuer) = (Vec::new(), Vec::new(), None);
        for (request, issuer) in index.requests().filter_map(|request| Some((request, request.issuer?))) {
            let (its_hosts, found) = (certified_hosts(&request), index.issuer(issuer));
            let issuer = Named::new(issuer.kind.into(), issuer.name, request.object, scenario);
            if hosts.is_empty() && !its_hosts.is_empty() && found.is_none_or(|one| one.spec.acme.is_some()) {
                acme_issuer = Some(issuer.clone());
            }
            if found.is_none() && !missing_issuers.contains(&issuer) {
                missing_issuers.push(issuer);
            }
            hosts.extend(its_hosts.into_iter().filter(|host| !hosts.contains(host)).collect::<Vec<_>>());
        }
        // Traefik's IngressRoute counts as a route for any host, since its hosts are not read.
        let is_route = |one: &&Object| one.ingress().is_some() || one.kind().ends_with("Route");
        let may_route = |route: &Object| {
            let routed = route.hosts();
            routed.is_empty() || hosts.first().is_some_and(|host| routed.contains(host))
        };
        Ok(Self {
            service: match exposed.generated_name_pattern() {
                Some((namespace, name)) => {
                    Named { kind: "Service".to_owned(), name, namespace: Some(namespace.to_owned()) }
                }
                None => named(&exposed.service),
            },
            other_services: services[1..].iter().map(|one| one.service.name().to_owned()).collect(),
            is_service_generated: exposed.generated_for.is_some(),
            workload: workload.map(|workload| named(workload)),
            workers: workload.map_or(FEWEST_WORKERS, workers_for),
            class: class.map(str::to_owned),
            gateway: gateway.map(|gateway| named(gateway)),
            is_host_unrouted: !inventory.objects().filter(is_route).any(may_route),
            acme_issuer,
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
        if self.is_service_generated {
            lines.push(
                "the Gateway's controller makes that Service; add its chart under `charts` if this one lacks it"
                    .to_owned(),
            );
        }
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

/// Never none. Those with a web port come first.
fn balanced_services<'a>(index: &Index<'a>) -> Result<Vec<ExposedService<'a>>> {
    let ExposedServices { mut services, gaps } = ExposedServices::of(index);
    services.retain(|one| one.service.is_load_balancer());
    services.sort_by_key(|one| !one.service.port_numbers().any(|port| port == 80 || port == 443));
    if services.is_empty() {
        let gaps: String = gaps.iter().map(|gap| format!("\n{gap}")).collect();
        bail!(
            "with these values it has no Service of the type LoadBalancer; if another chart brings the ingress, start \
             from that one, and add this one under `charts`{gaps}"
        );
    }
    Ok(services)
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
fn workers_for(workload: &Workload) -> u64 {
    let rules = workload.pod().spec.affinity.as_ref().and_then(|affinity| affinity.pod_anti_affinity.as_ref());
    let must_run_apart = rules.is_some_and(|rules| rules.required_during_scheduling_ignored_during_execution.is_some());
    let needed = if must_run_apart { u64::from(workload.spec.replicas.unwrap_or(1).unsigned_abs()) + 1 } else { 0 };
    needed.clamp(FEWEST_WORKERS, 8)
}

/// With two, a drain puts every pod on one node, and the next empties that before the balancer has taken the other back.
const FEWEST_WORKERS: u64 = 3;
