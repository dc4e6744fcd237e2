//! The facts of one scenario in one lab, which its texts can name as `${lab.NAME}`.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde_json::Value;

use super::Cluster;
use crate::cloud::stand_in::image::ImageName;
use crate::net::addresses::{Family, GATEWAY, OUTSIDE_CLIENT, PODS_V6, acme_server, last_byte};
use crate::provider::baremetal::VipAddresses;
use crate::support::{nearest, yaml};

#[derive(Clone, Debug)]
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    /// Those that are known before the lab starts.
    pub fn of_lab(cluster: &Cluster) -> Self {
        let (mut variables, family) = (Self(BTreeMap::new()), cluster.families().primary());
        variables.set("podSubnet", cluster.pod_ranges()[0]);
        variables.set("podSubnetIPv6", PODS_V6);
        variables.set("outsideClient", family.twin(OUTSIDE_CLIENT));
        variables.set("outsideClientIPv6", Family::V6.twin(OUTSIDE_CLIENT));
        variables.set("publicDns", family.twin(GATEWAY));
        variables.set("acmeServer", acme_server(family));
        variables
    }

    /// Every variable, with a value of the right shape, for where there is no lab.
    pub fn sample() -> Self {
        let mut variables = Self::of_lab(&Cluster::default());
        for (name, value) in [
            ("name", "lblab"),
            ("namespace", "scenario"),
            ("domain", "scenario.example.test"),
            ("nodeSubnet", "192.0.2.0/24"),
            ("balancerSource", "192.0.2.200"),
            ("apiVip", "192.0.2.5"),
            ("ingressVip", "192.0.2.6"),
            ("ingressHealth", "127.1.0.6:1936"),
            ("layer2Pool", "192.0.2.235-192.0.2.254"),
            ("nodeSubnetIPv6", "2001:db8:2::/64"),
            ("apiVipIPv6", "2001:db8:2::5"),
            ("ingressVipIPv6", "2001:db8:2::6"),
            ("layer2PoolIPv6", "2001:db8:2::ff00/120"),
        ] {
            variables.set(name, value);
        }
        variables.set_image("nginx", "nginx", None);
        variables.set_image("haproxy", "haproxy", None);
        variables.set_image("haproxytech", "haproxytech/kubernetes-ingress", None);
        // Charts refuse a version that they do not know, so this one is real.
        variables.set_image("traefik", "traefik:v3.7.1", Some("v3.7.1"));
        variables
    }

    /// The samples, with the ranges that this cluster asks for and the namespace that `kubectl` would use.
    pub fn without_a_lab(cluster: &Cluster) -> Self {
        let mut variables = Self::sample();
        variables.0.extend(Self::of_lab(cluster).0);
        variables.set("namespace", "default");
        if let Some(subnet) = cluster.node_subnet {
            variables.set("nodeSubnet", subnet);
            variables.set("balancerSource", subnet.hosts().nth(1).unwrap_or(subnet.addr()));
        }
        variables
    }

    pub fn vips(&self) -> Option<VipAddresses> {
        let addresses = |name: &str| {
            let first: IpAddr = self.0.get(name)?.parse().ok()?;
            let second = self.0.get(&format!("{name}IPv6")).and_then(|written| written.parse().ok());
            Some([first].into_iter().chain(second.filter(|second| *second != first)).collect())
        };
        Some(VipAddresses { api: addresses("apiVip")?, ingress: addresses("ingressVip")? })
    }

    pub fn set_vips(&mut self, vips: &VipAddresses) {
        for (name, addresses) in [("apiVip", &vips.api), ("ingressVip", &vips.ingress)] {
            self.set(name, addresses[0]);
            addresses.iter().filter(|one| one.is_ipv6()).for_each(|one| self.set(&format!("{name}IPv6"), one));
        }
        // Scenarios share nodes, so each has a loopback address of its own there.
        self.set("ingressHealth", format!("127.1.0.{}:1936", last_byte(vips.ingress[0])));
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.0.insert(name.to_owned(), value.to_string());
    }

    /// Whole, and in the parts that charts ask for.
    pub fn set_image(&mut self, program: &str, image: &str, version: Option<&str>) {
        let name = ImageName::parse(image);
        self.set(&format!("image.{program}"), image);
        self.set(&format!("image.{program}.registry"), name.registry);
        self.set(&format!("image.{program}.repository"), name.repository);
        self.set(&format!("image.{program}.tag"), name.tag.as_deref().unwrap_or("latest"));
        if let Some(version) = version {
            self.set(&format!("image.{program}.version"), version);
        }
    }

    pub fn namespace(&self) -> &str {
        &self.0["namespace"]
    }

    pub fn domain(&self) -> &str {
        &self.0["domain"]
    }

    /// A name without a dot is one of the scenario's own. Any other is taken as it stands.
    pub fn host(&self, name: &str) -> String {
        if name.contains(['.', ':']) {
            name.to_lowercase()
        } else {
            format!("{}.{}", name.to_lowercase(), self.0["domain"])
        }
    }

    pub fn owns_host(&self, host: &str) -> bool {
        host.strip_suffix(&self.0["domain"]).is_some_and(|label| label.ends_with('.'))
    }

    pub fn expand(&self, text: &str) -> Result<String, String> {
        let mut pieces = text.split("${lab.");
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (name, rest) = piece.split_once('}').ok_or("a `${lab.` has no closing brace")?;
            expanded += self.0.get(name).ok_or_else(|| match nearest(name, self.0.keys().map(String::as_str)) {
                _ if let Some(when) = when_set(name) => format!("${{lab.{name}}} has a value only {when}"),
                Some(meant) => format!("there is no variable ${{lab.{name}}}; did you mean ${{lab.{meant}}}?"),
                None => format!("there is no variable ${{lab.{name}}}"),
            })?;
            expanded += rest;
        }
        Ok(expanded)
    }

    pub fn expand_within(&self, value: &mut Value) -> Result<(), String> {
        yaml::rewrite_strings(value, &mut |text| self.expand(text))
    }
}

/// For the variables that not every scenario has.
fn when_set(name: &str) -> Option<&'static str> {
    Some(match name {
        "apiVip" | "ingressVip" | "ingressHealth" => "once a baremetal topology is deployed",
        "apiVipIPv6" | "ingressVipIPv6" => "once a baremetal topology with IPv6 is deployed",
        "nodeSubnetIPv6" | "layer2PoolIPv6" => "in a cluster with IPv6",
        _ => return None,
    })
}
