//! An ingress, described so that the rules need not know which one it is.

use std::time::Duration;

use ipnet::IpNet;
use serde_json::Value;

use super::classes::{Class, Classes};
use super::watch::Watch;
use crate::objects::gateway::Gateway;
use crate::objects::{Index, Labels, Manifest, Place};
use crate::provider::Finding;
use crate::provider::settings::Version;

#[derive(Clone)]
pub struct Ingress<'a> {
    pub program: Program,
    pub sockets: Vec<Socket>,
    pub numbering: Numbering,
    /// Which Ingress objects it serves. `None` where that cannot be told.
    pub classes: Option<Vec<Classes>>,
    /// The Gateways whose routes it serves.
    pub gateways: Vec<&'a Gateway>,
    /// Routes from its own files that a request without a host name may take.
    pub file_routes: Vec<Route>,
    /// How long the program goes on accepting connections after SIGTERM.
    pub lingers: Duration,
    pub config_maps: Vec<&'a Manifest>,
    /// Trouble that only this ingress has.
    pub findings: Vec<Finding>,
    /// It listens on no other port than those of its sockets.
    pub has_all_sockets: bool,
    /// Which IngressRoutes it serves, if any.
    pub own_routes: Option<Watch>,
    /// Which routes of its Gateways it serves.
    pub gateway_routes: Watch,
    /// The hosts that it redirects from port 80 to HTTPS ahead of every route, each with the object that says so.
    pub redirected_hosts: Vec<(&'a str, &'a Manifest)>,
    /// The version, if its webhook refuses a path of the type Exact that has a dot.
    pub refuses_dotted_paths: Option<String>,
    /// The namespace and the name of the Secret for hosts that name none.
    pub default_secret: Option<(Option<String>, String)>,
    pub checks: RouteChecks,
}

/// The settings by which a program drops a route that has its class.
#[derive(Clone)]
pub enum RouteChecks {
    Unknown,
    Traefik(TraefikChecks),
    Nginx(NginxChecks),
}

#[derive(Clone)]
pub struct TraefikChecks {
    pub version: Option<Version>,
    pub has_v2_rules: bool,
    /// An IngressRoute may name objects of other namespaces.
    pub crosses_namespaces: bool,
    /// Only some namespaces may name an object as `NAME@PROVIDER`.
    pub limits_providers: bool,
    pub allows_external_names: bool,
    pub allows_empty_services: bool,
    /// Which objects of its own kinds it reads, if any.
    pub own_kinds: Option<Watch>,
    /// The file provider's files that were read.
    pub files: Vec<Value>,
    pub shared: Vec<Shared>,
    /// The names as they are spelt there.
    pub entry_points_in_flags: Vec<String>,
}

/// A Middleware or a TLSOption that an entry point gives its routes.
#[derive(Clone)]
pub struct Shared {
    pub entry_point: String,
    pub kind: &'static str,
    pub id: String,
}

#[derive(Clone)]
pub struct NginxChecks {
    /// What to do, if it refuses an Ingress object with a snippet.
    pub allow_snippets: Option<String>,
    pub takes_unset: bool,
    pub writes_status: bool,
    pub has_webhook: bool,
    /// What an Exact or a Prefix path may have beside letters and digits, if the webhook checks that.
    pub path_marks: Option<&'static str>,
    /// The setting that sends each request to a server for authentication first.
    pub global_auth: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Program {
    #[strum(serialize = "ingress-nginx")]
    IngressNginx,
    Traefik,
    #[strum(serialize = "HAProxy Kubernetes Ingress")]
    Haproxytech,
    #[strum(serialize = "HAProxy Ingress")]
    HaproxyIngress,
    #[strum(serialize = "F5 NGINX")]
    F5Nginx,
    Contour,
    #[strum(serialize = "Envoy Gateway")]
    EnvoyGateway,
    Istio,
    #[strum(serialize = "NGINX Gateway Fabric")]
    NginxGatewayFabric,
    Cilium,
}

/// What a socket's number stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Numbering {
    ContainerPort,
    /// The controller maps each port of the Service to one of its own choice.
    ServicePort,
}

/// One port on which an ingress listens.
#[derive(Clone)]
pub struct Socket {
    pub port: u16,
    /// The entry point's name, or the name that the ingress's chart gives the port.
    pub name: String,
    pub speaks: Speaks,
    pub expects: Expects,
    pub switch: Switch,
    /// Where it answers 200 itself, for any host.
    pub healthy_paths: Vec<PathMatch>,
    /// The status of a request that no route takes.
    pub otherwise: Result<u16, Unknown>,
    pub routing: Routing,
    pub wants: Option<Wants>,
}

#[derive(Clone, PartialEq)]
pub enum Speaks {
    Http,
    Tls(Tls),
    /// Each route decides.
    Either(Tls),
    /// It passes bytes on, or nothing shows what it speaks.
    Opaque,
}

/// What a TLS client must bring. Each demand holds the setting that makes it.
#[derive(Clone, Default, PartialEq)]
pub struct Tls {
    pub demands_version_13: Option<String>,
    pub demands_certificate: Option<String>,
    pub demands_name: Option<String>,
    /// The status that plain HTTP gets. Without one the connection is closed.
    pub plain_http_gets: Option<u16>,
    /// It speaks TLS only once it has a certificate, and the input gives it none.
    pub lacks_certificate: bool,
}

/// What it makes of a PROXY header.
#[derive(Clone, Debug, PartialEq)]
pub enum Expects {
    NoHeader,
    /// Demanded of everyone, and believed from some.
    Header(Trusted),
    /// Demanded of some, and not understood from the rest.
    HeaderFrom(Trusted),
    /// With or without, and believed from some.
    Either(Trusted),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Trusted {
    All,
    Only(Vec<IpNet>),
    /// The list has host names or variables.
    Unreadable,
}

/// Advice for the header.
#[derive(Clone, Default)]
pub struct Switch {
    pub on: String,
    pub off: String,
    pub trust: String,
    /// Where the header is turned on, if the input has that line.
    pub place: Option<Place>,
}

#[derive(Clone, PartialEq)]
pub enum Routing {
    /// A status port, or a stream to one backend.
    Nothing,
    Everything,
    /// Traefik's: a route chooses its entry points, or gets the default ones.
    EntryPoint {
        is_default: bool,
        redirect: Option<Redirect>,
        keeps_challenges: bool,
    },
}

#[derive(Clone, PartialEq)]
pub struct Redirect {
    pub port: u16,
    pub status: u16,
    /// Without one, it outranks every route.
    pub priority: Option<i64>,
    pub spares_challenges: bool,
}

/// A setting that is of use only if the client's address arrives.
#[derive(Clone, PartialEq)]
pub enum Wants {
    /// It reads the address from X-Forwarded-For.
    Forwarded(String),
    /// It admits clients by their address.
    Filter(String),
}

/// A route that may take a request without a host name.
#[derive(Clone)]
pub struct Route {
    pub name: String,
    pub paths: Vec<PathMatch>,
    /// Empty for the default ones.
    pub entry_points: Vec<String>,
    /// Traefik serves a route over TLS or in plain, and not both. `None` where it may be either.
    pub is_tls: Option<bool>,
    /// Known only for the ingress's own health check.
    pub status: Option<u16>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PathMatch {
    Exact(String),
    Prefix(String),
    /// A pattern that lblab does not evaluate.
    Perhaps,
}

/// Why the manifests do not tell.
#[derive(Clone, Debug, PartialEq)]
pub struct Unknown(pub String);

impl Ingress<'_> {
    pub fn new(program: Program, sockets: Vec<Socket>) -> Self {
        Self {
            program,
            sockets,
            numbering: Numbering::ContainerPort,
            classes: Some(Vec::new()),
            gateways: Vec::new(),
            file_routes: Vec::new(),
            lingers: Duration::ZERO,
            config_maps: Vec::new(),
            findings: Vec::new(),
            has_all_sockets: false,
            own_routes: None,
            gateway_routes: Watch::default(),
            redirected_hosts: Vec::new(),
            refuses_dotted_paths: None,
            default_secret: None,
            checks: RouteChecks::Unknown,
        }
    }

    /// `None` where that cannot be told.
    pub fn takes(&self, class: Class<'_>, namespace: Option<&str>, index: &Index<'_>) -> Option<bool> {
        self.classes.as_ref()?;
        Some(self.watches_for(class, index).any(|watch| watch.leaves_out(namespace, None).is_none()))
    }

    /// Says which filter leaves out an Ingress object of a class that it takes.
    pub fn leaves_out(
        &self,
        class: Class<'_>,
        namespace: Option<&str>,
        labels: &Labels,
        index: &Index<'_>,
    ) -> Option<String> {
        let filters = self.watches_for(class, index).map(|watch| watch.leaves_out(namespace, Some(labels)));
        filters.collect::<Option<Vec<String>>>()?.pop()
    }

    fn watches_for(&self, class: Class<'_>, index: &Index<'_>) -> impl Iterator<Item = &Watch> {
        self.classes.iter().flatten().filter(move |classes| classes.takes(class, index)).map(|classes| &classes.watch)
    }
}

impl Socket {
    /// Plain HTTP with no header, and 404 where no route leads.
    pub fn web(port: u16, name: &str, switch: &Switch) -> Self {
        Self {
            port,
            name: name.to_owned(),
            speaks: Speaks::Http,
            expects: Expects::NoHeader,
            switch: switch.clone(),
            healthy_paths: Vec::new(),
            otherwise: Ok(404),
            routing: Routing::Everything,
            wants: None,
        }
    }

    /// A port for health checks, which never reads the header.
    pub fn status(port: u16, name: &str, path: PathMatch) -> Self {
        let switch = Switch { on: format!("take the port {name} off the Service"), ..Switch::default() };
        Self { healthy_paths: vec![path], routing: Routing::Nothing, ..Self::web(port, name, &switch) }
    }

    pub fn stream(port: u16, expects: Expects, switch: &Switch) -> Self {
        Self { speaks: Speaks::Opaque, expects, routing: Routing::Nothing, ..Self::web(port, "", switch) }
    }

    /// Its twin for HTTPS.
    pub fn with_tls(&self, port: u16, tls: Tls) -> Self {
        Self { port, name: "https".to_owned(), speaks: Speaks::Tls(tls), ..self.clone() }
    }
}

impl Expects {
    pub fn header_if(is_on: bool, trusted: Trusted) -> Self {
        if is_on { Self::Header(trusted) } else { Self::NoHeader }
    }

    pub fn trusted(&self) -> Option<&Trusted> {
        match self {
            Self::NoHeader => None,
            Self::Header(trusted) | Self::HeaderFrom(trusted) | Self::Either(trusted) => Some(trusted),
        }
    }
}

impl Trusted {
    /// Addresses and ranges between commas or white space.
    pub fn listed(list: &str) -> Self {
        let range = |entry: &str| entry.parse().or_else(|_| entry.parse::<std::net::IpAddr>().map(IpNet::from)).ok();
        let entries = list.split([',', ' ', '\n']).filter(|entry| !entry.is_empty());
        match entries.map(range).collect::<Option<Vec<IpNet>>>() {
            None => Self::Unreadable,
            Some(ranges) if ranges.iter().any(|one| one.prefix_len() == 0 && one.addr().is_ipv4()) => Self::All,
            Some(ranges) => Self::Only(ranges),
        }
    }
}

impl Switch {
    pub fn new(on: impl Into<String>, off: impl Into<String>) -> Self {
        Self { on: on.into(), off: off.into(), trust: String::new(), place: None }
    }

    pub fn written_at(self, place: Option<Place>) -> Self {
        Self { place, ..self }
    }

    pub fn trusting(self, setting: impl Into<String>) -> Self {
        Self { trust: setting.into(), ..self }
    }
}

impl PathMatch {
    pub fn exact(path: &str) -> Self {
        Self::Exact(path.to_owned())
    }

    pub fn prefix(path: &str) -> Self {
        Self::Prefix(path.to_owned())
    }

    pub fn may_match(&self, target: &str) -> bool {
        let path = target.split('?').next().unwrap_or_default();
        match self {
            Self::Exact(exact) => path == exact,
            Self::Prefix(prefix) => path.starts_with(prefix),
            Self::Perhaps => true,
        }
    }

    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Exact(path) | Self::Prefix(path) => Some(path),
            Self::Perhaps => None,
        }
    }
}
