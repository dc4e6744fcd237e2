//! ingress-nginx's annotations on an Ingress object: those that fail its requests, and those that lblab cannot judge.

use super::routes::{Dropped, HostRoute};
use super::values::{is_among, range};
use super::verdict::{doubt, worst};
use crate::objects::Manifest;
use crate::support::go::go_regex_compiles;
use crate::support::json::pairs;
use crate::support::{REDACTED, shortened};

/// Each without the prefix of its key.
pub fn all(object: &Manifest) -> impl Iterator<Item = (&str, &str)> {
    pairs(&object.object["metadata"]["annotations"]).filter_map(|(key, value)| Some((key.strip_prefix(PREFIX)?, value)))
}

pub fn get<'a>(object: &'a Manifest, name: &str) -> Option<&'a str> {
    all(object).find(|(key, _)| *key == name).map(|(_, value)| value)
}

pub fn judge(route: &HostRoute<'_>) -> Result<(), Dropped> {
    worst(all(route.object).map(|(key, value)| {
        let owner = format!("the annotation {PREFIX}{}", shortened(key));
        match key {
            _ if key.ends_with("list-source-range") && value != REDACTED => {
                worst(value.split(',').map(str::trim).filter(|one| !one.is_empty()).map(|one| range(&owner, one)))
            }
            "permanent-redirect" | "temporal-redirect" if leads_back(route, value) => {
                doubt(format!("{owner} leads to a URL that the same Ingress takes, so clients may loop"))
            }
            "rewrite-target" | "use-regex" if value != "false" => has_patterns(route),
            _ if is_harmless(key) => Ok(()),
            _ => doubt(format!("lblab does not check {owner}")),
        }
    }))
}

/// For an object that another ingress serves.
pub fn left_over(object: &Manifest) -> Result<(), Dropped> {
    let is_relied_on =
        |key: &str| key.starts_with("auth-") || is_among("backend-protocol rewrite-target use-regex", key);
    worst(all(object).filter(|(key, _)| is_relied_on(key)).map(|(key, _)| {
        doubt(format!(
            "the {} has ingress-nginx's annotation {}, and another ingress serves it",
            object.title(),
            shortened(key)
        ))
    }))
}

/// nginx has another syntax than Go, but it refuses the same slips.
fn has_patterns(route: &HostRoute<'_>) -> Result<(), Dropped> {
    let paths = route.ingress_paths().filter_map(|one| one.path.as_deref());
    let unread = paths.filter(|path| go_regex_compiles(path) != Some(true) && !path.contains("${"));
    worst(unread.map(|path| doubt(format!("lblab cannot read the regular expression {}", shortened(path)))))
}

/// Whether it needs no other object or server, and adds no host name.
fn is_harmless(key: &str) -> bool {
    const STARTS: &str = "affinity allowlist-source-range app-root backend-protocol canary client-body-buffer-size \
        connection-proxy-header cors- denylist-source-range enable-access-log enable-cors enable-global-auth \
        enable-opentelemetry enable-rewrite-log force-ssl-redirect hsts http2-push-preload limit- load-balance \
        opentelemetry- permanent-redirect preserve-trailing-slash proxy- relative-redirects rewrite-target \
        service-upstream session-cookie- ssl-passthrough ssl-prefer-server-ciphers ssl-redirect temporal-redirect \
        upstream- use-port-in-redirects use-regex whitelist-source-range x-forwarded-prefix";
    STARTS.split_whitespace().any(|start| key.starts_with(start)) && !key.starts_with("proxy-ssl-")
}

fn leads_back(route: &HostRoute<'_>, url: &str) -> bool {
    let target = url.replace("$request_uri", "/").parse::<http::Uri>().ok();
    target.filter(|target| target.host().is_some_and(|host| host.eq_ignore_ascii_case(&route.host))).is_some_and(
        |target| route.ingress_paths().any(|own| target.path().starts_with(own.path.as_deref().unwrap_or("/"))),
    )
}

pub const PREFIX: &str = "nginx.ingress.kubernetes.io/";
