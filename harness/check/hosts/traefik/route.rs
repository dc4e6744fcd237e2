//! Why Traefik drops a route that it has taken: for its API group, its rule, or something that it names.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::middleware;
use super::references::{Leads, Reference, find_by_id, follow, named_by};
use super::rule::flaw;
use crate::check::hosts::routes::{Backend, Dropped, HostRoute};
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
        } else if object.kind() == "Ingress" {
            let router = [("Middleware", "router.middlewares"), ("TLSOption", "router.tls.options")];
            verdicts.push(self.annotations(object, router));
            let service = [("Middleware", "service.middlewares"), ("ServersTransport", "service.serverstransport")];
            let backends = self.route.backends.iter();
            let services = backends.filter_map(|one| self.context.index.find(one.kind, object.namespace(), one.name));
            verdicts.extend(services.map(|one| self.annotations(one, service)));
        }
        let shared = self.checks.middlewares.iter().filter(|(entry_point, _)| options.is_on(entry_point, true));
        verdicts.extend(shared.map(|(_, id)| self.with_references("Middleware", id)));
        worst(verdicts)
    }

    /// Each of `keys` is a kind, and the annotation that names objects of that kind.
    fn annotations(&self, object: &'a Manifest, keys: [(&'a str, &str); 2]) -> Result<(), Dropped> {
        let mut verdicts = Vec::new();
        for (kind, key) in keys {
            let list = object.annotation(&format!("traefik.ingress.kubernetes.io/{key}")).unwrap_or_default();
            for id in list.split(',').map(str::trim).filter(|id| !id.is_empty()) {
                verdicts.extend([self.with_references(kind, id), self.may_name_a_provider(id)]);
            }
        }
        worst(verdicts)
    }

    fn may_name_a_provider(&self, name: &str) -> Result<(), Dropped> {
        if !self.checks.limits_providers || !name.contains('@') {
            return Ok(());
        }
        Err(Dropped::Perhaps(format!("lblab does not check that crossProviderNamespaces allows {}", shortened(name))))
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
        let named = self.references(object, others.chain(self.route.backends.iter().cloned()).collect());
        let parents = items(&spec["parentRefs"])
            .map(|_| Err(Dropped::Perhaps("lblab does not follow its parentRefs".to_owned())));
        worst(parents.chain([named]))
    }

    fn with_references(&self, kind: &'a str, id: &str) -> Result<(), Dropped> {
        let Some(found) = self.by_id(kind, id)? else { return Ok(()) };
        worst([self.can_build(found), self.references(found, named_by(found))])
    }

    fn references(&self, user: &'a Manifest, named: Vec<Backend<'a>>) -> Result<(), Dropped> {
        let judge = |one: &Reference<'a>| {
            [self.is_allowed(one), self.may_name_a_provider(one.named.name), self.target(one), self.settings(one)]
        };
        worst(follow(user, named, self.context.index).iter().flat_map(judge))
    }

    fn is_allowed(&self, reference @ Reference { user, named, leads }: &Reference<'a>) -> Result<(), Dropped> {
        if *leads == Leads::InACircle {
            return broken(reference, "which leads back to it", "remove one reference of the circle");
        }
        let namespace = reference.namespace();
        let is_near = may_be_one_namespace(namespace, user.namespace())
            || namespace.into_iter().chain(user.namespace()).any(is_placeholder);
        let (how, fix) = match named.name.split_once('@') {
            _ if self.checks.crosses_namespaces => return Ok(()),
            Some((_, "kubernetescrd")) if named.kind != "TraefikService" => (
                "in a form that may lead to another namespace",
                "name the object without its namespace and @kubernetescrd",
            ),
            None if !is_near => ("in another namespace", "put both objects in one namespace"),
            _ => return Ok(()),
        };
        // Traefik has not always applied the rule to these two.
        let is_new_rule = (user.kind() == "Middleware" && named.kind == "Middleware")
            || (named.kind == "TLSOption" && named.name.contains('@'));
        if is_new_rule && self.checks.version.is_some_and(|version| version < Version(3, 7, 1)) {
            return Err(Dropped::Perhaps(format!(
                "{}, {how}, which only some releases of Traefik allow",
                naming(reference)
            )));
        }
        broken(reference, how, &format!("set providers.kubernetesCRD.allowCrossNamespace, or {fix}"))
    }

    fn target(&self, reference @ Reference { user, named, .. }: &Reference<'a>) -> Result<(), Dropped> {
        let (kind, name, namespace) = (named.kind, named.name, reference.namespace());
        // The Services that get a route's own requests are judged as the next hop.
        let is_aside = user.kind() == "Middleware";
        // A running cluster is not asked for TraefikServices.
        let is_out_of_sight =
            kind == "TraefikService" && (name.contains('@') || self.context.observed.snapshot.is_some());
        let found = match kind {
            _ if is_out_of_sight && is_aside => return Err(not_seen(kind, name)),
            _ if is_out_of_sight => return Ok(()),
            _ if name.contains('@') => self.by_id(kind, name)?,
            "Service" if !is_aside => return Ok(()),
            "Service" if self.lacks_port(named, namespace) => {
                return broken(reference, "with a port that the Service lacks", "name a port of the Service");
            }
            "Service" | "TraefikService" | "Middleware" | "TLSOption" | "ServersTransport" => {
                self.by_name(kind, namespace, name)?
            }
            _ => None,
        };
        found.map_or(Ok(()), |found| self.can_build(found))
    }

    fn can_build(&self, object: &'a Manifest) -> Result<(), Dropped> {
        if object.kind() == "Middleware" { middleware::judge(object, self.context) } else { Ok(()) }
    }

    /// What a reference to a Service says about how to reach that Service.
    fn settings(&self, reference @ Reference { user, named, .. }: &Reference<'a>) -> Result<(), Dropped> {
        let path: Vec<&str> = named.path.iter().map(String::as_str).collect();
        let Some(written) = user.at(&path).filter(|_| named.kind == "Service") else { return Ok(()) };
        for (key, known) in [("scheme", "http https h2c"), ("strategy", "wrr p2c hrw leasttime RoundRobin")] {
            let value = text(&written[key]);
            if !value.is_empty() && !is_placeholder(value) && !known.split(' ').any(|one| one == value) {
                let fix = format!("use one of {}", known.replace(' ', ", "));
                return broken(reference, &format!("with the unknown {key} {}", shortened(value)), &fix);
            }
        }
        let service = self.context.index.object("Service", reference.namespace(), named.name).and_then(Object::service);
        if written["healthCheck"].is_object() && service.is_some_and(|one| one.service_type() != "ExternalName") {
            let how = "with a healthCheck, which Traefik takes only for the type ExternalName";
            return broken(reference, how, "remove the healthCheck, and give the pods a readiness probe");
        }
        // To follow these could lead back to the same object without end.
        if user.kind() != "IngressRoute" && !written["middlewares"].is_null() {
            return Err(Dropped::Perhaps(format!("lblab does not follow the middlewares of the {}", user.title())));
        }
        let transport = written["serversTransport"].as_str().filter(|name| !name.is_empty());
        let transport = transport.map(|name| Backend { kind: "ServersTransport", name, port: None, ..named.clone() });
        let middlewares = items(&written["middlewares"]).map(|one| Backend::written_as(one, "Middleware", Vec::new()));
        let middlewares = middlewares.map(|one| Backend { namespace: one.namespace.or(named.namespace), ..one });
        self.references(user, middlewares.chain(transport).collect())
    }

    fn lacks_port(&self, named: &Backend<'a>, namespace: Option<&'a str>) -> bool {
        let is_written = !matches!(&named.port, Some(IntOrString::String(port)) if is_placeholder(port));
        let service = self.context.index.object("Service", namespace, named.name).and_then(Object::service);
        service
            .filter(|one| is_written && one.service_type() != "ExternalName" && one.unfilled().is_none())
            .is_some_and(|one| !one.spec.ports.iter().flatten().any(|port| named.means(port)))
    }

    fn by_name(&self, kind: &'a str, namespace: Option<&'a str>, name: &str) -> Result<Option<&'a Manifest>, Dropped> {
        let is_built_in = kind == "TLSOption" && ["", "default"].contains(&name);
        let found = self.context.indexes().find_map(|index| index.find(kind, namespace, name));
        self.expect(is_built_in || found.is_some(), kind, namespace, &qualified(namespace, name)).map(|()| found)
    }

    /// An id is `NAME@PROVIDER`.
    fn by_id(&self, kind: &'a str, id: &str) -> Result<Option<&'a Manifest>, Dropped> {
        let (name, provider) = id.split_once('@').unwrap_or((id, ""));
        let mut found = None;
        let is_there = match (provider, &self.checks.in_files) {
            ("kubernetescrd", _) => {
                found = self.context.indexes().find_map(|index| find_by_id(index, kind, name));
                found.is_some()
            }
            ("file", Some(names)) if names.iter().any(|own| own.eq_ignore_ascii_case(name)) => true,
            ("", _) => kind == "TLSOption" && name == "default",
            ("internal", _) => true,
            _ => return Err(not_seen(kind, id)),
        };
        self.expect(is_there, kind, None, id).map(|()| found)
    }

    fn expect(&self, is_there: bool, kind: &'a str, namespace: Option<&'a str>, named: &str) -> Result<(), Dropped> {
        // A running cluster is not asked for this kind.
        let was_asked = kind != "ServersTransport" || self.context.observed.snapshot.is_none();
        if is_there {
            Ok(())
        } else if was_asked && self.context.has_all(kind, namespace) && !is_placeholder(named) {
            let fix = format!(
                "deploy the {kind}, or correct its name. In an annotation, write the name as \
                 NAMESPACE-NAME@kubernetescrd"
            );
            Err(Dropped::Surely(RouteMismatch(format!("the {kind} {} does not exist", shortened(named)), fix)))
        } else {
            Err(not_seen(kind, named))
        }
    }
}

fn naming(reference @ Reference { user, named, .. }: &Reference<'_>) -> String {
    let who = if user.kind() == "IngressRoute" { "it".to_owned() } else { format!("the {}", user.title()) };
    let namespace = reference.namespace().filter(|_| !named.name.contains('@'));
    format!("{who} names the {} {}", named.kind, qualified(namespace, named.name))
}

fn broken(reference: &Reference<'_>, how: &str, fix: &str) -> Result<(), Dropped> {
    Err(Dropped::Surely(RouteMismatch(format!("{}, {how}", naming(reference)), fix.to_owned())))
}

fn not_seen(kind: &str, name: &str) -> Dropped {
    Dropped::Perhaps(format!("the {kind} {} was not seen", shortened(name)))
}

/// A doubt about one reference must not hide that another is broken.
fn worst(verdicts: impl IntoIterator<Item = Result<(), Dropped>>) -> Result<(), Dropped> {
    verdicts
        .into_iter()
        .filter_map(Result::err)
        .min_by_key(|one| matches!(one, Dropped::Perhaps(_)))
        .map_or(Ok(()), Err)
}
