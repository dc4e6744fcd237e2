//! The Kubernetes project's ingress-nginx. Source: its `pkg/flags/flags.go` and `rootfs/etc/nginx/template/nginx.tmpl`.

use super::classes::{ByName, Classes};
use super::container::{Container, Keys, duration};
use super::model::{
    Expects, Ingress, NginxChecks, PathMatch, Program, RouteChecks, Socket, Switch, Tls, Trusted, Unknown, Wants,
};
use super::watch::Watch;
use crate::provider::settings::Version;

/// On a pod, names the ConfigMap whose `use-proxy-protocol` key the pod follows as ingress-nginx does.
pub const CONFIG_MAP_ANNOTATION: &str = "lblab.test/ingress-nginx-configmap";

pub fn runs_in(container: &Container<'_, '_>) -> bool {
    let is_its = |text: &str| text.ends_with("/nginx-ingress-controller") || text.contains("ingress-nginx/controller");
    let has_its_name = container.image().contains("ingress-nginx") && container.flag("configmap").is_some();
    has_its_name || is_its(container.image()) || container.args.iter().take(3).any(|word| is_its(word))
}

pub fn read<'a>(container: &Container<'a, '_>) -> Result<Ingress<'a>, Unknown> {
    let keys = container.keys_from("configmap")?;
    let health = PathMatch::prefix(container.setting("health-check-path").unwrap_or("/healthz"));
    let mut http =
        Socket { port: container.port("http-port", 80)?, healthy_paths: vec![health.clone()], ..http(keys)? };
    if let Some(service) = container.setting("default-backend-service") {
        http.otherwise = Err(Unknown(format!("the default backend {service} answers it")));
    }
    let mut https = http.with_tls(container.port("https-port", 443)?, tls(keys)?);
    // The controller's own listener then stands before nginx, and takes connections with or without the header.
    if let (true, Expects::Header(_)) = (container.is_on("enable-ssl-passthrough"), &https.expects) {
        https.expects = Expects::Either(Trusted::All);
    }
    let status = Socket::status(container.port("healthz-port", 10254)?, "healthz", health);
    // Without this ConfigMap its ports stay unknown, and the others can still be judged.
    let streams = container.keys_from("tcp-services-configmap").unwrap_or(Keys(None));
    let sockets = [http, https, status].into_iter().chain(tcp_services(streams, &trusted(keys)));
    let classes = Classes {
        by_name: if container.is_on("ingress-class-by-name") { ByName::Enough } else { ByName::Nothing },
        takes_unset: container.is_on("watch-ingress-without-class"),
        watch: Watch::in_namespaces(container.namespaces("watch-namespace")),
        ..Classes::new(
            container.setting("controller-class").unwrap_or("k8s.io/ingress-nginx"),
            container.setting("ingress-class").unwrap_or("nginx"),
        )
    };
    let path_marks = path_marks(container, keys);
    let dotless_version = container.version().filter(|_| path_marks.is_some_and(|marks| !marks.contains('.')));
    Ok(Ingress {
        checks: RouteChecks::Nginx(NginxChecks {
            allow_snippets: allow_snippets(container, keys),
            takes_unset: classes.takes_unset,
            writes_status: container.flag("update-status") != Some("false"),
            has_webhook: container.setting("validating-webhook").is_some(),
            path_marks,
            global_auth: keys.first_set(&["global-auth-url"]),
        }),
        // The labels of a namespace are often set outside the input.
        classes: container.setting("watch-namespace-selector").is_none().then(|| vec![classes]),
        lingers: container.flag("shutdown-grace-period").map(duration).unwrap_or_default(),
        config_maps: keys.0.into_iter().chain(streams.0).collect(),
        default_secret: container.reference("default-ssl-certificate"),
        has_all_sockets: container.keys_from("tcp-services-configmap").is_ok(),
        refuses_dotted_paths: dotless_version.map(|version| version.to_string()),
        ..Ingress::new(Program::IngressNginx, sockets.collect())
    })
}

/// Where only its ConfigMap is known, with every flag at its default.
pub fn following(keys: Keys<'_>) -> Result<Ingress<'_>, Unknown> {
    let http = http(keys)?;
    let sockets =
        vec![http.with_tls(443, tls(keys)?), http, Socket::status(10254, "healthz", PathMatch::prefix("/healthz"))];
    Ok(Ingress {
        classes: None,
        config_maps: keys.0.into_iter().collect(),
        ..Ingress::new(Program::IngressNginx, sockets)
    })
}

/// Entries are `PORT: NAMESPACE/SERVICE:PORT[:PROXY]`. HAProxy Ingress has the same, with more fields at the end.
pub fn tcp_services(streams: Keys<'_>, trusted: &Trusted) -> Vec<Socket> {
    let socket = |(port, entry): (String, String)| {
        let reads_header = entry.split(':').nth(2).is_some_and(|field| field.eq_ignore_ascii_case("PROXY"));
        let entry = streams.describe(&format!("the entry {port}"));
        let switch = Switch::new(format!("add :PROXY to {entry}"), format!("take the first PROXY out of {entry}"));
        let expects = Expects::header_if(reads_header, trusted.clone());
        Some(Socket::stream(port.parse().ok()?, expects, &switch.trusting(TRUSTED)))
    };
    streams.entries().filter_map(socket).collect()
}

/// Whether a value of nginx's `ssl_protocols` leaves TLS 1.2 out.
pub fn lacks_version_12(protocols: &str) -> bool {
    protocols.contains("TLSv1.3") && !protocols.contains("TLSv1.2")
}

/// The check of paths is on by default from 1.12.0. It takes a dot from 1.12.6 and 1.13.2.
fn path_marks(container: &Container<'_, '_>, keys: Keys<'_>) -> Option<&'static str> {
    let version = container.version().filter(|_| container.setting("validating-webhook").is_some())?;
    let is_on = keys.text("strict-validate-path-type").map_or(version >= Version(1, 12, 0), |value| value == "true");
    let takes_dots = version >= Version(1, 13, 2) || (Version(1, 12, 6)..Version(1, 13, 0)).contains(&version);
    is_on.then_some(if takes_dots { "/-_." } else { "/-_" })
}

/// From 1.9.0 its webhook refuses snippets by default. From 1.12.0 the controller drops them as too risky.
fn allow_snippets(container: &Container<'_, '_>, keys: Keys<'_>) -> Option<String> {
    let (version, has_webhook) = (container.version()?, container.setting("validating-webhook").is_some());
    let allowed = keys.is_on("allow-snippet-annotations").ok()?;
    let is_forbidden = has_webhook && !allowed && version >= Version(1, 9, 0);
    let is_risky =
        keys.text(RISK).map_or(version >= Version(1, 12, 0), |level| ["Low", "Medium", "High"].contains(&&*level));
    let settings = keys.describe(&format!("allow-snippet-annotations: \"true\" and {RISK}: Critical"));
    (is_forbidden || is_risky).then(|| format!("do without the snippet, or set {settings}"))
}

fn http(keys: Keys<'_>) -> Result<Socket, Unknown> {
    let switch = keys.switch("use-proxy-protocol").trusting(keys.describe(TRUSTED));
    let filter = keys.first_set(&["allowlist-source-range", "whitelist-source-range"]);
    let forwarded =
        keys.is_on("use-forwarded-headers").unwrap_or_default().then(|| keys.describe("use-forwarded-headers"));
    Ok(Socket {
        expects: Expects::header_if(keys.is_on("use-proxy-protocol")?, trusted(keys)),
        healthy_paths: vec![PathMatch::prefix("/healthz")],
        wants: forwarded.map(Wants::Forwarded).or(filter.map(Wants::Filter)),
        ..Socket::web(80, "http", &switch)
    })
}

fn tls(keys: Keys<'_>) -> Result<Tls, Unknown> {
    Ok(Tls {
        demands_version_13: keys.demanding("ssl-protocols", lacks_version_12),
        demands_name: keys.is_on("ssl-reject-handshake")?.then(|| keys.describe("ssl-reject-handshake")),
        plain_http_gets: Some(400),
        ..Tls::default()
    })
}

fn trusted(keys: Keys<'_>) -> Trusted {
    keys.text(TRUSTED).map_or(Trusted::All, |list| Trusted::listed(&list))
}

const RISK: &str = "annotations-risk-level";
const TRUSTED: &str = "proxy-real-ip-cidr";
