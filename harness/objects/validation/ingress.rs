//! The rules for an Ingress.

use super::written::{DNS_NAME, Written, is_dns_name};
use crate::support::json::{is_placeholder, text};

pub fn rules(type_name: &str, written: &Written<'_>) {
    match type_name {
        "networking.IngressSpec" => written.at_least_one(&["rules", "defaultBackend"]),
        "networking.IngressRule" => written.host("host"),
        "networking.IngressTLS" => {
            written.demand("hosts", DNS_NAME, |host| is_dns_name(host.strip_prefix("*.").unwrap_or(host)));
        }
        "networking.IngressBackend" => written.exactly_one(&["service", "resource"]),
        "networking.ServiceBackendPort" => written.exactly_one(&["number", "name"]),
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
