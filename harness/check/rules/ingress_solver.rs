//! Whether anything on port 80 serves the Ingress that cert-manager makes for a challenge.

use super::balancer::{BalancedService, Way};
use super::context::CheckContext;
use super::outranked::outranked;
use super::port_80::{RouteMismatch, follow};
use super::solver::{Followed, Solver};
use super::solver_reach::obstacles;
use super::untaken::{Untaken, untaken};
use crate::check::ingress::{Class, Ingress, Program, RouteOptions, Unknown};
use crate::check::located::Located;
use crate::objects::cert_manager::SOLVER_LABEL;
use crate::objects::names::host_fits;
use crate::objects::{IngressObject, Manifest, Metadata, Object};
use crate::provider::{Code, Finding};
use crate::support::json::mentions;

pub fn follow_challenge<'a, 'f>(
    solver: &Solver<'a>,
    fronts: &'f [BalancedService<'a>],
    context: &CheckContext<'a, '_>,
) -> Result<Followed<'a, 'f>, Unknown> {
    let ((class, metadata), namespace) = (route_of(solver, context)?, solver.namespace());
    let (route, mut labels) = (RouteOptions::of(metadata), metadata.labels.clone());
    labels.insert(SOLVER_LABEL.to_owned(), "true".to_owned());
    let (mut hindered, mut missed, mut doubt) = (None, None, None);
    for way in Way::all(fronts) {
        let (ingress, balanced) = (way.ingress(), &way.front.balanced);
        let followed =
            match ingress.and_then(|ingress| Some((ingress, ingress.takes(class, namespace, context.index)?))) {
                Some((ingress, true)) if ingress.leaves_out(class, namespace, &labels, context.index).is_none() => {
                    follow(way.front, way.behind, &route)
                }
                None if balanced.port(80).is_some() => Err(Unknown(format!(
                    "lblab cannot tell which ingress classes the Service {} serves",
                    balanced.service.name
                ))),
                _ => continue,
            };
        match followed {
            Ok(None) => {
                let own = ingress.into_iter().flat_map(|ingress| refusals(solver, ingress, way, context));
                let own = own.chain(outranked(solver, &route, way, context));
                let findings: Vec<Located> = own.chain(obstacles(solver, way, context)).collect();
                let followed = Followed { way: Some(way), findings };
                if followed.findings.is_empty() {
                    return Ok(followed);
                }
                hindered.get_or_insert(followed);
            }
            Ok(Some(miss)) => missed = missed.or(Some((way, miss))),
            Err(unknown) => doubt = Some(unknown),
        }
    }
    match (hindered, missed, doubt) {
        (Some(followed), ..) => Ok(followed),
        (_, Some((way, miss)), doubt) => Ok(Followed::missed(Some(way), solver.unserved(doubt.is_none(), miss), None)),
        (.., Some(unknown)) => Err(unknown),
        _ => {
            let Untaken { mismatch, is_sure, filtering } = untaken((class, namespace, &labels), fronts, context)?;
            Ok(Followed::missed(None, solver.unserved(is_sure, mismatch), filtering))
        }
    }
}

/// The class and the metadata of the Ingress that gets the challenge's path. An annotation of the request can name
/// another Ingress or another class.
fn route_of<'a>(solver: &Solver<'a>, context: &CheckContext<'a, '_>) -> Result<(Class<'a>, &'a Metadata), Unknown> {
    let (spec, template) = (&solver.http01.ingress, &solver.http01.ingress.ingress_template.metadata);
    let edited = |name: &str| {
        let ingress = context.index.object("Ingress", solver.namespace(), name).and_then(Object::ingress);
        ingress.ok_or(Unknown(format!(
            "the solver edits the Ingress {name}, which is not among the objects that were checked with the solver"
        )))
    };
    let of_ingress = |ingress: &'a IngressObject| (Class::of(ingress), &ingress.metadata);
    let Some(object) =
        solver.proves.filter(|(request, _)| request.overrides_solver()).map(|(request, _)| request.object)
    else {
        return spec
            .name
            .as_deref()
            .map_or(Ok((Class::of_solver(spec), template)), |name| edited(name).map(of_ingress));
    };
    let annotation = |name: &str| object.annotation(&format!("acme.cert-manager.io/http01-{name}"));
    if let Some(name) = annotation("override-ingress-name") {
        return edited(name).map(of_ingress);
    }
    let in_place = object.ingress().filter(|_| annotation("edit-in-place") == Some("true")).map(of_ingress);
    let named =
        annotation("ingress-ingressclassname").or(annotation("override-ingress-ingressclassname")).map(Class::Named);
    let annotated = annotation("ingress-class").or(annotation("override-ingress-class")).map(Class::Annotated);
    Ok(in_place.unwrap_or((named.or(annotated).unwrap_or(Class::of_solver(spec)), template)))
}

/// What only some ingresses do to a solver whose class they take.
fn refusals<'a>(
    solver: &Solver<'a>,
    ingress: &Ingress<'a>,
    way: Way<'a, '_>,
    context: &CheckContext<'a, '_>,
) -> Vec<Located> {
    let dotted = dotted_path(solver, ingress, context).map(|finding| finding.related_to(way.objects()));
    [collision(solver, ingress, context), dotted, redirect(solver, ingress, context)].into_iter().flatten().collect()
}

/// F5 NGINX gives each host to one Ingress, the oldest.
fn collision(solver: &Solver<'_>, own: &Ingress<'_>, context: &CheckContext<'_, '_>) -> Option<Located> {
    let is_single = |ingress: &IngressObject| {
        ingress.annotation("nginx.org/mergeable-ingress-type").is_none()
            && ingress.annotation("acme.cert-manager.io/http01-edit-in-place") != Some("true")
    };
    let program = own.program;
    let (request, host) = solver.proves.filter(|_| program == Program::F5Nginx)?;
    let has_the_host = |one: &&IngressObject| {
        one.rule_hosts().any(|ruled| ruled == host)
            && one.label(SOLVER_LABEL).is_none()
            && own.takes(Class::of(one), one.namespace(), context.index) != Some(false)
    };
    // A Certificate's solver may add its path to an Ingress that it names.
    let has_own_ingress = solver.http01.ingress.name.is_none()
        && request.object.annotation("acme.cert-manager.io/http01-override-ingress-name").is_none();
    let other = || context.index.ingresses().find(has_the_host).filter(|_| has_own_ingress);
    let holder = request.object.ingress().or_else(other).filter(|holder| is_single(holder))?;
    let cause = format!(
        "{program} rejects the Ingress of {}, since the Ingress {} has the host {host} already",
        solver.describe(),
        holder.name()
    );
    let fix = match request.object.ingress() {
        Some(_) => "annotate that Ingress with acme.cert-manager.io/http01-edit-in-place: \"true\"",
        None => "name that Ingress in the Certificate's annotation acme.cert-manager.io/http01-override-ingress-name",
    };
    Some(solver.locate(Finding::error(Code::SolverNotServed, cause, fix)))
}

/// <https://github.com/cert-manager/cert-manager/issues/7791>
fn dotted_path(solver: &Solver<'_>, ingress: &Ingress<'_>, context: &CheckContext<'_, '_>) -> Option<Located> {
    let version = ingress.refuses_dotted_paths.as_ref()?;
    let is_exact = context.cert_manager.as_ref().and_then(|it| it.has_exact_paths());
    let why = format!(
        "from version 1.18 on, cert-manager gives the solver's path the type Exact. The webhook of ingress-nginx \
         {version} refuses that type for a path with a dot"
    );
    let fix = "upgrade ingress-nginx to 1.12.6 or 1.13.2, or set strict-validate-path-type: \"false\" in its ConfigMap";
    (is_exact != Some(false)).then(|| solver.unserved(is_exact.is_some(), RouteMismatch(why, fix.to_owned())))
}

/// Istio redirects a whole host, and serves the solver's Ingress on port 80 alone.
fn redirect(solver: &Solver<'_>, ingress: &Ingress<'_>, context: &CheckContext<'_, '_>) -> Option<Located> {
    let host = solver.host()?;
    let (_, gateway) = ingress.redirected_hosts.iter().find(|(pattern, _)| host_fits(pattern, host))?;
    let has_own_route = |one: &Manifest| mentions(&one.object["spec"], "acme-challenge");
    let why = format!("the {} redirects {host} to HTTPS, where the solver has no route", gateway.title());
    let fix = "remove httpsRedirect, and redirect in a VirtualService; or use DNS-01";
    let is_sure = context.index.those("VirtualService", "for challenges", has_own_route).is_empty();
    Some(solver.unserved(is_sure, RouteMismatch(why, fix.to_owned())).related_to([*gateway]))
}
