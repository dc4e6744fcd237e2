//! The rules for an Ingress.

use super::written::{DNS_NAME, LABEL, Written, is_dns_name, known};
use crate::objects::names::is_label;
use crate::support::json::{is_placeholder, text};

pub fn rules(type_name: &str, written: &Written<'_>) {
    match type_name {
        // The API server has this rule only for a new object.
        "networking.Ingress" if written.field("metadata")["uid"].is_null() => {
            let annotated = known(&written.field("metadata")["annotations"]["kubernetes.io/ingress.class"]);
            let differs = annotated.zip(known(&written.field("spec")["ingressClassName"])).is_some_and(|(a, b)| a != b);
            let cause = "has an ingressClassName that differs from the annotation kubernetes.io/ingress.class";
            written.refuse_if(differs, "spec", cause);
        }
        "networking.IngressSpec" => {
            written.at_least_one(&["rules", "defaultBackend"]);
            written.dns_name("ingressClassName");
        }
        "networking.IngressClassSpec" => {
            let is_path =
                |text: &str| text.split_once('/').is_some_and(|(host, path)| is_dns_name(host) && !path.is_empty());
            written.demand("controller", "a DNS name and a path, such as traefik.io/ingress-controller", is_path);
        }
        "networking.IngressServiceBackend" => written.demand("name", LABEL, is_label),
        "networking.IngressRule" => written.host("host"),
        "networking.IngressTLS" => {
            written.demand("hosts", DNS_NAME, |host| is_dns_name(host.strip_prefix("*.").unwrap_or(host)));
            written.dns_name("secretName");
        }
        "networking.IngressBackend" => written.exactly_one(&["service", "resource"]),
        "networking.ServiceBackendPort" => {
            written.exactly_one(&["number", "name"]);
            written.port_name("name");
            if written.is_set("number") {
                written.port("number");
            }
        }
        "networking.HTTPIngressPath" => {
            written.choice("pathType", &["Exact", "Prefix", "ImplementationSpecific"]);
            let path = text(written.field("path"));
            let needs_slash = !path.is_empty() || ["Exact", "Prefix"].contains(&text(written.field("pathType")));
            written.refuse_if(
                needs_slash && !path.starts_with('/') && !is_placeholder(path),
                "path",
                "must start with /",
            );
        }
        _ => {}
    }
}
