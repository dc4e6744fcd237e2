//! What Azure's controller asks for: first the load balancer, then the security group, then the Private Link service.
//! A refusal leaves the earlier ones done. Source: its `pkg/provider/azure_loadbalancer.go`.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::LazyLock;

use regex::Regex;

use super::resource::{Frontend, LoadBalancer, PrivateLink, Security};
use super::{INTERNAL, IP_NAME_ANNOTATION, NO_FLOATING_IP, PRIVATE_LINK, PROXY, advice, is_on, rules, security};
use crate::net::addresses::Families;
use crate::provider::annotations::Reader;
use crate::provider::{Address, Effects, Finding, Input, Provisioned, Resource, Status};
use crate::support::json::is_placeholder;

pub fn sync(input: &Input<'_>, read: &mut Reader<'_>, effects: &mut Effects) -> Result<Provisioned, Finding> {
    let live = match input.previous {
        Some(Resource::Azure(live)) => Some(live),
        _ => None,
    };
    effects.resource = live.cloned().map(Resource::Azure);
    validate_names(read)?;
    let addresses = |list: &str| list.trim().split(',').map(|one| one.parse().ok()).collect::<Option<Vec<IpAddr>>>();
    let added = read.parsed("azure-additional-public-ips", "addresses between commas, without spaces", addresses)?;
    let frontend = frontend(read)?;
    let kept = live.filter(|live| live.frontend == frontend);
    let mut rules = rules::all(input, read)?;
    rules::keep_unnoticed(&mut rules, kept.map_or(&[], |live| &live.rules));
    if let Some(invalid) = rules.iter().find_map(|rule| rule.validate().err()) {
        return Err(read.refused(&invalid, &[]));
    }
    // A Private Link service outlives its annotation, and goes only with its frontend.
    let private_link = kept.and_then(|live| live.private_link.clone());
    let security = live.map(|live| live.security.clone()).unwrap_or_default();
    let families = input.service.families;
    let mut balancer = LoadBalancer { frontend, families, rules, nodes: input.node_names(), security, private_link };
    balancer.nodes.sort();
    let done = secure_and_link(&mut balancer, input, read, effects);
    let plan = effects.resource.insert(Resource::Azure(balancer.clone())).plan(input);
    done?;
    advice::give(&balancer, input, read);
    let own = match families {
        Families::V4 => vec![Address::V4],
        Families::V6 => vec![Address::V6],
        Families::Both => vec![Address::V4, Address::V6],
    };
    let addresses = own.into_iter().chain(added.into_iter().flatten().map(Address::Added)).collect();
    Ok(Provisioned::new(plan, Status::Addresses(addresses, None)))
}

fn frontend(read: &Reader<'_>) -> Result<Frontend, Finding> {
    let is_internal = read.text(INTERNAL) == Some("true");
    let is_chosen_otherwise =
        !is_internal && read.given(IP_NAME_ANNOTATION).or(read.given("azure-pip-prefix-id")).is_some();
    if read
        .literal("azure-load-balancer-ipv4")
        .is_some_and(|one| one.parse::<Ipv4Addr>().is_err() && !is_chosen_otherwise)
    {
        return Err(read.bad_value("azure-load-balancer-ipv4", "an IPv4 address"));
    }
    Ok(match is_internal {
        true => Frontend::Internal { subnet: trimmed(read, "azure-load-balancer-internal-subnet").map(str::to_owned) },
        false => Frontend::Public { address_name: read.given(IP_NAME_ANNOTATION).map(str::to_owned) },
    })
}

fn secure_and_link(
    balancer: &mut LoadBalancer,
    input: &Input<'_>,
    read: &mut Reader<'_>,
    effects: &mut Effects,
) -> Result<(), Finding> {
    let security = security::rules(input, read, effects)?;
    // With floating IP off the rules are for the nodes' addresses, where the one rule of HA ports sends nothing.
    let misses = balancer.rules.is_empty() || (rules::has_ha_ports(read) && is_on(read, NO_FLOATING_IP));
    balancer.security = if misses { Security::default() } else { security };
    if wants_private_link(read) {
        balancer.private_link = Some(private_link(balancer, read)?);
    }
    Ok(())
}

pub(super) fn wants_private_link(read: &Reader<'_>) -> bool {
    trimmed(read, PRIVATE_LINK).is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

fn private_link(balancer: &LoadBalancer, read: &Reader<'_>) -> Result<PrivateLink, Finding> {
    if balancer.families == Families::V6 {
        return Err(read.refusal(PRIVATE_LINK, "needs an IPv4 frontend", "give the Service the IP family IPv4"));
    }
    if matches!(balancer.frontend, Frontend::Public { .. }) && !is_on(read, NO_FLOATING_IP) {
        let fix = format!("set {}: \"true\"", read.key(INTERNAL));
        return Err(read.refusal(PRIVATE_LINK, "needs an internal balancer, or floating IP off", fix));
    }
    let name = match (trimmed(read, "azure-pls-name"), &balancer.private_link) {
        (Some(name), Some(live)) if !live.name.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name)) => {
            return Err(read.refusal(
                "azure-pls-name",
                "differs from the live name, which cannot change",
                "restore it",
            ));
        }
        (name, live) => live.as_ref().map_or(name.map(str::to_owned), |live| live.name.clone()),
    };
    let (count, fixed) = ("azure-pls-ip-configuration-ip-address-count", "azure-pls-ip-configuration-ip-address");
    let list =
        |value: &str| value.split_whitespace().map(|one| one.parse().ok()).collect::<Option<BTreeSet<Ipv4Addr>>>();
    let addresses =
        read.literal(fixed).map(|_| read.parsed(fixed, "IPv4 addresses between spaces", list)).transpose()?;
    if addresses.flatten().unwrap_or_default().len() > rules::number(read, count, 1..=8)?.unwrap_or(1) as usize {
        return Err(read.refusal(fixed, "has more addresses than are asked for", format!("raise {}", read.key(count))));
    }
    let sends_proxy = trimmed(read, PROXY).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    Ok(PrivateLink { name, sends_proxy })
}

fn validate_names(read: &Reader<'_>) -> Result<(), Finding> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let (group, subnet) = (r"^[\pL\d_().-]*[\pL\d_()-]$", r"(?-u)^[[:alnum:]]([\w.-]{0,78}\w)?$");
        [group, subnet, r"(?-u)^[[:alnum:]][\w.-]{0,62}\w$"]
            .map(|pattern| Regex::new(pattern).expect("it is a constant"))
    });
    let ([group, subnet, link], has_link) = (&*PATTERNS, wants_private_link(read));
    for (name, pattern, is_read) in [
        ("azure-load-balancer-resource-group", group, true),
        ("azure-load-balancer-internal-subnet", subnet, read.text(INTERNAL) == Some("true")),
        ("azure-pls-resource-group", group, has_link),
        ("azure-pls-ip-configuration-subnet", subnet, has_link),
        ("azure-pls-name", link, has_link),
    ] {
        let value = read.text(name).map(str::trim).filter(|value| !value.is_empty() || name == "azure-pls-name");
        if is_read
            && value
                .is_some_and(|value| !is_placeholder(value) && (!pattern.is_match(value) || value.chars().count() > 90))
        {
            return Err(read.bad_value(name, "the name of such a resource"));
        }
    }
    Ok(())
}

fn trimmed<'a>(read: &Reader<'a>, name: &str) -> Option<&'a str> {
    read.text(name).map(str::trim).filter(|value| !value.is_empty())
}
