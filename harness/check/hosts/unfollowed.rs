//! Routes of the kinds that lblab does not follow. Their hosts are listed, so that none of them passes unseen.

use std::sync::LazyLock;

use regex::Regex;

use super::routes::{ANY_HOST, HostRoute, KINDS, Tls};
use super::values::is_among;
use crate::objects::edge::is_routing_group;
use crate::objects::names::is_misspelling;
use crate::objects::{Index, Object};
use crate::support::json::{items, strings, text};

pub fn routes<'a>(index: &Index<'a>) -> Vec<HostRoute<'a>> {
    let mut kinds: Vec<&str> = index.kinds().filter(|kind| may_be_a_route(kind)).collect();
    kinds.sort_unstable();
    let objects = kinds.into_iter().flat_map(|kind| index.objects(kind)).copied().filter(|one| is_of_an_ingress(one));
    let of_object = |object: &'a Object| {
        let route = move |host| HostRoute { object, host, backends: Vec::new(), rule: None, tls: Tls::Off };
        hosts(object).into_iter().map(route)
    };
    objects.flat_map(of_object).collect()
}

/// A misspelt kind counts too.
fn may_be_a_route(kind: &str) -> bool {
    const WITHOUT_HOSTS: &str = "TCPRoute UDPRoute IngressRouteUDP VirtualServerRoute HTTPRouteFilter";
    const OTHERS: &str = "Mapping TCPIngress TransportServer VirtualServer";
    let is_alike = kind.to_lowercase().contains("route") || KINDS.iter().any(|known| is_misspelling(kind, known));
    !KINDS.contains(&kind) && !is_among(WITHOUT_HOSTS, kind) && (is_alike || is_among(OTHERS, kind))
}

fn is_of_an_ingress(object: &Object) -> bool {
    const GROUPS: &str = "apisix.apache.org configuration.konghq.com gateway.solo.io getambassador.io \
        networking.k8s.io route.openshift.io zalando.org";
    is_routing_group(object.group()) || is_among(GROUPS, object.group())
}

/// Never none.
fn hosts(object: &Object) -> Vec<String> {
    static RULE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\bHost(?:SNI)?\(([^)]*)\)").expect("it is a constant"));
    let spec = &object.object["spec"];
    let rules = items(&spec["routes"]).flat_map(|route| RULE.captures_iter(text(&route["match"])));
    let in_rules =
        rules.flat_map(|rule| rule.extract::<1>().1[0].split(',')).map(|it| it.trim_matches([' ', '`', '"']));
    let written = [text(&spec["host"]), text(&spec["hostname"])].into_iter().chain(strings(&spec["hostnames"]));
    let mut hosts: Vec<String> = in_rules.chain(written).filter(|it| !it.is_empty()).map(str::to_lowercase).collect();
    hosts.extend(hosts.is_empty().then(|| ANY_HOST.to_owned()));
    hosts
}
