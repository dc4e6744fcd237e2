//! The values that an API server refuses, for the fields on which a verdict depends.

use serde_json::{Map, Value};

use crate::support::json::{is_placeholder, is_variable, text};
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
    refusals.extend(of_ingress(type_name, written));
    refusals
}

/// What the API server demands of an Ingress, where one field depends on another.
fn of_ingress(type_name: &str, written: &Map<String, Value>) -> Option<(&'static str, String)> {
    let field = |key: &str| written.get(key).unwrap_or(&Value::Null);
    // Go cannot tell these values from an absent field.
    let is_set = |key: &str| !(field(key).is_null() || *field(key) == "" || *field(key) == 0);
    let one_of = |one: &'static str, other: &str| match (is_set(one), is_set(other)) {
        (false, false) => Some((one, format!("is missing, and so is {other}"))),
        (true, true) => Some((one, format!("cannot be set together with {other}"))),
        _ => None,
    };
    match type_name {
        "networking.IngressBackend" => one_of("service", "resource"),
        "networking.ServiceBackendPort" => one_of("number", "name"),
        "networking.HTTPIngressPath" => {
            let path = text(field("path"));
            let needs_slash = !path.is_empty() || ["Exact", "Prefix"].contains(&text(field("pathType")));
            (needs_slash && !path.starts_with('/') && !is_placeholder(path))
                .then(|| ("path", "must start with /".to_owned()))
        }
        _ => None,
    }
}

const REQUIRED: [(&str, &str); 20] = [
    ("core.ServicePort", "port"),
    ("core.ContainerPort", "containerPort"),
    ("networking.HTTPIngressRuleValue", "paths"),
    ("networking.HTTPIngressPath", "pathType"),
    ("networking.HTTPIngressPath", "backend"),
    ("networking.IngressServiceBackend", "name"),
    ("networking.IngressServiceBackend", "port"),
    ("gateway.GatewayClassSpec", "controllerName"),
    ("gateway.Listener", "name"),
    ("gateway.Listener", "port"),
    ("gateway.Listener", "protocol"),
    ("gateway.ListenerEntry", "name"),
    ("gateway.ListenerEntry", "protocol"),
    ("gateway.ParentReference", "name"),
    ("gateway.HTTPBackendRef", "name"),
    ("gateway.GRPCBackendRef", "name"),
    ("certmanager.CertificateSpec", "secretName"),
    ("certmanager.CertificateSpec", "issuerRef"),
    ("certmanager.IssuerReference", "name"),
    ("gateway.GatewaySpec", "gatewayClassName"),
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
