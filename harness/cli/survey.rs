//! What `lblab init` must know of a chart, from the objects that it renders. No I/O.

use std::collections::HashSet;

use anyhow::{Result, bail};
use serde::Serialize;

use crate::check::{Class, ExposedService, ExposedServices, Options, check};
use crate::lab::topology::ECHO;
use crate::objects::gateway::{Gateway, Listener};
use crate::objects::names::{host_fits, is_public};
use crate::objects::{Index, Inventory, Manifest, Object, Workload};
use crate::provider::plan::{Mode, Plan};
use crate::provider::service::{Service, TrafficPolicy};
use crate::provider::{Code, Provider, Severity};
use crate::run::scenario::adapt;

#[derive(Serialize)]
pub struct Survey {
    service: Named,
    other_services: Vec<String>,
    /// A Gateway's controller makes the Service, and the chart does not.
    is_service_generated: bool,
    /// Its balancer can be reached only from the nodes' network.
    is_internal: bool,
    /// False only if nothing in the chart is set up to keep or to read the client's address.
    may_want_client_address: bool,
    /// The one behind the Service.
    workload: Option<Named>,
    workers: u64,
    class: Option<String>,
    gateway: Option<Named>,
    /// Those that it serves over HTTPS, without wildcards. None if it asks for no certificate.
    hosts: Vec<String>,
    /// Whether it asks for a wildcard certificate.
    has_wildcard: bool,
    /// Those of `hosts` that no certificate of the chart covers.
    uncertified_hosts: Vec<String>,
    /// The other hosts of its routes: wildcards, those without TLS, and those of another ingress class.
    untested_hosts: Vec<String>,
    /// Those of `hosts` that no route of the chart names.
    unrouted_hosts: Vec<String>,
    /// `None` if the chart has hosts, and its Gateway would take no route of lblab's.
    echo: Option<Echo>,
    /// The chart's ACME issuers that its hosts use, and that have no DNS-01 solver.
    http01_issuers: Vec<Named>,
    pub missing_issuers: Vec<Named>,
}

/// Where lblab's echo application is served. Under a host of the user's, it would hide a route that is missing.
#[derive(Serialize)]
struct Echo {
    host: String,
    url: String,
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
    pub fn of(inventory: &Inventory, provider: Provider, scenario: &str) -> Result<Self> {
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

        let namespaces: Vec<&str> = inventory.objects().filter_map(|one| one.namespace()).chain([scenario]).collect();
        let (mut certified, mut missing_issuers, mut http01_issuers) = (Vec::new(), Vec::new(), Vec::new());
        for (request, issuer) in index.requests().filter_map(|request| Some((request, request.issuer?))) {
            let (its_hosts, found) = (public_names(request.hosts(), &namespaces), index.issuer(issuer));
            let issuer = Named::new(issuer.kind.into(), issuer.name, request.object, scenario);
            let acme = found.and_then(|one| one.spec.acme.as_ref());
            let lacks_dns01 = acme.is_some_and(|acme| acme.solvers.iter().all(|solver| solver.dns01.is_none()));
            if lacks_dns01 && !its_hosts.is_empty() && !http01_issuers.contains(&issuer) {
                http01_issuers.push(issuer.clone());
            }
            if found.is_none() && !missing_issuers.contains(&issuer) {
                missing_issuers.push(issuer);
            }
            certified.extend(its_hosts);
        }
        // Traefik's IngressRoute counts as a route for any host, since its hosts are not read.
        let is_route = |one: &&Object| one.ingress().is_some() || one.kind().ends_with("Route");
        let routes: Vec<Vec<String>> = inventory.objects().filter(is_route).map(|route| route.hosts()).collect();
        let is_certified = |host: &String| certified.iter().any(|name| host_fits(name, host));
        let (mut secured, mut others) = (Vec::new(), Vec::new());
        for route in inventory.objects().filter(is_route) {
            let is_foreign =
                route.ingress().and_then(|it| Class::of(it).name()).zip(class).is_some_and(|(its, own)| its != own);
            let has_tls = !certified.is_empty() && route.ingress().is_some_and(|it| it.tls_hosts().next().is_some());
            for host in public_names(route.hosts().iter().map(String::as_str), &namespaces) {
                if !is_foreign && (has_tls || is_certified(&host)) { secured.push(host) } else { others.push(host) }
            }
        }
        let hosts = distinct(certified.iter().chain(&secured).filter(|host| !host.starts_with('*')));
        let is_routed = |host: &String| {
            routes.iter().any(|routed| routed.is_empty() || routed.iter().any(|name| host_fits(name, host)))
        };
        let echo = match gateway {
            Some(gateway) => Echo::behind(gateway, named(gateway).namespace.is_none(), &hosts),
            None => Some(Echo::at("https", ECHO)),
        };
        let planned = exposed.plan(provider);
        Ok(Self {
            service: match exposed.generated_name_pattern() {
                Some((namespace, name)) => {
                    Named { kind: "Service".to_owned(), name, namespace: Some(namespace.to_owned()) }
                }
                None => named(&exposed.service),
            },
            other_services: services[1..].iter().map(|one| one.service.name().to_owned()).collect(),
            is_service_generated: exposed.generated_for.is_some(),
            is_internal: planned.as_ref().is_some_and(|(_, plan)| plan.is_internal),
            may_want_client_address: planned.is_none_or(|(service, plan)| may_keep_client_address(&service, &plan))
                || may_read_client_address(inventory, provider),
            workload: workload.map(|workload| named(workload)),
            workers: workload.map_or(FEWEST_WORKERS, workers_for),
            class: class.map(str::to_owned),
            gateway: gateway.map(|gateway| named(gateway)),
            unrouted_hosts: hosts.iter().filter(|host| !is_routed(host)).cloned().collect(),
            echo: echo.or_else(|| hosts.is_empty().then(|| Echo::at("http", ECHO))),
            http01_issuers,
            uncertified_hosts: hosts.iter().filter(|host| !is_certified(host)).cloned().collect(),
            untested_hosts: distinct(secured.iter().chain(&others).filter(|host| !hosts.contains(host))),
            has_wildcard: certified.iter().any(|name| name.starts_with('*')),
            hosts,
            missing_issuers,
        })
    }

    /// For a suite that is to bring no issuer.
    pub fn without_own_issuers(self) -> Self {
        Self { missing_issuers: Vec::new(), ..self }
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
            [] => "hosts: none with a certificate, so the suite puts lblab's echo application behind the ingress"
                .to_owned(),
            hosts => format!("hosts: {}", hosts.join(", ")),
        });
        lines.extend(self.unrouted_hosts.iter().map(|host| {
            format!("no route of the chart names {host}. The suite fails until a chart or a manifest adds such a route")
        }));
        let uncertified = |host| {
            format!("no certificate of the chart covers {host}. The suite fails until you add such a certificate")
        };
        lines.extend(self.uncertified_hosts.iter().map(uncertified));
        lines.extend(
            self.untested_hosts.iter().map(|host| format!("not tested: {host}; add a request for it to the suite")),
        );
        if self.echo.is_none() {
            lines.push(
                "not tested: the client's address, since no listener of the Gateway accepts lblab's test route"
                    .to_owned(),
            );
        } else if !self.may_want_client_address {
            lines.push("not tested: the client's address, which this chart neither keeps nor reads".to_owned());
        }
        if self.is_internal {
            lines.push("the balancer is internal, so a machine in the nodes' network is its client".to_owned());
            lines.extend(self.http01_issuers.iter().map(|Named { kind, name, .. }| {
                format!("the {kind} {name} has no DNS-01 solver, and no CA can reach an internal balancer for HTTP-01")
            }));
        }
        if self.is_service_generated {
            lines.push(
                "the Gateway's controller makes that Service; add its chart under `charts` if this one lacks it"
                    .to_owned(),
            );
        }
        let lacks = |issuer: &Named| {
            format!(
                "the chart lacks the {} {}, so the suite has a stand-in. Replace the stand-in with your own",
                issuer.kind, issuer.name
            )
        };
        lines.extend(self.missing_issuers.iter().map(lacks));
        lines
    }
}

impl Echo {
    fn at(scheme: &str, host: &str) -> Self {
        Self { host: host.to_owned(), url: format!("{scheme}://{host}/") }
    }

    /// On a listener that takes the scenario's routes, for more hosts than one. Plain HTTP needs no certificate.
    fn behind(gateway: &Gateway, is_in_scenarios_namespace: bool, hosts: &[String]) -> Option<Self> {
        let on = |listener: &Listener| {
            let takes_routes = match listener.allowed_routes.namespaces.from.as_deref() {
                None | Some("Same") => is_in_scenarios_namespace,
                Some(from) => from == "All",
            };
            let host = match &listener.hostname {
                Some(name) => format!("lblab-echo.{}", name.strip_prefix("*.")?),
                None => ECHO.to_owned(),
            };
            (takes_routes && !hosts.contains(&host)).then(|| Self::at(&listener.protocol.to_lowercase(), &host))
        };
        let speaking = |protocol| gateway.listeners().filter(move |listener| listener.protocol == protocol);
        speaking("HTTP").chain(speaking("HTTPS")).find_map(on)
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
            "with these values the chart has no Service of the type LoadBalancer. If another chart installs the \
             ingress, start from that chart, and add this chart under `charts`{gaps}"
        );
    }
    Ok(services)
}

/// By the traffic policy Local, a PROXY header or X-Forwarded-For.
fn may_keep_client_address(service: &Service, plan: &Plan) -> bool {
    let tells_it = |mode: &Mode| mode.preamble().is_sent() || matches!(mode, Mode::Http { .. });
    service.policy != TrafficPolicy::Cluster || plan.listeners.iter().any(|listener| tells_it(&listener.mode))
}

/// Also true where `check` cannot tell, or where a mistake may hide what the chart means.
fn may_read_client_address(inventory: &Inventory, provider: Provider) -> bool {
    use Code::{ClientAddressLost, MisspeltAnnotation, ProxyOnPassthrough, ProxyUnsupported, UnknownIngress};
    let signs = [ClientAddressLost, MisspeltAnnotation, ProxyOnPassthrough, ProxyUnsupported, UnknownIngress];
    let Ok(report) = check(inventory, &Options { provider: Some(provider), ..Options::default() }) else { return true };
    let is_sign = |code, severity| severity == Severity::Error || signs.contains(&code);
    report.count_unchecked() > 0 || report.findings().any(|finding| is_sign(finding.code, finding.severity))
}

fn public_names<'a>(names: impl IntoIterator<Item = &'a str>, namespaces: &[&str]) -> Vec<String> {
    names.into_iter().map(str::to_lowercase).filter(|name| is_public(name, namespaces)).collect()
}

/// Each once, in their order.
fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut seen = HashSet::new();
    names.filter(|name| seen.insert(*name)).cloned().collect()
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
