//! A route of Traefik's with a priority so high that it gets the requests for a challenge.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::balancer::Way;
use super::context::CheckContext;
use super::port_80::RouteMismatch;
use super::solver::Solver;
use crate::check::ingress::{RouteOptions, Routing, TraefikAnnotations};
use crate::check::located::Located;
use crate::objects::{IngressObject, Manifest};
use crate::support::json::{is_set, items, strings, text};

/// Without a priority of its own, a route has the length of its rule. The solver's has this length, and its host's.
const RULE_WITHOUT_HOST: usize = 91;

/// A route that takes every path of the solver's host.
struct Rival<'a> {
    object: &'a Manifest,
    options: RouteOptions,
    /// A Middleware may redirect the request to an entry point where the solver is served.
    has_middlewares: bool,
}

/// `own` are the options of the solver's route.
pub fn outranked<'a>(
    solver: &Solver<'a>,
    own: &RouteOptions,
    way: Way<'a, '_>,
    context: &CheckContext<'a, '_>,
) -> Option<Located> {
    let (host, (_, socket)) = solver.host().zip(way.behind.socket(way.front.balanced.port(80)?).ok())?;
    let Routing::EntryPoint { is_default, redirect: None, .. } = socket.routing else { return None };
    let priority = own.priority.unwrap_or((RULE_WITHOUT_HOST + host.len()) as i64);
    let may_outrank = |one: &Manifest| {
        let spec = &one.object["spec"];
        !spec["tls"].is_object() && items(&spec["routes"]).any(|rule| priority_of(rule) > RULE_WITHOUT_HOST as i64)
    };
    let own_kind = context.index.those("IngressRoute", "with a high priority", may_outrank);
    let ingresses =
        context.index.those_ingresses("with a priority", |it| RouteOptions::of(&it.metadata).priority.is_some());
    let rivals = own_kind.into_iter().flat_map(|one| of_ingress_route(one, host));
    let rival = rivals.chain(ingresses.into_iter().filter_map(|one| of_ingress(one, host))).find(
        |Rival { options, .. }| {
            options.priority > Some(priority) && !options.is_tls && options.is_on(&socket.name, is_default)
        },
    )?;
    let why = format!("the {} has a higher priority on the entry point {}", rival.object.title(), socket.name);
    let fix = "give that route a priority of 50, or give the solver's ingressTemplate a higher router.priority";
    Some(solver.unserved(!rival.has_middlewares, RouteMismatch(why, fix.to_owned())).related_to([rival.object]))
}

fn of_ingress_route<'a>(object: &'a Manifest, host: &str) -> impl Iterator<Item = Rival<'a>> {
    let spec = &object.object["spec"];
    items(&spec["routes"]).filter(move |rule| takes_all(text(&rule["match"]), host)).map(move |rule| {
        let entry_points = strings(&spec["entryPoints"]).map(str::to_owned).collect();
        let options = RouteOptions { entry_points, is_tls: spec["tls"].is_object(), priority: Some(priority_of(rule)) };
        Rival { object, options, has_middlewares: is_set(&rule["middlewares"]) }
    })
}

fn priority_of(route: &Value) -> i64 {
    route["priority"].as_i64().filter(|priority| *priority != 0).unwrap_or(text(&route["match"]).len() as i64)
}

/// Whether the rule surely takes every path of the host.
fn takes_all(rule: &str, host: &str) -> bool {
    static GROUP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(^|\W)\(").expect("it is a constant"));
    let own = format!("Host(`{host}`");
    let is_wide = |matcher: &str| {
        [&own, "PathPrefix(`/`", "HostRegexp(`.+`"].contains(&matcher.trim_matches([' ', '\n', '(', ')']))
    };
    match GROUP.is_match(rule) {
        _ if rule.contains('!') => false,
        true => rule.split("&&").all(|factor| factor.split("||").any(is_wide)),
        false => rule.split("||").any(|term| term.split("&&").all(is_wide)),
    }
}

fn of_ingress<'a>(ingress: &'a IngressObject, host: &str) -> Option<Rival<'a>> {
    let rules = ingress.rules().filter(|rule| rule.host.as_ref().is_none_or(|own| own == host));
    let mut paths = rules.flat_map(|rule| &rule.http).flat_map(|http| &http.paths);
    paths.any(|one| one.path_type != "Exact" && one.path.as_ref().is_none_or(|path| path == "/")).then(|| Rival {
        object: ingress,
        options: RouteOptions::of(&ingress.metadata),
        has_middlewares: TraefikAnnotations::of(ingress).get("middlewares").is_some(),
    })
}
