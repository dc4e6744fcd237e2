//! What Hetzner's controller asks its API for. It takes one step after another, so a refusal leaves the earlier ones
//! done. Source: its `hcloud/load_balancers.go` and `internal/hcops/load_balancer.go`.

use super::defaults::Defaults;
use super::resource::{Attachment, LoadBalancer, Target};
use super::{FORGETS_LIVE_PROXY, HAS_SUBNET, SETS_IP_MODE, STATUS_FOLLOWS_DEFAULT, advice, listeners};
use crate::provider::annotations::Reader;
use crate::provider::selector::Selector;
use crate::provider::status::IpMode;
use crate::provider::{Address, Code, Effects, Finding, Input, Provisioned, Resource, Status};
use crate::support::json::is_placeholder;

pub fn sync(input: &Input<'_>, read: &mut Reader<'_>, effects: &mut Effects) -> Result<Provisioned, Finding> {
    let live = match input.previous {
        Some(Resource::Hetzner(live)) => Some(live.clone()),
        _ => None,
    };
    effects.resource = live.clone().map(Resource::Hetzner);
    let selector = read.parsed("node-selector", "a label selector", Selector::parse)?;
    let selected = input.nodes.iter().filter(|node| selector.as_ref().is_none_or(|one| one.matches(&node.labels)));
    let nodes: Vec<&String> = selected.map(|node| &node.backend.name).collect();
    let defaults = Defaults::of(input);
    let mut balancer = live.map_or_else(|| create(&defaults, read), Ok)?;
    let done = change_settings(&mut balancer, &defaults, input, read)
        .and_then(|()| listeners::reconcile(&mut balancer, input, read, effects))
        .and_then(|()| change_targets(&mut balancer, &nodes, &defaults, read));
    let plan = effects.resource.insert(Resource::Hetzner(balancer.clone())).plan(input);
    done?;
    advice::give(&balancer, &plan, input, read);
    Ok(Provisioned::new(plan, status(&balancer, &defaults, input, read)?))
}

fn create(defaults: &Defaults<'_>, read: &mut Reader<'_>) -> Result<LoadBalancer, Finding> {
    let (location, zone) = defaults.place.unwrap_or_default();
    let places = [read.text("location").unwrap_or(location), read.text("network-zone").unwrap_or(zone)];
    let (cause, fix) = ("it has neither a location nor a network zone", format!("set {}", read.key("location")));
    let place = match places.into_iter().find(|place| !place.is_empty()) {
        Some(place) => place,
        None if defaults.place.is_none() && read.text("location").and(read.text("network-zone")).is_none() => {
            let cause = format!("{cause}, so it stays pending unless the controller has a default");
            let fix = format!("{fix}. If the controller has a default, pass the controller's Deployment to lblab too");
            read.add(Finding::warning(Code::MissingLocation, cause, fix));
            "the controller's default"
        }
        None => {
            let cause = format!("{cause}, and the controller has no default, so it stays pending");
            return Err(Finding::error(Code::MissingLocation, cause, fix));
        }
    };
    let is_public = !read.go_bool("disable-public-network")?.or(defaults.disable_public_network).unwrap_or(false);
    let name = read.text("name").map(str::to_owned);
    if name.as_deref() == Some("") {
        return Err(read.bad_value("name", "a name, or remove the annotation"));
    }
    let (kind, algorithm) = (kind(defaults, read).unwrap_or("lb11"), algorithm(defaults, read)?);
    LoadBalancer::create(name, kind, place, algorithm, is_public).map_err(|invalid| read.refused(&invalid, SOURCES))
}

fn kind<'a>(defaults: &Defaults<'a>, read: &Reader<'a>) -> Option<&'a str> {
    // A variable may stand for any type, so it gets the roomiest.
    read.text("type").map(|kind| if is_placeholder(kind) { "lb31" } else { kind }).or(defaults.kind)
}

fn algorithm<'a>(defaults: &'a Defaults<'_>, read: &Reader<'_>) -> Result<Option<&'a str>, Finding> {
    Ok(read.one_of_any_case("algorithm-type", &["round_robin", "least_connections"])?.or(defaults.algorithm.as_deref()))
}

fn change_settings(
    balancer: &mut LoadBalancer,
    defaults: &Defaults<'_>,
    input: &Input<'_>,
    read: &Reader<'_>,
) -> Result<(), Finding> {
    if let Some(name) = read.given("name") {
        balancer.name = Some(name.to_owned());
    }
    if let Some(algorithm) = algorithm(defaults, read)? {
        balancer.algorithm = algorithm.to_owned();
    }
    if let Some(kind) = kind(defaults, read) {
        balancer.change_type(kind).map_err(|invalid| read.refused(&invalid, SOURCES))?;
    }
    if defaults.has_network {
        attach(balancer, input, read)?;
    }
    match read.go_bool("disable-public-network")?.or(defaults.disable_public_network) {
        Some(is_disabled) if is_disabled == balancer.is_public => {
            balancer.set_public(!is_disabled).map_err(|invalid| read.refused(&invalid, SOURCES))
        }
        _ => Ok(()),
    }
}

fn attach(balancer: &mut LoadBalancer, input: &Input<'_>, read: &Reader<'_>) -> Result<(), Finding> {
    let wanted = read.text("private-ipv4").filter(|value| !input.is_before(SETS_IP_MODE) && !is_placeholder(value));
    if let Some(live) = balancer.attachment {
        if wanted.is_none_or(|address| address.parse().map(Attachment::At) == Ok(live)) {
            return Ok(());
        }
        balancer.detach();
        // The controller looks at the balancer as it was before, and takes an empty address to fit any.
        if wanted == Some("") {
            return Ok(());
        }
    }
    let address =
        wanted.map(|value| value.parse().map_err(|_| read.bad_value("private-ipv4", "an address"))).transpose()?;
    if !input.is_before(HAS_SUBNET) {
        let is_range = |value: &str| (is_placeholder(value) || value.parse::<ipnet::IpNet>().is_ok()).then_some(());
        read.parsed("private-subnet-ip-range", "a CIDR range", is_range)?;
    }
    balancer.attachment = Some(address.map_or(Attachment::Anywhere, Attachment::At));
    Ok(())
}

fn change_targets(
    balancer: &mut LoadBalancer,
    nodes: &[&String],
    defaults: &Defaults<'_>,
    read: &mut Reader<'_>,
) -> Result<(), Finding> {
    let use_private_ip = match read.go_bool("use-private-ip")?.or(defaults.use_private_ip) {
        Some(true) if !defaults.has_network => {
            let cause = "private addresses are asked for, and the controller has no HCLOUD_NETWORK";
            return Err(Finding::error(Code::RejectedValue, cause, "set HCLOUD_NETWORK on the controller")
                .about(read.key("use-private-ip")));
        }
        None if !balancer.is_public => {
            let effect = "which the provider refuses unless the controller uses private addresses by default";
            read.misleads("disable-public-network", effect, format!("set {}: \"true\"", read.key("use-private-ip")));
            true
        }
        asked => asked.unwrap_or(false),
    };
    balancer.targets.retain(|target| nodes.contains(&&target.node) && target.use_private_ip == use_private_ip);
    for node in nodes {
        if !balancer.targets.iter().any(|target| target.node == **node) {
            let target = Target { node: (*node).clone(), use_private_ip };
            balancer.add_target(target).map_err(|invalid| read.refused(&invalid, SOURCES))?;
        }
    }
    Ok(())
}

fn status(
    balancer: &LoadBalancer,
    defaults: &Defaults<'_>,
    input: &Input<'_>,
    read: &Reader<'_>,
) -> Result<Status, Finding> {
    if let Some(name) = read.text("hostname") {
        return Status::hostname(name, read.key("hostname"));
    }
    let mode = match balancer.services.first() {
        _ if input.is_before(SETS_IP_MODE) => None,
        Some(live) if input.is_before(FORGETS_LIVE_PROXY) => Some(live.proxyprotocol),
        _ => {
            let default = defaults.proxy.filter(|_| !input.is_before(STATUS_FOLLOWS_DEFAULT));
            Some(read.go_bool("uses-proxyprotocol")?.or(default).unwrap_or(false))
        }
    };
    let mut addresses = Vec::new();
    if balancer.is_public {
        addresses.push(Address::V4);
        addresses.extend((!read.go_bool("ipv6-disabled")?.unwrap_or(defaults.disable_ipv6)).then_some(Address::V6));
    }
    if !read.go_bool("disable-private-ingress")?.unwrap_or(defaults.disable_private_ingress) {
        addresses.extend(balancer.attachment.map(|_| Address::Private));
    }
    Ok(Status::Addresses(addresses, mode.map(IpMode::proxy_if)))
}

/// The annotations behind each of the API's fields and codes, the likeliest first.
pub(super) const SOURCES: &[(&str, &str)] = &[
    ("load_balancer_type", "type"),
    ("invalid_load_balancer_type", "type"),
    ("targets_without_use_private_ip", "disable-public-network"),
    ("load_balancer_public_interface_disabled", "disable-public-network"),
    ("protocol", "protocol"),
    ("http.timeout_idle", "http-timeout-idle"),
    ("http.certificates", "http-certificates"),
    ("http.certificates", "http-managed-certificate-domains"),
    ("health_check.protocol", "health-check-protocol"),
    ("health_check.protocol", "protocol"),
    ("health_check.port", "health-check-port"),
    ("health_check.interval", "health-check-interval"),
    ("health_check.timeout", "health-check-timeout"),
    ("health_check.retries", "health-check-retries"),
    ("health_check.http.domain", "health-check-http-domain"),
    ("health_check.http.path", "health-check-http-path"),
];
