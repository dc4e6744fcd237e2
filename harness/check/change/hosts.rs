//! Hosts that lose their last route, or that move to another balancer.

use crate::check::located::Located;
use crate::check::state::SetState;
use crate::check::waiver;
use crate::objects::names::host_fits;
use crate::provider::{Code, Finding};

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
    before.hosts.keys().filter(|host| !is_served(host)).filter_map(finding).collect()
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
        let fix = "serve the host through both balancers, move DNS, and take it off the old balancer after the TTL";
        Some(Located::about(Finding::warning(Code::AddressChanges, cause, fix), after.route_of(host)?))
    };
    after.hosts.keys().filter_map(finding).collect()
}
