//! The facts of one scenario in one lab, which its texts can name as `${lab.NAME}`.

use std::collections::BTreeMap;

use ipnet::Ipv4Net;
use serde_json::Value;

use crate::addresses::{GATEWAY, OUTSIDE_CLIENT, PODS, acme_server};
use crate::input::{nearest, yaml};
use crate::provider::baremetal::VipAddresses;
use crate::stand_in::image::ImageName;

#[derive(Clone, Debug)]
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    /// Those that are known before the lab starts.
    pub fn of_lab(pod_subnet: Ipv4Net) -> Self {
        let mut variables = Self(BTreeMap::new());
        variables.set("podSubnet", pod_subnet);
        variables.set("outsideClient", OUTSIDE_CLIENT);
        variables.set("publicDns", GATEWAY);
        variables.set("acmeServer", acme_server());
        variables
    }

    /// Every variable, with a value of the right shape, for where there is no lab.
    pub fn sample() -> Self {
        let mut variables = Self::of_lab(PODS);
        for (name, value) in [
            ("namespace", "scenario"),
            ("domain", "scenario.example.test"),
            ("nodeSubnet", "192.0.2.0/24"),
            ("balancerSource", "192.0.2.200"),
            ("apiVip", "192.0.2.5"),
            ("ingressVip", "192.0.2.6"),
        ] {
            variables.set(name, value);
        }
        variables.set_image("nginx", "nginx", None);
        variables.set_image("haproxy", "haproxy", None);
        // Charts refuse a version that they do not know, so this one is real.
        variables.set_image("traefik", "traefik:v3.7.1", Some("v3.7.1"));
        variables
    }

    pub fn vips(&self) -> Option<VipAddresses> {
        let address = |name: &str| self.0.get(name)?.parse().ok();
        Some(VipAddresses { api: address("apiVip")?, ingress: address("ingressVip")? })
    }

    pub fn set_vips(&mut self, vips: VipAddresses) {
        self.set("apiVip", vips.api);
        self.set("ingressVip", vips.ingress);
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
                _ if name.ends_with("Vip") && Self::sample().0.contains_key(name) => {
                    format!("${{lab.{name}}} has a value only once a baremetal topology is deployed")
                }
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
