//! What an HTTP probe gets from an ingress.

use k8s_openapi::api::networking::v1::HTTPIngressPath;

use super::classes::Class;
use super::model::{Ingress, PathMatch, Program, Route, Routing, Socket, Speaks, Tls, Unknown};
use super::traefik_routes::{RouteOptions, ingress_routes, is_among};
use crate::objects::gateway::{RouteMatch, RouteRule, RouteSpec};
use crate::objects::{Index, IngressObject, Manifest};
use crate::provider::plan::{HttpProbe, ProbeTls};
use crate::support::json::strings;

pub enum Answer {
    Status(u16),
    /// The port speaks the other of HTTP and HTTPS. Some programs still answer.
    WrongScheme {
        speaks: &'static str,
        status: Option<u16>,
    },
    /// The handshake fails on what the probe lacks, because of a setting.
    Refusal {
        lacks: &'static str,
        setting: String,
    },
    Unknown(Unknown),
}

pub fn answer(ingress: &Ingress<'_>, socket: &Socket, probe: &HttpProbe, index: &Index<'_>) -> Answer {
    let unknown = |why: String| Answer::Unknown(Unknown(why));
    // Traefik's ping and redirect have the scheme of their entry point.
    let mut has_own_routes = true;
    match (&socket.speaks, probe.tls) {
        (Speaks::Opaque, _) => return unknown("what stands behind the ingress answers it".to_owned()),
        (Speaks::Tls(tls), None) => return Answer::WrongScheme { speaks: "https", status: tls.plain_http_gets },
        (Speaks::Http, Some(_)) => return Answer::WrongScheme { speaks: "http", status: None },
        (Speaks::Http | Speaks::Either(_), None) => {}
        (Speaks::Tls(tls) | Speaks::Either(tls), Some(offer)) => {
            if let Some(refusal) = refusal(tls, offer, probe) {
                return refusal;
            }
            has_own_routes = matches!(socket.speaks, Speaks::Tls(_));
        }
    }
    if let (Some(host), false) = (&probe.host, socket.routing == Routing::Nothing) {
        return unknown(format!("the application at {host} may answer it"));
    }
    if has_own_routes && socket.healthy_paths.iter().any(|path| path.may_match(&probe.path)) {
        return Answer::Status(200);
    }
    let (is_default, redirect) = match &socket.routing {
        Routing::Nothing => return socket.otherwise.clone().map_or_else(Answer::Unknown, Answer::Status),
        Routing::Everything => (true, None),
        Routing::EntryPoint { is_default, redirect, .. } => (*is_default, redirect.as_ref().filter(|_| has_own_routes)),
    };
    if let Some(redirect) = redirect.filter(|redirect| redirect.priority.is_none()) {
        return Answer::Status(redirect.status);
    }
    let mut routes = hostless_routes(ingress, index);
    routes.retain(|route| is_among(&route.entry_points, &socket.name, is_default));
    routes.retain(|route| route.paths.iter().any(|path| path.may_match(&probe.path)));
    // An entry point with TLS gives it to all of its routes.
    if !matches!(socket.speaks, Speaks::Tls(_)) {
        routes.retain(|route| route.is_tls.is_none_or(|is_tls| is_tls == probe.tls.is_some()));
    }
    let is_sure = |route: &&Route| !route.paths.contains(&PathMatch::Perhaps);
    match (routes.iter().filter(is_sure).find_map(|route| route.status), routes.first(), redirect) {
        (Some(status), ..) => Answer::Status(status),
        (None, Some(route), _) => unknown(format!("{} may lead it to an application", route.name)),
        (None, None, Some(redirect)) => Answer::Status(redirect.status),
        (None, None, None) => socket.otherwise.clone().map_or_else(Answer::Unknown, Answer::Status),
    }
}

/// No cloud's probe has a client certificate.
fn refusal(tls: &Tls, offer: ProbeTls, probe: &HttpProbe) -> Option<Answer> {
    let is_azure = matches!(offer, ProbeTls::Judged(_));
    let demands = [
        ("offers only TLS 1.2", tls.demands_version_13.as_ref().filter(|_| is_azure)),
        ("sends no server name", tls.demands_name.as_ref().filter(|_| is_azure || probe.host.is_none())),
        ("has no client certificate", tls.demands_certificate.as_ref()),
    ];
    demands.into_iter().find_map(|(lacks, setting)| Some(Answer::Refusal { lacks, setting: setting?.clone() }))
}

/// A probe has a node's address as its host, so only routes for any host can take it.
fn hostless_routes(ingress: &Ingress<'_>, index: &Index<'_>) -> Vec<Route> {
    let route = |object: &Manifest, paths: Vec<PathMatch>| Route {
        name: format!("the {} {}", object.kind(), object.name()),
        paths,
        entry_points: Vec::new(),
        is_tls: None,
        status: None,
    };
    let mut routes = ingress.file_routes.clone();
    for object in index.those_ingresses("for any host", |one| !ingress_paths(one).is_empty()) {
        // With no class it may get the cluster's default one, which the input need not show.
        let class = Class::of(object);
        if class == Class::Unset || ingress.takes(class, object.namespace(), index) != Some(false) {
            let entry_points = match ingress.program {
                Program::Traefik => RouteOptions::of(&object.metadata).entry_points,
                _ => Vec::new(),
            };
            routes.push(Route { entry_points, ..route(object, ingress_paths(object)) });
        }
    }
    for object in ingress.gateways.iter().flat_map(|gateway| index.http_routes_of(gateway.name())) {
        routes.push(route(object, http_route_paths(&object.spec)));
    }
    match ingress.program {
        Program::Traefik => routes.extend(ingress_routes(index)),
        Program::Istio => {
            let is_for_any_host = |one: &Manifest| strings(&one.object["spec"]["hosts"]).any(|host| host == "*");
            routes.extend(
                index
                    .those("VirtualService", "for any host", is_for_any_host)
                    .into_iter()
                    .map(|one| route(one, vec![PathMatch::Perhaps])),
            );
        }
        _ => {}
    }
    routes
}

fn ingress_paths(ingress: &IngressObject) -> Vec<PathMatch> {
    if ingress.spec.default_backend.is_some() {
        return vec![PathMatch::Perhaps];
    }
    let rules = ingress.rules().filter(|rule| rule.host.as_ref().is_none_or(String::is_empty));
    let path = |path: &HTTPIngressPath| match (path.path_type.as_str(), path.path.as_deref().unwrap_or_default()) {
        (_, pattern) if pattern.contains(['*', '(', '[', '?', '+', '^', '$']) => PathMatch::Perhaps,
        ("Exact", exact) => PathMatch::exact(exact),
        (_, prefix) => PathMatch::prefix(prefix.trim_end_matches('/')),
    };
    rules.flat_map(|rule| &rule.http).flat_map(|http| &http.paths).map(path).collect()
}

fn http_route_paths(route: &RouteSpec) -> Vec<PathMatch> {
    let path = |RouteMatch { path }: &RouteMatch| match path.match_type.as_str() {
        "Exact" => PathMatch::exact(&path.value),
        "RegularExpression" => PathMatch::Perhaps,
        _ => PathMatch::prefix(path.value.trim_end_matches('/')),
    };
    let paths_of = |rule: &RouteRule| match &rule.matches[..] {
        [] => vec![PathMatch::Perhaps],
        matches => matches.iter().map(path).collect(),
    };
    route.rules.iter().filter(|_| route.hostnames.is_empty()).flat_map(paths_of).collect()
}
