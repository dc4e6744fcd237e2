//! What asks cert-manager for a certificate, and which of an issuer's solvers would prove its names.

use std::cmp::Reverse;

use super::cert_manager::{IssuerKind, Solver};
use super::object::{Body, Object};
use super::parsed::{Metadata, entries};

/// A Certificate, or an object with the annotation from which cert-manager makes one.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub object: &'a Object,
    metadata: &'a Metadata,
    /// `None` for cert-manager's default issuer, and for an issuer of another program.
    pub issuer: Option<NamedIssuer<'a>>,
}

#[derive(Clone, Copy)]
pub struct NamedIssuer<'a> {
    pub kind: IssuerKind,
    /// `None` for a ClusterIssuer, and where the request's own namespace is not written.
    pub namespace: Option<&'a str>,
    pub name: &'a str,
    /// Where the request names it.
    pub path: &'static [&'static str],
}

impl<'a> Request<'a> {
    pub fn of(object: &'a Object) -> Option<Self> {
        let named = |kind: Option<IssuerKind>, name: &'a str, path: &'static [&'static str]| {
            let namespace = object.namespace().filter(|_| kind == Some(IssuerKind::Issuer));
            Some(NamedIssuer { kind: kind?, namespace, name, path })
        };
        let metadata = match &object.body {
            Body::Certificate(certificate) => {
                let reference = &certificate.spec.issuer_ref;
                let issuer = named(reference.kind(), &reference.name, &["spec", "issuerRef", "name"]);
                return Some(Self { object, metadata: &certificate.metadata, issuer });
            }
            Body::Ingress(ingress) => &ingress.metadata,
            Body::Gateway(gateway) | Body::ListenerSet(gateway) => &gateway.metadata,
            _ => return None,
        };
        let issuer = if let Some(name) = metadata.annotation(CLUSTER_ISSUER) {
            named(Some(IssuerKind::ClusterIssuer), name, &["metadata", "annotations", CLUSTER_ISSUER])
        } else if let Some(name) = metadata.annotation(ISSUER) {
            let [kind, group] = ["cert-manager.io/issuer-kind", "cert-manager.io/issuer-group"]
                .map(|key| metadata.annotation(key).unwrap_or_default());
            named(IssuerKind::named(kind, group), name, &["metadata", "annotations", ISSUER])
        } else {
            metadata.annotation("kubernetes.io/tls-acme").filter(|value| *value != "false")?;
            None
        };
        Some(Self { object, metadata, issuer })
    }

    pub fn hosts(&self) -> Vec<&'a str> {
        match &self.object.body {
            Body::Certificate(certificate) => certificate.spec.dns_names.iter().map(String::as_str).collect(),
            Body::Ingress(ingress) => ingress.tls_hosts().collect(),
            Body::Gateway(gateway) | Body::ListenerSet(gateway) => {
                gateway.listeners().filter(|one| one.tls.is_some()).filter_map(|one| one.hostname.as_deref()).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The group and the kind of an issuer of another program than cert-manager.
    pub fn foreign_issuer(&self) -> Option<(&'a str, &'a str)> {
        let annotation = |key: &str| self.metadata.annotation(key).unwrap_or_default();
        let named = match &self.object.body {
            Body::Certificate(it) => (it.spec.issuer_ref.group.as_str(), it.spec.issuer_ref.kind.as_str()),
            _ => (annotation("cert-manager.io/issuer-group"), annotation("cert-manager.io/issuer-kind")),
        };
        (self.issuer.is_none() && !self.asks_for_the_default()).then_some(named)
    }

    /// Whether it names no issuer, and so gets the one that cert-manager's flags name.
    pub fn asks_for_the_default(&self) -> bool {
        let names_one = [ISSUER, CLUSTER_ISSUER].iter().any(|key| self.metadata.annotation(key).is_some());
        !names_one && !matches!(self.object.body, Body::Certificate(_))
    }

    /// Whether it chooses the solver's Ingress or route itself.
    pub fn overrides_solver(&self) -> bool {
        // cert-manager reads other annotations on a Certificate than on a route.
        let starts: &[&str] = match self.object.body {
            Body::Certificate(_) => &["override-", "parentref"],
            _ => &["edit-in-place", "ingress-", "parentref"],
        };
        let overrides = |key: &str| {
            key.strip_prefix("acme.cert-manager.io/http01-")
                .is_some_and(|rest| starts.iter().any(|one| rest.starts_with(one)))
        };
        entries(&self.metadata.annotations).any(|(key, value)| overrides(key) && value != "false")
    }

    /// The position of the most specific solver whose selector takes the host, as cert-manager chooses it.
    pub fn solver_for(&self, host: &str, solvers: &[Solver]) -> Option<usize> {
        let rank = |solver: &Solver| {
            let selector = &solver.selector;
            let is_named = selector.dns_names.iter().any(|name| name == host);
            let is_within = |zone: &&String| host == *zone || host.ends_with(&format!(".{zone}"));
            let zone = selector.dns_zones.iter().filter(is_within).map(String::len).max();
            let fits = (is_named || selector.dns_names.is_empty())
                && (zone.is_some() || selector.dns_zones.is_empty())
                && self.metadata.has_labels(entries(&selector.match_labels))
                && !(host.starts_with("*.") && solver.dns01.is_none());
            fits.then_some((is_named, zone, selector.match_labels.len()))
        };
        let ranked = solvers.iter().enumerate().filter_map(|(at, solver)| Some((rank(solver)?, Reverse(at))));
        ranked.max().map(|(_, first)| first.0)
    }
}

const ISSUER: &str = "cert-manager.io/issuer";
const CLUSTER_ISSUER: &str = "cert-manager.io/cluster-issuer";
