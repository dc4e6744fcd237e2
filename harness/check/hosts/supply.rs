//! The certificates that cert-manager keeps in Secrets, by Secret and by name.

use std::collections::{HashMap, HashSet};

use crate::objects::names::name_covers;
use crate::objects::{Index, Object, Request, may_be_one_namespace};

/// One certificate.
pub struct Supply<'a> {
    /// What a person has written: the Certificate, or the object with an annotation.
    pub request: Request<'a>,
    /// `None` where cert-manager is yet to make it from an annotation.
    pub certificate: Option<&'a Object>,
    pub secret: &'a str,
    pub names: Vec<&'a str>,
}

#[derive(Default)]
pub struct Supplies<'a> {
    pub all: Vec<Supply<'a>>,
    by_secret: HashMap<(Option<&'a str>, &'a str), Vec<usize>>,
    by_secret_alone: HashMap<&'a str, Vec<usize>>,
    by_name: HashMap<String, Vec<usize>>,
    /// The names of the Secrets that routes and listeners ask for.
    pub used: HashSet<&'a str>,
}

impl<'a> Supply<'a> {
    /// The Certificate if there is one.
    pub fn object(&self) -> &'a Object {
        self.certificate.unwrap_or(self.request.object)
    }

    pub fn name_for(&self, host: &str) -> Option<&'a str> {
        self.names.iter().copied().filter(|name| name_covers(name, host)).min_by_key(|name| name.starts_with('*'))
    }
}

impl<'a> Supplies<'a> {
    pub fn of(index: &Index<'a>) -> Self {
        let mut supplies = Self::default();
        for object in index.objects("Certificate").iter().copied() {
            let Some((certificate, own)) = object.certificate().zip(Request::of(object)) else { continue };
            let (request, spec) = (index.maker_of(object).unwrap_or(own), &certificate.spec);
            supplies.add(Supply { request, certificate: Some(object), secret: &spec.secret_name, names: own.hosts() });
        }
        for object in ["Ingress", "Gateway", "ListenerSet"].iter().flat_map(|kind| index.objects(kind)).copied() {
            let secrets = secrets_of(object);
            supplies.used.extend(secrets.iter().map(|(secret, _)| *secret));
            // cert-manager names its Certificate after the Secret, and leaves one alone that exists.
            let unmade = secrets.into_iter().filter(|(secret, names)| {
                !names.is_empty() && index.find("Certificate", object.namespace(), secret).is_none()
            });
            let Some(request) = Request::of(object) else { continue };
            unmade.for_each(|(secret, names)| supplies.add(Supply { request, certificate: None, secret, names }));
        }
        supplies.used.extend(index.all("IngressRoute").filter_map(|route| route.text("/spec/tls/secretName")));
        supplies
    }

    /// The positions of those that write the Secret. One without a namespace may be in any.
    pub fn writing(&self, namespace: Option<&str>, secret: &str) -> Vec<usize> {
        let by_secret: &HashMap<(Option<&str>, &str), Vec<usize>> = &self.by_secret;
        let own = by_secret.get(&(namespace, secret)).or(by_secret.get(&(None, secret)));
        own.or(self.by_secret_alone.get(secret).filter(|_| namespace.is_none()))
            .into_iter()
            .flatten()
            .copied()
            .take(MOST)
            .collect()
    }

    /// The positions of those that are valid for the host, with the ones near the namespace first.
    pub fn covering(&self, host: &str, namespace: Option<&str>) -> Vec<usize> {
        let wildcard = host.split_once('.').map(|(_, parent)| format!("*.{parent}")).unwrap_or_default();
        let mut found: Vec<usize> =
            [host, &wildcard].iter().filter_map(|name| self.by_name.get(*name)).flatten().copied().take(MOST).collect();
        found.sort_by_key(|at| !may_be_one_namespace(self.all[*at].object().namespace(), namespace));
        found
    }

    fn add(&mut self, supply: Supply<'a>) {
        let at = self.all.len();
        self.by_secret.entry((supply.object().namespace(), supply.secret)).or_default().push(at);
        self.by_secret_alone.entry(supply.secret).or_default().push(at);
        supply.names.iter().for_each(|name| self.by_name.entry(name.to_lowercase()).or_default().push(at));
        self.all.push(supply);
    }
}

/// Each Secret of an Ingress object or a Gateway, with the hosts that it is for.
fn secrets_of(object: &Object) -> Vec<(&str, Vec<&str>)> {
    let mut secrets: Vec<(&str, Vec<&str>)> = Vec::new();
    for entry in object.ingress().into_iter().flat_map(|ingress| ingress.spec.tls.iter().flatten()) {
        let hosts = entry.hosts.iter().flatten().map(String::as_str).collect();
        secrets.extend(entry.secret_name.as_deref().map(|secret| (secret, hosts)));
    }
    for listener in object.with_listeners().into_iter().flat_map(|gateway| gateway.listeners()) {
        for secret in listener.tls.iter().flat_map(|tls| &tls.certificate_refs) {
            // cert-manager skips a Secret in another namespace.
            let is_near = may_be_one_namespace(secret.namespace.as_deref(), object.namespace());
            let host = listener.hostname.as_deref().filter(|_| is_near);
            match secrets.iter_mut().find(|(name, _)| *name == secret.name) {
                Some((_, hosts)) => hosts.extend(host),
                None => secrets.push((&secret.name, Vec::from_iter(host))),
            }
        }
    }
    secrets
}

/// Keeps the time for a large input from growing with its square.
const MOST: usize = 50;
