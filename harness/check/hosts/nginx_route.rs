//! Why ingress-nginx drops an Ingress object that has its class.

use super::nginx_annotations::{self, PREFIX, get};
use super::routes::{Dropped, HostRoute};
use super::verdict::{doubt, dropped, worst};
use crate::check::ingress::{Class, NginxChecks};
use crate::check::rules::CheckContext;
use crate::objects::{IngressObject, Manifest};
use crate::support::json::is_placeholder;
use crate::support::shortened;

pub fn judge(
    (route, ingress): (&HostRoute<'_>, &IngressObject),
    of_host: &[HostRoute<'_>],
    checks: &NginxChecks,
    context: &CheckContext<'_, '_>,
) -> Result<(), Dropped> {
    let snippet = nginx_annotations::all(ingress).find(|(key, _)| key.ends_with("-snippet"));
    if let Some(((key, _), fix)) = snippet.zip(checks.allow_snippets.as_ref()) {
        return dropped(format!("ingress-nginx refuses an Ingress with the annotation {PREFIX}{key}"), fix);
    }
    if context.is_whole
        && context.has_all("Ingress", ingress.namespace())
        && of_host.iter().all(|route| is_canary(route.object))
    {
        return dropped(
            "the Ingress is a canary, and its host has no main Ingress",
            "add a main Ingress for the host, or remove the canary annotation",
        );
    }
    let admitted = match context.observed.is_running(ingress) {
        true => is_taken_up(ingress, checks, context),
        false if checks.has_webhook => worst([has_plain_paths(route, checks), has_own_paths(route, of_host)]),
        false => Ok(()),
    };
    let global_auth = checks.global_auth.as_ref().filter(|_| get(ingress, "enable-global-auth") != Some("false"));
    let authenticated = global_auth.map_or(Ok(()), |setting| doubt(format!("lblab does not check {setting}")));
    worst([admitted, nginx_annotations::judge(route), authenticated])
}

/// Whether the route's backends get no request.
pub fn spares_backends(route: &Manifest) -> bool {
    let has = |name: &str| get(route, name).is_some();
    let has_no_share = get(route, "canary-weight").is_none_or(|weight| weight == "0");
    has("permanent-redirect")
        || has("temporal-redirect")
        || (is_canary(route) && has_no_share && !has("canary-by-header") && !has("canary-by-cookie"))
}

fn is_taken_up(ingress: &IngressObject, checks: &NginxChecks, context: &CheckContext<'_, '_>) -> Result<(), Dropped> {
    // The API server writes the default class only into a new object.
    if Class::of(ingress) == Class::Unset && !checks.takes_unset {
        return dropped(
            "the Ingress has no class, and ingress-nginx ignores such an Ingress",
            "set the Ingress's ingressClassName",
        );
    }
    let is_due = checks.writes_status && !context.observed.is_younger_than(TIME_TO_WRITE_STATUS, ingress);
    match ingress.at(&["status", "loadBalancer", "ingress"]) {
        None if is_due => doubt(format!("ingress-nginx has written no address into the {}", ingress.title())),
        _ => Ok(()),
    }
}

/// Source: the controller's `internal/ingress/inspector/inspector.go`.
fn has_plain_paths(route: &HostRoute<'_>, checks: &NginxChecks) -> Result<(), Dropped> {
    let Some(marks) = checks.path_marks else { return Ok(()) };
    let is_plain = |path: &str| path.chars().all(|letter| letter.is_ascii_alphanumeric() || marks.contains(letter));
    worst(route.ingress_paths().filter(|one| one.path_type != "ImplementationSpecific").map(|one| {
        let path = one.path.as_deref().unwrap_or_default();
        if is_plain(path) || is_placeholder(path) {
            return Ok(());
        }
        let why =
            format!("ingress-nginx's webhook refuses the path {} with the type {}", shortened(path), one.path_type);
        dropped(why, "give the path the pathType ImplementationSpecific")
    }))
}

/// Source: `checkOverlap` in the controller's `internal/ingress/controller/controller.go`.
fn has_own_paths(route: &HostRoute<'_>, of_host: &[HostRoute<'_>]) -> Result<(), Dropped> {
    let class = route.object.ingress().map(Class::of);
    let is_main =
        |one: &HostRoute<'_>| get(one.object, "canary").is_none() && one.object.ingress().map(Class::of) == class;
    let paths = |one: &HostRoute<'_>| -> Vec<String> {
        one.ingress_paths().map(|path| path.path.clone().unwrap_or("/".to_owned())).collect()
    };
    let own = paths(route);
    let earlier = of_host.iter().take_while(|one| !std::ptr::eq(one.object, route.object));
    let rivals = earlier.filter(|one| is_main(route) && is_main(one) && one.object.title() != route.object.title());
    worst(rivals.map(|rival| match paths(rival).into_iter().find(|path| own.contains(path)) {
        Some(path) => dropped(
            format!(
                "the {} has the same host and the same path {}, so ingress-nginx's webhook refuses one of the two",
                rival.object.title(),
                shortened(&path)
            ),
            "take the path out of one Ingress",
        ),
        None => Ok(()),
    }))
}

fn is_canary(route: &Manifest) -> bool {
    get(route, "canary") == Some("true")
}

/// In seconds. The controller writes statuses once a minute.
const TIME_TO_WRITE_STATUS: i64 = 120;
