//! Certificates, reduced to what the rules ask about.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;
use time::OffsetDateTime;
use x509_parser::objects::{oid_registry, oid2sn};
use x509_parser::prelude::{AttributeTypeAndValue, FromDer, GeneralName, ParsedExtension, X509Certificate, X509Name};
use x509_parser::public_key::PublicKey;
use x509_parser::signature_algorithm::SignatureAlgorithm;

use super::signature;

/// One or more certificates in the order they were sent or saved, the leaf first.
#[derive(Clone, Debug)]
pub struct Chain(Vec<Certificate>);

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Certificate {
    pub subject: String,
    pub issuer: String,
    pub skid: Option<KeyId>,
    pub akid: Option<KeyId>,
    pub is_ca: bool,
    pub dns_names: Vec<String>,
    pub signature_algorithm: String,
    #[serde(with = "time::serde::rfc3339")]
    pub not_before: OffsetDateTime,
    #[serde(with = "time::serde::rfc3339")]
    pub not_after: OffsetDateTime,
    #[serde(skip)]
    pub der: Vec<u8>,
}

/// A public key's algorithm, with its size in bits.
pub(crate) enum Key {
    Rsa(usize),
    Ecdsa(usize),
    Other,
}

/// A subject or authority key identifier, shown as OpenSSL shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyId(pub Vec<u8>);

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("it is empty")]
    Empty,
    #[error("it holds no certificate, in PEM or DER")]
    NoCertificate,
    #[error("it is truncated: it has {begins} BEGIN and {ends} END lines")]
    Truncated { begins: usize, ends: usize },
    #[error("its PEM is damaged: {0}")]
    Pem(#[from] pem::PemError),
    #[error("certificate {position} is truncated or damaged: {cause}")]
    Damaged { position: usize, cause: String },
    #[error("it holds more than {LONGEST_CHAIN} certificates")]
    TooLong,
}

impl Chain {
    /// Reads DER, or a PEM bundle. Keys and comments in a bundle are passed over.
    ///
    /// # Errors
    /// If any certificate is damaged: a chain is never judged in part.
    pub fn parse(bytes: &[u8]) -> Result<Self, Unreadable> {
        if bytes.trim_ascii().is_empty() {
            return Err(Unreadable::Empty);
        }
        // A SEQUENCE with a long-form length, which no text starts with.
        if let [0x30, 0x81..=0x84, ..] = bytes {
            return Self::from_concatenated_der(bytes);
        }
        let count = |marker: &[u8]| bytes.windows(marker.len()).filter(|window| *window == marker).count();
        let (begins, ends) = (count(b"-----BEGIN "), count(b"-----END "));
        let blocks = pem::parse_many(bytes)?;
        if begins != ends || blocks.len() != begins {
            return Err(Unreadable::Truncated { begins, ends: ends.min(blocks.len()) });
        }
        Self::from_der(blocks.iter().filter(|block| block.tag().ends_with("CERTIFICATE")).map(pem::Pem::contents))
    }

    /// # Errors
    /// If there is no certificate, too many, or a damaged one.
    pub fn from_der<'a>(certificates: impl IntoIterator<Item = &'a [u8]>) -> Result<Self, Unreadable> {
        let mut chain = Vec::new();
        for der in certificates {
            if chain.len() == LONGEST_CHAIN {
                return Err(Unreadable::TooLong);
            }
            chain.push(
                Certificate::parse(der).map_err(|cause| Unreadable::Damaged { position: chain.len() + 1, cause })?,
            );
        }
        if chain.is_empty() { Err(Unreadable::NoCertificate) } else { Ok(Self(chain)) }
    }

    pub fn leaf(&self) -> &Certificate {
        &self.0[0]
    }

    pub fn certificates(&self) -> &[Certificate] {
        &self.0
    }

    pub fn to_pem(&self) -> String {
        self.0.iter().map(|certificate| to_pem(&certificate.der)).collect()
    }

    fn from_concatenated_der(mut rest: &[u8]) -> Result<Self, Unreadable> {
        let mut pieces = Vec::new();
        while !rest.trim_ascii().is_empty() {
            let length = X509Certificate::from_der(rest).map_or(rest.len(), |(after, _)| rest.len() - after.len());
            let (piece, after) = rest.split_at(length);
            pieces.push(piece);
            rest = after;
        }
        Self::from_der(pieces)
    }
}

impl Certificate {
    /// Whether one of its DNS names is the host, or a wildcard for it.
    pub(crate) fn covers(&self, host: &str) -> bool {
        let wildcard = host.split_once('.').map(|(_, parent)| format!("*.{parent}"));
        self.dns_names.iter().any(|name| name == host || Some(name) == wildcard.as_ref())
    }

    pub(crate) fn key(&self) -> Key {
        match self.x509().public_key().parsed() {
            Ok(PublicKey::RSA(key)) => Key::Rsa(key.key_size()),
            Ok(PublicKey::EC(point)) => Key::Ecdsa(point.key_size()),
            _ => Key::Other,
        }
    }

    /// Whether `issuer`'s key made this signature. `None` for an algorithm that cannot be checked.
    pub fn is_signed_by(&self, issuer: &Self) -> Option<bool> {
        signature::is_made_by(&self.x509(), issuer.x509().public_key())
    }

    /// A certificate can bear its issuer's name and still be signed by another key, so the name is not enough.
    pub fn is_self_signed(&self) -> bool {
        self.names_as_issuer(self) && self.is_signed_by(self) != Some(false)
    }

    /// RFC 5280 §7.1 compares names without regard to case, to the string type, or to runs of spaces.
    pub(super) fn names_as_issuer(&self, other: &Self) -> bool {
        comparable(self.x509().issuer()) == comparable(other.x509().subject())
    }

    pub(super) fn public_key(&self) -> Vec<u8> {
        self.x509().public_key().subject_public_key.data.to_vec()
    }

    pub(super) fn x509(&self) -> X509Certificate<'_> {
        X509Certificate::from_der(&self.der).expect("it parsed when this value was made").1
    }

    fn parse(der: &[u8]) -> Result<Self, String> {
        let (rest, x509) = X509Certificate::from_der(der).map_err(|error| error.to_string())?;
        x509.extensions_map().map_err(|error| error.to_string())?;
        let mut certificate = Self {
            subject: x509.subject().to_string(),
            issuer: x509.issuer().to_string(),
            skid: None,
            akid: None,
            is_ca: x509.is_ca(),
            dns_names: Vec::new(),
            signature_algorithm: signature_name(&x509),
            not_before: x509.validity().not_before.to_datetime().to_offset(time::UtcOffset::UTC),
            not_after: x509.validity().not_after.to_datetime().to_offset(time::UtcOffset::UTC),
            der: der[..der.len() - rest.len()].to_vec(),
        };
        for extension in x509.extensions() {
            match extension.parsed_extension() {
                ParsedExtension::SubjectKeyIdentifier(id) => certificate.skid = Some(KeyId(id.0.to_vec())),
                ParsedExtension::AuthorityKeyIdentifier(authority) => {
                    certificate.akid = authority.key_identifier.as_ref().map(|id| KeyId(id.0.to_vec()));
                }
                ParsedExtension::SubjectAlternativeName(names) => {
                    let dns = names.general_names.iter().filter_map(|name| match name {
                        GeneralName::DNSName(name) => Some(name.to_string()),
                        _ => None,
                    });
                    certificate.dns_names = dns.collect();
                }
                _ => {}
            }
        }
        Ok(certificate)
    }
}

impl fmt::Display for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(":"))
    }
}

impl Serialize for KeyId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

pub(super) fn to_pem(der: &[u8]) -> String {
    let unix = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_config(&pem::Pem::new("CERTIFICATE", der), unix)
}

/// Each part of a name as a set of attributes. A value that is no text is compared by its bytes.
fn comparable(name: &X509Name<'_>) -> Vec<BTreeSet<(String, Vec<u8>)>> {
    let folded = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase().into_bytes();
    let attribute = |one: &AttributeTypeAndValue<'_>| {
        (one.attr_type().to_id_string(), one.as_str().map_or_else(|_| one.as_slice().to_vec(), folded))
    };
    name.iter().map(|part| part.iter().map(attribute).collect()).collect()
}

/// The name always includes the hash, which RSA-PSS keeps in its parameters.
fn signature_name(x509: &X509Certificate<'_>) -> String {
    let name = |oid: &x509_parser::oid_registry::Oid<'_>| {
        let number = oid.to_id_string();
        let unregistered = UNREGISTERED.iter().find(|(known, _)| *known == number).map(|(_, name)| *name);
        unregistered.or(oid2sn(oid, oid_registry()).ok()).map_or(number, str::to_owned)
    };
    match SignatureAlgorithm::try_from(&x509.signature_algorithm) {
        Ok(SignatureAlgorithm::RSASSA_PSS(parameters)) => {
            format!("rsassa-pss with {}", name(parameters.hash_algorithm_oid()))
        }
        _ => name(&x509.signature_algorithm.algorithm),
    }
}

/// Weak algorithms that x509-parser has no name for.
const UNREGISTERED: [(&str, &str); 3] = [
    ("1.2.840.10045.4.1", "ecdsa-with-SHA1"),
    ("2.16.840.1.101.3.4.2.4", "sha224"),
    ("2.16.840.1.101.3.4.3.1", "dsa-with-sha224"),
];
const LONGEST_CHAIN: usize = 32;
