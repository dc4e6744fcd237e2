//! What ingress-nginx makes of an Ingress object's annotations, and why it drops one that has its class.

use super::routes::{Dropped, HostRoute};
use crate::check::ingress::{Class, NginxChecks};
use crate::check::rules::{CheckContext, RouteMismatch};
use crate::objects::{IngressObject, Manifest};

pub fn judge(
    ingress: &IngressObject,
    of_host: &[HostRoute<'_>],
    checks: &NginxChecks,
    context: &CheckContext<'_, '_>,
) -> Result<(), Dropped> {
    let surely = |why: &str, fix: &str| Err(Dropped::Surely(RouteMismatch(why.to_owned(), fix.to_owned())));
    let (observed, mut keys) = (&context.observed, ingress.metadata.annotations.keys());
    let snippet = keys.find(|key| key.starts_with(PREFIX) && key.ends_with("-snippet"));
    if let Some((key, fix)) = snippet.zip(checks.allow_snippets.as_ref()) {
        return surely(&format!("ingress-nginx refuses an Ingress with the annotation {key}"), fix);
    }
    if context.is_whole
        && context.has_all("Ingress", ingress.namespace())
        && of_host.iter().all(|route| is_canary(route.object))
    {
        return surely(
            "the Ingress is a canary, and its host has no main Ingress",
            "add a main Ingress for the host, or remove the canary annotation",
        );
    }
    if !observed.is_running(ingress) {
        return Ok(());
    }
    // The API server writes the default class only into a new object.
    if Class::of(ingress) == Class::Unset && !checks.takes_unset {
        return surely(
            "the Ingress has no class, and ingress-nginx ignores such an Ingress",
            "set the Ingress's ingressClassName",
        );
    }
    let is_due = checks.writes_status && !observed.is_younger_than(TIME_TO_WRITE_STATUS, ingress);
    match ingress.at(&["status", "loadBalancer", "ingress"]) {
        None if is_due => {
            Err(Dropped::Perhaps(format!("ingress-nginx has written no address into the {}", ingress.title())))
        }
        _ => Ok(()),
    }
}

/// Whether the route's backends get no request.
pub fn spares_backends(route: &Manifest) -> bool {
    let has = |name: &str| annotation(route, name).is_some();
    let has_no_share = annotation(route, "canary-weight").is_none_or(|weight| weight == "0");
    has("permanent-redirect")
        || has("temporal-redirect")
        || (is_canary(route) && has_no_share && !has("canary-by-header") && !has("canary-by-cookie"))
}

fn is_canary(route: &Manifest) -> bool {
    annotation(route, "canary") == Some("true")
}

fn annotation<'a>(route: &'a Manifest, name: &str) -> Option<&'a str> {
    route.annotation(&format!("{PREFIX}{name}"))
}

const PREFIX: &str = "nginx.ingress.kubernetes.io/";
/// In seconds. The controller writes statuses once a minute.
const TIME_TO_WRITE_STATUS: i64 = 120;
