//! What a scenario's topologies, manifests and steps have provided so far, as far as that shows without a lab.
//!
//! Lint refuses only what is sure. So nothing is ever taken away here, and whatever could provide a thing unseen makes
//! every name of that noun possible.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use serde_json::Value;

use crate::lab::topology::{IngressKind, Topology, Variables};
use crate::objects::Manifest;
use crate::objects::names::name_fits;
use crate::run::scenario::adapt;
use crate::run::steps::{Noun, kinds};
use crate::source::read_deployable;
use crate::support::json::{items, mentions};

pub struct Provided {
    variables: Variables,
    /// Hosts and certificates stand here with their full host names.
    names: BTreeSet<(Noun, String)>,
    /// Names that may work too. No message offers them.
    aliases: BTreeSet<(Noun, String)>,
    /// Any name of these may be provided.
    unknown: BTreeSet<Noun>,
    /// Files of manifests are read only if something is missing without them.
    unread: Vec<PathBuf>,
    files: HashSet<PathBuf>,
}

impl Provided {
    pub fn new() -> Self {
        let (names, aliases, unknown, unread, files) = Default::default();
        let mut provided = Self { variables: Variables::sample(), names, aliases, unknown, unread, files };
        for host in LAB_HOSTS {
            provided.allow(Noun::Host, host);
        }
        // `I request a certificate … over` makes these.
        provided.allow(Noun::Issuer, "http01");
        provided.allow(Noun::Issuer, "dns01");
        provided
    }

    pub fn add(&mut self, noun: Noun, name: &str) {
        self.names.insert((noun, self.in_full(noun, name)));
        if noun == Noun::Certificate {
            // A step's Certificate is named after its host.
            self.allow(noun, &name.replace('*', "wildcard"));
        }
    }

    pub fn allow(&mut self, noun: Noun, name: &str) {
        self.aliases.insert((noun, self.in_full(noun, name)));
    }

    pub fn allow_any(&mut self, nouns: &[Noun]) {
        self.unknown.extend(nouns);
    }

    pub fn add_topology(&mut self, written: &Topology) {
        let topology = written.completed();
        if topology.repository.is_some() {
            self.allow_any(&[Noun::Release, Noun::Ingress]);
        }
        // cert-manager's chart takes any objects in its values.
        if topology.repository.is_some()
            || !topology.charts.is_empty()
            || !topology.cluster.cert_manager.values.is_empty()
        {
            self.allow_any(&OF_PROGRAMS);
        }
        topology.manifests.iter().for_each(|path| self.add_file(path.clone()));
        topology.charts.iter().for_each(|chart| self.add(Noun::Release, &chart.release));
        for name in topology.machines.keys() {
            self.add(Noun::Machine, name);
            self.allow(Noun::Host, name);
        }
        for name in topology.ingresses().map(|ingress| &ingress.name).chain(topology.frontends.keys()) {
            self.add(Noun::Balancer, name);
        }
        let follows_routes = topology.ingresses().all(|ingress| {
            matches!(ingress.kind, IngressKind::Nginx | IngressKind::Traefik) && ingress.traefik_args.is_empty()
        });
        if !follows_routes || !topology.frontends.is_empty() {
            self.allow_any(&[Noun::Host]);
        }
        let unnamed = [
            (Noun::Ingress, topology.ingress.is_some()),
            (Noun::Balancer, topology.ingress.is_some() || topology.frontends.len() == 1),
            (Noun::Baremetal, topology.baremetal.is_some()),
            (Noun::Shipment, topology.shipment.is_some()),
        ];
        unnamed.into_iter().filter(|(_, is_there)| *is_there).for_each(|(noun, _)| self.allow(noun, ""));
        if topology.baremetal.is_some() {
            self.allow(Noun::Host, "api");
        }
    }

    pub fn add_file(&mut self, path: PathBuf) {
        if self.files.insert(path.clone()) {
            self.unread.push(path);
        }
    }

    /// `None` stands for objects that could not be read.
    pub fn add_objects(&mut self, manifests: Option<Vec<Manifest>>) {
        match manifests.and_then(|manifests| adapt::expand(manifests, &self.variables).ok()) {
            Some(manifests) => manifests.iter().for_each(|manifest| self.add_object(manifest)),
            None => self.allow_any(&OF_PROGRAMS),
        }
    }

    pub fn may_have(&mut self, noun: Noun, name: &str) -> bool {
        while !self.has(noun, name) {
            let Some(path) = self.unread.pop() else { return false };
            self.add_objects(read_deployable(&path).ok());
        }
        true
    }

    /// As a step would write them.
    pub fn names(&self, noun: Noun) -> Vec<&str> {
        let domain = format!(".{}", self.variables.domain());
        let of_noun = self.names.range((noun, String::new())..).take_while(|(its, _)| *its == noun);
        of_noun.map(|(_, name)| name.strip_suffix(&domain).unwrap_or(name)).collect()
    }

    fn has(&self, noun: Noun, name: &str) -> bool {
        let is_listed = |name: String| {
            let entry = (noun, name);
            self.names.contains(&entry) || self.aliases.contains(&entry)
        };
        let name = self.in_full(noun, name);
        let wildcards = || name.match_indices('.').map(|(at, _)| format!("*{}", &name[at..]));
        match noun {
            Noun::Balancer if name.is_empty() => is_listed(name),
            _ if self.unknown.contains(&noun) || is_listed(name.clone()) => true,
            Noun::Kind => kinds::is_built_in(&name),
            Noun::Balancer => self.names(noun).iter().any(|pattern| name_fits(pattern, &name)),
            Noun::Host => wildcards().any(is_listed),
            // The Challenge of a wildcard is for the name below the star.
            Noun::Certificate => wildcards().chain([format!("*.{name}")]).any(is_listed),
            _ => false,
        }
    }

    fn add_object(&mut self, manifest: &Manifest) {
        let (kind, object) = (manifest.kind(), &manifest.object);
        if may_run_an_operator(manifest) {
            self.allow_any(&OF_PROGRAMS);
        }
        if kind == "Certificate" || kind == "Order" || kind == "Challenge" || adapt::asks_for_a_certificate(manifest) {
            self.add_hosts(Noun::Certificate, manifest);
        }
        match kind {
            "Issuer" => self.add(Noun::Issuer, manifest.name()),
            // A Certificate whose Secret is there already may be ready with no issuer.
            "Secret" | "Certificate" => self.allow_any(&[Noun::Issuer]),
            "Service" if mentions(&object["spec"]["type"], "LoadBalancer") => {
                self.add(Noun::Balancer, manifest.name());
                self.allow_any(&[Noun::Host]);
            }
            "Ingress" | "HTTPRoute" | "GRPCRoute" | "TLSRoute" if serves_any_host(manifest) => {
                self.allow_any(&[Noun::Host])
            }
            "Ingress" | "HTTPRoute" | "GRPCRoute" | "TLSRoute" => self.add_hosts(Noun::Host, manifest),
            _ => {}
        }
    }

    /// An object's name, its Secret's name and its annotations can stand for a host too, so all of its texts count.
    fn add_hosts(&mut self, noun: Noun, manifest: &Manifest) {
        adapt::hosts(manifest).iter().for_each(|host| self.add(noun, host));
        let mut rest = vec![&manifest.object];
        while let Some(value) = rest.pop() {
            match value {
                Value::String(text) => text.split([',', ' ']).for_each(|name| self.allow(noun, name)),
                Value::Array(items) => rest.extend(items),
                Value::Object(fields) => rest.extend(fields.values()),
                _ => {}
            }
        }
    }

    fn in_full(&self, noun: Noun, name: &str) -> String {
        let name = self.variables.expand(name).unwrap_or_else(|_| name.to_owned());
        if matches!(noun, Noun::Host | Noun::Certificate) { self.variables.host(&name) } else { name }
    }
}

/// A pod can make objects only with an account's rights or a node's files. A custom kind has a controller somewhere.
fn may_run_an_operator(manifest: &Manifest) -> bool {
    let kind = manifest.kind();
    !kinds::is_built_in(kind)
        || kind.ends_with("RoleBinding")
        || kind.starts_with("Mutating")
        || ["CustomResourceDefinition", "APIService"].contains(&kind)
        || ["serviceAccount", "hostPath", "hostNetwork"].iter().any(|key| mentions(&manifest.object["spec"], key))
}

fn serves_any_host(route: &Manifest) -> bool {
    let spec = &route.object["spec"];
    adapt::hosts(route).is_empty()
        || !spec["defaultBackend"].is_null()
        || (route.kind() == "Ingress"
            && items(&spec["rules"]).any(|rule| rule["host"].as_str().is_none_or(str::is_empty)))
}

/// What a chart or an operator can make.
pub const OF_PROGRAMS: [Noun; 5] = [Noun::Kind, Noun::Certificate, Noun::Issuer, Noun::Balancer, Noun::Host];
/// The route by which lblab's ingress starts, and the lab's servers.
const LAB_HOSTS: [&str; 3] = ["lblab-ready", "vault", "ns"];
