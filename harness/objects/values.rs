//! The values that an API server refuses, for the fields on which a verdict depends.

use serde_json::{Map, Value};

use crate::support::json::{is_variable, text};
use crate::support::shortened;

/// Each key of a struct that is refused, with the cause.
pub fn refusals(type_name: &str, written: &Map<String, Value>) -> Vec<(&'static str, String)> {
    let field = |key: &str| written.get(key).unwrap_or(&Value::Null);
    let mut refusals = Vec::new();
    for (_, key) in REQUIRED.into_iter().filter(|(own, key)| *own == type_name && field(key).is_null()) {
        refusals.push((key, "is missing".to_owned()));
    }
    for (_, key) in PORTS.into_iter().filter(|(own, _)| *own == type_name) {
        let wrong = field(key).as_i64().filter(|number| !(1..=65535).contains(number));
        refusals.extend(wrong.map(|number| (key, format!("is {number}, and must be between 1 and 65535"))));
    }
    // The kinds of another program's issuers are not known.
    let is_foreign = !["", "cert-manager.io"].contains(&text(field("group")));
    for (_, key, allowed) in CHOICES.into_iter().filter(|(own, ..)| *own == type_name && !is_foreign) {
        let value = text(field(key));
        if !value.is_empty() && !is_variable(value) && !allowed.contains(&value) {
            refusals.push((key, format!("is \"{}\", and must be one of {}", shortened(value), allowed.join(", "))));
        }
    }
    refusals
}

const REQUIRED: [(&str, &str); 4] = [
    ("core.ServicePort", "port"),
    ("gateway.Listener", "port"),
    ("certmanager.CertificateSpec", "issuerRef"),
    ("certmanager.IssuerReference", "name"),
];

const PORTS: [(&str, &str); 2] = [("core.ServicePort", "port"), ("core.ContainerPort", "containerPort")];

const CHOICES: [(&str, &str, &[&str]); 10] = [
    ("core.ServiceSpec", "externalTrafficPolicy", &["Cluster", "Local"]),
    ("core.ServiceSpec", "sessionAffinity", &["None", "ClientIP"]),
    ("core.ServiceSpec", "ipFamilyPolicy", &["SingleStack", "PreferDualStack", "RequireDualStack"]),
    ("core.ServicePort", "protocol", &["TCP", "UDP", "SCTP"]),
    ("core.ContainerPort", "protocol", &["TCP", "UDP", "SCTP"]),
    ("networking.HTTPIngressPath", "pathType", &["Exact", "Prefix", "ImplementationSpecific"]),
    ("gateway.HTTPPathMatch", "type", &["Exact", "PathPrefix", "RegularExpression"]),
    ("gateway.RouteNamespaces", "from", &["All", "Selector", "Same"]),
    ("gateway.ListenerTLSConfig", "mode", &["Terminate", "Passthrough"]),
    ("certmanager.IssuerReference", "kind", &["Issuer", "ClusterIssuer"]),
];
