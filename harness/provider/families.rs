//! Which address families a lab shows of a balancer, and what an owner of two should know.

use super::plan::{Mode, Plan};
use super::service::Service;
use super::settings::Settings;
use super::{Code, Finding, go_bool};
use crate::net::addresses::{Families, Family};

/// Whether that annotation asks for an IPv6 address in so many words.
pub fn asks_for_ipv6(key: &str, value: &str) -> bool {
    match key {
        "load-balancer.hetzner.cloud/ipv6-disabled" => go_bool(value) == Some(false),
        "service.beta.kubernetes.io/do-loadbalancer-network-stack" => value == "DUALSTACK",
        _ => false,
    }
}

/// An address that a provider gives unasked would give every name an AAAA record, which the ACME server prefers. So a
/// lab leaves it out, unless the topology or the Service has a word on IPv6.
pub fn in_a_lab(plan: Plan, service: &Service, settings: &Settings) -> Plan {
    let is_wanted = settings.ipv6
        || service.families.has(Family::V6)
        || service.annotations.iter().any(|(key, value)| asks_for_ipv6(key, value));
    if is_wanted { plan } else { Plan { families: Families::V4, ..plan } }
}

pub(super) fn findings(plan: &Plan, service: &Service, serves_ipv6: bool) -> Vec<Finding> {
    let mut findings = Vec::from_iter(one_sided_ranges(plan, service));
    let proxies = plan.listeners.iter().any(|listener| !matches!(listener.mode, Mode::Packets(_)));
    if service.families.has(Family::V6) && !serves_ipv6 {
        let cause = "the Service has the family IPv6, and lblab simulates only the provider's IPv4 balancer";
        findings.push(Finding::warning(Code::NotSimulated, cause, "test IPv6 on the real cloud"));
    } else if service.families == Families::V6 && proxies {
        let cause =
            "the Service has only IPv6, and the balancer reaches the nodes over IPv4, where its nodePorts are closed";
        findings.push(Finding::error(Code::LockedOut, cause, "give the Service both IP families"));
    }
    findings
}

/// The family that a list of ranges has nothing of, if it has something of the other.
pub(super) fn left_out(ranges: &[ipnet::IpNet]) -> Option<Family> {
    let is_left_out = |family: &Family| ranges.iter().all(|range| Family::of(range.addr()) != *family);
    Families::Both.all().iter().copied().find(is_left_out).filter(|_| !ranges.is_empty())
}

/// Words that say whether the Service has both families, or `None` if it has one.
pub(super) fn has_both(service: &Service) -> Option<&'static str> {
    match service.families {
        Families::Both => Some("the Service has both families"),
        _ => service.may_get_both.then_some("a dual-stack cluster gives the Service both families"),
    }
}

fn one_sided_ranges(plan: &Plan, service: &Service) -> Option<Finding> {
    let family = left_out(&plan.access.allow)?;
    let cause =
        format!("{}, and no source range is {family}, so every {family} client is locked out", has_both(service)?);
    Some(Finding::warning(
        Code::LockedOut,
        cause,
        format!("add an {family} range, or give the Service only one IP family"),
    ))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::provider::plan::Access;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_client_of_a_family_that_is_left_out_gets_in(hosts: Vec<std::net::IpAddr>, client: std::net::IpAddr) {
            let allow: Vec<ipnet::IpNet> = hosts.iter().take(2).map(|host| ipnet::IpNet::new(*host, 0).unwrap()).collect();
            let is_left_out = left_out(&allow) == Some(Family::of(client.to_canonical()));
            prop_assert_eq!(Access { allow, deny: Vec::new() }.admits(client), !is_left_out);
        }
    }

    #[test]
    fn a_lab_shows_ipv6_only_where_somebody_has_asked() {
        let shown = |annotation: Option<&str>, ipv6: bool| {
            let annotations =
                annotation.map(|value| ("load-balancer.hetzner.cloud/ipv6-disabled".into(), value.into()));
            let service = Service::standing_for("web", annotations.into_iter().collect(), &[80]);
            let plan = Plan { families: Families::Both, ..Plan::default() };
            in_a_lab(plan, &service, &Settings { ipv6, ..Settings::default() }).families
        };
        assert_eq!([shown(None, false), shown(Some("true"), false)], [Families::V4; 2]);
        assert_eq!([shown(None, true), shown(Some("false"), false)], [Families::Both; 2]);
    }
}
