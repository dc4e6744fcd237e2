//! Which ingress takes an Ingress object or an IngressRoute, and whether it serves that over HTTPS.

use super::routes::{ANY_HOST, Dropped, HostRoute, Tls};
use super::trace::Raised;
use super::traefik::{Traefik, TraefikRoute};
use super::{nginx_route, other_annotations};
use crate::check::ingress::RouteChecks;
use crate::check::ingress::{Class, Program, RouteOptions, Routing, Speaks};
use crate::check::located::Located;
use crate::check::rules::{BalancedService, CheckContext, RouteMismatch, Way, untaken};
use crate::objects::names::is_misspelling;
use crate::objects::{Gap, IngressObject, Manifest, Subject};
use crate::provider::{Code, Finding};
use crate::support::json::{is_placeholder, strings};
use crate::support::shortened;

/// How a route's requests get in.
#[derive(Default)]
pub struct Entry<'a, 'f> {
    pub ways: Vec<Way<'a, 'f>>,
    /// The Gateways on those ways.
    pub gateways: Vec<&'a Manifest>,
    pub tls: Vec<Tls<'a>>,
    /// Why no way is known, where a finding or a gap says so too.
    pub doubt: Option<String>,
    /// The objects that cannot be judged, each with the reason.
    pub unjudged: Vec<(&'a Manifest, String)>,
    /// Why the route is not served over HTTPS, although it has TLS. Another route of the host may be.
    pub https_miss: Option<Located>,
}

impl<'a> Entry<'a, '_> {
    /// Asks each ingress on the way whether it drops the route. `of_host` are all routes of the host.
    pub fn check(
        &mut self,
        route: &HostRoute<'a>,
        of_host: &[HostRoute<'a>],
        context: &CheckContext<'a, '_>,
    ) -> Option<Located> {
        let object = route.object;
        for (way, ingress) in self.ways.iter().filter_map(|way| Some((way, way.ingress()?))) {
            let verdict = match (&ingress.checks, object.ingress()) {
                (RouteChecks::Traefik(checks), _) => {
                    TraefikRoute { route, traefik: Traefik { checks, context } }.judge(&options_of(route))
                }
                (RouteChecks::Nginx(checks), Some(ingress)) => {
                    nginx_route::judge((route, ingress), of_host, checks, context)
                }
                _ => other_annotations::judge(object, of_host),
            };
            let warning = || {
                Some(Dropped::Perhaps(vec![context.observed.warnings(object, "CreateCertificate").into_iter().next()?]))
            };
            match verdict.err().or_else(warning) {
                Some(Dropped::Surely(mismatch)) => {
                    let workload = way.behind.workload.map(|it| &**it);
                    return Some(unserved(object, &["metadata", "name"], mismatch).related_to(workload));
                }
                Some(Dropped::Perhaps(reasons)) => {
                    self.unjudged.extend(reasons.into_iter().map(|why| (&**object, why)))
                }
                None => {}
            }
        }
        None
    }

    /// Whether the ingress answers by itself, or sends every request to another route's backends.
    pub fn spares_backends(&self, route: &Manifest) -> bool {
        let is_nginx = |way: &Way<'_, '_>| way.ingress().is_some_and(|it| it.program == Program::IngressNginx);
        !self.ways.is_empty() && self.ways.iter().all(is_nginx) && nginx_route::spares_backends(route)
    }
}

pub fn of_ingress<'a, 'f>(
    route: &HostRoute<'a>,
    ingress: &'a IngressObject,
    (fronts, context): (&'f [BalancedService<'a>], &CheckContext<'a, '_>),
    raised: &mut Raised,
) -> Entry<'a, 'f> {
    let (class, namespace, labels) = (Class::of(ingress), ingress.namespace(), &ingress.metadata.labels);
    let takes = |way: Way<'a, 'f>| {
        let own = way.ingress()?;
        Some(
            own.takes(class, namespace, context.index)?
                && own.leaves_out(class, namespace, labels, context.index).is_none(),
        )
    };
    let ways: Vec<Way<'a, 'f>> = Way::all(fronts).filter(|way| takes(*way) == Some(true)).take(MOST_WAYS).collect();
    if !ways.is_empty() {
        let key = ["metadata", "annotations", "traefik.ingress.kubernetes.io/router.entrypoints"];
        return on_entry_points(route, ways, &options_of(route), &key, raised);
    }
    let entry = |doubt: String| Entry { doubt: Some(doubt), tls: vec![route.tls.clone()], ..Entry::default() };
    if let Some(way) = Way::all(fronts).find(|way| way.front.balanced.port(80).is_some() && takes(*way).is_none()) {
        let why = format!("lblab cannot tell which ingress classes the Service {} serves", way.front.service.name());
        if way.ingress().is_some() || Way::all(fronts).all(|way| way.ingress().is_none()) {
            // An unknown ingress has a gap of its own.
            let unjudged = Vec::from_iter(way.ingress().map(|_| (&**route.object, why.clone())));
            return Entry { ways: vec![way], unjudged, ..entry(why) };
        }
    }
    let reason = format!("no ingress that was judged takes {}", class.describe(namespace));
    // A cloud's own controller may take an annotation or a route without a class. It then writes an address.
    let is_ignored =
        context.observed.is_running(ingress) && ingress.at(&["status", "loadBalancer", "ingress"]).is_none();
    let is_misspelt =
        |name: &str| context.index.all("IngressClass").take(20).any(|one| is_misspelling(name, one.name()));
    let is_meant_for_ours = matches!(class, Class::Named(_)) || class.name().is_some_and(is_misspelt) || is_ignored;
    match untaken((class, namespace, labels), fronts, context) {
        Ok(found) if context.is_whole && (found.filtering.is_some() || (found.is_sure && is_meant_for_ours)) => {
            raised
                .findings
                .add(unserved(ingress, &["spec", "ingressClassName"], found.mismatch).related_to(found.filtering));
        }
        // A class that the input lacks has its own finding or gap.
        _ if matches!(class, Class::Named(name) if context.index.find("IngressClass", None, name).is_none()) => {}
        _ => gap(ingress, &reason, fronts, raised),
    }
    entry(reason)
}

pub fn of_ingress_route<'a, 'f>(
    route: &HostRoute<'a>,
    (fronts, context): (&'f [BalancedService<'a>], &CheckContext<'a, '_>),
    raised: &mut Raised,
) -> Entry<'a, 'f> {
    let (object, labels) = (route.object, route.object.labels());
    let traefiks = Way::all(fronts).filter(|way| way.ingress().is_some_and(|it| it.program == Program::Traefik));
    let filter = |way: Way<'a, 'f>| match &way.ingress()?.own_routes {
        None => Some("lacks the provider kubernetesCRD".to_owned()),
        Some(watch) => watch.leaves_out(object.namespace(), Some(&labels)),
    };
    let ways: Vec<Way<'a, 'f>> = traefiks.clone().filter(|way| filter(*way).is_none()).take(MOST_WAYS).collect();
    if !ways.is_empty() {
        return on_entry_points(route, ways, &options_of(route), &["spec", "entryPoints"], raised);
    }
    let reason = "no Traefik that lblab checked serves the route";
    match traefiks.clone().find_map(|way| Some((way, filter(way)?))) {
        Some((way, filter)) if context.has_all("Deployment", None) => {
            let mismatch = RouteMismatch(format!("Traefik {filter}"), "change that setting of Traefik".to_owned());
            raised.findings.add(unserved(object, &["metadata", "name"], mismatch).related_to(way.objects()));
        }
        _ => gap(object, reason, fronts, raised),
    }
    Entry { doubt: Some(reason.to_owned()), tls: vec![route.tls.clone()], ..Entry::default() }
}

pub fn unserved(route: &Manifest, path: &[&str], RouteMismatch(why, fix): RouteMismatch) -> Located {
    let cause = format!("nothing serves the {} {}: {why}", route.kind(), route.name());
    Located::new(Finding::error(Code::RouteNotServed, cause, fix), route, path)
}

/// Something that lblab has not judged may serve such a route. Without any ingress, the cluster has one gap for all of
/// its routes.
pub fn gap(route: &Manifest, reason: &str, fronts: &[BalancedService<'_>], raised: &mut Raised) {
    if Way::all(fronts).any(|way| way.ingress().is_some()) {
        raised.gaps.push(Gap::object(Subject::Edge, route, reason).in_edge(true));
    }
}

fn options_of(route: &HostRoute<'_>) -> RouteOptions {
    let entry_points = strings(&route.object.object["spec"]["entryPoints"]).map(str::to_owned).collect();
    let own = RouteOptions { entry_points, is_tls: !matches!(route.tls, Tls::Off), priority: None };
    route.object.ingress().map_or(own, |ingress| RouteOptions::of(&ingress.metadata))
}

/// Only Traefik lets a route choose among its ports. `key` is where the route does that.
fn on_entry_points<'a, 'f>(
    route: &HostRoute<'a>,
    ways: Vec<Way<'a, 'f>>,
    options: &RouteOptions,
    key: &[&str],
    raised: &mut Raised,
) -> Entry<'a, 'f> {
    let is_on = |way: &Way<'a, 'f>, port: u16| {
        let (_, socket) = way.behind.socket(way.front.balanced.port(port)?).ok()?;
        let Routing::EntryPoint { is_default, .. } = socket.routing else { return None };
        Some((options.is_on(&socket.name, is_default), socket.name.clone(), matches!(socket.speaks, Speaks::Tls(_))))
    };
    let mut entry = Entry { tls: vec![route.tls.clone()], ..Entry::default() };
    let (first, wanted) = (ways[0], shortened(&options.entry_points.join(" or ")));
    let has_it = |way: &Way<'a, 'f>| {
        let is_known = |it: &&crate::check::ingress::Ingress<'_>| it.program == Program::Traefik && it.has_all_sockets;
        way.ingress()
            .filter(is_known)
            .is_none_or(|it| it.sockets.iter().any(|socket| options.is_on(&socket.name, true)))
    };
    if is_placeholder(&wanted) {
        entry.unjudged.push((route.object, format!("its entry point is {wanted}, to be filled in later")));
    } else if !wanted.is_empty() && !ways.iter().any(has_it) {
        let names: Vec<&str> =
            first.ingress().iter().flat_map(|it| &it.sockets).map(|socket| socket.name.as_str()).collect();
        let mismatch =
            RouteMismatch(format!("Traefik has no entry point {wanted}"), format!("name one of {}", names.join(", ")));
        raised.findings.add(unserved(route.object, key, mismatch).related_to(first.behind.workload.map(|it| &**it)));
    } else if matches!(route.tls, Tls::Secret(_) | Tls::Default) {
        let why_not = |way: &Way<'a, 'f>| match is_on(way, 443)? {
            (false, name, _) => Some((
                format!("the route is not on the entry point {name}, where port 443 leads"),
                format!("add {name} to the route's entry points"),
            )),
            (_, name, false) if !options.is_tls && !way.front.balanced.ends_tls() => Some((
                format!("neither the route nor the entry point {name} turns TLS on"),
                format!(
                    "set entryPoints.{name}.http.tls=true, or the annotation traefik.ingress.kubernetes.io/router.tls: \"true\""
                ),
            )),
            _ => None,
        };
        entry.https_miss =
            ways.iter().map(why_not).collect::<Option<Vec<_>>>().and_then(|mut all| all.pop()).map(|(why, fix)| {
                let cause = format!(
                    "HTTPS gets 404 from Traefik, although the {} {} has TLS: {why}",
                    route.object.kind(),
                    route.object.name()
                );
                Located::new(Finding::error(Code::RouteNotServed, cause, fix), route.object, key)
                    .related_to(first.objects())
            });
    }
    let is_elsewhere = |way: &Way<'a, 'f>| {
        let mut ports = way.front.balanced.service.tcp_ports();
        ports.all(|port| is_on(way, port.number).is_some_and(|(is_on, ..)| !is_on))
    };
    if ways.iter().all(is_elsewhere) {
        let why = "no port of a balancer leads to its entry points".to_owned();
        // A route without a host is often meant for the cluster's inside, as Traefik's dashboard is.
        if route.host == ANY_HOST {
            entry.doubt = Some(why);
        } else if entry.unjudged.is_empty() && ways.iter().any(has_it) {
            entry.unjudged.push((route.object, why));
        }
    }
    if ways.len() == MOST_WAYS {
        entry.unjudged.push((route.object, format!("only the first {MOST_WAYS} of its balancers were followed")));
    }
    Entry { ways, ..entry }
}

const MOST_WAYS: usize = 8;
