//! Makes chains that are sound, or that have one named flaw.

use rcgen::{
    BasicConstraints, CertificateParams, CustomExtension, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyIdMethod, KeyPair, KeyUsagePurpose,
};
use serde::{Deserialize, Serialize};
use time::{Duration, OffsetDateTime};

use super::chain::to_pem;
use super::{Certificate, KeyId};

/// A chain, and the key of its leaf.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub chain_pem: String,
    pub key_pem: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Flaw {
    None,
    SelfSigned,
    LeafWithoutSkid,
    SkidEqualsAkid,
    WeakSignature,
    MissingAkid,
    WrongAkid,
    CaWithoutSkid,
    IntermediateSkidEqualsAkid,
    WrongOrder,
    Gap,
    IssuerNotCa,
    BadSignature,
    Expired,
    NotYetValid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum KeyType {
    Rsa,
    Ecdsa,
    Ed25519,
}

/// A leaf for `names`, an intermediate and a root. rcgen cannot sign with SHA-1, so that flaw is a fixed RSA chain.
pub fn mint(flaw: Flaw, key_type: KeyType, names: &[String]) -> Result<Identity, rcgen::Error> {
    if flaw == Flaw::WeakSignature {
        let bundle = include_str!("sha1-chain.pem");
        let (key, chain) = bundle.split_at(bundle.find("-----BEGIN CERTIFICATE").unwrap_or_default());
        return Ok(Identity { chain_pem: chain.to_owned(), key_pem: key.to_owned() });
    }
    let (root_key, middle_key, leaf_key) = (key_type.generate()?, key_type.generate()?, key_type.generate()?);
    let (root, mut middle, mut leaf) = (authority("lblab root"), authority("lblab intermediate"), server(names)?);
    let now = OffsetDateTime::now_utc();
    match flaw {
        Flaw::LeafWithoutSkid => leaf.is_ca = IsCa::NoCa,
        Flaw::SkidEqualsAkid => leaf.key_identifier_method = middle.key_identifier_method.clone(),
        Flaw::MissingAkid => leaf.use_authority_key_identifier_extension = false,
        Flaw::IntermediateSkidEqualsAkid => middle.key_identifier_method = root.key_identifier_method.clone(),
        Flaw::IssuerNotCa => middle.is_ca = IsCa::ExplicitNoCa,
        Flaw::Expired => (leaf.not_before, leaf.not_after) = (now - Duration::days(2), now - Duration::days(1)),
        Flaw::NotYetValid => leaf.not_before = now + Duration::days(1),
        // rcgen gives every CA a SKID, so the constraint goes in by hand.
        Flaw::CaWithoutSkid => {
            middle.is_ca = IsCa::NoCa;
            middle.custom_extensions.push(CustomExtension::from_oid_content(&[2, 5, 29, 19], CA_TRUE.to_vec()));
        }
        _ => {}
    }
    let mut signer = middle.clone();
    if flaw == Flaw::WrongAkid {
        signer.key_identifier_method = random_key_id();
    }
    let signing_key = if flaw == Flaw::BadSignature { &root_key } else { &middle_key };
    let leaf = match flaw {
        Flaw::SelfSigned => leaf.self_signed(&leaf_key)?,
        _ => leaf.signed_by(&leaf_key, &Issuer::new(signer, signing_key))?,
    };
    let middle = middle.signed_by(&middle_key, &Issuer::from_params(&root, &root_key))?;
    let root = root.self_signed(&root_key)?;
    let sent = match flaw {
        Flaw::SelfSigned => vec![leaf],
        Flaw::WrongOrder => vec![leaf, root, middle],
        Flaw::Gap => vec![leaf, root],
        _ => vec![leaf, middle, root],
    };
    Ok(Identity { chain_pem: sent.iter().map(|one| to_pem(one.der())).collect(), key_pem: leaf_key.serialize_pem() })
}

/// Signs `leaf`'s key and names again with an existing CA, under the SKID that is given or one of its own.
pub fn reissue(
    leaf: &Certificate,
    leaf_key_pem: &str,
    ca: &Identity,
    skid: Option<KeyId>,
) -> Result<String, rcgen::Error> {
    let mut names = leaf.dns_names.clone();
    let x509 = leaf.x509();
    let alternatives = x509.subject_alternative_name().ok().flatten().map(|names| &names.value.general_names);
    for name in alternatives.into_iter().flatten() {
        if let x509_parser::prelude::GeneralName::IPAddress(&[a, b, c, d]) = *name {
            names.push(std::net::Ipv4Addr::new(a, b, c, d).to_string());
        }
    }
    let mut params = server(&names)?;
    if let Some(KeyId(skid)) = skid {
        params.key_identifier_method = KeyIdMethod::PreSpecified(skid);
    }
    let issuer = Issuer::from_ca_cert_pem(&ca.chain_pem, KeyPair::from_pem(&ca.key_pem)?)?;
    Ok(to_pem(params.signed_by(&KeyPair::from_pem(leaf_key_pem)?, &issuer)?.der()))
}

impl KeyType {
    fn generate(self) -> Result<KeyPair, rcgen::Error> {
        KeyPair::generate_for(match self {
            Self::Rsa => &rcgen::PKCS_RSA_SHA256,
            Self::Ecdsa => &rcgen::PKCS_ECDSA_P256_SHA256,
            Self::Ed25519 => &rcgen::PKCS_ED25519,
        })
    }
}

fn authority(name: &str) -> CertificateParams {
    let mut params = named(name, CertificateParams::default());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

fn server(names: &[String]) -> Result<CertificateParams, rcgen::Error> {
    let mut params = named(names.first().map_or("leaf", String::as_str), CertificateParams::new(names)?);
    // With rcgen's default, a leaf gets no SKID.
    params.is_ca = IsCa::ExplicitNoCa;
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    Ok(params)
}

fn named(name: &str, mut params: CertificateParams) -> CertificateParams {
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = OffsetDateTime::now_utc() - Duration::hours(1);
    params.not_after = OffsetDateTime::now_utc() + Duration::days(90);
    params.key_identifier_method = random_key_id();
    params.use_authority_key_identifier_extension = true;
    params
}

/// RFC 5280 §4.2.1.2 allows any method that gives unique values, and one fixed in advance can be copied.
fn random_key_id() -> KeyIdMethod {
    KeyIdMethod::PreSpecified(std::iter::repeat_with(|| fastrand::u8(..)).take(20).collect())
}

/// The DER of `BasicConstraints { cA: TRUE }`.
const CA_TRUE: [u8; 5] = [0x30, 0x03, 0x01, 0x01, 0xFF];
