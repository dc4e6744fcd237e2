//! Certificates that a CA will not issue, or that clients will not take.

use super::supply::Supply;
use super::trace::Trace;
use crate::check::hop::Hop;
use crate::check::located::Located;
use crate::check::rules::{CheckContext, is_private_name, issuer_of, public_ca};
use crate::objects::cert_manager::Issuer;
use crate::objects::names::name_covers;
use crate::provider::{Code, Finding};
use crate::support::go::go_seconds;
use crate::support::json::{is_placeholder, is_variable, strings};
use crate::support::shortened;

/// One name that a public CA refuses fails the whole Order.
pub fn unissuable<'a>(supply: &Supply<'a>, issuer: &Issuer) -> Option<Located> {
    let (ca, object, names) = (public_ca(issuer)?, supply.object(), &supply.names);
    let refusal = |cause: String, fix: &str, key: &str| {
        Some(Located::new(Finding::error(Code::IssuanceFailed, cause, fix), object, &["spec", key]).at(Hop::Issuer))
    };
    if let Some(name) = names.iter().find(|name| is_private_name(name) && !is_placeholder(name)) {
        let cause = format!("{name} is no public name, so the CA at {ca} refuses the whole certificate");
        return refusal(cause, "take the name out of the certificate, or use a private CA for that name", "dnsNames");
    }
    if !ca.ends_with(".letsencrypt.org") {
        return without_account(&ca, issuer);
    }
    let wildcards = || names.iter().filter(|name| name.starts_with("*."));
    let is_redundant = |name: &&&str| !name.starts_with('*') && wildcards().any(|wildcard| name_covers(wildcard, name));
    if let Some(name) = names.iter().find(is_redundant) {
        let cause =
            format!("a wildcard of the same certificate covers {name}, and Let's Encrypt refuses such an order");
        return refusal(cause, "take the name out of the certificate", "dnsNames");
    }
    let algorithm =
        object.text("/spec/privateKey/algorithm").or(object.annotation("cert-manager.io/private-key-algorithm"));
    algorithm.filter(|algorithm| *algorithm == "Ed25519")?;
    refusal("Let's Encrypt refuses Ed25519 keys".to_owned(), "use the algorithm ECDSA or RSA", "privateKey")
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

/// cert-manager makes no Certificate from an Ingress object or a Gateway with such an annotation.
pub fn unreadable_lifetime(supply: &Supply<'_>) -> Option<Located> {
    let object = Some(supply.request.object).filter(|object| object.certificate().is_none())?;
    ["cert-manager.io/duration", "cert-manager.io/renew-before"].into_iter().find_map(|key| {
        let value = object.annotation(key).filter(|value| !is_variable(value) && go_seconds(value).is_none())?;
        let cause = format!("{key} is {}, which cert-manager cannot read as a duration", shortened(value));
        let finding = Finding::error(Code::NotIssued, cause, "write the duration in h, m or s, such as 2160h");
        Some(Located::new(finding, object, &["metadata", "annotations", key]))
    })
}

/// For a certificate that a route serves. Clients may have been told to trust anything, so its signer gets a warning.
pub fn refused_by_clients<'a>(
    host: &str,
    supply: &Supply<'a>,
    context: &CheckContext<'a, '_>,
    trace: &mut Trace,
) -> Option<Located> {
    let (issuer, object) = (issuer_of(supply.request, context)?, supply.object());
    let has_usage = |usage: &str| strings(&object.object["spec"]["usages"]).any(|own| own == usage);
    let finding = if has_usage("client auth") && !has_usage("server auth") && issuer.spec.acme.is_none() {
        let cause =
            format!("the {} is only for client authentication, so no client accepts it from a server", object.title());
        Finding::error(Code::WrongCertificate, cause, "add `server auth` to the Certificate's usages")
    } else {
        let signer = match &issuer.spec.acme {
            Some(acme) => acme.server.contains("acme-staging").then_some("a staging CA")?,
            None => issuer.at(&["spec", "selfSigned"]).map(|_| "the certificate's own key")?,
        };
        let cause = format!("the {} signs with {signer}, which clients do not trust", issuer.title());
        let below_domain = host.rsplitn(3, '.').nth(2).unwrap_or_default();
        if below_domain.split(['.', '-']).any(|word| TRIALS.contains(&word)) {
            trace.doubt(Hop::Secret, cause);
            return None;
        }
        Finding::warning(Code::WrongCertificate, cause, "name an issuer that your clients trust")
    };
    Some(Located::new(finding, object, &["spec", "issuerRef"]).related_to([&**issuer]))
}

/// On a host with such a word in its name, people mean to have a certificate that is not trusted.
const TRIALS: [&str; 6] = ["staging", "stage", "stg", "dev", "test", "qa"];
