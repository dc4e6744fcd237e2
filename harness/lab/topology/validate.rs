//! The mistakes in a topology that its types cannot rule out.

use ipnet::{IpNet, Ipv4Net};

use super::{Cluster, Ingress, IngressKind, IpFamily, IpFamilyPolicy, NginxConfig, Topology, Variables, Vip};
use crate::net::addresses::{FRONTENDS, Family, OUTSIDE, PRIVATE, SERVICES, is_in_lab, overlap};
use crate::objects::names::is_label;
use crate::provider::Provider;

impl Topology {
    /// Checks what the types cannot. An error starts with the key that it is about.
    pub fn validate(&self) -> Result<(), String> {
        let expanded = self.expanded(&Variables::sample())?;
        if self.cluster.expanded().is_none() {
            return Err(
                "values: a lab serves many scenarios, so the only lab variables with a value here are podSubnet, \
                 outsideClient, publicDns and acmeServer"
                    .to_owned(),
            );
        }
        expanded.validate_values()
    }

    fn validate_values(&self) -> Result<(), String> {
        self.cluster.validate()?;
        if self.baremetal.is_some() != (self.provider == Some(Provider::Baremetal)) {
            return Err("baremetal: this key and the provider baremetal go together. Set both, or neither".to_owned());
        }
        if !self.frontends.is_empty() && self.provider.is_none_or(|provider| !provider.is_simulated()) {
            return Err("frontends: this key needs a provider that has load balancers".to_owned());
        }
        if self.cluster.metallb.is_some() && self.provider != Some(Provider::Metallb) {
            return Err("metallb: this key needs the provider metallb".to_owned());
        }
        if let Some(baremetal) = &self.baremetal {
            baremetal.api_vip.validate(&baremetal.api_nodes)?;
            baremetal.ingress_vip.validate(&baremetal.ingress_nodes)?;
        }
        if self.cloud.real_controller && self.provider.is_some_and(|provider| !provider.has_real_controller()) {
            return Err(
                "cloud.realController: lblab can run the real controller only for digitalocean, hetzner and azure"
                    .to_owned(),
            );
        }
        let services = self.ingresses().map(|ingress| match ingress.name.strip_suffix('*') {
            Some(start) if ingress.kind == IngressKind::Own => start.trim_end_matches('-'),
            _ => &ingress.name,
        });
        let namespaces = self.ingresses().map(|one| &one.namespace).chain(self.charts.iter().map(|one| &one.namespace));
        let others = self.machines.keys().chain(self.frontends.keys()).chain(namespaces.flatten());
        if let Some(name) = services.chain(others.map(String::as_str)).find(|name| !is_label(name)) {
            return Err(format!("{name}: a name has up to 63 lowercase letters, digits and inner hyphens"));
        }
        let balancers: Vec<&String> =
            self.ingresses().map(|ingress| &ingress.name).chain(self.frontends.keys()).collect();
        if let Some(name) = balancers.iter().find(|name| balancers.iter().filter(|other| other == name).count() > 1) {
            return Err(format!("{name}: two ingresses or frontends have this name. Give each a different name"));
        }
        if let Some(chart) =
            self.charts.iter().find(|chart| self.charts.iter().filter(|one| one.release == chart.release).count() > 1)
        {
            return Err(format!("release: two charts have the name {}", chart.release));
        }
        self.ingresses().try_for_each(|ingress| self.validate_ingress(ingress))?;
        let nodes = self.cluster.node_names();
        let holders =
            self.baremetal.iter().flat_map(|baremetal| baremetal.api_nodes.iter().chain(&baremetal.ingress_nodes));
        let backends = self
            .frontends
            .values()
            .flat_map(|frontend| &frontend.backends)
            .filter(|name| !self.machines.contains_key(*name));
        match holders.chain(backends).find(|name| !nodes.contains(name)) {
            Some(name) => Err(format!("{name}: no such node or machine; the nodes are {}", nodes.join(", "))),
            None => Ok(()),
        }
    }

    fn validate_ingress(&self, ingress: &Ingress) -> Result<(), String> {
        let (kind, switch) = (ingress.kind, ingress.config.use_proxy_protocol.as_deref());
        let mistakes = [
            (
                switch.is_some_and(|value| value != "true" && value != "false"),
                r#"use-proxy-protocol: must be "true" or "false""#,
            ),
            (
                ingress.config != NginxConfig::default() && kind != IngressKind::Nginx,
                "config: applies only to an ingress of the kind nginx",
            ),
            (
                !ingress.trusted_ips.is_empty() && kind != IngressKind::Traefik,
                "trustedIPs: applies only to an ingress of the kind traefik",
            ),
            (ingress.http3 && kind != IngressKind::Traefik, "http3: applies only to an ingress of the kind traefik"),
            (
                ingress.service.udp_port.is_some() && kind != IngressKind::Direct,
                "udpPort: applies only to an ingress of the kind direct",
            ),
            (
                ingress.service.ip_family_policy == Some(IpFamilyPolicy::RequireDualStack)
                    && self.cluster.ip_family != Some(IpFamily::Dual),
                "ipFamilyPolicy: RequireDualStack needs the cluster's ipFamily to be dual",
            ),
            (
                ingress.replicas > self.cluster.workers,
                "replicas: each needs a worker of its own. Raise cluster.workers, or lower replicas",
            ),
            (
                self.baremetal.is_some() && kind != IngressKind::Traefik,
                "kind: on baremetal the ingress must be of the kind traefik",
            ),
            (
                kind == IngressKind::Direct && ingress.gateway.is_some(),
                "gateway: an ingress of the kind direct follows no routes, so it cannot have a Gateway",
            ),
            (
                kind == IngressKind::Direct && ingress.namespace.is_some(),
                "namespace: an ingress of the kind direct is always in the echo application's namespace",
            ),
            (
                kind != IngressKind::Own && ingress.gateway.as_ref().is_some_and(|its| its.namespace.is_some()),
                "gateway: lblab puts its Gateway in the ingress's namespace, so set the namespace on the ingress \
                 instead",
            ),
        ];
        mistakes.into_iter().find(|(is_made, _)| *is_made).map_or(Ok(()), |(_, cause)| Err(cause.to_owned()))
    }
}

impl Cluster {
    fn validate(&self) -> Result<(), String> {
        if !(1..=8).contains(&self.workers) {
            return Err("workers: must be from 1 to 8".to_owned());
        }
        if self.acme_lifetime_seconds.is_some_and(|seconds| seconds < 30) {
            return Err("acmeLifetimeSeconds: must be at least 30, or a certificate would expire before it is renewed"
                .to_owned());
        }
        if self.pod_subnet.is_some() && self.ip_family == Some(IpFamily::Ipv6) {
            return Err("podSubnet: this is an IPv4 range, and the cluster's pods have only IPv6".to_owned());
        }
        self.allowed_egress.iter().try_for_each(|range| self.validate_egress(*range))?;
        let bits_for_nodes = (self.workers + 1).next_power_of_two().ilog2() as u8;
        validate_subnet("podSubnet", self.pods(), 24 - bits_for_nodes, None)?;
        self.node_subnet.map_or(Ok(()), |subnet| validate_subnet("nodeSubnet", subnet, 24, Some(self.pods())))
    }

    fn validate_egress(&self, range: IpNet) -> Result<(), String> {
        let is_inside = |address| is_in_lab(address, &self.pod_ranges());
        if range != range.trunc() {
            Err(format!(
                "allowedEgress: {range} is an address within a range; did you mean {} or {}?",
                IpNet::from(range.addr()),
                range.trunc()
            ))
        } else if is_inside(range.network()) && is_inside(range.broadcast()) {
            Err(format!("allowedEgress: {range} never leaves the lab, because the lab uses those addresses itself"))
        } else if range.addr().is_ipv6() && !self.families().has(Family::V6) {
            Err(format!("allowedEgress: {range} is IPv6, and the nodes have no IPv6 address; set cluster.ipFamily"))
        } else {
            Ok(())
        }
    }
}

impl Vip {
    fn validate(&self, nodes: &[String]) -> Result<(), String> {
        if let Some(node) = self.priorities.keys().find(|node| !nodes.contains(node)) {
            return Err(format!("priorities: {node} cannot hold this VIP; its nodes are {}", nodes.join(", ")));
        }
        if self.priorities.values().any(|priority| !(1..=254).contains(priority)) {
            return Err("priorities: each priority must be from 1 to 254".to_owned());
        }
        if self.checks.iter().any(|check| !(-253..=253).contains(&check.weight)) {
            return Err("weight: must be from -253 to 253".to_owned());
        }
        match self.checks.iter().any(|check| check.script.trim().is_empty()) {
            true => Err("script: an empty script would always pass".to_owned()),
            false => Ok(()),
        }
    }
}

fn validate_subnet(key: &str, subnet: Ipv4Net, longest_prefix: u8, pods: Option<Ipv4Net>) -> Result<(), String> {
    let taken = [("its outside", OUTSIDE), ("its balancers", FRONTENDS), ("its Services", SERVICES)];
    if let Some((user, range)) =
        taken.into_iter().chain(pods.map(|pods| ("its pods", pods))).find(|(_, range)| overlap(subnet, *range))
    {
        return Err(format!("{key}: {subnet} overlaps {range}, which the lab uses for {user}"));
    }
    if subnet != subnet.trunc() {
        return Err(format!("{key}: {subnet} is an address within a range; did you mean {}?", subnet.trunc()));
    }
    if subnet.prefix_len() > longest_prefix {
        return Err(format!("{key}: {subnet} is too small; it must be a /{longest_prefix} or larger"));
    }
    match PRIVATE.iter().any(|range| range.contains(&subnet)) {
        true => Ok(()),
        false => {
            Err(format!("{key}: {subnet} must lie within one of {}", PRIVATE.map(|range| range.to_string()).join(", ")))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn egress_is_allowed_only_to_a_whole_range_beyond_the_lab() {
        let verdict =
            |range: &str| Cluster { allowed_egress: vec![range.parse().unwrap()], ..Cluster::default() }.validate();
        for range in ["192.0.2.7/32", "10.0.0.0/8", "0.0.0.0/0"] {
            assert_eq!(verdict(range), Ok(()));
        }
        for (range, cause) in [
            ("192.0.2.7/24", "did you mean 192.0.2.7/32 or 192.0.2.0/24?"),
            ("127.0.0.1/32", "never leaves the lab"),
            ("10.244.3.0/24", "never leaves the lab"),
            ("2001:db8:ffff::/48", "set cluster.ipFamily"),
        ] {
            assert!(verdict(range).unwrap_err().contains(cause), "{range}");
        }
    }
}
