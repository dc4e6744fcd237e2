//! What asks cert-manager for a certificate, and which of an issuer's solvers would prove its names.

use serde_json::Value;

use super::index::{Index, has_labels};
use crate::objects::Manifest;
use crate::support::json::{items, pairs, strings};

/// A Certificate, or an object with the annotation from which cert-manager makes one.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub object: &'a Manifest,
    /// `Issuer` or `ClusterIssuer`.
    pub kind: &'a str,
    pub name: &'a str,
    /// Where the issuer is named.
    pub path: &'static [&'static str],
}

impl<'a> Request<'a> {
    pub fn all(index: &Index<'a>) -> impl Iterator<Item = Self> {
        ["Certificate", "Ingress", "Gateway", "ListenerSet"]
            .into_iter()
            .flat_map(|kind| index.all(kind))
            .filter_map(Self::of)
    }

    /// `None` too for an issuer of another program than cert-manager.
    pub fn of(object: &'a Manifest) -> Option<Self> {
        let (kind, group, path): (_, _, &'static [&'static str]) = match object.kind() {
            "Certificate" => (
                object.text("/spec/issuerRef/kind"),
                object.text("/spec/issuerRef/group"),
                &["spec", "issuerRef", "name"],
            ),
            _ if object.annotation(CLUSTER_ISSUER).is_some() => {
                (Some("ClusterIssuer"), None, &["metadata", "annotations", CLUSTER_ISSUER])
            }
            _ => (
                object.annotation("cert-manager.io/issuer-kind"),
                object.annotation("cert-manager.io/issuer-group"),
                &["metadata", "annotations", "cert-manager.io/issuer"],
            ),
        };
        let (kind, name) = (kind.unwrap_or("Issuer"), object.at(path)?.as_str()?);
        let is_own =
            ["Issuer", "ClusterIssuer"].contains(&kind) && matches!(group, None | Some("" | "cert-manager.io"));
        is_own.then_some(Self { object, kind, name, path })
    }

    pub fn hosts(&self) -> Vec<&'a str> {
        let spec = &self.object.object["spec"];
        match self.object.kind() {
            "Certificate" => strings(&spec["dnsNames"]).collect(),
            "Ingress" => items(&spec["tls"]).flat_map(|tls| strings(&tls["hosts"])).collect(),
            _ => items(&spec["listeners"])
                .filter(|one| one["tls"].is_object())
                .filter_map(|one| one["hostname"].as_str())
                .collect(),
        }
    }

    /// Whether it chooses the solver's Ingress or route itself.
    pub fn overrides_solver(&self) -> bool {
        let overrides =
            |(key, value): (&str, &str)| key.starts_with("acme.cert-manager.io/http01-") && value != "false";
        pairs(&self.object.object["metadata"]["annotations"]).any(overrides)
    }

    /// The position of the most specific solver whose selector takes the host, as cert-manager chooses it.
    pub fn solver_for(&self, host: &str, solvers: &Value) -> Option<usize> {
        let rank = |solver: &Value| {
            let selector = &solver["selector"];
            let is_named = strings(&selector["dnsNames"]).any(|name| name == host);
            let is_within = |zone: &&str| host == *zone || host.ends_with(&format!(".{zone}"));
            let zone = strings(&selector["dnsZones"]).filter(is_within).map(str::len).max();
            let fits = (is_named || selector["dnsNames"][0].is_null())
                && (zone.is_some() || selector["dnsZones"][0].is_null())
                && has_labels(&self.object.object["metadata"]["labels"], &selector["matchLabels"])
                && !(host.starts_with("*.") && solver["dns01"].is_null());
            fits.then(|| (is_named, zone, pairs(&selector["matchLabels"]).count()))
        };
        let ranked = items(solvers).enumerate().filter_map(|(at, solver)| Some((rank(solver)?, std::cmp::Reverse(at))));
        ranked.max().map(|(_, first)| first.0)
    }
}

const CLUSTER_ISSUER: &str = "cert-manager.io/cluster-issuer";
