//! The values that an API server refuses, for the fields on which a verdict depends.

pub mod required;

use std::collections::HashSet;
use std::net::IpAddr;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Labels;
use super::names::is_label;
use super::selector::selects;
use crate::support::json::{is_placeholder, is_variable, items, pairs, text};
use crate::support::shortened;

/// Each key of a struct that is refused, with the cause.
pub fn refusals(type_name: &str, written: &Map<String, Value>) -> Vec<(&'static str, String)> {
    let field = |key: &str| written.get(key).unwrap_or(&Value::Null);
    let mut refusals = Vec::from_iter(required::missing(type_name, written).map(|key| (key, "is missing".to_owned())));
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
    refusals.extend(of_related_fields(type_name, written));
    refusals
}

/// What the API server or cert-manager's webhook demands, where one field depends on another.
fn of_related_fields(type_name: &str, written: &Map<String, Value>) -> Option<(&'static str, String)> {
    let field = |key: &str| written.get(key).unwrap_or(&Value::Null);
    // Go cannot tell these values from an absent field.
    let is_set = |key: &str| {
        let value = field(key);
        !(value.is_null() || *value == "" || *value == 0 || value.as_array().is_some_and(Vec::is_empty))
    };
    let any_of = |keys: &[&'static str]| {
        let verb = if keys.len() == 2 { "is" } else { "are" };
        (!keys.iter().any(|key| is_set(key)))
            .then(|| (keys[0], format!("is missing, and so {verb} {}", keys[1..].join(", "))))
    };
    let one_of = |keys: &[&'static str]| {
        let mut set = keys.iter().filter(|key| is_set(key));
        let both = set.next().zip(set.next());
        both.map(|(one, other)| (*one, format!("cannot be set together with {other}"))).or_else(|| any_of(keys))
    };
    match type_name {
        "networking.IngressSpec" => any_of(&["rules", "defaultBackend"]),
        "networking.IngressRule" => {
            let host = text(field("host"));
            let is_name = host.trim_start_matches("*.").split('.').all(is_label) && host.parse::<IpAddr>().is_err();
            (!host.is_empty() && !is_name && !is_placeholder(host) && !host.contains('$'))
                .then(|| ("host", format!("is \"{}\", and must be a DNS name in lowercase", shortened(host))))
        }
        "core.ServiceSpec" => {
            let names = Vec::from_iter(items(field("ports")).map(|port| text(&port["name"])));
            let distinct: HashSet<&&str> = names.iter().filter(|name| !name.is_empty()).collect();
            if names.len() > 1 && distinct.len() < names.len() {
                return Some(("ports", "has several ports, and each needs a different name".to_owned()));
            }
            let needs_none = |key: &str, value: &str| field(key) == value || is_variable(text(field(key)));
            let is_headless = needs_none("clusterIP", "None") || field("clusterIPs")[0] == "None";
            (!is_set("ports") && !is_headless && !needs_none("type", "ExternalName"))
                .then(|| ("ports", "is missing".to_owned()))
        }
        "certmanager.CertificateSpec" => {
            any_of(&["dnsNames", "commonName", "literalSubject", "ipAddresses", "uris", "emailAddresses", "otherNames"])
        }
        "networking.IngressBackend" => one_of(&["service", "resource"]),
        "networking.ServiceBackendPort" => one_of(&["number", "name"]),
        "networking.HTTPIngressPath" => {
            let path = text(field("path"));
            let needs_slash = !path.is_empty() || ["Exact", "Prefix"].contains(&text(field("pathType")));
            (needs_slash && !path.starts_with('/') && !is_placeholder(path))
                .then(|| ("path", "must start with /".to_owned()))
        }
        "apps.DeploymentSpec" | "apps.DaemonSetSpec" | "apps.StatefulSetSpec" => {
            of_selector(field("selector"), &field("template")["metadata"]["labels"]).map(|cause| ("selector", cause))
        }
        "certmanager.IssuerSpec" => one_of(&["acme", "ca", "selfSigned", "vault", "venafi"]),
        "acme.ACMEChallengeSolver" => one_of(&["http01", "dns01"]),
        "acme.ACMEChallengeSolverHTTP01" => one_of(&["ingress", "gatewayHTTPRoute"]),
        _ => None,
    }
}

/// A workload must select its own pods.
fn of_selector(selector: &Value, labels: &Value) -> Option<String> {
    let has_variable = |one: &Value| one.to_string().contains('$') || pairs(one).any(|(_, text)| is_placeholder(text));
    let parsed = LabelSelector::deserialize(selector).ok().filter(|_| selector.is_object())?;
    if parsed.match_labels.iter().all(Labels::is_empty) && parsed.match_expressions.iter().all(Vec::is_empty) {
        return Some("is empty".to_owned());
    }
    if [selector, &selector["matchLabels"], labels].into_iter().any(has_variable) {
        return None;
    }
    let labels = Option::<Labels>::deserialize(labels).ok()?.unwrap_or_default();
    (selects(&parsed, &labels) != Some(true)).then(|| "does not match the labels of the pod template".to_owned())
}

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
