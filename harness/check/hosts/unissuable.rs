//! Certificates that cert-manager or a CA will not issue.

use std::net::Ipv4Addr;

use super::supply::Supply;
use crate::check::hop::Hop;
use crate::check::located::Located;
use crate::check::rules::{is_private_name, public_ca};
use crate::objects::cert_manager::Issuer;
use crate::objects::names::name_covers;
use crate::provider::{Code, Finding};
use crate::support::go::go_seconds;
use crate::support::json::{is_placeholder, is_variable, strings};
use crate::support::shortened;

/// The cause, the fix, and the key of the Certificate's spec that is at fault.
type Refusal = (String, &'static str, &'static str);

pub fn refused(supply: &Supply<'_>, issuer: &Issuer) -> Option<Located> {
    issuer.spec.acme.as_ref()?;
    let ca = public_ca(issuer);
    let is_lets_encrypt = ca.as_ref().is_some_and(|ca| ca.ends_with(".letsencrypt.org"));
    let refusal = by_a_public_ca(supply, ca.as_deref())
        .or_else(|| is_lets_encrypt.then(|| by_lets_encrypt(supply))?)
        .or_else(|| by_cert_manager(supply));
    match refusal {
        Some((cause, fix, key)) => {
            let finding = Finding::error(Code::IssuanceFailed, cause, fix);
            Some(Located::new(finding, supply.object(), &["spec", key]).at(Hop::Issuer))
        }
        None => without_account(&ca.filter(|_| !is_lets_encrypt)?, issuer),
    }
}

/// cert-manager makes no Certificate from an Ingress object or a Gateway with such annotations.
pub fn wrong_lifetime(supply: &Supply<'_>) -> Option<Located> {
    const DURATION: &str = "cert-manager.io/duration";
    const RENEW_BEFORE: &str = "cert-manager.io/renew-before";
    let object = Some(supply.request.object).filter(|object| object.certificate().is_none())?;
    let locate = |key: &str, cause: String, fix: &str| {
        Some(Located::new(Finding::error(Code::NotIssued, cause, fix), object, &["metadata", "annotations", key]))
    };
    for key in [DURATION, RENEW_BEFORE] {
        if let Some(value) = object.annotation(key).filter(|value| !is_variable(value) && go_seconds(value).is_none()) {
            let cause = format!("{key} is {}, which cert-manager cannot read as a duration", shortened(value));
            return locate(key, cause, "write the duration in h, m or s, such as 2160h");
        }
    }
    let duration = object.annotation(DURATION).unwrap_or("2160h");
    if go_seconds(object.annotation(RENEW_BEFORE)?)? < go_seconds(duration)? {
        return None;
    }
    let cause = format!("{RENEW_BEFORE} is not less than the duration of {duration}, so cert-manager refuses it");
    locate(RENEW_BEFORE, cause, "give a shorter time")
}

/// One such name fails the whole Order.
fn by_a_public_ca(supply: &Supply<'_>, ca: Option<&str>) -> Option<Refusal> {
    let ca = ca?;
    let is_refused = |name: &&str| !is_placeholder(name) && !name.contains(['$', '<']) && !is_public_name(name);
    let is_private = |address: &&str| address.parse::<Ipv4Addr>().is_ok_and(|it| it.is_private() || it.is_loopback());
    let address = || strings(&supply.object().object["spec"]["ipAddresses"]).find(is_private);
    let name = supply.names.iter().copied().find(is_refused).or_else(address)?;
    let cause = format!("{name} is no public name, so the CA at {ca} refuses the whole certificate");
    Some((cause, "take the name out of the certificate, or use a private CA for that name", "dnsNames"))
}

/// The domains `.test` and `.example` stand for public ones, in examples and in a lab.
fn is_public_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let has_public_end = psl::suffix(name.as_bytes()).is_some_and(|suffix| suffix.is_known())
        || [".test", ".example"].iter().any(|end| name.ends_with(end));
    (has_public_end && !is_private_name(&name) && !name.contains('_'))
        || name.parse::<Ipv4Addr>().is_ok_and(|it| !it.is_private())
}

fn by_lets_encrypt(supply: &Supply<'_>) -> Option<Refusal> {
    let (object, names) = (supply.object(), &supply.names);
    let wildcards = || names.iter().filter(|name| name.starts_with("*."));
    let is_redundant = |name: &&&str| !name.starts_with('*') && wildcards().any(|wildcard| name_covers(wildcard, name));
    if let Some(name) = names.iter().find(is_redundant) {
        let cause =
            format!("a wildcard of the same certificate covers {name}, and Let's Encrypt refuses such an order");
        return Some((cause, "take the name out of the certificate", "dnsNames"));
    }
    let algorithm =
        object.text("/spec/privateKey/algorithm").or(object.annotation("cert-manager.io/private-key-algorithm"));
    (algorithm == Some("Ed25519"))
        .then(|| ("Let's Encrypt refuses Ed25519 keys".to_owned(), "use the algorithm ECDSA or RSA", "privateKey"))
}

/// This holds for every ACME server.
fn by_cert_manager(supply: &Supply<'_>) -> Option<Refusal> {
    let object = supply.certificate?;
    let name = object.text("/spec/commonName").filter(|name| !name.is_empty())?;
    let mut listed = ["dnsNames", "ipAddresses"].into_iter().flat_map(|key| strings(&object.object["spec"][key]));
    (!is_placeholder(name) && listed.all(|one| one != name && !is_placeholder(one))).then(|| {
        let cause =
            format!("the commonName {} is not among the dnsNames, so cert-manager makes no Order", shortened(name));
        (cause, "add the name to dnsNames, or remove the commonName", "commonName")
    })
}

/// ZeroSSL, Google and SSL.com make an account only for a customer. A status tells whether one was made.
fn without_account(ca: &str, issuer: &Issuer) -> Option<Located> {
    let acme = &issuer.object["spec"]["acme"];
    let has_none = !acme["externalAccountBinding"].is_object() && acme["disableAccountKeyGeneration"] != true;
    (has_none && !ca.contains("buypass") && !issuer.is_live()).then(|| {
        let cause = format!("the CA at {ca} refuses a new account without an externalAccountBinding");
        let fix = "add the binding that the CA gave you. For an existing account, set disableAccountKeyGeneration";
        Located::new(Finding::error(Code::IssuanceFailed, cause, fix), issuer, &["spec", "acme", "server"])
            .at(Hop::Issuer)
    })
}
