//! The community's HAProxy Ingress. Source: the pages on keys and on the command line in its documentation.

use super::classes::Classes;
use super::container::{Container, Keys, duration};
use super::haproxytech::refuse_proxy_in_snippets;
use super::ingress_nginx::tcp_services;
use super::model::{Expects, Ingress, PathMatch, Program, Socket, Tls, Trusted, Unknown, Wants};
use super::watch::Watch;

pub fn runs_in(container: &Container<'_, '_>) -> bool {
    container.image().ends_with("/haproxy-ingress")
}

pub fn read<'a>(container: &Container<'a, '_>) -> Result<Ingress<'a>, Unknown> {
    let keys = container.keys_from("configmap")?;
    refuse_proxy_in_snippets(keys)?;
    let port = |key: &str, default: u16| match keys.text(key) {
        Some(value) => value.parse().map_err(|_| Unknown(format!("{key} is `{value}`, which is not a port"))),
        None => Ok(default),
    };
    let filter = keys.first_set(&["allowlist-source-range", "whitelist-source-range"]);
    let mut http = Socket {
        expects: Expects::header_if(keys.is_on("use-proxy-protocol")?, Trusted::All),
        wants: filter.map(Wants::Filter),
        ..Socket::web(port("http-port", 80)?, "http", &keys.switch("use-proxy-protocol"))
    };
    if let Some(backend) =
        container.setting("default-backend-service").map(str::to_owned).or(keys.text("default-backend-redirect"))
    {
        http.otherwise = Err(Unknown(format!("the default backend {backend} answers it")));
    }
    let is_13_alone = |options: &str| options.contains("no-tlsv12") || options.contains("ssl-min-ver TLSv1.3");
    let tls = Tls { demands_version_13: keys.demanding("ssl-options", is_13_alone), ..Tls::default() };
    let https = http.with_tls(port("https-port", 443)?, tls);
    let mut sockets =
        vec![http, https, Socket::status(port("healthz-port", 10253)?, "healthz", PathMatch::exact("/healthz"))];
    sockets.extend(tcp_services(container.keys_from("tcp-services-configmap").unwrap_or(Keys(None)), &Trusted::All));
    let controller =
        container.setting("controller-class").map_or(CONTROLLER.to_owned(), |class| format!("{CONTROLLER}/{class}"));
    let classes = Classes {
        takes_unset: container.is_on("watch-ingress-without-class"),
        watch: Watch::in_namespaces(container.namespaces("watch-namespace")),
        ..Classes::new(&controller, container.setting("ingress-class").unwrap_or("haproxy"))
    };
    Ok(Ingress {
        classes: Some(vec![classes]),
        lingers: container.flag("wait-before-shutdown").map(duration).unwrap_or_default(),
        config_maps: keys.0.into_iter().collect(),
        ..Ingress::new(Program::HaproxyIngress, sockets)
    })
}

const CONTROLLER: &str = "haproxy-ingress.github.io/controller";
