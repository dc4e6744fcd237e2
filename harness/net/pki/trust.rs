//! Verifies a server's chain as a client does that trusts some roots, and fetches nothing.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, Error, RootCertStore};
use time::OffsetDateTime;

use super::{Certificate, Chain};

/// An error says why a client that asks for `host` at that time would refuse the chain.
pub fn verify(chain: &Chain, host: &str, roots: &[&Certificate], at: OffsetDateTime) -> Result<()> {
    let leaf = chain.leaf();
    let issuer = &chain.certificates().last().unwrap_or(leaf).issuer;
    let mut verdict =
        Err(anyhow!("UnknownIssuer; the chain ends with a certificate from {issuer}, and no root is trusted"));
    // The last refusal is reported, so a root that has the right name comes last.
    let (named, others): (Vec<&Certificate>, Vec<_>) = roots.iter().partition(|root| root.subject == *issuer);
    for root in others.into_iter().chain(named) {
        verdict = verdict.or_else(|_| leads_to(chain, root, at));
    }
    let refusals: Vec<String> = [ensure_name(leaf, host), ensure_usage(leaf), verdict]
        .iter()
        .flat_map(|it| it.as_ref().err())
        .map(ToString::to_string)
        .collect();
    ensure!(refusals.is_empty(), "{}", refusals.join("; "));
    Ok(())
}

fn ensure_name(leaf: &Certificate, host: &str) -> Result<()> {
    let der = CertificateDer::from(&leaf.der[..]);
    let name = ServerName::try_from(host.trim_matches(['[', ']']))?;
    verify_server_name(&ParsedCertificate::try_from(&der)?, &name)
        .map_err(|_| anyhow!("the leaf is for {:?}", leaf.dns_names))
}

/// OpenSSL's rule for a server. rustls does not look at the key usage.
fn ensure_usage(leaf: &Certificate) -> Result<()> {
    let x509 = leaf.x509();
    ensure!(
        x509.extended_key_usage()?.is_none_or(|usage| usage.value.server_auth),
        "the leaf's extended key usage lacks server authentication"
    );
    let usage = x509.key_usage()?.map(|usage| usage.value);
    ensure!(
        usage.is_none_or(|usage| usage.digital_signature() || usage.key_encipherment() || usage.key_agreement()),
        "the leaf's key usage does not allow TLS"
    );
    Ok(())
}

fn leads_to(chain: &Chain, root: &Certificate, at: OffsetDateTime) -> Result<()> {
    // rustls would stop at any certificate that it is given, and OpenSSL does not.
    ensure!(root.is_self_signed(), "{} is no root: it was issued by {}", root.subject, root.issuer);
    if chain.leaf().der != root.der {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from(&root.der[..]))?;
        let sent: Vec<CertificateDer<'_>> = chain.certificates().iter().map(|one| one.der[..].into()).collect();
        let leaf = ParsedCertificate::try_from(&sent[0])?;
        let algorithms = rustls::crypto::aws_lc_rs::default_provider().signature_verification_algorithms.all;
        let time = UnixTime::since_unix_epoch(Duration::from_secs(at.unix_timestamp().try_into()?));
        verify_server_cert_signed_by_trust_anchor(&leaf, &roots, &sent[1..], time, algorithms).map_err(|error| {
            // rustls's words for these have the time, and so would differ from one request to the next.
            let error = match error {
                Error::InvalidCertificate(CertificateError::ExpiredContext { .. }) => {
                    "a certificate has expired".into()
                }
                Error::InvalidCertificate(CertificateError::NotValidYetContext { .. }) => {
                    "a certificate is not valid yet".into()
                }
                other => other.to_string(),
            };
            let last = chain.certificates().last().unwrap_or(chain.leaf());
            anyhow!("{error}; the chain ends with a certificate from {}, and the root is {}", last.issuer, root.subject)
        })?;
    }
    // rustls does not look at a root's dates.
    ensure!(at <= root.not_after, "the root {} expired at {}", root.subject, root.not_after);
    ensure!(at >= root.not_before, "the root {} is not valid before {}", root.subject, root.not_before);
    Ok(())
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose};

    use super::*;
    use crate::net::pki::mint::{Flaw, KeyType, mint};

    fn minted(flaw: Flaw) -> Chain {
        Chain::parse(mint(flaw, KeyType::Ecdsa, &["*.a.test".into()]).unwrap().chain_pem.as_bytes()).unwrap()
    }

    fn refusal(chain: &Chain, host: &str, root: &Certificate) -> String {
        verify(chain, host, &[root], OffsetDateTime::now_utc()).err().map(|it| it.to_string()).unwrap_or_default()
    }

    #[test]
    fn only_a_whole_chain_verifies_and_only_against_its_own_root() {
        let (chain, other) = (minted(Flaw::None), minted(Flaw::None));
        let [leaf, intermediate, root] = chain.certificates() else { panic!("it has three") };
        let served = Chain::from_der([&leaf.der[..], &intermediate.der[..]]).unwrap();
        assert_eq!(refusal(&served, "WWW.a.test", root), "");
        assert!(refusal(&served, "a.test", root).contains("the leaf is for"));
        assert!(refusal(&served, "www.a.test", intermediate).contains("is no root"));
        assert!(refusal(&Chain::from_der([&leaf.der[..]]).unwrap(), "www.a.test", root).contains("UnknownIssuer"));
        assert_ne!(refusal(&other, "www.a.test", root), "");
        verify(&served, "www.a.test", &[root, &other.certificates()[2]], OffsetDateTime::now_utc()).unwrap();
        assert!(verify(&served, "www.a.test", &[], OffsetDateTime::now_utc()).is_err());
    }

    #[test]
    fn a_self_signed_leaf_is_its_own_root_while_it_is_valid() {
        let chain = minted(Flaw::SelfSigned);
        assert_eq!(refusal(&chain, "www.a.test", chain.leaf()), "");
        let later = OffsetDateTime::now_utc() + time::Duration::days(91);
        assert!(verify(&chain, "www.a.test", &[chain.leaf()], later).unwrap_err().to_string().contains("expired"));
    }

    #[test]
    fn the_roots_dates_and_the_leafs_usage_count() {
        type Edit = fn(&mut CertificateParams, &mut CertificateParams);
        let cases: [(Edit, &str); 4] = [
            (|root, _| root.not_after = rcgen::date_time_ymd(2020, 1, 1), "the root CN=root expired"),
            (|_, leaf| leaf.not_after = rcgen::date_time_ymd(2020, 1, 1), "expired"),
            (|_, leaf| leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth], "lacks server"),
            (|_, leaf| leaf.key_usages = vec![KeyUsagePurpose::CrlSign], "does not allow TLS"),
        ];
        for (edit, cause) in cases {
            let (mut root, mut leaf) =
                (CertificateParams::default(), CertificateParams::new(["a.test".into()]).unwrap());
            root.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            root.distinguished_name.push(rcgen::DnType::CommonName, "root");
            leaf.is_ca = IsCa::ExplicitNoCa;
            edit(&mut root, &mut leaf);
            let key = KeyPair::generate().unwrap();
            let leaf = leaf.signed_by(&KeyPair::generate().unwrap(), &Issuer::from_params(&root, &key)).unwrap();
            let [leaf, root] = [leaf, root.self_signed(&key).unwrap()].map(|it| Chain::parse(it.der()).unwrap());
            let found = refusal(&leaf, "a.test", root.leaf());
            assert!(found.contains(cause), "{found}");
        }
    }
}
