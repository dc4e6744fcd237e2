//! HAProxy Technologies' Kubernetes Ingress Controller. Source: its `pkg/utils/flags.go` and `pkg/handler/`.

use super::classes::Classes;
use super::container::{Container, Keys};
use super::model::{Expects, Ingress, PathMatch, Program, Socket, Switch, Tls, Trusted, Unknown, Wants};
use crate::provider::settings::Version;
use crate::support::json::is_placeholder;

pub fn runs_in(container: &Container<'_, '_>) -> bool {
    container.image().contains("haproxytech/kubernetes-ingress") || container.flag("http-bind-port").is_some()
}

pub fn read<'a>(container: &Container<'a, '_>) -> Result<Ingress<'a>, Unknown> {
    let keys = container.keys_from("configmap")?;
    refuse_proxy_in_snippets(keys)?;
    let key = keys.describe("proxy-protocol");
    let switch = Switch::new(format!("set {key} to the ranges of the balancer and the nodes"), format!("remove {key}"))
        .written_at(keys.place_of("proxy-protocol"));
    let expects = match keys.text("proxy-protocol").map(|list| (Trusted::listed(&list), list)) {
        None => Expects::NoHeader,
        Some((_, list)) if is_placeholder(&list) || list.starts_with("patterns/") => {
            Expects::HeaderFrom(Trusted::Unreadable)
        }
        // A value such as "true" is logged as a mistake, and turns nothing on.
        Some((Trusted::Unreadable, _)) => Expects::NoHeader,
        Some((trusted, _)) => Expects::HeaderFrom(trusted),
    };
    let filter = keys.first_set(&["allow-list", "whitelist"]);
    let mut http = Socket {
        expects,
        wants: keys.first_set(&["src-ip-header"]).map(Wants::Forwarded).or(filter.map(Wants::Filter)),
        ..Socket::web(container.port("http-bind-port", 8080)?, "http", &switch.trusting(key))
    };
    match container.setting("default-backend-service") {
        Some(service) => http.otherwise = Err(Unknown(format!("the default backend {service} answers it"))),
        None => http.healthy_paths.push(PathMatch::exact("/healthz")),
    }
    let is_optional = keys.is_on("client-crt-optional")?;
    let has_certificate = container.setting("default-ssl-certificate").is_some()
        || keys.text("ssl-certificate").is_some()
        || !container.index.those_ingresses("with a Secret", |one| one.spec.tls.is_some()).is_empty();
    let tls = Tls {
        demands_certificate: keys.demanding("client-ca", |_| !is_optional),
        lacks_certificate: !has_certificate,
        ..Tls::default()
    };
    let https = http.with_tls(container.port("https-bind-port", 8443)?, tls);
    let mut sockets = vec![
        http,
        https,
        Socket::status(container.port("healthz-bind-port", 1042)?, "healthz", PathMatch::exact("/healthz")),
    ];
    let streams = container.keys_from("configmap-tcp-services").unwrap_or(Keys(None));
    let apart = Switch::new("give this port a Service of its own, without PROXY", "");
    let ports = streams.entries().filter_map(|(port, _)| port.parse().ok());
    sockets.extend(ports.map(|port| Socket::stream(port, Expects::NoHeader, &apart)));
    let class = container.setting("ingress.class");
    let controller = class.map_or(CONTROLLER.to_owned(), |class| format!("{CONTROLLER}/{class}"));
    let classes = Classes {
        takes_unset: class.is_none() || container.is_on("empty-ingress-class"),
        reads_annotation: container.version().is_none_or(|version| version < Version(3, 2, 0)),
        ..Classes::new(&controller, class.unwrap_or("haproxy"))
    };
    Ok(Ingress {
        classes: Some(vec![classes]),
        default_secret: container.reference("default-ssl-certificate"),
        config_maps: keys.0.into_iter().collect(),
        ..Ingress::new(Program::Haproxytech, sockets)
    })
}

/// HAProxy's own directives can turn PROXY on whatever the controller's key says, and for ports that only they know.
pub fn refuse_proxy_in_snippets(keys: Keys<'_>) -> Result<(), Unknown> {
    let turns_on = |line: &str| {
        let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
        words.any(|word| matches!(word, "accept-proxy" | "expect-proxy"))
    };
    match keys.entries().find(|(_, snippet)| snippet.lines().any(turns_on)) {
        Some((key, _)) => {
            Err(Unknown(format!("{} turns PROXY on through raw HAProxy configuration", keys.describe(&key))))
        }
        None => Ok(()),
    }
}

const CONTROLLER: &str = "haproxy.org/ingress-controller";
