//! Verifies a chain as a client does that trusts one root, and fetches nothing.

use anyhow::{Result, anyhow, ensure};
use rustls::RootCertStore;
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::ParsedCertificate;

use super::{Certificate, Chain};

/// Host names are not looked at. An error says why it does not verify.
pub fn verify(chain: &Chain, root: &Certificate) -> Result<()> {
    // rustls would stop at any certificate that it is given, and OpenSSL does not.
    ensure!(root.is_self_signed(), "{} is no root: it was issued by {}", root.subject, root.issuer);
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from(&root.der[..]))?;
    let sent: Vec<CertificateDer<'_>> = chain.certificates().iter().map(|one| one.der[..].into()).collect();
    let (leaf, algorithms) = (
        ParsedCertificate::try_from(&sent[0])?,
        rustls::crypto::aws_lc_rs::default_provider().signature_verification_algorithms,
    );
    verify_server_cert_signed_by_trust_anchor(&leaf, &roots, &sent[1..], UnixTime::now(), algorithms.all).map_err(
        |error| {
            let last = chain.certificates().last().unwrap_or(chain.leaf());
            anyhow!("{error}; the chain ends with a certificate from {}, and the root is {}", last.issuer, root.subject)
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::pki::mint::{Flaw, KeyType, mint};

    #[test]
    fn only_a_whole_chain_verifies_and_only_against_its_own_root() {
        let minted = || {
            Chain::parse(mint(Flaw::None, KeyType::Ecdsa, &["a.test".into()]).unwrap().chain_pem.as_bytes()).unwrap()
        };
        let (chain, other) = (minted(), minted());
        let [leaf, intermediate, root] = chain.certificates() else { panic!("it has three") };
        let served = Chain::from_der([&leaf.der[..], &intermediate.der[..]]).unwrap();
        verify(&served, root).unwrap();
        assert!(verify(&served, intermediate).unwrap_err().to_string().contains("is no root"));
        assert!(verify(&Chain::from_der([&leaf.der[..]]).unwrap(), root).is_err());
        assert!(verify(&other, root).is_err());
    }
}
