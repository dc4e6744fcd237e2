//! Judges a route for its API group, its rule and its annotations, and then each thing that it names.

use super::controller::Traefik;
use super::references::{Leads, Reference, follow, named_by};
use super::rule::{self, Syntax};
use super::{annotations, lookup, service};
use crate::check::hosts::routes::{Backend, Dropped, HostRoute, Tls};
use crate::check::hosts::verdict::{doubt, dropped, worst};
use crate::check::ingress::{RouteOptions, TraefikAnnotations};
use crate::objects::{Manifest, may_be_one_namespace};
use crate::provider::settings::Version;
use crate::support::json::{is_placeholder, is_set, items, text};
use crate::support::shortened;

pub struct TraefikRoute<'r, 'a> {
    pub route: &'r HostRoute<'a>,
    pub traefik: Traefik<'r, 'a>,
}

impl<'a> TraefikRoute<'_, 'a> {
    pub fn judge(&self, options: &RouteOptions) -> Result<(), Dropped> {
        let object = self.route.object;
        let own = match object.kind() {
            "IngressRoute" => worst([lookup::has_its_group(self.traefik, object), self.own_kind()]),
            "Ingress" => self.ingress(),
            _ => Ok(()),
        };
        let spellings = options.entry_points.iter().map(|name| self.is_spelt_alike(name));
        worst([own, self.inherited(options)].into_iter().chain(spellings))
    }

    /// What the route gets from its entry points, and from the default TLS options.
    fn inherited(&self, options: &RouteOptions) -> Result<(), Dropped> {
        let object = self.route.object;
        let tls = &object.object["spec"]["tls"];
        let has_tls = tls.is_object() || TraefikAnnotations::of(object).has_tls();
        let is_inherited = |kind: &str| kind != "TLSOption" || !has_tls;
        let shared = self.traefik.checks.shared.iter();
        let shared: Vec<_> =
            shared.filter(|it| options.is_on(&it.entry_point, true) && is_inherited(it.kind)).collect();
        let mut kinds = shared.iter().map(|it| it.kind).chain(annotations::named_by(object).map(|(kind, _)| kind));
        let has_options = is_set(&tls["options"]["name"]) || kinds.any(|kind| kind == "TLSOption");
        let uses_default = !has_options && (has_tls || !matches!(self.route.tls, Tls::Off));
        let default = uses_default.then(|| lookup::default_options(self.traefik));
        worst(shared.iter().map(|it| self.with_references(it.kind, &it.id)).chain(default))
    }

    /// lblab reads Traefik's settings without their case, and Traefik compares these names with their case.
    fn is_spelt_alike(&self, entry_point: &str) -> Result<(), Dropped> {
        let in_flags = &self.traefik.checks.entry_points_in_flags;
        match in_flags.iter().find(|name| name.eq_ignore_ascii_case(entry_point)) {
            Some(name) if !in_flags.iter().any(|name| name == entry_point) => {
                doubt(format!("it names the entry point {entry_point}, and Traefik's flags spell it {name}"))
            }
            _ => Ok(()),
        }
    }

    fn syntax(&self, written: Option<&str>) -> Option<Syntax> {
        let checks = self.traefik.checks;
        if written.map_or(checks.has_v2_rules, |syntax| syntax == "v2") || self.traefik.is_before(Version(3, 0, 0)) {
            return Some(Syntax::V2);
        }
        checks.version.map(|_| Syntax::V3)
    }

    fn ingress(&self) -> Result<(), Dropped> {
        let object: &'a Manifest = self.route.object;
        let syntax = self.syntax(TraefikAnnotations::of(object).get("rulesyntax"));
        let index = self.traefik.context.index;
        let services = self.route.backends.iter().filter_map(|one| index.find(one.kind, object.namespace(), one.name));
        let mut verdicts = Vec::new();
        for annotated in [object].into_iter().chain(services) {
            verdicts.push(annotations::judge(annotated, syntax));
            for (kind, id) in annotations::named_by(annotated) {
                verdicts.extend([self.with_references(kind, id), self.may_name_a_provider(id)]);
            }
        }
        worst(verdicts)
    }

    fn own_kind(&self) -> Result<(), Dropped> {
        let (object, spec) = (self.route.object, &self.route.object.object["spec"]);
        let Some(rule) = self.route.rule.map(|at| &spec["routes"][at]) else {
            return if spec["routes"].is_string() {
                doubt("its routes are to be filled in later")
            } else {
                dropped("it has no routes", "list them under spec.routes")
            };
        };
        let has_parents = |one: &Manifest| is_set(&one.object["spec"]["parentRefs"]);
        let served = match self.route.backends.len() {
            _ if has_parents(object) => doubt("lblab does not follow its parentRefs"),
            0 if self.traefik.context.index.all("IngressRoute").any(has_parents) => {
                doubt("it has no Service, and lblab does not follow the parentRefs of other routes")
            }
            0 => dropped("it has no Service", "give the route a Service. For a redirect, name noop@internal"),
            1 => Ok(()),
            _ => service::has_weight("it", &rule["services"]),
        };
        let is_wildcard = self.route.host.starts_with("*.");
        let wildcard = if is_wildcard { self.traefik.needs(Version(3, 7, 0), "a wildcard in Host") } else { Ok(()) };
        let middlewares = items(&rule["middlewares"]).map(|one| ("Middleware", one));
        let options = spec["tls"].get("options").filter(|it| is_set(&it["name"])).map(|it| ("TLSOption", it));
        let others = middlewares.chain(options).map(|(kind, one)| Backend::written_as(one, kind, Vec::new()));
        worst([
            rule::judge(text(&rule["match"]), self.syntax(rule["syntax"].as_str())),
            served,
            wildcard,
            self.references(object, others.chain(self.route.backends.iter().cloned()).collect()),
        ])
    }

    fn with_references(&self, kind: &'a str, id: &str) -> Result<(), Dropped> {
        let Some(found) = lookup::by_id(self.traefik, kind, id)? else { return Ok(()) };
        worst([lookup::is_usable(self.traefik, found), self.references(found, named_by(found))])
    }

    fn references(&self, user: &'a Manifest, named: Vec<Backend<'a>>) -> Result<(), Dropped> {
        let judge = |one: &Reference<'a>| {
            [self.is_allowed(one), self.may_name_a_provider(one.named.name), self.target(one), self.settings(one)]
        };
        worst(follow(user, named, self.traefik.context.index).iter().flat_map(judge))
    }

    fn may_name_a_provider(&self, name: &str) -> Result<(), Dropped> {
        if !self.traefik.checks.limits_providers || !name.contains('@') {
            return Ok(());
        }
        doubt(format!("lblab does not check that crossProviderNamespaces allows {}", shortened(name)))
    }

    fn is_allowed(&self, reference @ Reference { user, named, leads }: &Reference<'a>) -> Result<(), Dropped> {
        if *leads == Leads::InACircle {
            return reference.is_dropped("which leads back to it", "remove one reference of the circle");
        }
        if self.traefik.checks.crosses_namespaces {
            return Ok(());
        }
        let namespace = reference.namespace();
        let is_near = may_be_one_namespace(namespace, user.namespace())
            || namespace.into_iter().chain(user.namespace()).any(is_placeholder);
        let refusal = match named.name.split_once('@') {
            Some((_, "kubernetescrd")) if named.kind != "TraefikService" => {
                Some(("in a form that may lead to another namespace", "give only the object's own name"))
            }
            None if !is_near => Some(("in another namespace", "put both objects in one namespace")),
            _ => None,
        };
        let is_in_a_chain = user.kind() == "Middleware" && named.kind == "Middleware";
        let has_changed =
            (is_in_a_chain && refusal.is_some()) || (named.kind == "TLSOption" && named.name.contains('@'));
        if has_changed && self.traefik.is_before(Version(3, 7, 1)) {
            return doubt(format!(
                "{reference}, which only some releases of Traefik allow without allowCrossNamespace"
            ));
        }
        refusal.map_or(Ok(()), |(how, fix)| {
            reference.is_dropped(how, &format!("set providers.kubernetesCRD.allowCrossNamespace, or {fix}"))
        })
    }

    fn target(&self, reference: &Reference<'a>) -> Result<(), Dropped> {
        let (traefik, Backend { kind, name, .. }, namespace) = (self.traefik, &reference.named, reference.namespace());
        let here = traefik.context.index.find(kind, namespace, name);
        // A running cluster is not asked for TraefikServices.
        let is_out_of_sight = name.contains('@') || (here.is_none() && traefik.context.observed.snapshot.is_some());
        let found = match (*kind, reference.is_aside()) {
            ("TraefikService", true) if is_out_of_sight => lookup::not_seen(kind, name)?,
            ("TraefikService", false) if is_out_of_sight => None,
            ("TraefikService", true) => {
                traefik.needs(Version(3, 7, 0), "a TraefikService in an errors Middleware")?;
                Some(lookup::by_name(traefik, kind, namespace, name)?)
            }
            _ if name.contains('@') => lookup::by_id(traefik, kind, name)?,
            // The next hop reports it if it is missing.
            ("Service", false) => here,
            ("Service" | "TraefikService" | "Middleware" | "TLSOption" | "ServersTransport", _) => {
                Some(lookup::by_name(traefik, kind, namespace, name)?)
            }
            _ => None,
        };
        found.map_or(Ok(()), |found| lookup::is_usable(traefik, found))
    }

    /// A reference to a Service can name further objects.
    fn settings(&self, reference @ Reference { user, named, .. }: &Reference<'a>) -> Result<(), Dropped> {
        if named.kind != "Service" {
            return Ok(());
        }
        let written = reference.written();
        let transport = written["serversTransport"].as_str().filter(|name| !name.is_empty());
        let transport = transport.map(|name| Backend { kind: "ServersTransport", name, port: None, ..named.clone() });
        let middlewares = items(&written["middlewares"]).map(|one| Backend::written_as(one, "Middleware", Vec::new()));
        let middlewares = middlewares.map(|one| Backend { namespace: one.namespace.or(named.namespace), ..one });
        // To follow these could lead back to the same object without end.
        let further = if user.kind() != "IngressRoute" && is_set(&written["middlewares"]) {
            doubt(format!("lblab does not follow the middlewares of the {}", user.title()))
        } else {
            self.references(user, middlewares.chain(transport).collect())
        };
        worst([service::judge(self.traefik, reference), further])
    }
}
