//! F5's NGINX Ingress Controller. Source: its `cmd/nginx-ingress/flags.go` and `internal/configs/configmaps.go`.

use super::classes::{ByName, Classes};
use super::container::Container;
use super::ingress_nginx::lacks_version_12;
use super::model::{Expects, Ingress, PathMatch, Program, Socket, Tls, Trusted, Unknown, Wants};
use super::watch::Watch;

pub fn runs_in(container: &Container<'_, '_>) -> bool {
    container.flag("nginx-configmaps").is_some() || container.image().ends_with("nginx/nginx-ingress")
}

pub fn read<'a>(container: &Container<'a, '_>) -> Result<Ingress<'a>, Unknown> {
    let keys = container.keys_from("nginx-configmaps")?;
    let source = keys.text("real-ip-header");
    // The header is demanded by one key, and believed only with two more.
    let believed = keys.text("set-real-ip-from").filter(|_| source.as_deref() == Some("proxy_protocol"));
    let trust = keys.describe("set-real-ip-from, with real-ip-header: proxy_protocol,");
    let health = container.setting("health-status-uri").unwrap_or("/nginx-health");
    let status = keys.text("default-server-return").unwrap_or_else(|| "404".to_owned());
    let unreadable = || Unknown(format!("default-server-return is `{status}`"));
    let http = Socket {
        expects: Expects::header_if(keys.is_on("proxy-protocol")?, Trusted::listed(&believed.unwrap_or_default())),
        healthy_paths: container.is_on("health-status").then(|| PathMatch::prefix(health)).into_iter().collect(),
        otherwise: status.split(' ').next().and_then(|code| code.parse().ok()).ok_or_else(unreadable),
        wants: keys.demanding("real-ip-header", |header| header != "proxy_protocol").map(Wants::Forwarded),
        ..Socket::web(
            container.port("default-http-listener-port", 80)?,
            "http",
            &keys.switch("proxy-protocol").trusting(trust),
        )
    };
    let lacks_default = container.setting("default-server-tls-secret").is_none();
    let tls = Tls {
        demands_version_13: keys.demanding("ssl-protocols", lacks_version_12),
        demands_name: lacks_default.then(|| "the lack of -default-server-tls-secret".to_owned()),
        plain_http_gets: Some(400),
        ..Tls::default()
    };
    let https = http.with_tls(container.port("default-https-listener-port", 443)?, tls);
    let ready =
        Socket::status(container.port("ready-status-port", 8081)?, "readiness-port", PathMatch::exact("/nginx-ready"));
    let classes = Classes {
        by_name: ByName::Required,
        watch: Watch::in_namespaces(container.namespaces("watch-namespace")),
        ..Classes::new("nginx.org/ingress-controller", container.setting("ingress-class").unwrap_or("nginx"))
    };
    Ok(Ingress {
        classes: Some(vec![classes]),
        config_maps: keys.0.into_iter().collect(),
        ..Ingress::new(Program::F5Nginx, vec![http, https, ready])
    })
}
