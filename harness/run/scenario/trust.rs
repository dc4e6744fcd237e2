//! The roots that a scenario's clients trust, for each host.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use time::OffsetDateTime;

use super::cluster::ClusterScenario;
use crate::net::pki::{Certificate, Chain, trust};
use crate::objects::resources;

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
    /// The names that Certificates ask for now.
    requested: BTreeSet<String>,
}

/// Which roots count, unless a step has named the only one.
#[derive(Clone, Copy, PartialEq)]
pub enum Roots {
    All,
    Public,
    /// Any certificate is taken.
    Unverified,
}

struct IssuedRoot {
    leaf: Certificate,
    root: Certificate,
}

/// What a lab's cert-manager and ACME servers say about roots.
pub(super) struct Issuance {
    public: Vec<Certificate>,
    secrets: Vec<Secret>,
    certificates: Vec<resources::Certificate>,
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
        trust::verify(&Chain::parse(chain_pem.as_bytes())?, host, &self.roots_for(host, roots), at)
    }

    pub(super) fn learn(&mut self, Issuance { public, secrets, certificates }: Issuance) {
        self.public = public;
        self.requested =
            certificates.into_iter().flat_map(|it| it.spec.dns_names).map(|it| it.to_lowercase()).collect();
        for secret in secrets {
            let is_issued = secret.metadata.annotations.is_some_and(|all| all.contains_key(ISSUER_ANNOTATION));
            let data = secret.data.filter(|_| is_issued).unwrap_or_default();
            let Some((chain, ca)) = data.get("tls.crt").zip(data.get("ca.crt")) else { continue };
            let Ok(chain) = Chain::parse(&chain.0) else { continue };
            if self.issued.iter().all(|known| known.leaf.der != chain.leaf().der) {
                self.issued
                    .extend(roots_in(&ca.0).into_iter().map(|root| IssuedRoot { leaf: chain.leaf().clone(), root }));
            }
        }
    }

    fn roots_for(&self, host: &str, roots: Roots) -> Vec<&Certificate> {
        if let Some(only) = &self.only_root {
            return vec![only];
        }
        // A self-signed wildcard is a common fallback, and is not the issuer of a host that has its own Certificate.
        let is_hosts = |leaf: &Certificate| match self.requested.contains(host) {
            true => leaf.dns_names.iter().any(|name| name.eq_ignore_ascii_case(host)),
            false => leaf.covers(host) || leaf.dns_names.is_empty() || host.parse::<std::net::IpAddr>().is_ok(),
        };
        let issued = self.issued.iter().filter(|one| is_hosts(&one.leaf)).map(|one| &one.root);
        self.supplied.iter().chain(issued).filter(|_| roots == Roots::All).chain(&self.public).collect()
    }
}

impl Issuance {
    pub(super) async fn read(cluster: &ClusterScenario) -> Result<Self> {
        let (public, secrets, certificates) =
            tokio::try_join!(cluster.lab().pebble.roots(), cluster.list(), cluster.list())?;
        Ok(Self { public, secrets, certificates })
    }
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
        let secret = json!({"metadata": {"annotations": {annotation: "self"}}, "data": data});
        let certificate = json!({"metadata": {}, "spec": {"dnsNames": requested}});
        let (secrets, certificates) = (vec![from_value(secret).unwrap()], vec![from_value(certificate).unwrap()]);
        let mut trust = Trust::default();
        trust.learn(Issuance { public: Vec::new(), secrets, certificates });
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
