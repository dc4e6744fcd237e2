//! Certificates that clients will not take.

use super::supply::Supply;
use super::trace::Trace;
use crate::check::hop::Hop;
use crate::check::located::Located;
use crate::check::rules::{CheckContext, issuer_of};
use crate::provider::{Code, Finding};
use crate::support::json::strings;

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
