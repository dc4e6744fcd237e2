//! Reads each kind of route into one form: a host, its backends and its TLS.

use std::sync::LazyLock;

use k8s_openapi::api::core::v1::ServicePort;
use k8s_openapi::api::networking::v1::{HTTPIngressPath, IngressBackend, IngressRule, IngressTLS};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::check::ingress::TraefikAnnotations;
use crate::check::rules::RouteMismatch;
use crate::objects::cert_manager::SOLVER_LABEL;
use crate::objects::gateway::{Gateway, ObjectRef, ParentRef, Route};
use crate::objects::names::name_covers;
use crate::objects::{Index, IngressObject, Manifest, Object};
use crate::support::json::{items, strings, text};

/// On the routes that serve only to start an ingress of a lab.
pub const READY_LABEL: &str = "lblab.test/ready-route";
/// Stands for the hosts of a route that names none.
pub const ANY_HOST: &str = "*";

#[derive(Clone)]
pub struct HostRoute<'a> {
    pub object: &'a Object,
    /// In lowercase.
    pub host: String,
    pub backends: Vec<Backend<'a>>,
    /// For an IngressRoute, the position of the rule that has the host.
    pub rule: Option<usize>,
    /// A route of Gateway API has its listener's.
    pub tls: Tls<'a>,
}

#[derive(Clone)]
pub struct Backend<'a> {
    pub kind: &'a str,
    /// `None` for the route's.
    pub namespace: Option<&'a str>,
    pub name: &'a str,
    pub port: Option<IntOrString>,
    /// Where the route names it.
    pub path: Vec<String>,
}

impl<'a> HostRoute<'a> {
    /// Those that an Ingress object has for this host.
    pub fn ingress_paths(&self) -> impl Iterator<Item = &'a HTTPIngressPath> {
        let rules = || self.object.ingress().into_iter().flat_map(IngressObject::rules);
        let host_of = |rule: &IngressRule| rule.host.as_deref().unwrap_or_default().to_lowercase();
        // A host without a rule of its own is served by the rules for any host.
        let wanted = if rules().any(|rule| host_of(rule) == self.host) { self.host.as_str() } else { "" };
        let own = rules().filter(move |rule| host_of(rule) == wanted);
        own.flat_map(|rule| &rule.http).flat_map(|http| &http.paths)
    }
}

impl<'a> Backend<'a> {
    /// A reference as Traefik writes it. It is of this kind unless it says otherwise.
    pub fn written_as(reference: &'a Value, kind: &'a str, path: Vec<String>) -> Self {
        let name = text(&reference["name"]);
        let is_of_a_provider = kind == "Service" && name.contains('@');
        Self {
            kind: if is_of_a_provider { "TraefikService" } else { reference["kind"].as_str().unwrap_or(kind) },
            namespace: reference["namespace"].as_str(),
            name,
            port: IntOrString::deserialize(&reference["port"]).ok(),
            path,
        }
    }

    pub fn means(&self, port: &ServicePort) -> bool {
        match &self.port {
            Some(IntOrString::Int(number)) => port.port == *number,
            Some(IntOrString::String(name)) => port.name.as_ref() == Some(name),
            None => false,
        }
    }
}

#[derive(Clone)]
pub enum Tls<'a> {
    Off,
    Secret(SecretUse<'a>),
    /// The route asks for TLS, and names no Secret.
    Default,
    /// An Ingress object has TLS for other hosts.
    Unlisted,
    /// The pods end TLS.
    Passthrough,
    /// This object gets its certificate in a way that lblab does not follow.
    Elsewhere(&'a Manifest, &'static str),
}

#[derive(Clone)]
pub struct SecretUse<'a> {
    pub user: &'a Manifest,
    pub namespace: Option<&'a str>,
    pub name: &'a str,
    pub path: Vec<String>,
}

/// What becomes of a route that an ingress has taken.
pub enum Dropped {
    Surely(RouteMismatch),
    /// Each part of it that lblab cannot judge.
    Perhaps(Vec<String>),
}

pub fn all<'a>(index: &Index<'a>) -> Vec<HostRoute<'a>> {
    let objects = KINDS.iter().flat_map(|kind| index.objects(kind)).copied();
    let users = objects.filter(|object| object.label(SOLVER_LABEL).is_none() && object.label(READY_LABEL).is_none());
    let read = |object: &'a Object| match (object.ingress(), object.route(), object.kind()) {
        (Some(ingress), ..) => of_ingress(object, ingress),
        (_, Some(route), _) => of_gateway_route(object, route, index),
        (.., "IngressRoute") => of_ingress_route(object),
        (.., "HTTPProxy" | "VirtualService") => of_other(object),
        _ => Vec::new(),
    };
    users.flat_map(read).collect()
}

/// The Gateway or the ListenerSet that a parent names.
pub fn parent_of<'a>(route: &Manifest, parent: &ParentRef, index: &Index<'a>) -> Option<&'a Gateway> {
    index.object(parent.kind(), parent.namespace.as_deref().or(route.namespace()), &parent.name)?.with_listeners()
}

pub fn path(keys: &[&dyn ToString]) -> Vec<String> {
    keys.iter().map(|key| key.to_string()).collect()
}

impl<'a> SecretUse<'a> {
    pub fn of_ingress(ingress: &'a IngressObject, (at, entry): (usize, &'a IngressTLS)) -> Option<Self> {
        let name = entry.secret_name.as_deref().filter(|name| !name.is_empty())?;
        Some(Self {
            user: ingress,
            namespace: ingress.namespace(),
            name,
            path: path(&[&"spec", &"tls", &at, &"secretName"]),
        })
    }
}

fn of_ingress<'a>(object: &'a Object, ingress: &'a IngressObject) -> Vec<HostRoute<'a>> {
    let default =
        ingress.spec.default_backend.as_ref().map(|one| ingress_backend(one, path(&[&"spec", &"defaultBackend"])));
    // A rule for any host serves the hosts that only `tls` names.
    let mut unruled: Vec<&str> =
        ingress.tls_hosts().filter(|host| ingress.rule_hosts().all(|own| own != *host)).collect();
    unruled.extend(unruled.is_empty().then_some(ANY_HOST));
    let route = |host: &str, backends: &[Backend<'a>]| HostRoute {
        object,
        host: host.to_lowercase(),
        backends: if backends.is_empty() { default.iter().cloned().collect() } else { backends.to_vec() },
        rule: None,
        tls: ingress_tls(ingress, host),
    };
    let mut routes = Vec::new();
    for (at, rule) in ingress.rules().enumerate() {
        let paths = rule.http.iter().flat_map(|http| &http.paths).enumerate();
        let place = |position: usize| path(&[&"spec", &"rules", &at, &"http", &"paths", &position, &"backend"]);
        let backends: Vec<_> = paths.map(|(position, one)| ingress_backend(&one.backend, place(position))).collect();
        match rule.host.as_deref().filter(|host| !host.is_empty()) {
            Some(host) => routes.push(route(host, &backends)),
            None => routes.extend(unruled.iter().map(|host| route(host, &backends))),
        }
    }
    if routes.is_empty() {
        routes.extend(unruled.iter().map(|host| route(host, &[])));
    }
    routes
}

fn ingress_backend(backend: &IngressBackend, path: Vec<String>) -> Backend<'_> {
    let Some(service) = &backend.service else {
        let (kind, name) =
            backend.resource.as_ref().map(|one| (one.kind.as_str(), one.name.as_str())).unwrap_or_default();
        return Backend { kind, namespace: None, name, port: None, path };
    };
    let port = service
        .port
        .as_ref()
        .and_then(|port| port.number.map(IntOrString::Int).or(port.name.clone().map(IntOrString::String)));
    // AWS's controller takes such a backend's action from an annotation.
    let kind = if port == Some(IntOrString::String("use-annotation".to_owned())) { "action" } else { "Service" };
    Backend { kind, namespace: None, name: &service.name, port, path }
}

fn ingress_tls<'a>(ingress: &'a IngressObject, host: &str) -> Tls<'a> {
    let mut entries = ingress.spec.tls.iter().flatten().enumerate();
    let lists = |entry: &IngressTLS| {
        entry.hosts.as_ref().is_none_or(|hosts| hosts.is_empty() || hosts.iter().any(|name| name_covers(name, host)))
    };
    let passes_on = |(key, value): (&String, &String)| key.ends_with("/ssl-passthrough") && value != "false";
    let traefik = TraefikAnnotations::of_ingress(&ingress.metadata);
    let has_resolver = traefik.has_tls() && traefik.get("tls.certresolver").is_some_and(|name| !name.is_empty());
    match entries.find(|(_, entry)| lists(entry)) {
        _ if ingress.metadata.annotations.iter().any(passes_on) => Tls::Passthrough,
        _ if has_resolver => Tls::Elsewhere(ingress, OWN_RESOLVER),
        Some(entry) => SecretUse::of_ingress(ingress, entry).map_or(Tls::Default, Tls::Secret),
        None if ingress.tls_hosts().next().is_some() && host != ANY_HOST => Tls::Unlisted,
        None if traefik.has_tls() => Tls::Default,
        None => Tls::Off,
    }
}

fn of_gateway_route<'a>(object: &'a Object, route: &'a Route, index: &Index<'a>) -> Vec<HostRoute<'a>> {
    let parents = &route.spec.parent_refs;
    // A mesh's route has a Service as its parent.
    if !parents.is_empty() && parents.iter().all(|parent| parent.kind() == "Service") {
        return Vec::new();
    }
    let mut hosts: Vec<&str> = route.spec.hostnames.iter().map(String::as_str).collect();
    if hosts.is_empty() {
        for (parent, gateway) in parents.iter().filter_map(|parent| Some((parent, parent_of(route, parent, index)?))) {
            hosts.extend(
                gateway.listeners().filter(|one| parent.chooses(one)).filter_map(|one| one.hostname.as_deref()),
            );
        }
        hosts.extend(hosts.is_empty().then_some(ANY_HOST));
        hosts.sort_unstable();
        hosts.dedup();
    }
    let mut backends = Vec::new();
    for (at, rule) in route.spec.rules.iter().enumerate() {
        let backend = |(position, one): (usize, &'a ObjectRef)| Backend {
            kind: one.kind.as_deref().unwrap_or("Service"),
            namespace: one.namespace.as_deref(),
            name: &one.name,
            port: one.port.map(IntOrString::Int),
            path: path(&[&"spec", &"rules", &at, &"backendRefs", &position]),
        };
        backends.extend(rule.backend_refs.iter().enumerate().filter(|(_, one)| one.weight != Some(0)).map(backend));
    }
    hosts
        .iter()
        .map(|host| HostRoute {
            object,
            host: host.to_lowercase(),
            backends: backends.clone(),
            rule: None,
            tls: Tls::Off,
        })
        .collect()
}

fn of_ingress_route(object: &Object) -> Vec<HostRoute<'_>> {
    static HOSTS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:^|[^!\w])(?:Host|host|HOST)\(([^)]*)\)").expect("it is a constant"));
    let spec = &object.object["spec"];
    let tls = match &spec["tls"] {
        tls if tls["certResolver"].is_string() => Tls::Elsewhere(object, OWN_RESOLVER),
        tls if tls.is_object() => secret_at(object, &["spec", "tls", "secretName"]).unwrap_or(Tls::Default),
        _ => Tls::Off,
    };
    let mut routes = Vec::new();
    for (at, route) in items(&spec["routes"]).enumerate() {
        let lists = HOSTS.captures_iter(text(&route["match"])).map(|found| found.extract::<1>().1[0]);
        let mut hosts: Vec<&str> =
            lists.flat_map(|list| list.split(',')).map(|host| host.trim_matches([' ', '`', '"'])).collect();
        hosts.extend(hosts.is_empty().then_some(ANY_HOST));
        let backends = services_of(route, at);
        routes.extend(hosts.iter().map(|host| HostRoute {
            object,
            host: host.to_lowercase(),
            backends: backends.clone(),
            rule: Some(at),
            tls: tls.clone(),
        }));
    }
    if routes.is_empty() {
        routes.push(HostRoute { object, host: ANY_HOST.to_owned(), backends: Vec::new(), rule: None, tls });
    }
    routes
}

/// Contour's HTTPProxy, and Istio's VirtualService where it has a gateway.
fn of_other(object: &Object) -> Vec<HostRoute<'_>> {
    let spec = &object.object["spec"];
    let has_gateway = strings(&spec["gateways"]).any(|name| name != "mesh");
    let hosts = spec["virtualhost"]["fqdn"].as_str().into_iter().chain(strings(&spec["hosts"]).filter(|_| has_gateway));
    let backends: Vec<_> = items(&spec["routes"]).enumerate().flat_map(|(at, route)| services_of(route, at)).collect();
    let otherwise = if has_gateway {
        Tls::Elsewhere(object, "lblab does not follow the servers of Istio's own Gateway")
    } else {
        Tls::Off
    };
    let tls = secret_at(object, &["spec", "virtualhost", "tls", "secretName"]).unwrap_or(otherwise);
    hosts
        .map(|host| HostRoute {
            object,
            host: host.to_lowercase(),
            backends: backends.clone(),
            rule: None,
            tls: tls.clone(),
        })
        .collect()
}

/// Traefik and Contour write a route's Services alike.
fn services_of<'a>(route: &'a Value, at: usize) -> Vec<Backend<'a>> {
    let backend = |(position, service): (usize, &'a Value)| {
        Backend::written_as(service, "Service", path(&[&"spec", &"routes", &at, &"services", &position]))
    };
    items(&route["services"]).enumerate().map(backend).collect()
}

/// Contour can name a Secret as `NAMESPACE/NAME`.
fn secret_at<'a>(user: &'a Manifest, keys: &[&str]) -> Option<Tls<'a>> {
    let written = user.at(keys)?.as_str()?;
    let (namespace, name) =
        written.split_once('/').map_or((user.namespace(), written), |(own, name)| (Some(own), name));
    Some(Tls::Secret(SecretUse { user, namespace, name, path: keys.iter().map(ToString::to_string).collect() }))
}

pub const KINDS: [&str; 7] =
    ["Ingress", "HTTPRoute", "GRPCRoute", "TLSRoute", "IngressRoute", "HTTPProxy", "VirtualService"];
const OWN_RESOLVER: &str = "Traefik gets the certificate by itself";
