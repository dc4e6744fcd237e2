//! How Traefik is told to reach a Service: by an IngressRoute, a TraefikService or an `errors` Middleware.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::Value;

use super::controller::Traefik;
use super::references::Reference;
use crate::check::hosts::routes::{Backend, Dropped};
use crate::check::hosts::values::{is_among, one_of};
use crate::check::hosts::verdict::{doubt, dropped, worst};
use crate::check::ingress::RouteChecks;
use crate::check::rules::Way;
use crate::objects::{Object, Service};
use crate::provider::settings::Version;
use crate::support::json::{is_variable, items, text};

pub fn judge<'a>(traefik: Traefik<'_, 'a>, reference: &Reference<'a>) -> Result<(), Dropped> {
    let (named, written) = (&reference.named, reference.written());
    if named.port.is_none() {
        return reference.is_dropped("without a port", "name a port of the Service");
    }
    let (owner, strategy) = (format!("the reference to the Service {}", named.name), text(&written["strategy"]));
    let is_newer = is_among("wrr p2c hrw leasttime", strategy);
    let service = traefik.context.index.object("Service", reference.namespace(), named.name).and_then(Object::service);
    worst([
        one_of(&owner, "scheme", text(&written["scheme"]), "http https h2c"),
        one_of(&owner, "strategy", strategy, "wrr p2c hrw leasttime RoundRobin"),
        if is_newer { traefik.needs(Version(3, 4, 0), &format!("the strategy {strategy}")) } else { Ok(()) },
        service.map_or(Ok(()), |service| fits(traefik, reference, service)),
    ])
}

/// The spec of a TraefikService.
pub fn of_traefik(traefik: Traefik<'_, '_>, owner: &str, spec: &Value) -> Result<(), Dropped> {
    let mut percents = items(&spec["mirroring"]["mirrors"]).filter_map(|mirror| mirror["percent"].as_i64());
    if let Some(percent) = percents.find(|percent| !(0..=100).contains(percent)) {
        return dropped(format!("{owner} mirrors {percent} percent"), "give a percent from 0 to 100");
    }
    let newer = [("highestRandomWeight", Version(3, 6, 0)), ("failover", Version(3, 7, 0))].into_iter();
    let needed = newer.filter(|(key, _)| spec[*key].is_object()).map(|(key, version)| traefik.needs(version, key));
    worst(needed.chain([has_weight(owner, &spec["weighted"]["services"])]))
}

pub fn has_weight(owner: &str, services: &Value) -> Result<(), Dropped> {
    if items(services).next().is_none() || items(services).any(|one| one["weight"] != 0) {
        return Ok(());
    }
    dropped(format!("{owner} gives each Service the weight 0"), "give a Service a weight above 0")
}

/// Whether Traefik itself answers, as it does for its dashboard.
pub fn is_traefiks_own(backend: &Backend<'_>) -> bool {
    let name = backend.name.strip_suffix("@internal");
    name.is_some_and(|name| is_among("acme-http api dashboard noop ping prometheus rest", name))
}

/// Whether requests succeed although the Service has no pods. It is a mirror then, or it has the weight 0.
pub fn may_lack_pods(reference: &Reference<'_>, ways: &[Way<'_, '_>]) -> bool {
    let allows = |way: &Way<'_, '_>| {
        way.ingress().is_some_and(|it| matches!(&it.checks, RouteChecks::Traefik(own) if own.allows_empty_services))
    };
    let Reference { user, named, .. } = reference;
    // Traefik ignores the weight of a route's only Service.
    let list = named.path.split_last().and_then(|(_, list)| user.at(&Vec::from_iter(list.iter().map(String::as_str))));
    let is_one_of_several = list.is_some_and(|list| items(list).nth(1).is_some());
    let is_idle =
        named.path.iter().any(|key| key == "mirrors") || (reference.written()["weight"] == 0 && is_one_of_several);
    is_idle && !ways.is_empty() && ways.iter().all(allows)
}

fn fits<'a>(traefik: Traefik<'_, 'a>, reference: &Reference<'a>, service: &'a Service) -> Result<(), Dropped> {
    let written = reference.written();
    if service.service_type() == "ExternalName" {
        let fix = "set providers.kubernetesCRD.allowExternalNameServices";
        let is_allowed = traefik.checks.allows_external_names;
        return if is_allowed { Ok(()) } else { reference.is_dropped("whose type is ExternalName", fix) };
    }
    if written["healthCheck"].is_object() && !traefik.is_before(Version(3, 1, 0)) {
        let how = "with a healthCheck, which Traefik takes only for the type ExternalName";
        return reference.is_dropped(how, "remove the healthCheck, and give the pods a readiness probe");
    }
    if written["nativeLB"] == true && service.text("/spec/clusterIP") == Some("None") {
        return reference.is_dropped("with nativeLB, and the Service has no cluster IP", "remove nativeLB");
    }
    if reference.is_aside() && service.unfilled().is_none() { answers(traefik, reference, service) } else { Ok(()) }
}

fn answers<'a>(traefik: Traefik<'_, 'a>, reference: &Reference<'a>, service: &'a Service) -> Result<(), Dropped> {
    let is_written = !matches!(&reference.named.port, Some(IntOrString::String(port)) if is_variable(port));
    if is_written && !service.spec.ports.iter().flatten().any(|port| reference.named.means(port)) {
        return reference.is_dropped("with a port that the Service lacks", "name a port of the Service");
    }
    match traefik.context.observed.ready_endpoints(service) {
        _ if traefik.checks.allows_empty_services => Ok(()),
        Some(ready) if ready.is_empty() => reference.is_dropped("which has no ready pod", "start the Service's pods"),
        None if traefik.context.index.selected_by(service).is_empty() => {
            doubt(format!("no pods of the Service {} were seen", service.name()))
        }
        _ => Ok(()),
    }
}
