//! Traefik 2 and 3. Source: its `pkg/config/static/` and `pkg/provider/traefik/internal.go`.

use std::time::Duration;

use super::classes::{ByName, Classes};
use super::container::{Container, duration, namespaces};
use super::gateway::controller_of;
use super::model::{
    Expects, Ingress, PathMatch, Program, Redirect, RouteChecks, Routing, Shared, Socket, Speaks, Switch, Tls,
    TraefikChecks, Trusted, Unknown, Wants,
};
use super::traefik_routes::{Dynamic, has_tls_route};
use super::traefik_settings::Settings;
use super::watch::Watch;
use crate::objects::Manifest;
use crate::objects::gateway::Gateway;
use crate::provider::settings::Version;
use crate::support::json::is_placeholder;

pub fn runs_in(container: &Container<'_, '_>) -> bool {
    let has_entry_point = container.args.iter().any(|arg| arg.to_lowercase().starts_with("--entrypoints."));
    has_entry_point || container.image().ends_with("traefik") || container.image().ends_with("/traefik-hub")
}

pub fn read<'a>(container: &Container<'a, '_>) -> Result<Ingress<'a>, Unknown> {
    let settings = Settings::of(container)?;
    settings.ensure_filled_in()?;
    let dynamic = Dynamic::of(container, &settings);
    let tls = Tls { plain_http_gets: Some(404), ..dynamic.default_tls(container.index) };
    let entry_points = EntryPoint::all(&settings);
    let has_chosen_defaults = entry_points.iter().any(|one| one.is_on("asdefault"));
    let has_tls = entry_points.iter().any(|one| one.is_on("http.tls"));
    let mut sockets = Vec::new();
    for entry_point in &entry_points {
        let Some(port) = entry_point.reachable_port() else { continue };
        let name = entry_point.name;
        let is_default = if has_chosen_defaults { entry_point.is_on("asdefault") } else { name != INTERNAL };
        // Any route can ask for TLS. An entry point counts as plain only where TLS is plainly meant for another.
        let is_plain = || has_tls && !dynamic.may_have_tls_route() && !has_tls_route(name, is_default, container.index);
        let speaks = match entry_point.is_on("http.tls") {
            true => Speaks::Tls(tls.clone()),
            false if is_plain() => Speaks::Http,
            false => Speaks::Either(tls.clone()),
        };
        let routing = Routing::EntryPoint {
            is_default,
            redirect: entry_point.redirect(&entry_points),
            keeps_challenges: entry_point.keeps_challenges(),
        };
        sockets.push(Socket { speaks, routing, ..entry_point.socket(port)? });
    }
    let serves_gateways = settings.is_on("providers.kubernetesgateway");
    let (index, of_gateways) = (container.index, watch(&settings, "kubernetesgateway"));
    let gateways = index.gateways().take_while(|_| serves_gateways);
    // Its label selector chooses GatewayClasses.
    let is_watched = |gateway: &&Gateway| {
        let labels = index.find("GatewayClass", None, gateway.class_name()).map(Manifest::labels);
        of_gateways.leaves_out(gateway.namespace(), labels.as_ref()).is_none()
    };
    let own_kinds = settings.is_on("providers.kubernetescrd").then(|| watch(&settings, "kubernetescrd"));
    Ok(Ingress {
        classes: Some(classes(&settings)),
        gateways: gateways
            .filter(|gateway| controller_of(gateway, index) == Ok(Program::Traefik))
            .filter(is_watched)
            .collect(),
        gateway_routes: Watch::in_namespaces(of_gateways.namespaces.clone()),
        own_routes: own_kinds.clone(),
        default_secret: index.find("TLSStore", None, "default").and_then(|store| {
            Some((store.namespace().map(str::to_owned), store.text("/spec/defaultCertificate/secretName")?.to_owned()))
        }),
        has_all_sockets: entry_points.iter().all(|one| !is_placeholder(one.address)),
        checks: RouteChecks::Traefik(TraefikChecks {
            version: container.version(),
            has_v2_rules: settings.text("core.defaultrulesyntax") == Some("v2"),
            crosses_namespaces: settings.is_on("providers.kubernetescrd.allowcrossnamespace")
                || container.version().is_some_and(|version| version < Version(2, 4, 9)),
            limits_providers: ["kubernetescrd", "kubernetesingress"].iter().any(|provider| {
                settings.sections(&format!("providers.{provider}")).contains(&"crossprovidernamespaces")
            }),
            allows_external_names: settings.is_on("providers.kubernetescrd.allowexternalnameservices")
                || container.version().is_some_and(|version| version < Version(2, 4, 9)),
            allows_empty_services: settings.is_on("providers.kubernetescrd.allowemptyservices"),
            own_kinds,
            files: dynamic.trees(),
            shared: entry_points.iter().flat_map(EntryPoint::shared).collect(),
            entry_points_in_flags: container.args.iter().filter_map(|arg| entry_point_in(arg)).collect(),
        }),
        file_routes: dynamic.routes(),
        lingers: lingers(&entry_points),
        ..Ingress::new(Program::Traefik, sockets)
    })
}

struct EntryPoint<'s> {
    name: &'s str,
    address: &'s str,
    settings: &'s Settings,
}

impl<'s> EntryPoint<'s> {
    /// With those that Traefik adds by itself.
    fn all(settings: &'s Settings) -> Vec<Self> {
        let named = |name: &'s str| {
            let address = settings.text(&format!("entrypoints.{name}.address")).unwrap_or_default();
            Self { name, address, settings }
        };
        let mut all: Vec<Self> = settings.sections("entrypoints").into_iter().map(named).collect();
        if all.is_empty() {
            all.push(Self { name: "http", address: ":80", settings });
        }
        let internal = Self { name: INTERNAL, address: ":8080", settings };
        if (internal.has_ping() || settings.is_on("api.insecure")) && all.iter().all(|one| one.name != INTERNAL) {
            all.push(internal);
        }
        all
    }

    fn socket(&self, port: u16) -> Result<Socket, Unknown> {
        let setting = |rest: &str| format!("entryPoints.{}.{rest}", self.name);
        let expects = match (self.text("proxyprotocol.insecure"), self.text("proxyprotocol.trustedips")) {
            (Some(value), _) if is_placeholder(value) => {
                return Err(Unknown(format!(
                    "{} is {value}, to be filled in later",
                    setting("proxyProtocol.insecure")
                )));
            }
            _ if self.is_on("proxyprotocol.insecure") => Expects::Either(Trusted::All),
            (_, list) if self.is_on("proxyprotocol") => Expects::Either(Trusted::listed(list.unwrap_or_default())),
            _ => Expects::NoHeader,
        };
        let trust = setting("proxyProtocol.trustedIPs");
        let on = format!("set {trust} to the ranges of the balancer, the nodes and the pods");
        let is_forwarded =
            self.is_on("forwardedheaders.insecure") || self.text("forwardedheaders.trustedips").is_some();
        Ok(Socket {
            expects,
            healthy_paths: self.has_ping().then(|| PathMatch::prefix("/ping")).into_iter().collect(),
            wants: is_forwarded.then(|| Wants::Forwarded(setting("forwardedHeaders"))),
            otherwise: match self.name == INTERNAL && self.settings.is_on("api.insecure") {
                true => Err(Unknown("Traefik's API or dashboard may answer it".to_owned())),
                false => Ok(404),
            },
            ..Socket::web(
                port,
                self.name,
                &Switch::new(on, format!("remove {}", setting("proxyProtocol"))).trusting(trust),
            )
        })
    }

    fn shared(&self) -> impl Iterator<Item = Shared> {
        [("Middleware", "http.middlewares"), ("TLSOption", "http.tls.options")].into_iter().flat_map(
            move |(kind, key)| {
                let ids = self.text(key).into_iter().flat_map(|list| list.split(','));
                ids.map(move |id| Shared { entry_point: self.name.to_owned(), kind, id: id.trim().to_owned() })
            },
        )
    }

    fn reachable_port(&self) -> Option<u16> {
        port_of(self.address).filter(|_| !self.address.starts_with("127.") && !self.address.starts_with("localhost"))
    }

    fn has_ping(&self) -> bool {
        let place = self.settings.text("ping.entrypoint").unwrap_or(INTERNAL);
        self.settings.is_on("ping")
            && !self.settings.is_on("ping.manualrouting")
            && place.eq_ignore_ascii_case(self.name)
    }

    fn redirect(&self, all: &[Self]) -> Option<Redirect> {
        let setting = |name: &str| self.text(&format!("http.redirections.entrypoint.{name}"));
        let to = setting("to")?;
        let address = all.iter().find(|one| one.name.eq_ignore_ascii_case(to)).map_or(to, |one| one.address);
        Some(Redirect {
            port: port_of(address)?,
            status: if setting("permanent") == Some("false") { 302 } else { 301 },
            priority: setting("priority").and_then(|priority| priority.parse().ok()),
            spares_challenges: self.is_on("allowacmebypass"),
        })
    }

    /// Its own ACME client takes every request for a challenge, ahead of all routes.
    fn keeps_challenges(&self) -> bool {
        let is_here = |resolver: &str| {
            let place = self.settings.text(&format!("certificatesresolvers.{resolver}.acme.httpchallenge.entrypoint"));
            place.is_some_and(|place| place.eq_ignore_ascii_case(self.name))
        };
        self.settings.sections("certificatesresolvers").into_iter().any(is_here) && !self.is_on("allowacmebypass")
    }

    fn text(&self, name: &str) -> Option<&'s str> {
        self.settings.text(&format!("entrypoints.{}.{name}", self.name))
    }

    fn is_on(&self, name: &str) -> bool {
        self.settings.is_on(&format!("entrypoints.{}.{name}", self.name))
    }
}

fn classes(settings: &Settings) -> Vec<Classes> {
    let mut classes = Vec::new();
    if settings.is_on("providers.kubernetesingress") {
        let only = settings.text("providers.kubernetesingress.ingressclass");
        classes.push(Classes {
            by_name: if only.is_some() { ByName::Required } else { ByName::Nothing },
            takes_unset: only.is_none(),
            watch: watch(settings, "kubernetesingress"),
            ..Classes::new("traefik.io/ingress-controller", only.unwrap_or("traefik"))
        });
    }
    if settings.is_on("providers.kubernetesingressnginx") {
        let setting = |name: &str| settings.text(&format!("providers.kubernetesingressnginx.{name}"));
        classes.push(Classes {
            by_name: if setting("ingressclassbyname") == Some("true") { ByName::Enough } else { ByName::Nothing },
            takes_unset: setting("watchingresswithoutclass") == Some("true"),
            watch: Watch::in_namespaces(setting("watchnamespace").and_then(namespaces)),
            ..Classes::new(
                setting("controllerclass").unwrap_or("k8s.io/ingress-nginx"),
                setting("ingressclass").unwrap_or("nginx"),
            )
        });
    }
    classes
}

fn watch(settings: &Settings, provider: &str) -> Watch {
    let setting = |name: &str| settings.text(&format!("providers.{provider}.{name}"));
    Watch {
        namespaces: setting("namespaces").and_then(namespaces),
        labels: setting("labelselector").map(str::to_owned),
    }
}

/// Each entry point stops by its own timeout, and people give it to those that matter.
fn lingers(entry_points: &[EntryPoint<'_>]) -> Duration {
    let timeouts = entry_points.iter().filter_map(|one| one.text("transport.lifecycle.requestacceptgracetimeout"));
    timeouts.map(duration).max().unwrap_or_default()
}

fn entry_point_in(flag: &str) -> Option<String> {
    let mut parts = flag.split('.');
    parts.next().filter(|first| first.eq_ignore_ascii_case("--entrypoints")).and(parts.next()).map(str::to_owned)
}

/// Of `[HOST]:PORT[/tcp]`.
fn port_of(address: &str) -> Option<u16> {
    address.trim_end_matches("/tcp").rsplit_once(':')?.1.parse().ok()
}

/// The entry point of the ping, the API and the dashboard.
const INTERNAL: &str = "traefik";
