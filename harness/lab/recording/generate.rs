//! Draws Services and edits of them. The same seed gives the same ones.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::format::Setup;
use super::values::{self, Scope};
use crate::provider::{Provider, environment as variable};

/// A Service as its author wants it.
#[derive(Clone, Debug, PartialEq)]
pub struct Draft {
    /// Without the provider's prefix.
    pub annotations: BTreeMap<String, String>,
    pub spec: Value,
}

/// The settings that a batch's controller runs with. They come round in turn.
pub fn setup(scope: &Scope, batch: usize) -> Setup {
    let variables: &[(&str, &str)] = match (scope.provider, batch % 5) {
        (Provider::Digitalocean, 1) => &[(variable::DEFAULT_TYPE, "REGIONAL")],
        (Provider::Hetzner, 1) => &[
            (variable::USES_PROXY, "true"),
            (variable::CHECK_INTERVAL, "20s"),
            (variable::CHECK_TIMEOUT, "4s"),
            (variable::CHECK_RETRIES, "2"),
            (variable::ALGORITHM, "least_connections"),
            (variable::TYPE, "lb21"),
            (variable::DISABLE_IPV6, "true"),
        ],
        (Provider::Hetzner, 3) if batch % 10 == 3 => &[(variable::NETWORK, ""), (variable::NETWORK_ZONE, "eu-central")],
        (Provider::Hetzner, 3) => &[(variable::LOCATION, "")],
        (Provider::Hetzner, 4) if batch % 10 == 4 => {
            &[(variable::USE_PRIVATE_IP, "true"), (variable::DISABLE_PUBLIC_NETWORK, "true")]
        }
        (Provider::Hetzner, 4) => &[(variable::DISABLE_PRIVATE_INGRESS, "true")],
        _ => &[],
    };
    let mut setup = Setup { shared_probe: scope.provider == Provider::Azure && batch % 5 == 1, ..Setup::default() };
    variables.iter().for_each(|(name, value)| setup.env.set(name, value).expect("they are constants"));
    setup
}

/// A new Service, and then up to two edits of it.
pub fn drafts(scope: &Scope, rng: &mut Rng) -> Vec<Draft> {
    let policy = pick(rng, &["Cluster", "Cluster", "Local"]);
    let spec = json!({"type": "LoadBalancer", "ports": ports(rng), "externalTrafficPolicy": policy});
    let mut draft = Draft { annotations: BTreeMap::new(), spec };
    if rng.u8(..25) == 0 && scope.is_whole {
        draft.spec["allocateLoadBalancerNodePorts"] = false.into();
    }
    for _ in 0..pick(rng, &[0, 1, 1, 2]) {
        draft.add_theme(scope, rng);
    }
    for _ in 0..rng.u8(..4) {
        draft.annotate(scope, pick(rng, &scope.names), rng);
    }
    if rng.u8(..3) == 0 {
        draft.change_spec(scope, rng);
    }
    let mut drafts = vec![draft.clone()];
    for _ in 0..pick(rng, &[0, 0, 1, 1, 2]) {
        draft.edit(scope, rng);
        drafts.push(draft.clone());
    }
    drafts.dedup();
    drafts
}

impl Draft {
    fn edit(&mut self, scope: &Scope, rng: &mut Rng) {
        let present = rng.choice(self.annotations.keys()).cloned();
        match (rng.u8(..6), present) {
            (0 | 1, Some(name)) => drop(self.annotations.remove(&name)),
            (2, Some(name)) if values::of(scope.provider, &name).is_some() => self.annotate(scope, &name, rng),
            (3, _) => self.change_spec(scope, rng),
            (4, _) => self.add_theme(scope, rng),
            _ => self.annotate(scope, pick(rng, &scope.names), rng),
        }
    }

    fn add_theme(&mut self, scope: &Scope, rng: &mut Rng) {
        for part in pick(rng, scope.themes).split(' ') {
            match part.split_once('=') {
                Some((name, value)) => drop(self.annotations.insert(name.to_owned(), value.to_owned())),
                None if rng.u8(..5) > 0 => self.annotate(scope, part, rng),
                None => {}
            }
        }
    }

    fn annotate(&mut self, scope: &Scope, name: &str, rng: &mut Rng) {
        let values = values::of(scope.provider, name).expect("a test holds the table to the vocabulary");
        let choices = match rng.u8(..20) {
            0 => "",
            1..4 => values.odd,
            _ => values.sound,
        };
        let name = name.replace("{N}", pick(rng, &["80", "80", "80", "443", "8080"]));
        self.annotations.insert(name, pick(rng, &choices.split('|').collect::<Vec<_>>()).to_owned());
    }

    fn change_spec(&mut self, scope: &Scope, rng: &mut Rng) {
        let ranges: [&[&str]; 5] =
            [&[], &["198.51.100.0/24"], &["192.0.2.0/24", "198.51.100.7/32"], &["198.51.100.7/24"], &["2001:db8::/32"]];
        let (field, value) = match rng.u8(..if scope.is_whole { 6 } else { 2 }) {
            0 => ("ports", ports(rng)),
            1 => ("externalTrafficPolicy", pick(rng, &["Cluster", "Local"]).into()),
            2 => ("sessionAffinity", pick(rng, &["ClientIP", "None"]).into()),
            _ => ("loadBalancerSourceRanges", json!(pick(rng, &ranges))),
        };
        self.spec[field] = value;
    }
}

fn ports(rng: &mut Rng) -> Value {
    let usual = ["80 443", "80", "443", "443 80", "80 443 8080 8443"];
    let rare = ["80 443 443/UDP", "53/UDP 53", "53/UDP", "80 9000/SCTP", "80 443 22 25 8080 8443"];
    let listed = if rng.u8(..5) == 0 { pick(rng, &rare) } else { pick(rng, &usual) };
    let has_app_protocols = rng.u8(..4) == 0;
    let port = |text: &str| {
        let (number, protocol) = text.split_once('/').unwrap_or((text, "TCP"));
        let name = match text {
            "80" => "http".to_owned(),
            "443" => "https".to_owned(),
            _ => format!("{}-{number}", protocol.to_lowercase()),
        };
        let app_protocol = has_app_protocols.then(|| name.clone());
        json!({"name": name, "port": number.parse::<u16>().ok(), "protocol": protocol, "appProtocol": app_protocol})
    };
    listed.split(' ').map(port).collect()
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
