//! Finds one Service's share in Azure's documents, which all Services of a cluster have in common.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde_json::Value;

use super::cluster::{Cluster, KnownService};
use crate::net::addresses::{Families, Family};
use crate::provider::azure::resource::{Frontend, LoadBalancer, PrivateLink, Rule, Security};
use crate::support::json::{items, strings, text};

type Documents = BTreeMap<String, Value>;

pub fn share_of(known: &KnownService, documents: &Documents, cluster: &Cluster<'_>) -> Option<LoadBalancer> {
    let prefix = known.default_name();
    let is_its = |part: &&Value| text(&part["name"]).starts_with(&prefix);
    let frontends = of_kind(documents, "loadbalancers")
        .filter_map(|balancer| Some((balancer, parts(balancer, "frontendIPConfigurations").find(is_its)?)));
    // While it moves between the public and the internal balancer it is on both.
    let wants_internal = known.service.annotations.get(INTERNAL).is_some_and(|value| value == "true");
    let (balancer, frontend) =
        frontends.max_by_key(|(_, one)| one["properties"]["subnet"].is_object() == wants_internal)?;

    let mut rules: Vec<Rule> =
        parts(balancer, "loadBalancingRules").filter(is_its).filter_map(|one| rule(one, balancer).ok()).collect();
    rules.sort_by_key(Rule::order);
    // Each family has its own, which say the same.
    rules.dedup_by_key(|rule| rule.order());
    let members = parts(balancer, "backendAddressPools").flat_map(|pool| parts(pool, "loadBalancerBackendAddresses"));
    let addresses: Vec<&str> = members.map(|member| text(&member["properties"]["ipAddress"])).collect();
    let is_member = |address: &IpAddr| addresses.contains(&&*address.to_string());
    let nodes =
        cluster.nodes.iter().map(|node| &node.backend).filter(|node| node.addresses().any(|one| is_member(&one)));
    let mut nodes: Vec<String> = nodes.map(|node| node.name.clone()).collect();
    nodes.sort();

    let own = (cluster.address_for)(&known.service.name)?;
    let families = match parts(balancer, "frontendIPConfigurations").filter(is_its).count() {
        1 if known.service.families == Families::V6 => Families::V6,
        1 => Families::V4,
        _ => Families::Both,
    };
    let security = rules.first().map(|rule| {
        let destination = |family: &Family| match rule.is_floating {
            true => Some(family.twin(own)),
            false => addresses.iter().filter_map(|one| one.parse().ok()).find(|one| Family::of(*one) == *family),
        };
        let destinations: Vec<String> =
            families.all().iter().filter_map(destination).map(|one| one.to_string()).collect();
        security(documents, &destinations, rule.backend_port)
    });
    let link = of_kind(documents, "privatelinkservices")
        .find(|link| parts(link, "loadBalancerFrontendIpConfigurations").any(|one| is_same(one, frontend)));
    let private_link = link.map(|link| PrivateLink {
        name: link["name"].as_str().filter(|name| !name.contains(&prefix)).map(str::to_owned),
        sends_proxy: link["properties"]["enableProxyProtocol"] == true,
    });
    let (frontend, security) = (describe(frontend, &prefix), security.unwrap_or_default());
    Some(LoadBalancer { frontend, families, rules, nodes, security, private_link })
}

/// With the probe that it refers to.
pub fn rule(document: &Value, balancer: &Value) -> serde_json::Result<Rule> {
    let mut properties = document["properties"].clone();
    let probe = parts(balancer, "probes").find(|probe| is_same(probe, &properties["probe"]));
    let probe = probe.map(|probe| probe["properties"].clone());
    json_patch::merge(&mut properties, &serde_json::json!({"probe": probe}));
    serde_json::from_value(properties)
}

pub fn is_same(one: &Value, other: &Value) -> bool {
    one["id"].is_string() && text(&one["id"]).eq_ignore_ascii_case(text(&other["id"]))
}

fn describe(frontend: &Value, prefix: &str) -> Frontend {
    let name = |field: &str| Some(frontend["properties"][field]["id"].as_str()?.rsplit('/').next()?.to_owned());
    match name("subnet") {
        // The controller adds a subnet to the frontend's name only where the Service has chosen it.
        Some(subnet) => Frontend::Internal {
            subnet: (text(&frontend["name"]).trim_end_matches("-IPv6") != prefix).then_some(subnet),
        },
        None => Frontend::Public { address_name: name("publicIPAddress").filter(|name| !name.contains(prefix)) },
    }
}

/// The port 0 stands for all.
fn security(documents: &Documents, destinations: &[String], port: u16) -> Security {
    let values = |rule: &Value, one: &str, many: &str| -> Vec<String> {
        rule[one].as_str().into_iter().chain(strings(&rule[many])).map(str::to_owned).collect()
    };
    let mut security = Security::default();
    for rule in of_kind(documents, "networksecuritygroups").flat_map(|group| parts(group, "securityRules")) {
        let rule = &rule["properties"];
        if !values(rule, "destinationAddressPrefix", "destinationAddressPrefixes")
            .iter()
            .any(|one| destinations.contains(one))
        {
            continue;
        }
        if rule["access"] == "Deny" {
            security.denies_the_rest = true;
        } else if port == 0 || values(rule, "destinationPortRange", "destinationPortRanges").contains(&port.to_string())
        {
            security.allowed.extend(values(rule, "sourceAddressPrefix", "sourceAddressPrefixes"));
        }
    }
    security.allowed.sort();
    security.allowed.dedup();
    security
}

fn of_kind<'a>(documents: &'a Documents, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    documents.iter().filter(move |(id, _)| id.rsplit('/').nth(1) == Some(kind)).map(|(_, document)| document)
}

fn parts<'a>(document: &'a Value, kind: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    items(&document["properties"][kind])
}

const INTERNAL: &str = "service.beta.kubernetes.io/azure-load-balancer-internal";
