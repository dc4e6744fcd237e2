//! Certificates that a CA will not issue, or that clients will not take.

use super::supply::Supply;
use super::trace::Trace;
use crate::check::hop::Hop;
use crate::check::located::Located;
use crate::check::rules::{CheckContext, is_private_name, issuer_of, public_ca};
use crate::objects::cert_manager::Issuer;
use crate::provider::{Code, Finding};
use crate::support::json::{is_placeholder, strings};

/// One such name fails the whole Order.
pub fn unissuable<'a>(supply: &Supply<'a>, issuer: &Issuer) -> Option<Located> {
    let (ca, name) =
        public_ca(issuer).zip(supply.names.iter().find(|name| is_private_name(name) && !is_placeholder(name)))?;
    let cause = format!("{name} is no public name, so the CA at {ca} refuses the whole certificate");
    let finding = Finding::error(
        Code::IssuanceFailed,
        cause,
        "take the name out of the certificate, or use a private CA for that name",
    );
    Some(Located::new(finding, supply.object(), &["spec", "dnsNames"]).at(Hop::Issuer))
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
