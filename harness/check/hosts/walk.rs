//! Takes each host through its hops.

use std::collections::{BTreeMap, HashMap};

use super::entry::{self, Entry};
use super::extensions::{Policies, note_filters};
use super::routes::{self, HostRoute, Tls};
use super::secret::SecretRules;
use super::supply::Supplies;
use super::trace::{Raised, Role, Trace};
use super::{
    backend, fitness, front, gateway_entry, gateway_rules, gateway_status, issuance, issuer, probe, unfollowed,
};
use crate::check::hop::Hop;
use crate::check::located::{Anchor, Located};
use crate::check::rules::{BalancedService, CheckContext, Proofs, Way, solvers};
use crate::objects::Manifest;
use crate::objects::names::host_fits;

/// By host.
pub type Traces = BTreeMap<String, Trace>;

pub fn walk<'a>(fronts: &[BalancedService<'a>], context: &CheckContext<'a, '_>, raised: &mut Raised) -> Traces {
    let proofs = solvers(fronts, context, &mut raised.findings, &mut raised.gaps);
    issuer::judge_all(context, raised);
    let supplies = Supplies::of(context.index);
    let of_fronts = fronts.iter().map(|one| (std::ptr::from_ref(one), front::judge(one, context, raised))).collect();
    let of_supply = |supply| {
        let mut trace = Trace::default();
        issuance::judge(supply, &proofs, context, &mut trace, raised);
        issuer::judge(supply, &supplies, context, &mut trace, raised);
        trace
    };
    let of_supplies = supplies.all.iter().map(of_supply).collect();
    let policies = Policies::of(context.index);
    let walk = Walk { fronts, context, proofs: &proofs, supplies: &supplies, policies, of_fronts, of_supplies };
    hosts(&supplies, context)
        .into_iter()
        .map(|(host, named)| (host.clone(), walk.host(&host, &named, raised)))
        .collect()
}

/// What names one host.
#[derive(Clone, Default)]
struct Named<'a> {
    routes: Vec<HostRoute<'a>>,
    supplies: Vec<usize>,
}

fn hosts<'a>(supplies: &Supplies<'a>, context: &CheckContext<'a, '_>) -> BTreeMap<String, Named<'a>> {
    let mut hosts = BTreeMap::<String, Named<'a>>::new();
    routes::all(context.index)
        .into_iter()
        .chain(unfollowed::routes(context.index))
        .for_each(|route| hosts.entry(route.host.clone()).or_default().routes.push(route));
    let wildcards: Vec<String> = hosts.keys().filter(|host| host.starts_with('*')).cloned().collect();
    for (at, supply) in supplies.all.iter().enumerate() {
        supply.names.iter().for_each(|name| hosts.entry(name.to_lowercase()).or_default().supplies.push(at));
    }
    for asked in &context.options.hosts {
        let widest = wildcards.iter().filter(|pattern| host_fits(pattern, asked)).max_by_key(|pattern| pattern.len());
        let routes = widest.map(|pattern| hosts[pattern].routes.clone()).unwrap_or_default();
        let covering = supplies.covering(asked, None);
        if hosts.get(asked).is_none_or(|named| named.routes.is_empty()) && !(routes.is_empty() && covering.is_empty()) {
            let named = hosts.entry(asked.clone()).or_default();
            named.routes = routes.into_iter().map(|route| HostRoute { host: asked.clone(), ..route }).collect();
            if named.routes.is_empty() {
                named.supplies = covering;
            }
        }
    }
    hosts
}

struct Walk<'w, 'a, 'f> {
    fronts: &'f [BalancedService<'a>],
    context: &'w CheckContext<'a, 'w>,
    proofs: &'w Proofs<'a, 'f>,
    supplies: &'w Supplies<'a>,
    policies: Policies<'a>,
    /// What all hosts of one balancer share, and all hosts of one certificate.
    of_fronts: HashMap<*const BalancedService<'a>, Trace>,
    of_supplies: Vec<Trace>,
}

/// What the routes of one host have together.
#[derive(Default)]
struct Entries<'a, 'f> {
    ways: Vec<Way<'a, 'f>>,
    tls: Vec<(&'a Manifest, Tls<'a>)>,
    https_misses: Vec<Located>,
    serves_https: bool,
}

impl<'a, 'f> Walk<'_, 'a, 'f> {
    fn host(&self, host: &str, named: &Named<'a>, raised: &mut Raised) -> Trace {
        let (mut trace, mut entries, context) = (Trace::default(), Entries::default(), self.context);
        trace.anchors.push((Anchor::Host(host.to_owned()), Role::OnThePath(Hop::Route)));
        named.routes.iter().for_each(|route| self.route(route, &named.routes, &mut entries, &mut trace, raised));
        let Entries { mut ways, tls, https_misses, serves_https } = entries;
        let mut findings = Vec::from_iter(https_misses.into_iter().next().filter(|_| !serves_https));
        let mut supplies = named.supplies.clone();
        if !named.routes.is_empty() {
            ways.iter().for_each(|way| trace.join(&self.of_fronts[&std::ptr::from_ref(way.front)]));
            Hop::WAY_IN[1..]
                .iter()
                .filter(|_| ways.is_empty())
                .for_each(|hop| trace.doubt(*hop, "no ingress that takes its route was seen"));
            let served = SecretRules { host, ways: &ways, supplies: self.supplies, context }.judge(&tls, &mut trace);
            trace.has_tls = tls.iter().any(|(_, tls)| !matches!(tls, Tls::Off))
                || ways.iter().any(|way| way.front.balanced.ends_tls());
            findings.extend(served.findings);
            let served_ones = served.supplies.iter().map(|at| &self.supplies.all[*at]);
            findings.extend(
                served_ones.filter_map(|supply| fitness::refused_by_clients(host, supply, context, &mut trace)),
            );
            if tls.iter().any(|(_, tls)| matches!(tls, Tls::Secret(_))) {
                findings.extend(front::without_https(&ways, &mut trace));
            }
            supplies.extend(served.supplies);
        }
        supplies.sort_unstable();
        supplies.dedup();
        for at in supplies.iter().copied() {
            let supply = &self.supplies.all[at];
            trace.join(&self.of_supplies[at]);
            trace.belong_to(supply.request.object);
            let way = issuer::prove(supply, supply.name_for(host), self.proofs, context, &mut trace);
            if let Some(way) = way.filter(|way| ways.iter().all(|own| !std::ptr::eq(own.front, way.front))) {
                let shared = self.of_fronts[&std::ptr::from_ref(way.front)].hops.values();
                shared.filter_map(|noted| noted.doubt.as_ref()).for_each(|why| trace.doubt(Hop::Solver, why));
                ways.push(way);
            }
        }
        let owner = named
            .routes
            .first()
            .map(|route| route.object)
            .or(supplies.first().map(|at| self.supplies.all[*at].request.object));
        findings.extend(owner.into_iter().flat_map(|owner| probe::judge(host, owner, &ways, context, &mut trace)));
        raised.findings.extend(findings.into_iter().map(|finding| finding.on(Anchor::Host(host.to_owned()))));
        trace
    }

    fn route(
        &self,
        route: &HostRoute<'a>,
        of_host: &[HostRoute<'a>],
        entries: &mut Entries<'a, 'f>,
        trace: &mut Trace,
        raised: &mut Raised,
    ) {
        let (object, around) = (route.object, (self.fronts, self.context));
        trace.belong_to(object);
        trace.pass(Hop::Route, object);
        trace.note(Hop::Route, object.title());
        let mut entry = match (object.ingress(), object.route()) {
            (Some(ingress), _) => entry::of_ingress(route, ingress, around, raised),
            (_, Some(of_gateway)) => {
                gateway_status::judge(route, of_gateway, self.context, trace, raised);
                gateway_entry::of_route(route, of_gateway, around, raised)
            }
            _ if object.kind() == "IngressRoute" => entry::of_ingress_route(route, around, raised),
            _ => Entry {
                unjudged: vec![(object, format!("lblab does not follow the kind {}", object.kind()))],
                tls: vec![route.tls.clone()],
                ..Entry::default()
            },
        };
        let finding = match object.route() {
            Some(_) => gateway_rules::judge(route, &entry.tls, of_host.len() == 1, trace),
            None => entry.check(route, of_host, self.context),
        };
        raised.findings.extend(finding.map(|finding| finding.on(Anchor::Host(route.host.clone()))));
        entry.doubt.iter().for_each(|why| trace.doubt(Hop::Route, why));
        entry.unjudged.iter().for_each(|(object, why)| trace.give_up(Hop::Route, object, why));
        entry.gateways.iter().for_each(|gateway| trace.pass(Hop::Route, gateway));
        if object.route().is_some() {
            self.note_extensions(route, &entry.gateways, trace);
        }
        if !entry.spares_backends(object) {
            backend::judge(route, &entry.ways, self.context, trace, raised);
        }
        entries.serves_https |= entry.https_miss.is_none() && !matches!(route.tls, Tls::Off | Tls::Unlisted);
        entries.https_misses.extend(entry.https_miss);
        entries.tls.extend(entry.tls.into_iter().map(|tls| (&**object, tls)));
        for way in entry.ways {
            if entries.ways.iter().all(|known| !std::ptr::eq(known.behind, way.behind)) {
                entries.ways.push(way);
            }
        }
    }

    fn note_extensions(&self, route: &HostRoute<'a>, gateways: &[&'a Manifest], trace: &mut Trace) {
        note_filters(route.object, trace);
        gateways.iter().chain([&&**route.object]).for_each(|target| self.policies.note(Hop::Route, target, trace));
        for backend in &route.backends {
            let service =
                self.context.index.find(backend.kind, backend.namespace.or(route.object.namespace()), backend.name);
            service.into_iter().for_each(|service| self.policies.note(Hop::Service, service, trace));
        }
    }
}
