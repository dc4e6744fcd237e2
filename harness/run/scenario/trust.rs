//! The roots that a scenario's clients trust, for each host.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use time::OffsetDateTime;

use super::cluster::ClusterScenario;
use crate::cloud::stand_in::lets_encrypt;
use crate::lab::kubernetes::unless_gone;
use crate::net::pki::{Certificate, Chain, trust};
use crate::objects::reference::Reference;
use crate::objects::resources::{self, Known};
use crate::support::json::text;

#[derive(Default)]
pub struct Trust {
    /// A step has turned verifying off.
    pub is_off: bool,
    /// A step has said that no other root is trusted.
    pub only_root: Option<Certificate>,
    /// Those of the lab's ACME servers, which stand for the roots that every client has.
    public: Vec<Certificate>,
    /// By steps and machines.
    supplied: Vec<Certificate>,
    /// Every root that cert-manager has written beside a certificate so far.
    issued: Vec<IssuedRoot>,
    /// The names that Certificates ask for now, each with the Secrets of those Certificates.
    requested: BTreeMap<String, BTreeSet<String>>,
    /// Where each leaf came from that cert-manager has written so far.
    origins: BTreeMap<Vec<u8>, Origin>,
    /// The Secrets whose issuer names Let's Encrypt's staging directory now.
    from_staging: BTreeSet<String>,
}

/// Which roots count, unless a step has named the only one.
#[derive(Clone, Copy, PartialEq)]
pub enum Roots {
    All,
    Public,
    /// Any certificate is taken.
    Unverified,
}

enum Origin {
    Staging { secret: String },
    Other,
}

struct IssuedRoot {
    secret: String,
    leaf: Certificate,
    root: Certificate,
}

/// What a lab's cert-manager and ACME servers say about roots.
pub(super) struct Issuance {
    public: Vec<Certificate>,
    secrets: Vec<Secret>,
    certificates: Vec<resources::Certificate>,
    /// The names of the Secrets whose issuer names Let's Encrypt's staging directory.
    from_staging: BTreeSet<String>,
}

impl Trust {
    /// Trusts the self-signed certificates of a chain, for every host.
    pub fn supply(&mut self, chain_pem: &str) {
        for root in roots_in(chain_pem.as_bytes()) {
            if self.supplied.iter().all(|known| known.der != root.der) {
                self.supplied.push(root);
            }
        }
    }

    /// An error says why a client would have refused the chain at that time.
    pub fn verify(&self, host: &str, chain_pem: &str, at_ms: u64, roots: Roots) -> Result<()> {
        if self.is_off || roots == Roots::Unverified {
            return Ok(());
        }
        let at = OffsetDateTime::UNIX_EPOCH + Duration::from_secs(at_ms / 1000);
        let chain = Chain::parse(chain_pem.as_bytes())?;
        if let Some(Origin::Staging { secret }) =
            self.origins.get(&chain.leaf().der).filter(|_| self.only_root.is_none())
        {
            let is_of_hosts_issuer = roots == Roots::All && self.from_staging.contains(secret);
            ensure!(
                is_of_hosts_issuer,
                "the certificate is from Let's Encrypt's staging directory, whose roots no client trusts"
            );
        }
        trust::verify(&chain, host, &self.roots_for(host, roots), at)
    }

    pub(super) fn learn(&mut self, Issuance { public, secrets, certificates, from_staging }: Issuance) {
        (self.public, self.from_staging) = (public, from_staging);
        self.requested.clear();
        for spec in certificates.into_iter().map(|certificate| certificate.spec) {
            for name in spec.dns_names {
                self.requested.entry(name.to_lowercase()).or_default().insert(spec.secret_name.clone());
            }
        }
        for secret in secrets.iter().filter(|secret| issuer_of(secret).is_some()) {
            let field = |key: &str| Some(secret.data.as_ref()?.get(key)?.0.as_slice());
            let Some(chain) = field("tls.crt").and_then(|pem| Chain::parse(pem).ok()) else { continue };
            let (leaf, name) = (chain.leaf(), secret.name());
            // An issuer's server may change after it has issued, so the first look decides.
            let is_staging = self.from_staging.contains(name);
            let origin = if is_staging { Origin::Staging { secret: name.to_owned() } } else { Origin::Other };
            self.origins.entry(leaf.der.clone()).or_insert(origin);
            if self.issued.iter().all(|known| known.leaf.der != leaf.der || known.secret != name) {
                let roots = roots_in(field("ca.crt").unwrap_or_default()).into_iter();
                self.issued.extend(roots.map(|root| IssuedRoot { secret: name.to_owned(), leaf: leaf.clone(), root }));
            }
        }
    }

    fn roots_for(&self, host: &str, roots: Roots) -> Vec<&Certificate> {
        if let Some(only) = &self.only_root {
            return vec![only];
        }
        // A self-signed wildcard is a common fallback, and is not the issuer of a host that has its own Certificate.
        let is_hosts = |IssuedRoot { secret, leaf, .. }: &&IssuedRoot| match self.requested.get(host) {
            Some(secrets) => secrets.contains(secret),
            None => leaf.covers(host) || leaf.dns_names.is_empty() || host.parse::<std::net::IpAddr>().is_ok(),
        };
        let issued = self.issued.iter().filter(is_hosts).map(|one| &one.root);
        self.supplied.iter().chain(issued).filter(|_| roots == Roots::All).chain(&self.public).collect()
    }
}

impl Issuance {
    pub(super) async fn read(cluster: &ClusterScenario) -> Result<Self> {
        let lab = cluster.lab();
        let (public, secrets, certificates) = tokio::try_join!(lab.pebble.roots(), cluster.list(), cluster.list())?;
        let mut from_staging = BTreeSet::new();
        // An ACME issuer writes no ca.crt.
        let lacks_ca = |secret: &&Secret| secret.data.as_ref().is_some_and(|data| !data.contains_key("ca.crt"));
        for (secret, at) in secrets.iter().filter(lacks_ca).filter_map(|secret| Some((secret, issuer_of(secret)?))) {
            let issuer = unless_gone(lab.kubernetes.find(&at).await)?.flatten().unwrap_or_default();
            if lets_encrypt::is_staging(text(&issuer["spec"]["acme"]["server"])) {
                from_staging.insert(secret.name().to_owned());
            }
        }
        Ok(Self { public, secrets, certificates, from_staging })
    }
}

/// `None` if cert-manager has not written the Secret.
fn issuer_of(secret: &Secret) -> Option<Reference> {
    let annotations = secret.metadata.annotations.as_ref()?;
    let kind = annotations.get("cert-manager.io/issuer-kind").filter(|kind| !kind.is_empty());
    Some(Reference::new(kind.map_or("Issuer", String::as_str), secret.namespace(), annotations.get(ISSUER_ANNOTATION)?))
}

fn roots_in(bundle: &[u8]) -> Vec<Certificate> {
    let chain = Chain::parse(bundle);
    chain.iter().flat_map(Chain::certificates).filter(|one| one.is_self_signed()).cloned().collect()
}

const ISSUER_ANNOTATION: &str = "cert-manager.io/issuer-name";

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde_json::{from_value, json};

    use super::*;
    use crate::net::client::now_ms;
    use crate::net::pki::mint::{Flaw, KeyType, mint};

    fn self_signed(name: &str) -> String {
        mint(Flaw::SelfSigned, KeyType::Ecdsa, &[name.to_owned()]).unwrap().chain_pem
    }

    fn trust_with(pem: &str, annotation: &str, requested: &[&str]) -> Trust {
        let data = json!({"tls.crt": BASE64_STANDARD.encode(pem), "ca.crt": BASE64_STANDARD.encode(pem)});
        let secret = json!({"metadata": {"name": "wildcard", "annotations": {annotation: "self"}}, "data": data});
        let certificate = json!({"metadata": {}, "spec": {"dnsNames": requested, "secretName": "other"}});
        let (secrets, certificates) = (vec![from_value(secret).unwrap()], vec![from_value(certificate).unwrap()]);
        let mut trust = Trust::default();
        trust.learn(Issuance { public: Vec::new(), secrets, certificates, from_staging: BTreeSet::new() });
        trust
    }

    #[test]
    fn only_the_root_of_the_hosts_own_issuer_counts() {
        let wildcard = self_signed("*.a.test");
        let accepts = |trust: Trust, roots| trust.verify("shop.a.test", &wildcard, now_ms(), roots).is_ok();
        assert!(accepts(trust_with(&wildcard, ISSUER_ANNOTATION, &["*.a.test"]), Roots::All));
        assert!(!accepts(trust_with(&wildcard, ISSUER_ANNOTATION, &["*.a.test"]), Roots::Public));
        assert!(!accepts(trust_with(&wildcard, ISSUER_ANNOTATION, &["*.a.test", "shop.a.test"]), Roots::All));
        assert!(!accepts(trust_with(&wildcard, "made-by-a-chart", &[]), Roots::All));
    }
}
