//! Whether a Gateway's listener on port 80 takes the HTTPRoute that cert-manager makes for a challenge.

use serde_json::{Value, json};

use super::balancer::BalancedService;
use super::context::CheckContext;
use super::port_80::{RouteMismatch, follow};
use super::references::missing;
use super::solver::{Route, Solver, SolverFinding};
use crate::check::ingress::{Numbering, RouteOptions, ServiceBackend, Unknown, is_gateway, listeners};
use crate::objects::Manifest;
use crate::objects::index::{may_be_one_namespace, meets_selector};
use crate::provider::Severity;
use crate::support::json::{is_placeholder, items, pairs, text};

pub fn judge<'a>(
    solver: &Solver<'a>,
    spec: &Value,
    fronts: &[BalancedService<'a>],
    context: &CheckContext<'a, '_>,
) -> Result<Option<SolverFinding>, Unknown> {
    let mut verdict = Ok(None);
    for route in solver.routes() {
        let parents: Vec<_> =
            items(&spec["parentRefs"]).map(|parent| attach(solver, route, parent, fronts, context)).collect();
        if parents.is_empty() {
            return Err(Unknown("it names no Gateway".to_owned()));
        }
        // One parent that serves the route is enough.
        if parents.iter().any(|parent| matches!(parent, Ok(None))) {
            continue;
        }
        match parents.into_iter().collect::<Result<Vec<_>, _>>() {
            Ok(troubles) => return Ok(troubles.into_iter().flatten().next()),
            Err(unknown) => verdict = Err(unknown),
        }
    }
    verdict
}

fn attach<'a>(
    solver: &Solver<'a>,
    route: Route<'_>,
    parent: &Value,
    fronts: &[BalancedService<'a>],
    context: &CheckContext<'a, '_>,
) -> Result<Option<SolverFinding>, Unknown> {
    let (name, namespace) = (text(&parent["name"]), parent["namespace"].as_str().or(route.namespace));
    if parent["kind"].as_str().is_some_and(|kind| kind != "Gateway") || is_placeholder(&parent.to_string()) {
        return Err(Unknown(format!("lblab does not follow its parent {name}")));
    }
    let Some(gateway) = context.index.find("Gateway", namespace, name).filter(|one| is_gateway(one)) else {
        let finding = missing("Gateway", namespace, name, context)
            .ok_or(Unknown(format!("the Gateway {name} was not judged with it")))?;
        return Ok(Some((None, finding)));
    };
    let serves = |behind: &&ServiceBackend<'_>| behind.gateways().any(|one| std::ptr::eq(one, gateway));
    let served = fronts.iter().find_map(|front| Some((front, front.behind.iter().find(serves)?)));
    let is_chosen = |listener: &&Value| {
        ["sectionName", "port"]
            .iter()
            .zip(["name", "port"])
            .all(|(wanted, own)| parent[wanted].is_null() || parent[wanted] == listener[own])
    };
    let is_plain = |listener: &&Value| {
        listener["protocol"] == "HTTP"
            && served.is_none_or(|(front, behind)| is_behind_port_80(listener, front, behind))
    };
    let trouble = |severity: Severity, miss: RouteMismatch| {
        Ok(Some((served.map(|(front, _)| front.at), solver.unserved(severity, miss))))
    };
    let mut refusal = None;
    for listener in listeners(gateway).filter(is_chosen).filter(is_plain) {
        match refuses(listener, gateway, route, context)? {
            None => {
                let Some((front, behind)) = served else { return Ok(None) };
                let miss = follow(front, behind, &as_route(listeners(gateway).filter(is_chosen), behind))?;
                return miss.map_or(Ok(None), |miss| trouble(Severity::Error, miss));
            }
            why => refusal = refusal.or(why),
        }
    }
    let plain = listeners(gateway).find(is_plain).map(|listener| text(&listener["name"]));
    let fix = plain.map_or("give the Gateway an HTTP listener on port 80".to_owned(), |name| {
        format!("set the solver's sectionName to {name}")
    });
    match (refusal, listeners(gateway).find(is_chosen)) {
        (Some(miss), _) => trouble(Severity::Error, miss),
        (None, None) => {
            trouble(Severity::Error, RouteMismatch(format!("it names a listener that the Gateway {name} lacks"), fix))
        }
        // A redirect on port 80 may lead there, once the listener has a certificate.
        (None, Some(listener)) if listener["protocol"] == "HTTPS" && plain.is_some() => {
            trouble(Severity::Warning, RouteMismatch(format!("it names an HTTPS listener of the Gateway {name}"), fix))
        }
        (None, Some(_)) => {
            let why = format!("no HTTP listener of the Gateway {name} that it may use is behind that port");
            trouble(Severity::Error, RouteMismatch(why, fix))
        }
    }
}

/// Traefik serves the route on the entry points of its listeners, and ranks an exact path this high.
fn as_route<'l>(chosen: impl Iterator<Item = &'l Value>, behind: &ServiceBackend<'_>) -> RouteOptions {
    let sockets = || behind.ingress.iter().flat_map(|ingress| &ingress.sockets);
    let entry_points = chosen.filter_map(|listener| sockets().find(|socket| listener["port"] == socket.port));
    RouteOptions {
        entry_points: entry_points.map(|socket| socket.name.clone()).collect(),
        is_tls: false,
        priority: Some(100_000),
    }
}

/// Traefik's listeners have the ports of its entry points. The others' have those of the Service.
fn is_behind_port_80(listener: &Value, front: &BalancedService<'_>, behind: &ServiceBackend<'_>) -> bool {
    match front.balanced.port(80).map(|port| behind.socket(port)) {
        None => false,
        Some(Ok((ingress, socket))) if ingress.numbering == Numbering::ContainerPort => listener["port"] == socket.port,
        Some(Ok(_)) => listener["port"] == 80,
        Some(Err(_)) => true,
    }
}

/// Why the listener does not take the route, and what to do.
fn refuses(
    listener: &Value,
    gateway: &Manifest,
    route: Route<'_>,
    context: &CheckContext<'_, '_>,
) -> Result<Option<RouteMismatch>, Unknown> {
    let (allowed, name) = (
        &listener["allowedRoutes"],
        format!("the listener {} of the Gateway {}", text(&listener["name"]), gateway.name()),
    );
    if !allowed["kinds"][0].is_null() && items(&allowed["kinds"]).all(|kind| kind["kind"] != "HTTPRoute") {
        return Ok(Some(RouteMismatch(
            format!("{name} takes no HTTPRoute"),
            "add HTTPRoute to its allowedRoutes.kinds".to_owned(),
        )));
    }
    if let Some((pattern, host)) =
        listener["hostname"].as_str().zip(route.host).filter(|(pattern, host)| !may_cover(pattern, host))
    {
        return Ok(Some(RouteMismatch(
            format!("{name} is for {pattern}, and not for {host}"),
            "remove its hostname, or add a listener".to_owned(),
        )));
    }
    let is_allowed = match (allowed["namespaces"]["from"].as_str(), route.namespace) {
        (Some("All"), _) => true,
        (_, None) if route.host.is_none() => {
            return Err(Unknown(format!(
                "{name} takes routes from some namespaces only, and nothing beside it asks for a certificate"
            )));
        }
        (Some("Selector"), Some(namespace)) => is_selected(namespace, &allowed["namespaces"]["selector"], context)?,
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

fn is_selected(namespace: &str, selector: &Value, context: &CheckContext<'_, '_>) -> Result<bool, Unknown> {
    const NAME: &str = "kubernetes.io/metadata.name";
    let object = context.index.find("Namespace", None, namespace);
    let mut keys = pairs(&selector["matchLabels"])
        .map(|(key, _)| key)
        .chain(items(&selector["matchExpressions"]).map(|one| text(&one["key"])));
    if object.is_none() && keys.any(|key| key != NAME) {
        return Err(Unknown(format!(
            "a listener chooses namespaces by label, and the Namespace {namespace} is not in the input"
        )));
    }
    let own = object.into_iter().flat_map(|one| pairs(&one.object["metadata"]["labels"]));
    let labels: Value = own.chain([(NAME, namespace)]).map(|(key, value)| (key, json!(value))).collect();
    Ok(meets_selector(&labels, selector))
}

fn may_cover(pattern: &str, host: &str) -> bool {
    pattern == host
        || is_placeholder(pattern)
        || is_placeholder(host)
        || pattern.strip_prefix('*').is_some_and(|end| host.ends_with(end))
}
