//! The one rule set, for a file, a Secret and a live handshake alike.

use std::fmt;

use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use super::{Certificate, Chain};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Profile {
    /// Only what Azure's HTTPS probe is known to reject
    Azure,
    /// That, and lblab's own reading of RFC 5280
    Strict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Rule {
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

/// One broken rule: on which certificate, with which values, and what to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejection {
    pub rule: Rule,
    /// Counted from 1, the leaf.
    pub position: usize,
    pub subject: String,
    pub cause: String,
    pub fix: String,
}

/// Every rule of the profile that the chain breaks at the time `now`. Neither profile checks trust or names.
pub fn judge(chain: &Chain, profile: Profile, now: OffsetDateTime) -> Vec<Rejection> {
    let mut rejections = Vec::new();
    for (index, certificate) in chain.certificates().iter().enumerate() {
        let mut faults = known_to_azure(certificate, index);
        if profile == Profile::Strict {
            faults.extend(on_its_own(certificate, index, now));
            faults.extend(against_its_issuer(chain.certificates(), index));
        }
        rejections.extend(faults.into_iter().map(|(rule, cause)| Rejection {
            rule,
            position: index + 1,
            subject: certificate.subject.clone(),
            cause,
            fix: rule.fix().to_owned(),
        }));
    }
    rejections
}

/// The signatures that the profile's verdict rests on, and that cannot be checked. A chain with one is not accepted.
pub(crate) fn unchecked_signatures(chain: &Chain, profile: Profile) -> Vec<String> {
    let (all, mut unchecked) = (chain.certificates(), Vec::new());
    for (index, certificate) in all.iter().enumerate() {
        let issuer = match profile {
            // Only the signature tells a self-signed leaf, whose identifiers may be equal, from another.
            Profile::Azure => {
                let has_equal_identifiers = certificate.skid.is_some() && certificate.skid == certificate.akid;
                (index == 0 && has_equal_identifiers && certificate.is_self_signed()).then_some(certificate)
            }
            Profile::Strict if certificate.is_self_signed() => Some(certificate),
            Profile::Strict => issuer_in(all, index).map(|(_, issuer)| issuer),
        };
        if let Some(issuer) = issuer.filter(|issuer| certificate.is_signed_by(issuer).is_none()) {
            unchecked.push(format!(
                "the signature of certificate {} ({}), since lblab cannot verify this {} with the key of {}",
                index + 1,
                certificate.subject,
                certificate.signature_algorithm,
                issuer.subject
            ));
        }
    }
    unchecked
}

impl Rule {
    fn fix(self) -> &'static str {
        match self {
            Self::SkidEqualsAkid => {
                "reissue the certificate with a SKID derived from its own public key, or with no SKID"
            }
            Self::WeakSignature => "reissue the certificate, signed with SHA-256 or stronger",
            Self::MissingAkid => "reissue the certificate with its issuer's SKID as its AKID",
            Self::WrongAkid => {
                "send the CA certificate that signed this certificate, or reissue this certificate from the current \
                 CA"
            }
            Self::CaWithoutSkid | Self::IntermediateSkidEqualsAkid => {
                "reissue the certificate with a SKID derived from its own public key"
            }
            Self::WrongOrder => "put the leaf first, and each issuer right after the certificate that it signed",
            Self::Gap => "add the missing issuer after this certificate, or remove the unrelated certificates",
            Self::IssuerNotCa => "issue the certificate from a CA whose basic constraints say CA:TRUE",
            Self::BadSignature => "send the issuer whose key signed this certificate, or reissue this certificate",
            Self::Expired => "renew it",
            Self::NotYetValid => "check the clock of the certificate's issuer, and the clock of this machine",
        }
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rule, position, subject, cause, fix } = self;
        write!(f, "{rule}: certificate {position} ({subject}) {cause}; {fix}")
    }
}

type Faults = Vec<(Rule, String)>;

fn known_to_azure(certificate: &Certificate, index: usize) -> Faults {
    let mut faults = Faults::new();
    if index == 0 {
        faults.extend(equal_identifiers(certificate).map(|cause| (Rule::SkidEqualsAkid, cause)));
    }
    let algorithm = &certificate.signature_algorithm;
    let spelling = algorithm.to_lowercase().replace('-', "");
    if ["md2", "md4", "md5", "sha1", "sha224"].iter().any(|weak| spelling.contains(weak)) {
        faults.push((Rule::WeakSignature, format!("is signed with {algorithm}, which is weaker than SHA-256")));
    }
    faults
}

fn on_its_own(certificate: &Certificate, index: usize, now: OffsetDateTime) -> Faults {
    let mut faults = Faults::new();
    if index > 0 && certificate.is_ca {
        faults.extend(equal_identifiers(certificate).map(|cause| (Rule::IntermediateSkidEqualsAkid, cause)));
    }
    // RFC 5280 §4.2.1.1 lets only a self-signed certificate omit it.
    if certificate.akid.is_none() && !certificate.is_self_signed() {
        faults.push((Rule::MissingAkid, format!("has no AKID, although it is issued by {}", certificate.issuer)));
    }
    // RFC 5280 §4.2.1.2.
    if certificate.is_ca && certificate.skid.is_none() {
        faults.push((Rule::CaWithoutSkid, "is a CA and has no SKID".to_owned()));
    }
    let show = |time: OffsetDateTime| time.format(&time::format_description::well_known::Rfc3339).unwrap_or_default();
    let today = show(now.truncate_to_second());
    if now > certificate.not_after {
        faults.push((Rule::Expired, format!("expired at {}, and it is now {today}", show(certificate.not_after))));
    }
    if now < certificate.not_before {
        faults.push((
            Rule::NotYetValid,
            format!("is valid from {}, and it is now {today}", show(certificate.not_before)),
        ));
    }
    faults
}

fn against_its_issuer(chain: &[Certificate], index: usize) -> Faults {
    let certificate = &chain[index];
    let next = chain.get(index + 1);
    let (at, issuer) = match (issuer_in(chain, index), next) {
        _ if certificate.is_self_signed() => return Faults::new(),
        (Some(found), _) => found,
        // A server need not send the root.
        (None, None) => return Faults::new(),
        // A reversed pair, which is reported on the other one.
        (None, Some(next)) if next.names_as_issuer(certificate) => return Faults::new(),
        (None, Some(next)) => {
            let cause =
                format!("is issued by {}, which is not in the chain: {} comes next", certificate.issuer, next.subject);
            return vec![(Rule::Gap, cause)];
        }
    };
    let mut faults = Faults::new();
    if at != index + 1 {
        faults.push((Rule::WrongOrder, format!("has its issuer at position {} instead of {}", at + 1, index + 2)));
    }
    if let (Some(named), Some(actual)) = (&certificate.akid, &issuer.skid)
        && named != actual
    {
        faults.push((Rule::WrongAkid, format!("has AKID {named}, but its issuer's SKID is {actual}")));
    }
    if !issuer.is_ca {
        faults.push((Rule::IssuerNotCa, format!("is issued by {}, which is not a CA", issuer.subject)));
    }
    if certificate.is_signed_by(issuer) == Some(false) {
        faults.push((Rule::BadSignature, format!("has a signature that the key of {} did not make", issuer.subject)));
    }
    faults
}

/// Of the other certificates with its issuer's name, the one that signed it, or else the next.
fn issuer_in(chain: &[Certificate], index: usize) -> Option<(usize, &Certificate)> {
    let certificate = &chain[index];
    let namesakes = chain.iter().enumerate().filter(|(at, other)| *at != index && certificate.names_as_issuer(other));
    namesakes.min_by_key(|(at, other)| (certificate.is_signed_by(other) != Some(true), *at != index + 1))
}

/// On a self-signed certificate the two are equal by definition.
fn equal_identifiers(certificate: &Certificate) -> Option<String> {
    let (skid, akid) = (certificate.skid.as_ref()?, certificate.akid.as_ref()?);
    (skid == akid && !certificate.is_self_signed())
        .then(|| format!("has SKID {skid} equal to its AKID {akid}, although it is not self-signed"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::net::pki::mint::{Flaw, KeyType, mint};

    fn minted(flaw: Flaw) -> Chain {
        Chain::parse(mint(flaw, KeyType::Ecdsa, &["a.test".into()]).unwrap().chain_pem.as_bytes()).unwrap()
    }

    fn rules(chain: &Chain, profile: Profile) -> Vec<Rule> {
        judge(chain, profile, OffsetDateTime::now_utc()).into_iter().map(|rejection| rejection.rule).collect()
    }

    #[test]
    fn a_rejection_names_the_certificate_both_values_and_the_fix() {
        let chain = minted(Flaw::WrongAkid);
        let text = judge(&chain, Profile::Strict, OffsetDateTime::now_utc())[0].to_string();
        let (named, actual) = (chain.leaf().akid.clone().unwrap(), chain.certificates()[1].skid.clone().unwrap());
        for part in ["CN=a.test", &named.to_string(), &actual.to_string(), "reissue"] {
            assert!(text.contains(part), "{part} is not in {text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn only_one_order_of_a_sound_chain_is_strictly_right(order in Just(vec![0, 1, 2]).prop_shuffle()) {
            let sound = minted(Flaw::None);
            let chain = Chain::from_der(order.iter().map(|at: &usize| &sound.certificates()[*at].der[..])).unwrap();
            prop_assert_eq!(rules(&chain, Profile::Azure), []);
            prop_assert_eq!(rules(&chain, Profile::Strict).contains(&Rule::WrongOrder), order != [0, 1, 2]);
        }

        #[test]
        fn a_changed_leaf_is_refused_or_rejected_and_strict_includes_azure(at: usize, flip in 1..=255u8) {
            let sound = minted(Flaw::None);
            let mut ders: Vec<_> = sound.certificates().iter().map(|certificate| certificate.der.clone()).collect();
            // Within the signed part.
            let at = 8 + at % (ders[0].len() - 110);
            ders[0][at] ^= flip;
            if let Ok(chain) = Chain::from_der(ders.iter().map(Vec::as_slice)) {
                let strict = rules(&chain, Profile::Strict);
                prop_assert!(!strict.is_empty());
                prop_assert!(rules(&chain, Profile::Azure).iter().all(|rule| strict.contains(rule)));
            }
        }
    }
}
