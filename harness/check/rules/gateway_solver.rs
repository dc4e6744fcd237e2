//! Whether a Gateway's listener on port 80 takes the HTTPRoute that cert-manager makes for a challenge.

use super::balancer::{BalancedService, Way};
use super::context::CheckContext;
use super::listener::{describe_listeners, refuses};
use super::port_80::{RouteMismatch, follow};
use super::references::{Absence, absence};
use super::solver::{Followed, Solver};
use super::solver_reach::obstacles;
use crate::check::ingress::{Numbering, RouteOptions, ServiceBackend, Unknown};
use crate::objects::Object;
use crate::objects::cert_manager::GatewaySolver;
use crate::objects::gateway::{Gateway, Listener, ParentRef};
use crate::objects::names::is_misspelling;
use crate::provider::Severity;
use crate::provider::settings::Version;
use crate::support::json::{is_placeholder, items};

pub fn follow_challenge<'a, 'f>(
    solver: &Solver<'a>,
    spec: &GatewaySolver,
    fronts: &'f [BalancedService<'a>],
    context: &CheckContext<'a, '_>,
) -> Result<Followed<'a, 'f>, Unknown> {
    let cert_manager = context.cert_manager.as_ref();
    if cert_manager.and_then(|it| it.has_gateway_api()) == Some(false) {
        let why = "the solver needs an HTTPRoute, and Gateway API is off in cert-manager".to_owned();
        let fix = "set config.enableGatewayAPI: true in cert-manager's values, which is the flag --enable-gateway-api";
        return Ok(Followed::missed(None, solver.unserved(true, RouteMismatch(why, fix.to_owned())), None));
    }
    let adds_parent = cert_manager.and_then(|it| it.is_at_least(Version(1, 20, 0)));
    let added = added_parent(solver).filter(|_| adds_parent != Some(false));
    let (sure, perhaps) =
        if adds_parent.is_some() || spec.parent_refs.is_empty() { (added, None) } else { (None, added) };
    let mut parents: Vec<_> =
        spec.parent_refs.iter().chain(&sure).map(|one| attach(solver, one, fronts, context)).collect();
    // One parent that serves the route is enough.
    let serves = |parent: &Result<Followed<'_, '_>, Unknown>| parent.as_ref().is_ok_and(|it| it.findings.is_empty());
    if let Some(at) = parents.iter().position(serves) {
        return parents.swap_remove(at);
    }
    let parents = parents.into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut first = parents.into_iter().next().ok_or(Unknown("the solver names no Gateway".to_owned()))?;
    if let Some(parent) = perhaps.filter(|parent| serves(&attach(solver, parent, fronts, context))) {
        for finding in &mut first.findings {
            finding.severity = Severity::Warning;
            finding.cause += &format!(
                ". From version 1.20 on, cert-manager adds the Gateway {} as a parent, and that Gateway serves the \
                 solver",
                parent.name
            );
        }
    }
    Ok(first)
}

/// From 1.20 on, the Gateway that asks for a certificate is a parent of the solver's route. A Certificate can name one.
fn added_parent(solver: &Solver<'_>) -> Option<ParentRef> {
    let object = solver.proves?.0.object;
    let annotation = |end: &str| object.annotation(&format!("acme.cert-manager.io/http01-parentref{end}"));
    match object.with_listeners() {
        Some(_) => Some(ParentRef::whole(object.kind(), object.namespace(), object.name())),
        None => Some(ParentRef::whole(annotation("kind")?, annotation("namespace"), annotation("name")?)),
    }
}

fn attach<'a, 'f>(
    solver: &Solver<'a>,
    parent: &ParentRef,
    fronts: &'f [BalancedService<'a>],
    context: &CheckContext<'a, '_>,
) -> Result<Followed<'a, 'f>, Unknown> {
    let (name, namespace) = (&parent.name, parent.namespace.as_deref().or(solver.namespace()));
    if is_misspelling(parent.kind(), "Gateway") {
        let miss =
            RouteMismatch(format!("its parent has the kind {}", parent.kind()), "did you mean Gateway?".to_owned());
        return Ok(Followed::missed(None, solver.unserved(true, miss), None));
    }
    let has_variable = parent.namespace.iter().chain(&parent.section_name).chain([name]).any(|one| is_placeholder(one));
    if parent.kind() != "Gateway" || has_variable {
        return Err(Unknown(format!("lblab does not follow its parent {name}")));
    }
    let Some(gateway) = context.index.object("Gateway", namespace, name).and_then(Object::gateway) else {
        let Absence::Finding(finding) = absence("Gateway", namespace, name, context) else {
            return Err(Unknown(format!(
                "the Gateway {name} is not among the objects that were checked with the solver"
            )));
        };
        return Ok(Followed::missed(None, solver.locate(finding), None));
    };
    gateway.unfilled().map_or(Ok(()), |reason| Err(Unknown(format!("in the Gateway {name}, {reason}"))))?;
    let way = Way::to(gateway, fronts).next();
    let is_chosen = |listener: &&Listener| parent.chooses(listener);
    let is_plain = |listener: &&Listener| {
        listener.protocol == "HTTP" && way.is_none_or(|way| is_behind_port_80(listener, way.front, way.behind))
    };
    let unserved =
        |is_sure: bool, miss: RouteMismatch| Ok(Followed::missed(way, solver.unserved(is_sure, miss), Some(gateway)));
    let mut refusal = None;
    for listener in gateway.listeners().filter(is_chosen).filter(is_plain) {
        match refuses(listener, gateway, ("HTTPRoute", solver.namespace(), solver.host()), context)? {
            None => {
                let Some(way) = way else { return Ok(Followed::default()) };
                let filter = way
                    .ingress()
                    .and_then(|it| Some((it.program, it.gateway_routes.leaves_out(solver.namespace(), None)?)));
                if let Some((program, filter)) = filter {
                    return unserved(
                        true,
                        RouteMismatch(
                            format!("{program} {filter}"),
                            "change the controller's filter so that it includes the solver's route".to_owned(),
                        ),
                    );
                }
                let chosen = || gateway.listeners().filter(is_chosen);
                for is_sure in [true, false] {
                    let serving =
                        chosen().filter(|one| has_certificate(one, gateway, solver, context).unwrap_or(is_sure));
                    if let Some(RouteMismatch(why, fix)) =
                        follow(way.front, way.behind, &as_route(serving, way.behind))?
                    {
                        let until = if is_sure { "" } else { " until the host's listener has its first certificate" };
                        return unserved(is_sure, RouteMismatch(why + until, fix));
                    }
                }
                return Ok(Followed { way: Some(way), findings: obstacles(solver, way, context) });
            }
            why => refusal = refusal.or(why),
        }
    }
    let plain = gateway.listeners().find(is_plain).map(|listener| &listener.name);
    let fix = plain.map_or("give the Gateway an HTTP listener on port 80".to_owned(), |name| {
        format!("set the solver's sectionName to {name}")
    });
    let (is_sure, why) = match (refusal, gateway.listeners().find(is_chosen)) {
        (Some(miss), _) => return unserved(true, miss),
        (None, None) => (
            true,
            format!(
                "it names {} of the Gateway {name}, which does not exist. The Gateway has {}",
                parent.describe_listener(),
                describe_listeners(gateway)
            ),
        ),
        // A redirect on port 80 may lead there, once the listener has a certificate.
        (None, Some(listener)) if listener.protocol == "HTTPS" && plain.is_some() => {
            (false, format!("the solver names an HTTPS listener of the Gateway {name}"))
        }
        (None, Some(_)) => {
            (true, format!("no HTTP listener of the Gateway {name} that the solver may use is behind that port"))
        }
    };
    unserved(is_sure, RouteMismatch(why, fix))
}

/// Whether the listener has the certificate that it needs to serve at all. `None` if the solver may be yet to get it.
fn has_certificate(
    listener: &Listener,
    gateway: &Gateway,
    solver: &Solver<'_>,
    context: &CheckContext<'_, '_>,
) -> Option<bool> {
    if listener.tls.is_none() || listener.hostname.is_none() || listener.hostname.as_deref() != solver.host() {
        return Some(true);
    }
    let status = items(&gateway.object["status"]["listeners"]).find(|one| one["name"] == *listener.name)?;
    Some(context.observed.condition(gateway, &status["conditions"], "ResolvedRefs")?.status != "False")
}

/// Traefik serves the route on the entry points of its listeners, and ranks an exact path this high.
fn as_route<'l>(chosen: impl Iterator<Item = &'l Listener>, behind: &ServiceBackend<'_>) -> RouteOptions {
    let sockets = || behind.ingress.iter().flat_map(|ingress| &ingress.sockets);
    let entry_points = chosen.filter_map(|listener| sockets().find(|socket| listener.port == socket.port));
    RouteOptions {
        entry_points: entry_points.map(|socket| socket.name.clone()).collect(),
        is_tls: false,
        priority: Some(100_000),
    }
}

/// Traefik's listeners have the ports of its entry points. The others' have those of the Service.
fn is_behind_port_80(listener: &Listener, front: &BalancedService<'_>, behind: &ServiceBackend<'_>) -> bool {
    match front.balanced.port(80).map(|port| behind.socket(port)) {
        None => false,
        Some(Ok((ingress, socket))) if ingress.numbering == Numbering::ContainerPort => listener.port == socket.port,
        Some(Ok(_)) => listener.port == 80,
        Some(Err(_)) => true,
    }
}
