//! Whether a key made a certificate's signature.

use aws_lc_rs::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use x509_parser::error::X509Error;
use x509_parser::prelude::{SubjectPublicKeyInfo, X509Certificate};
use x509_parser::public_key::PublicKey;
use x509_parser::signature_algorithm::SignatureAlgorithm;

/// `None` for an algorithm or a key that cannot be checked.
pub fn is_made_by(certificate: &X509Certificate<'_>, key: &SubjectPublicKeyInfo<'_>) -> Option<bool> {
    let signed_with = certificate.signature_algorithm.algorithm.to_id_string();
    if signed_with.starts_with(ECDSA) && key.algorithm.algorithm.to_id_string() != EC_KEY {
        return Some(false);
    }
    if let Some(algorithm) = beyond_x509_parser(&signed_with, key) {
        let key = UnparsedPublicKey::new(algorithm, &key.subject_public_key.data);
        return Some(key.verify(certificate.tbs_certificate.as_ref(), &certificate.signature_value.data).is_ok());
    }
    let has_small_key = matches!(key.parsed(), Ok(PublicKey::RSA(key)) if key.key_size() < 2048);
    let has_odd_salt = matches!(
        SignatureAlgorithm::try_from(&certificate.signature_algorithm),
        Ok(SignatureAlgorithm::RSASSA_PSS(parameters)) if ![32, 48, 64].contains(&parameters.salt_length())
    );
    match certificate.verify_signature(Some(key)) {
        Ok(()) => Some(true),
        // The verifier calls these wrong, where it only does not take them.
        Err(_) if has_small_key || has_odd_salt => None,
        Err(X509Error::SignatureUnsupportedAlgorithm) => None,
        Err(_) => Some(false),
    }
}

/// The pairs of a signature and a key that aws-lc-rs can check, and that x509-parser does not hand to it.
fn beyond_x509_parser(signed_with: &str, key: &SubjectPublicKeyInfo<'_>) -> Option<&'static dyn VerificationAlgorithm> {
    if let Ok(PublicKey::RSA(key)) = key.parsed() {
        return match (signed_with, key.key_size()) {
            (RSA_SHA256, 1024..2048) => Some(&signature::RSA_PKCS1_1024_8192_SHA256_FOR_LEGACY_USE_ONLY),
            (RSA_SHA512, 1024..2048) => Some(&signature::RSA_PKCS1_1024_8192_SHA512_FOR_LEGACY_USE_ONLY),
            _ => None,
        };
    }
    let curve = key.algorithm.parameters.as_ref()?.as_oid().ok()?.to_id_string();
    match (curve.as_str(), signed_with) {
        (P256, ECDSA_SHA512) => Some(&signature::ECDSA_P256_SHA512_ASN1),
        (P384, ECDSA_SHA512) => Some(&signature::ECDSA_P384_SHA512_ASN1),
        (P521, ECDSA_SHA256) => Some(&signature::ECDSA_P521_SHA256_ASN1),
        (P521, ECDSA_SHA384) => Some(&signature::ECDSA_P521_SHA384_ASN1),
        (P521, ECDSA_SHA512) => Some(&signature::ECDSA_P521_SHA512_ASN1),
        _ => None,
    }
}

// RFC 5480 §2.1.1, RFC 5758 §3.2 and RFC 4055 §5.
const EC_KEY: &str = "1.2.840.10045.2.1";
const P256: &str = "1.2.840.10045.3.1.7";
const P384: &str = "1.3.132.0.34";
const P521: &str = "1.3.132.0.35";
const ECDSA: &str = "1.2.840.10045.4.";
const ECDSA_SHA256: &str = "1.2.840.10045.4.3.2";
const ECDSA_SHA384: &str = "1.2.840.10045.4.3.3";
const ECDSA_SHA512: &str = "1.2.840.10045.4.3.4";
const RSA_SHA256: &str = "1.2.840.113549.1.1.11";
const RSA_SHA512: &str = "1.2.840.113549.1.1.13";
