//! Whether anything on port 80 serves the Ingress that cert-manager makes for a challenge.

use super::balancer::BalancedService;
use super::context::CheckContext;
use super::port_80::{RouteMismatch, follow};
use super::solver::{Solver, SolverFinding};
use crate::check::ingress::{Class, Program, RouteOptions, Unknown, runs_an_ingress};
use crate::objects::cert_manager::IngressSolver;
use crate::objects::{Gap, IngressObject, Object, Request, Workload};
use crate::provider::{Code, Finding, Severity};
use crate::support::json::is_placeholder;

pub fn judge<'a>(
    solver: &Solver<'a>,
    spec: &IngressSolver,
    fronts: &[BalancedService<'a>],
    context: &CheckContext<'a, '_>,
) -> Result<Option<SolverFinding>, Unknown> {
    let mut verdict = Ok(None);
    for namespace in solver.namespaces() {
        let (class, metadata) = match &spec.name {
            Some(name) => {
                let edited = context.index.object("Ingress", namespace, name).and_then(Object::ingress);
                let edited =
                    edited.ok_or(Unknown(format!("the Ingress {name}, which it edits, was not judged with it")))?;
                (Class::of(edited), &edited.metadata)
            }
            None => (Class::of_solver(spec), &spec.ingress_template.metadata),
        };
        match in_namespace(solver, (class, namespace), &RouteOptions::of(metadata), fronts, context) {
            Ok(None) => {}
            Ok(finding) => return Ok(finding),
            Err(unknown) => verdict = Err(unknown),
        }
    }
    verdict
}

/// The same for a request that names another Ingress or another class for its challenges, by an annotation.
pub fn judge_overridden<'a>(
    solver: &Solver<'a>,
    request: Request<'a>,
    spec: &IngressSolver,
    fronts: &[BalancedService<'a>],
    context: &CheckContext<'a, '_>,
) -> Result<Option<SolverFinding>, Unknown> {
    let (object, namespace) = (request.object, request.object.namespace());
    let annotation = |name: &str| object.annotation(&format!("acme.cert-manager.io/http01-{name}"));
    let edited = match annotation("override-ingress-name") {
        Some(name) => context.index.object("Ingress", namespace, name).and_then(Object::ingress),
        None => object.ingress().filter(|_| annotation("edit-in-place") == Some("true")),
    };
    let named =
        annotation("ingress-ingressclassname").or(annotation("override-ingress-ingressclassname")).map(Class::Named);
    let annotated = annotation("ingress-class").or(annotation("override-ingress-class")).map(Class::Annotated);
    let (class, metadata) = match (edited, named.or(annotated)) {
        (Some(edited), _) => (Class::of(edited), &edited.metadata),
        (None, Some(class)) => (class, &spec.ingress_template.metadata),
        (None, None) => return Err(Unknown(format!("{} chooses its own route, by an annotation", object.name()))),
    };
    in_namespace(solver, (class, namespace), &RouteOptions::of(metadata), fronts, context)
}

fn in_namespace<'a>(
    solver: &Solver<'a>,
    (class, namespace): (Class<'_>, Option<&str>),
    route: &RouteOptions,
    fronts: &[BalancedService<'a>],
    context: &CheckContext<'a, '_>,
) -> Result<Option<SolverFinding>, Unknown> {
    let (mut first, mut doubt) = (None, None);
    for (front, behind) in fronts.iter().flat_map(|front| front.behind.iter().map(move |behind| (front, behind))) {
        let ingress = behind.ingress.as_ref().ok();
        let followed = match ingress.and_then(|ingress| ingress.takes(class, namespace, context.index)) {
            Some(true) => follow(front, behind, route),
            None if front.balanced.port(80).is_some() => {
                Err(Unknown(format!("which classes the Service {} serves is unknown", front.balanced.service.name)))
            }
            _ => continue,
        };
        match followed {
            Ok(None) => {
                return Ok(ingress
                    .and_then(|ingress| collision(solver, ingress.program))
                    .map(|finding| SolverFinding { service: Some(front.at), finding }));
            }
            Ok(Some(miss)) => first = first.or(Some((front.at, miss))),
            Err(unknown) => doubt = Some(unknown),
        }
    }
    match (first, doubt) {
        (Some((at, miss)), doubt) => {
            let severity = if doubt.is_some() { Severity::Warning } else { Severity::Error };
            Ok(Some(SolverFinding { service: Some(at), finding: solver.unserved(severity, miss) }))
        }
        (None, Some(unknown)) => Err(unknown),
        (None, None) => untaken(solver, class, namespace, fronts, context),
    }
}

/// No ingress behind a balancer takes the solver's class in its namespace.
fn untaken<'a>(
    solver: &Solver<'a>,
    class: Class<'_>,
    namespace: Option<&str>,
    fronts: &[BalancedService<'a>],
    context: &CheckContext<'a, '_>,
) -> Result<Option<SolverFinding>, Unknown> {
    let index = context.index;
    let wanted = class.describe(None);
    let behinds = || fronts.iter().flat_map(|front| &front.behind);
    let is_elsewhere = |workload: &'a Workload| {
        behinds().all(|one| one.workload.is_none_or(|own| !std::ptr::eq(own, workload)))
            && runs_an_ingress(workload, index)
    };
    let defined = class.name().and_then(|name| index.find("IngressClass", None, name));
    // A class that the input lacks has its own finding.
    let is_lacking = matches!(class, Class::Named(_)) && defined.is_none();
    let is_foreign = defined.is_some_and(|one| {
        !CONTROLLERS.iter().any(|known| one.text("/spec/controller").is_some_and(|own| own.starts_with(known)))
    });
    let has_ingress = behinds().any(|one| {
        one.ingress.as_ref().is_ok_and(|ingress| ingress.gateways.is_empty() || ingress.program == Program::Traefik)
    });
    if !has_ingress
        || is_lacking
        || is_foreign
        || class.name().is_some_and(is_placeholder)
        || index.workloads().any(is_elsewhere)
    {
        return Err(Unknown(format!("no ingress behind a Service that was judged with it serves {wanted}")));
    }
    let why = format!("no ingress of the input takes {}", class.describe(namespace));
    let fix = "set the solver's ingressClassName to a class of the ingress, and let the ingress watch that namespace";
    let may_take_it = |gap: &Gap| {
        (gap.subject.hides_objects() && gap.clues.show_the_edge())
            || class.name().is_some_and(|name| gap.may_define(name))
    };
    if context.gaps.iter().any(may_take_it) {
        return Err(Unknown(format!("an ingress that was not read may serve {wanted}")));
    }
    let is_sure = index.has("IngressClass") && index.apart().is_none_or(|apart| !apart.has("IngressClass"));
    let severity = if is_sure { Severity::Error } else { Severity::Warning };
    Ok(Some(SolverFinding { service: None, finding: solver.unserved(severity, RouteMismatch(why, fix.to_owned())) }))
}

/// F5 NGINX gives each host to one Ingress, the oldest.
fn collision(solver: &Solver<'_>, program: Program) -> Option<Finding> {
    let is_single = |ingress: &IngressObject| {
        ingress.annotation("nginx.org/mergeable-ingress-type").is_none()
            && ingress.annotation("acme.cert-manager.io/http01-edit-in-place") != Some("true")
    };
    let (request, host) = solver
        .proves
        .iter()
        .find(|(request, _)| program == Program::F5Nginx && request.object.ingress().is_some_and(is_single))?;
    let cause = format!(
        "{program} rejects the Ingress of {}, since the Ingress {} has the host {host} already",
        solver.describe(),
        request.object.name()
    );
    Some(Finding::warning(
        Code::SolverNotServed,
        cause,
        "annotate that Ingress with acme.cert-manager.io/http01-edit-in-place: \"true\"",
    ))
}

/// How the names start of the controllers whose pods lblab would recognise.
const CONTROLLERS: [&str; 5] = ["k8s.io/", "traefik.io/", "nginx.org/", "haproxy.org/", "haproxy-ingress.github.io/"];
