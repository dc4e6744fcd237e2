//! No error may rest on something that the same report calls not simulated, or not read.

use super::port_finding::PortFinding;
use crate::check::located::Located;
use crate::objects::snapshot::Snapshot;
use crate::provider::{Code, Severity};

/// Makes a warning of each error that an annotation which lblab does not simulate could undo.
pub fn weigh(mut raised: Vec<PortFinding>) -> Vec<PortFinding> {
    // A controller's refusal of a value is simulated even where the value's effect is not.
    let refusals = raised.iter().filter(|one| one.finding.code == Code::RejectedValue);
    let refused: Vec<String> = refusals.filter_map(|one| one.finding.annotation.clone()).collect();
    raised.retain(|one| {
        one.finding.code != Code::NotSimulated
            || one.finding.annotation.as_ref().is_none_or(|key| !refused.contains(key))
    });
    let unsimulated = raised.iter().filter(|one| one.finding.code == Code::NotSimulated);
    let keys: Vec<String> = unsimulated.filter_map(|one| one.finding.annotation.clone()).collect();
    for finding in raised.iter_mut().map(|one| &mut one.finding).filter(|finding| finding.severity == Severity::Error) {
        if let Some(key) = keys.iter().find(|key| topics(finding.code).iter().any(|topic| key.contains(topic))) {
            finding.severity = Severity::Warning;
            finding.cause += &format!(", unless {key}, which is not simulated, changes that");
        }
    }
    raised
}

/// Words in the names of the annotations that bear on a finding.
fn topics(code: Code) -> &'static [&'static str] {
    match code {
        Code::ProbeWillFail | Code::ProbeGetsProxy => &["health", "probe", "monitor"],
        Code::ProxyNotExpected | Code::ProxyNotSent | Code::ProxyUntrusted => {
            &["proxy", "target-group-attributes", "x-forwarded"]
        }
        Code::ProxyHairpin => &["proxy", "x-forwarded", "hostname", "ip-mode"],
        Code::TlsToPlainPort => &["ssl", "tls", "cert", "protocol"],
        Code::PlainHttpToTlsPort => &["backend-protocol", "ssl-backend"],
        _ => &[],
    }
}

/// Makes a warning of a predicted error that an object which could not be listed may undo.
pub fn weigh_unread(finding: &mut Located, snapshot: &Snapshot) {
    let kinds: &[&str] = match finding.code {
        Code::ProbeWillFail | Code::TlsToPlainPort => &["Ingress", "IngressRoute", "HTTPRoute", "ClientTrafficPolicy"],
        Code::ProxyNotExpected | Code::ProxyNotSent | Code::ProxyHairpin => {
            &["ClientTrafficPolicy", "EnvoyFilter", "ConfigMap"]
        }
        Code::SolverNotServed | Code::RouteNotServed => &["Service", "Deployment", "DaemonSet", "IngressClass"],
        Code::NotAnnounced => &["IPAddressPool", "L2Advertisement", "BGPAdvertisement"],
        Code::MissingCertificate | Code::HostNotCovered => &["Certificate"],
        _ => &[],
    };
    let is_predicted = finding.severity == Severity::Error && finding.evidence.is_empty();
    if let Some(kind) = kinds.iter().find(|kind| is_predicted && !snapshot.has_all(kind, None)) {
        finding.severity = Severity::Warning;
        finding.cause += &format!(", unless an object of the kind {kind} that could not be read changes that");
    }
}
