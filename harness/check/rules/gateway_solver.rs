//! Whether a Gateway's listener on port 80 takes the HTTPRoute that cert-manager makes for a challenge.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};

use super::balancer::BalancedService;
use super::context::CheckContext;
use super::port_80::{RouteMismatch, follow};
use super::references::{Absence, absence};
use super::solver::{Route, Solver, SolverFinding};
use crate::check::ingress::{Numbering, RouteOptions, ServiceBackend, Unknown};
use crate::objects::cert_manager::GatewaySolver;
use crate::objects::gateway::{Gateway, Listener, ParentRef};
use crate::objects::{Labels, Object, may_be_one_namespace};
use crate::provider::Severity;
use crate::support::json::{is_placeholder, pairs};

pub fn judge<'a>(
    solver: &Solver<'a>,
    spec: &GatewaySolver,
    fronts: &[BalancedService<'a>],
    context: &CheckContext<'a, '_>,
) -> Result<Option<SolverFinding>, Unknown> {
    let mut verdict = Ok(None);
    for route in solver.routes() {
        let parents: Vec<_> =
            spec.parent_refs.iter().map(|parent| attach(solver, route, parent, fronts, context)).collect();
        if parents.is_empty() {
            return Err(Unknown("it names no Gateway".to_owned()));
        }
        // One parent that serves the route is enough.
        if parents.iter().any(|parent| matches!(parent, Ok(None))) {
            continue;
        }
        match parents.into_iter().collect::<Result<Vec<_>, _>>() {
            Ok(findings) => return Ok(findings.into_iter().flatten().next()),
            Err(unknown) => verdict = Err(unknown),
        }
    }
    verdict
}

fn attach<'a>(
    solver: &Solver<'a>,
    route: Route<'_>,
    parent: &ParentRef,
    fronts: &[BalancedService<'a>],
    context: &CheckContext<'a, '_>,
) -> Result<Option<SolverFinding>, Unknown> {
    let (name, namespace) = (&parent.name, parent.namespace.as_deref().or(route.namespace));
    let has_variable = parent.namespace.iter().chain(&parent.section_name).chain([name]).any(|one| is_placeholder(one));
    if parent.kind() != "Gateway" || has_variable {
        return Err(Unknown(format!("lblab does not follow its parent {name}")));
    }
    let Some(gateway) = context.index.object("Gateway", namespace, name).and_then(Object::gateway) else {
        let Absence::Finding(finding) = absence("Gateway", namespace, name, context) else {
            return Err(Unknown(format!("the Gateway {name} was not judged with it")));
        };
        return Ok(Some(SolverFinding { service: None, finding }));
    };
    gateway.unfilled().map_or(Ok(()), |reason| Err(Unknown(format!("in the Gateway {name}, {reason}"))))?;
    let serves = |behind: &&ServiceBackend<'_>| behind.gateways().any(|one| std::ptr::eq(one, gateway));
    let served = fronts.iter().find_map(|front| Some((front, front.behind.iter().find(serves)?)));
    let is_chosen = |listener: &&Listener| parent.chooses(listener);
    let is_plain = |listener: &&Listener| {
        listener.protocol == "HTTP" && served.is_none_or(|(front, behind)| is_behind_port_80(listener, front, behind))
    };
    let unserved = |severity: Severity, miss: RouteMismatch| {
        Ok(Some(SolverFinding { service: served.map(|(front, _)| front.at), finding: solver.unserved(severity, miss) }))
    };
    let mut refusal = None;
    for listener in gateway.listeners().filter(is_chosen).filter(is_plain) {
        match refuses(listener, gateway, route, context)? {
            None => {
                let Some((front, behind)) = served else { return Ok(None) };
                let miss = follow(front, behind, &as_route(gateway.listeners().filter(is_chosen), behind))?;
                return miss.map_or(Ok(None), |miss| unserved(Severity::Error, miss));
            }
            why => refusal = refusal.or(why),
        }
    }
    let plain = gateway.listeners().find(is_plain).map(|listener| &listener.name);
    let fix = plain.map_or("give the Gateway an HTTP listener on port 80".to_owned(), |name| {
        format!("set the solver's sectionName to {name}")
    });
    match (refusal, gateway.listeners().find(is_chosen)) {
        (Some(miss), _) => unserved(Severity::Error, miss),
        (None, None) => {
            unserved(Severity::Error, RouteMismatch(format!("it names a listener that the Gateway {name} lacks"), fix))
        }
        // A redirect on port 80 may lead there, once the listener has a certificate.
        (None, Some(listener)) if listener.protocol == "HTTPS" && plain.is_some() => {
            unserved(Severity::Warning, RouteMismatch(format!("it names an HTTPS listener of the Gateway {name}"), fix))
        }
        (None, Some(_)) => {
            let why = format!("no HTTP listener of the Gateway {name} that it may use is behind that port");
            unserved(Severity::Error, RouteMismatch(why, fix))
        }
    }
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

/// Why the listener does not take the route, and what to do.
fn refuses(
    listener: &Listener,
    gateway: &Gateway,
    route: Route<'_>,
    context: &CheckContext<'_, '_>,
) -> Result<Option<RouteMismatch>, Unknown> {
    let (allowed, name) =
        (&listener.allowed_routes, format!("the listener {} of the Gateway {}", listener.name, gateway.name()));
    if !allowed.kinds.is_empty() && allowed.kinds.iter().all(|one| one.kind != "HTTPRoute") {
        return Ok(Some(RouteMismatch(
            format!("{name} takes no HTTPRoute"),
            "add HTTPRoute to its allowedRoutes.kinds".to_owned(),
        )));
    }
    if let Some((pattern, host)) =
        listener.hostname.as_deref().zip(route.host).filter(|(pattern, host)| !may_cover(pattern, host))
    {
        return Ok(Some(RouteMismatch(
            format!("{name} is for {pattern}, and not for {host}"),
            "remove its hostname, or add a listener".to_owned(),
        )));
    }
    let is_allowed = match (allowed.namespaces.from.as_deref(), route.namespace) {
        (Some("All"), _) => true,
        (_, None) if route.host.is_none() => {
            return Err(Unknown(format!(
                "{name} takes routes from some namespaces only, and nothing beside it asks for a certificate"
            )));
        }
        (Some("Selector"), Some(namespace)) => is_selected(namespace, &allowed.namespaces.selector, context)?,
        (_, namespace) => may_be_one_namespace(namespace, gateway.namespace()),
    };
    let why = || {
        format!(
            "{name} takes no routes from the namespace {}, where the certificate is asked for",
            route.namespace.unwrap_or_default()
        )
    };
    Ok((!is_allowed).then(|| RouteMismatch(why(), "let its allowedRoutes.namespaces take that namespace".to_owned())))
}

fn is_selected(namespace: &str, selector: &LabelSelector, context: &CheckContext<'_, '_>) -> Result<bool, Unknown> {
    const NAME: &str = "kubernetes.io/metadata.name";
    let object = context.index.find("Namespace", None, namespace);
    let expressions = selector.match_expressions.iter().flatten().map(|one| &one.key);
    let mut keys = selector.match_labels.iter().flat_map(Labels::keys).chain(expressions);
    if object.is_none() && keys.any(|key| key != NAME) {
        return Err(Unknown(format!(
            "a listener chooses namespaces by label, and the Namespace {namespace} is not in the input"
        )));
    }
    let own = object.into_iter().flat_map(|one| pairs(&one.object["metadata"]["labels"]));
    let labels: Labels =
        own.chain([(NAME, namespace)]).map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    let selector = Selector::try_from(selector.clone())
        .map_err(|error| Unknown(format!("a listener's selector of namespaces cannot be read: {error}")))?;
    Ok(selector.matches(&labels))
}

fn may_cover(pattern: &str, host: &str) -> bool {
    pattern == host
        || is_placeholder(pattern)
        || is_placeholder(host)
        || pattern.strip_prefix('*').is_some_and(|end| host.ends_with(end))
}
