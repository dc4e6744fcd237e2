//! The facts of one scenario in one lab, which its texts can name as `${lab.NAME}`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::input::{nearest, yaml};

#[derive(Clone, Debug)]
pub struct Variables(BTreeMap<&'static str, String>);

impl Variables {
    /// Every variable, with a value of the right shape. A lab replaces the values.
    pub fn sample() -> Self {
        let samples = [
            ("namespace", "scenario"),
            ("domain", "scenario.example.test"),
            ("nodeSubnet", "192.0.2.0/24"),
            ("podSubnet", "10.244.0.0/16"),
            ("balancerSource", "192.0.2.200"),
            ("outsideClient", "198.51.100.2"),
            ("publicDns", "198.51.100.1"),
            ("acmeServer", "https://198.51.100.3:14000/dir"),
            ("apiVip", "192.0.2.5"),
            ("ingressVip", "192.0.2.6"),
            ("image.nginx", "nginx"),
            ("image.traefik", "traefik"),
            ("image.haproxy", "haproxy"),
        ];
        Self(samples.into_iter().map(|(name, value)| (name, value.to_owned())).collect())
    }

    pub fn set(&mut self, name: &'static str, value: impl ToString) {
        self.0.insert(name, value.to_string());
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
            expanded += self.0.get(name).ok_or_else(|| match nearest(name, self.0.keys().copied()) {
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
