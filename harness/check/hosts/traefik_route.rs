//! Why Traefik drops a route that it has taken: for its API group, its rule, or something that it names.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::routes::{Backend, Dropped, HostRoute};
use super::traefik_references::{Leads, Reference, follow, named_by};
use super::traefik_rule::flaw;
use crate::check::ingress::{RouteOptions, TraefikChecks};
use crate::check::rules::{CheckContext, RouteMismatch};
use crate::objects::names::qualified;
use crate::objects::{Manifest, Object, may_be_one_namespace};
use crate::provider::settings::Version;
use crate::support::json::{is_placeholder, items, text};
use crate::support::shortened;

pub struct TraefikRoute<'r, 'a> {
    pub route: &'r HostRoute<'a>,
    pub checks: &'r TraefikChecks,
    pub context: &'r CheckContext<'a, 'r>,
}

impl<'a> TraefikRoute<'_, 'a> {
    pub fn judge(&self, options: &RouteOptions) -> Result<(), Dropped> {
        let object = self.route.object;
        let mut verdicts = Vec::new();
        if object.kind() == "IngressRoute" {
            verdicts.extend([self.group(), self.own_kind()]);
        }
        for (kind, key) in [("Middleware", "middlewares"), ("TLSOption", "tls.options")] {
            let list = object.annotation(&format!("traefik.ingress.kubernetes.io/router.{key}")).unwrap_or_default();
            let ids = list.split(',').map(str::trim).filter(|id| !id.is_empty());
            verdicts.extend(ids.map(|id| self.with_references(kind, id)));
        }
        let shared = self.checks.middlewares.iter().filter(|(entry_point, _)| options.is_on(entry_point, true));
        verdicts.extend(shared.map(|(_, id)| self.with_references("Middleware", id)));
        worst(verdicts)
    }

    /// While someone migrates, a route may be there in both groups.
    fn group(&self) -> Result<(), Dropped> {
        let (object, Some(version)) = (self.route.object, self.checks.version) else { return Ok(()) };
        let wanted = match object.group() {
            "traefik.containo.us" if version >= Version(3, 0, 0) => "traefik.io",
            "traefik.io" if version < Version(2, 10, 0) => "traefik.containo.us",
            _ => return Ok(()),
        };
        let mut near = self.context.index.in_namespace(object.namespace(), "IngressRoute");
        if near.any(|one| one.name() == object.name() && one.group() == wanted) {
            return Ok(());
        }
        let why = format!("Traefik {version} does not read the API group {}", object.group());
        Err(Dropped::Surely(RouteMismatch(why, format!("give the route the apiVersion {wanted}/v1alpha1"))))
    }

    fn own_kind(&self) -> Result<(), Dropped> {
        let (object, spec) = (self.route.object, &self.route.object.object["spec"]);
        let Some(rule) = self.route.rule.map(|at| &spec["routes"][at]) else { return Ok(()) };
        let is_v2 = rule["syntax"].as_str().map_or(self.checks.has_v2_rules, |syntax| syntax == "v2");
        let is_v3 = !is_v2 && self.checks.version.is_some_and(|version| version >= Version(3, 0, 0));
        if let Some(why) = flaw(text(&rule["match"]), is_v3) {
            let fix = "write the route's `match` in the syntax of this version of Traefik".to_owned();
            return Err(Dropped::Surely(RouteMismatch(format!("its rule {why}"), fix)));
        }
        let middlewares = items(&rule["middlewares"]).map(|one| ("Middleware", one));
        let others = middlewares.chain(spec["tls"].get("options").map(|it| ("TLSOption", it)));
        let others = others.map(|(kind, one)| Backend::written_as(one, kind, Vec::new()));
        self.references(object, others.chain(self.route.backends.iter().cloned()).collect())
    }

    fn with_references(&self, kind: &'a str, id: &str) -> Result<(), Dropped> {
        self.by_id(kind, id)?.map_or(Ok(()), |found| self.references(found, named_by(found)))
    }

    fn references(&self, user: &'a Manifest, named: Vec<Backend<'a>>) -> Result<(), Dropped> {
        worst(follow(user, named, self.context.index).iter().map(|one| self.reference(one)))
    }

    fn reference(&self, Reference { user, named, leads }: &Reference<'a>) -> Result<(), Dropped> {
        let (kind, name, namespace) = (named.kind, named.name, named.namespace.or(user.namespace()));
        let is_near = may_be_one_namespace(namespace, user.namespace())
            || namespace.into_iter().chain(user.namespace()).any(is_placeholder);
        let dropped = |how: &str, fix: &str| {
            let who = if user.kind() == "IngressRoute" { "it".to_owned() } else { format!("the {}", user.title()) };
            let why = format!("{who} names the {kind} {}, {how}", qualified(namespace, name));
            Err(Dropped::Surely(RouteMismatch(why, fix.to_owned())))
        };
        match kind {
            "TraefikService" if name.contains('@') => Ok(()),
            _ if name.contains('@') => self.by_id(kind, name).map(drop),
            _ if !is_near && !self.checks.crosses_namespaces => dropped(
                "in another namespace",
                "set providers.kubernetesCRD.allowCrossNamespace, or put both objects in one namespace",
            ),
            _ if *leads == Leads::InACircle => dropped("which leads back to it", "remove one reference of the circle"),
            "Service" if user.kind() == "Middleware" && self.lacks_port(named, namespace) => {
                dropped("with a port that the Service lacks", "name a port of the Service")
            }
            "Service" if user.kind() == "Middleware" => self.by_name(kind, namespace, name),
            // A running cluster is not asked for this kind.
            "TraefikService" if self.context.observed.snapshot.is_none() => self.by_name(kind, namespace, name),
            "Middleware" | "TLSOption" => self.by_name(kind, namespace, name),
            _ => Ok(()),
        }
    }

    fn lacks_port(&self, named: &Backend<'a>, namespace: Option<&'a str>) -> bool {
        let is_written = !matches!(&named.port, Some(IntOrString::String(port)) if is_placeholder(port));
        let service = self.context.index.object("Service", namespace, named.name).and_then(Object::service);
        service
            .filter(|one| is_written && one.service_type() != "ExternalName" && one.unfilled().is_none())
            .is_some_and(|one| !one.spec.ports.iter().flatten().any(|port| named.means(port)))
    }

    fn by_name(&self, kind: &'a str, namespace: Option<&'a str>, name: &str) -> Result<(), Dropped> {
        let is_built_in = kind == "TLSOption" && ["", "default"].contains(&name);
        let is_there = is_built_in || self.context.indexes().any(|it| it.find(kind, namespace, name).is_some());
        self.expect(is_there, kind, namespace, &qualified(namespace, name))
    }

    /// An id is `NAME@PROVIDER`. The name of an object is `NAMESPACE-NAME` there, with a dash for each dot.
    fn by_id(&self, kind: &'a str, id: &str) -> Result<Option<&'a Manifest>, Dropped> {
        let (name, provider) = id.split_once('@').unwrap_or((id, ""));
        let is_it = |object: &&Manifest| {
            let start = name.strip_suffix(&object.name().replace('.', "-")).and_then(|start| start.strip_suffix('-'));
            start.is_some_and(|start| object.namespace().is_none_or(|own| own == start || is_placeholder(own)))
        };
        let mut found = None;
        let is_there = match (provider, &self.checks.in_files) {
            ("kubernetescrd", _) => {
                found = self.context.indexes().find_map(|index| {
                    let mut splits = name.match_indices('-').map(|(at, _)| (&name[..at], &name[at + 1..]));
                    let exact = splits.find_map(|(namespace, name)| index.find(kind, Some(namespace), name));
                    exact.or_else(|| index.all(kind).find(is_it))
                });
                found.is_some()
            }
            ("file", Some(names)) if names.iter().any(|own| own.eq_ignore_ascii_case(name)) => true,
            ("", _) => kind == "TLSOption" && name == "default",
            ("internal", _) => true,
            _ => return Err(Dropped::Perhaps(format!("the {kind} {} was not seen", shortened(id)))),
        };
        self.expect(is_there, kind, None, id).map(|()| found)
    }

    fn expect(&self, is_there: bool, kind: &'a str, namespace: Option<&'a str>, named: &str) -> Result<(), Dropped> {
        if is_there {
            Ok(())
        } else if self.context.has_all(kind, namespace) && !is_placeholder(named) {
            let fix = format!(
                "deploy the {kind}, or correct its name. In an annotation, write the name as \
                 NAMESPACE-NAME@kubernetescrd"
            );
            Err(Dropped::Surely(RouteMismatch(format!("the {kind} {} does not exist", shortened(named)), fix)))
        } else {
            Err(Dropped::Perhaps(format!("the {kind} {} was not seen", shortened(named))))
        }
    }
}

/// A doubt about one reference must not hide that another is broken.
fn worst(verdicts: impl IntoIterator<Item = Result<(), Dropped>>) -> Result<(), Dropped> {
    verdicts
        .into_iter()
        .filter_map(Result::err)
        .min_by_key(|one| matches!(one, Dropped::Perhaps(_)))
        .map_or(Ok(()), Err)
}
