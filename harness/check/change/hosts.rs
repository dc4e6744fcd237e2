//! Hosts that lose their last route, or that move to another balancer.

use serde_json::Value;

use crate::check::located::Located;
use crate::check::state::SetState;
use crate::check::waiver;
use crate::objects::Manifest;
use crate::objects::edge::has_entry;
use crate::objects::names::host_fits;
use crate::provider::{Code, Finding};
use crate::support::json::{items, text};

/// The finding is on the host's route as it is after the change, if the route is still there.
pub fn removed(before: &SetState, after: &SetState) -> Vec<Located> {
    // A wildcard that was there before leads to other backends than the host's own route did.
    let added = after.hosts.keys().filter(|host| host.starts_with('*') && !before.hosts.contains_key(*host));
    let wildcards: Vec<&String> = added.collect();
    let is_served = |host: &String| after.hosts.contains_key(host) || wildcards.iter().any(|it| host_fits(it, host));
    let finding = |host: &String| {
        let old = before.route_of(host)?;
        let cause = format!("the {} served {host}, and after the change no route names that host", old.title());
        let fix = "keep the route until the host's DNS record is gone or leads elsewhere";
        let route = after.objects.get(&old.title()).map_or(old, |new| &***new);
        let located = Located::about(Finding::warning(Code::HostRemoved, cause, fix), route);
        Some(Located { waiver: located.waiver.clone().or(waiver::reason(old, located.code)), ..located })
    };
    let without_tls = |host: &String| {
        let route = after.route_of(host).filter(|_| !after.secured_hosts.contains(host))?;
        let cause = format!("{host} was served over TLS, and after the change no route of it asks for TLS");
        Some(Located::about(
            Finding::warning(Code::HostRemoved, cause, "keep TLS for the host, since clients remember to use HTTPS"),
            route,
        ))
    };
    let removed = before.hosts.keys().filter(|host| !is_served(host)).filter_map(finding);
    removed.chain(before.secured_hosts.iter().filter_map(without_tls)).collect()
}

/// A host's path does not follow an address, and loose files may lack a Service. A comparison shows that one has gone.
pub fn removed_backends(before: &SetState, after: &SetState) -> Vec<Located> {
    let users = after.objects.values().filter(|one| ["TraefikService", "Middleware"].contains(&one.kind()));
    let gone =
        before.objects.iter().filter(|(title, one)| one.service().is_some() && !after.objects.contains_key(*title));
    let finding = |user: &Manifest, service: &Manifest| {
        let (name, namespace) = (service.name(), service.namespace().unwrap_or("default"));
        let names_it = |key: &str, value: &Value| {
            let host = text(value).split(['/', ':']).nth(3).unwrap_or_default();
            let is_near = value["namespace"].as_str().or(user.namespace()) == service.namespace();
            (key == "address"
                && ((is_near && host == name) || format!("{host}.").starts_with(&format!("{name}.{namespace}."))))
                || items(value).chain([value]).any(|one| one["name"] == name && !one["port"].is_null() && is_near)
        };
        let cause = format!("the change removes the {}, which this {} still names", service.title(), user.kind());
        let finding = Finding::error(Code::MissingBackend, cause, "keep the Service, or name a Service that exists");
        has_entry(&user.object["spec"], &names_it).then(|| Located::about(finding, user))
    };
    users.flat_map(|user| gone.clone().filter_map(move |(_, service)| finding(user, service))).collect()
}

/// A balancer that is deleted has a finding of its own.
pub fn moved(before: &SetState, after: &SetState) -> Vec<Located> {
    let finding = |host: &String| {
        let (old, new) = (before.balancers_of(host), after.balancers_of(host));
        let left = old.iter().find(|title| !new.contains(*title) && after.balancers.contains_key(**title))?;
        let cause = format!(
            "after the change {host} is served through the {}, and no longer through the {left}. Requests fail while \
             DNS leads to that balancer",
            new.first()?
        );
        let fix = "serve the host through both balancers, and move DNS. Take the host off the old balancer once the \
                   DNS record's TTL has passed";
        Some(Located::about(Finding::warning(Code::AddressChanges, cause, fix), after.route_of(host)?))
    };
    after.hosts.keys().filter_map(finding).collect()
}
