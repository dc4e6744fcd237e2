//! From a route to its Service, and to the port and the pods of that.

use k8s_openapi::api::core::v1::ServicePort;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::pods;
use super::routes::{Backend, HostRoute};
use super::secret::missing_grant;
use super::trace::{Raised, Trace};
use super::traefik::{Leads, Reference, follow, is_traefiks_own, may_lack_pods};
use crate::check::hop::Hop;
use crate::check::located::{Anchor, Located};
use crate::check::rules::{CheckContext, Flow, Pods, Way};
use crate::objects::names::{is_misspelling, qualified};
use crate::objects::{Gap, Manifest, Object, Service, Subject, Workload};
use crate::provider::{Code, Finding};
use crate::support::json::is_variable;

pub fn judge<'a>(
    route: &HostRoute<'a>,
    ways: &[Way<'a, '_>],
    context: &CheckContext<'a, '_>,
    trace: &mut Trace,
    raised: &mut Raised,
) {
    let references = follow(route.object, route.backends.clone(), context.index);
    if route.object.kind() != "IngressRoute" && references.iter().any(|one| one.leads == Leads::Further) {
        let why = "lblab does not check that this kind of route may use the TraefikService";
        trace.give_up(Hop::Service, route.object, why);
    }
    for reference @ Reference { user, named: backend, .. } in
        references.iter().filter(|one| one.leads != Leads::Further)
    {
        let namespace = reference.namespace();
        if !is_followed(backend) {
            let why = format!("lblab does not follow the backend {}", backend.name);
            trace.doubt(Hop::Pods, &why);
            if is_traefiks_own(backend) {
                trace.doubt(Hop::Service, why);
            } else {
                trace.give_up(Hop::Service, route.object, why);
            }
            continue;
        }
        let found = Lookup { route: user, backend, namespace, context };
        let mut findings = Vec::new();
        match found.service(raised) {
            Ok(service) => {
                trace.pass(Hop::Service, service);
                if route.object.route().is_some() && user.kind() != "TraefikService" {
                    let grant =
                        missing_grant(route.object, &backend.path, ("Service", namespace, backend.name), context);
                    findings.extend(grant.map(|finding| finding.at(Hop::Service)));
                }
                if service.service_type() == "ExternalName" {
                    trace.note(Hop::Service, service.title());
                    trace.doubt(Hop::Pods, format!("the Service {} leads out of the cluster", service.name()));
                } else {
                    findings.extend(found.through(service, ways, trace));
                    if !may_lack_pods(reference, ways) {
                        pods::judge(service, Hop::Pods, context, trace, raised);
                    }
                }
            }
            Err((why, finding)) => {
                [Hop::Service, Hop::Pods].into_iter().for_each(|hop| trace.doubt(hop, &why));
                findings.extend(finding.map(|finding| *finding));
            }
        }
        raised.findings.extend(findings.into_iter().map(|finding| finding.on(Anchor::Host(route.host.clone()))));
    }
}

/// A misspelt kind is followed as far as its finding.
fn is_followed(Backend { kind, name, .. }: &Backend<'_>) -> bool {
    is_misspelling(kind, "Service") || (*kind == "Service" && !is_variable(name))
}

struct Lookup<'r, 'a> {
    /// Or a TraefikService on the way from the route.
    route: &'a Manifest,
    backend: &'r Backend<'a>,
    namespace: Option<&'a str>,
    context: &'r CheckContext<'a, 'r>,
}

impl<'a> Lookup<'_, 'a> {
    /// Or else why it is not there, and the finding if that is one.
    fn service(&self, raised: &mut Raised) -> Result<&'a Service, (String, Option<Box<Located>>)> {
        let (Backend { kind, name, .. }, context) = (self.backend, self.context);
        if is_misspelling(kind, "Service") {
            let why = format!("its backend has the kind {kind}, which no controller knows");
            return Err((
                why.clone(),
                Some(self.locate(Finding::error(Code::MissingBackend, why, "did you mean Service?")).into()),
            ));
        }
        let own = context.index.object("Service", self.namespace, name).and_then(Object::service);
        own.ok_or_else(|| {
            let why = format!("the Service {} was not seen", qualified(self.namespace, name));
            let is_elsewhere = context
                .indexes()
                .chain([context.everything])
                .any(|index| index.find("Service", self.namespace, name).is_some());
            let finding = self.absence(&why, raised).filter(|_| !is_elsewhere);
            (why, finding.map(Box::new))
        })
    }

    /// Loose files may well lack it.
    fn absence(&self, why: &str, raised: &mut Raised) -> Option<Located> {
        let (name, context) = (self.backend.name, self.context);
        let is_repository = context.is_whole && context.observed.snapshot.is_none();
        if !is_repository && !context.has_all("Service", self.namespace) {
            return None;
        }
        let may_make_it = |gap: &Gap| gap.may_define(name) || (gap.subject.hides_objects() && gap.is_named_in(name));
        if let Some(at) = context.gaps.iter().position(may_make_it) {
            raised.on_a_path.push(at);
            return None;
        }
        let mut neighbours = context.index.in_namespace(self.namespace, "Service").take(50);
        let alike = neighbours.find(|one| is_misspelling(name, one.name()));
        let named = format!("the Service {}", qualified(self.namespace, name));
        let fix = alike.map_or("deploy the Service, or name a Service that exists".to_owned(), |one| {
            format!("did you mean {}?", one.name())
        });
        let finding = match context.operator_for(name, self.namespace).filter(|_| is_repository && alike.is_none()) {
            Some(maker) => Finding::warning(
                Code::MissingBackend,
                format!("{named} is not in the repository; {maker} may make it"),
                fix,
            ),
            None if alike.is_none() && !context.has_all("Service", self.namespace) => {
                let reason = format!("{why}, and may be in a part of the cluster that was not read");
                raised.gaps.push(Gap::object(Subject::Reference, self.route, reason).in_edge(true));
                return None;
            }
            None => {
                Finding::error(Code::MissingBackend, format!("{named} does not exist, so requests for it fail"), fix)
            }
        };
        Some(self.locate(finding))
    }

    fn through(&self, service: &'a Service, ways: &[Way<'a, '_>], trace: &mut Trace) -> Vec<Located> {
        let is_tcp = |port: &&ServicePort| !matches!(port.protocol.as_deref(), Some("UDP" | "SCTP"));
        let ports = || service.spec.ports.iter().flatten().filter(is_tcp);
        let Some(port) = ports().find(|port| self.backend.means(port)) else {
            let wanted = self
                .backend
                .port
                .as_ref()
                .map(written)
                .filter(|port| !is_variable(port) && service.unfilled().is_none());
            let why = format!("lblab cannot tell which port of the Service {} is meant", service.name());
            match wanted {
                Some(_) => trace.doubt(Hop::Service, why),
                None => trace.give_up(Hop::Service, self.route, why),
            }
            let describe = |port: &ServicePort| {
                port.name.iter().fold(port.port.to_string(), |number, name| format!("{name} ({number})"))
            };
            let finding = wanted.map(|wanted| {
                let cause = format!("the Service {} has no port {wanted}, so requests for it fail", service.name());
                let known: Vec<String> = ports().map(describe).collect();
                let fix = if known.is_empty() {
                    "give the Service a TCP port".to_owned()
                } else if ports().any(|port| port.port.to_string() == wanted) {
                    "remove the quotes, since a number in quotes counts as the name of a port".to_owned()
                } else {
                    format!("name one of {}", known.join(", "))
                };
                Finding::error(Code::MissingPort, cause, fix)
            });
            return Vec::from_iter(finding.map(|finding| self.locate(finding).related_to([&**service])));
        };
        trace.note(Hop::Service, format!("{}, port {}", service.title(), port.port));
        let target = port.target_port.clone().unwrap_or(IntOrString::Int(port.port));
        let Some(workload) = self.context.index.selected_by(service).into_iter().min_by_key(|one| one.is_bare_pod())
        else {
            return Vec::from_iter(unnamed_in_slices(service, port, self.context));
        };
        let blocked = |way: &Way<'a, '_>| {
            let (from, to) = Pods::of_ingress(*way).zip(Pods::of(workload))?;
            Some(Flow { from: Some(&from), to: Some(&to), port: target.clone() }.blocked(self.context)?.at(Hop::Pods))
        };
        undeclared(service, &target, workload).into_iter().chain(ways.iter().filter_map(blocked)).collect()
    }

    fn locate(&self, finding: Finding) -> Located {
        Located::new(finding, self.route, &self.backend.path)
    }
}

/// A program may listen on a number that its container does not declare. A name must be declared.
fn undeclared(service: &Service, target: &IntOrString, workload: &Workload) -> Option<Located> {
    let mut declared = workload.container_ports().peekable();
    let is_sure = match target {
        _ if workload.unfilled().is_some() || is_variable(&written(target)) => None,
        IntOrString::Int(number) => {
            (declared.peek().is_some() && declared.all(|one| one.container_port != *number)).then_some(false)
        }
        IntOrString::String(name) => declared.all(|one| one.name.as_ref() != Some(name)).then_some(true),
    }?;
    let cause = format!(
        "the Service {} leads to the port {}, which no container of the {} declares",
        service.name(),
        written(target),
        workload.title()
    );
    let finding =
        Finding::error(Code::MissingPort, cause, "make the targetPort and the container's port agree").sure_if(is_sure);
    Some(Located::new(finding, service, &["spec", "ports"]).related_to([&**workload]).at(Hop::Pods))
}

/// Someone writes the EndpointSlices of a Service without a selector by hand. They join it by the port's name.
fn unnamed_in_slices<'a>(service: &'a Service, port: &ServicePort, context: &CheckContext<'a, '_>) -> Option<Located> {
    let (names, own) = (context.observed.endpoint_ports(service), port.name.as_deref().unwrap_or_default());
    let cause = format!("no EndpointSlice of the Service {} has a port with the name \"{own}\"", service.name());
    let finding =
        Finding::error(Code::MissingPort, cause, "give the port the same name in the Service and in the EndpointSlice");
    (!names.is_empty() && !names.contains(&own))
        .then(|| Located::new(finding, service, &["spec", "ports"]).at(Hop::Pods))
}

fn written(port: &IntOrString) -> String {
    match port {
        IntOrString::Int(number) => number.to_string(),
        IntOrString::String(name) => name.clone(),
    }
}
