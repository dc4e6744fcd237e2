//! The rules that Gateway API's CustomResourceDefinitions have.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::MISSING;
use super::written::{LABEL, Written, known};
use crate::objects::names::is_label;
use crate::support::json::items;

pub fn rules(type_name: &str, written: &Written<'_>) {
    static DURATION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("^([0-9]{1,5}(h|m|s|ms)){1,4}$").expect("it is a constant"));
    match type_name {
        "gateway.GatewaySpec" | "gateway.ListenerSetSpec" => {
            written.distinct_names("listeners");
            written.distinct("listeners", "port, protocol and hostname", |listener| {
                Some(json!([listener["port"].as_i64()?, listener["protocol"], listener["hostname"]]))
            });
        }
        "gateway.Listener" | "gateway.ListenerEntry" => of_listener(written),
        "gateway.ListenerTLSConfig" => {
            written.choice("mode", &["Terminate", "Passthrough"]);
            if written.text_or("mode", "Terminate") == Some("Terminate") {
                written.at_least_one(&["certificateRefs", "options"]);
            }
        }
        "gateway.ParentReference" => {
            written.dns_name("sectionName");
            of_parsed_port(written);
            of_reference(written);
        }
        "gateway.SecretObjectReference" => of_reference(written),
        "gateway.HTTPRouteMatch" => {
            written.choice("method", &["GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH"])
        }
        "gateway.HTTPRequestRedirectFilter" => {
            written.dns_name("hostname");
            written.choice("scheme", &["http", "https"]);
            written.port("port");
            let is_refused =
                written.field("statusCode").as_i64().is_some_and(|code| ![301, 302, 303, 307, 308].contains(&code));
            written.refuse_if(is_refused, "statusCode", "must be 301, 302, 303, 307 or 308");
        }
        "gateway.RouteNamespaces" => written.choice("from", &["All", "Selector", "Same"]),
        "gateway.HTTPRouteSpec" | "gateway.GRPCRouteSpec" | "gateway.TLSRouteSpec" => {
            written.host("hostnames");
            let has_none = type_name == "gateway.HTTPRouteSpec" && *written.field("rules") == json!([]);
            written.refuse_if(has_none, "rules", "is an empty list");
        }
        "gateway.HTTPRouteRule" => {
            written.distinct("filters", "type", |filter| {
                known(&filter["type"]).filter(|kind| !["RequestMirror", "ExtensionRef"].contains(kind)).map(Value::from)
            });
            let redirects = items(written.field("filters")).any(|filter| filter["requestRedirect"].is_object());
            let cause = "cannot be set together with a RequestRedirect filter";
            written.refuse_if(redirects && written.is_set("backendRefs"), "backendRefs", cause);
        }
        "gateway.HTTPRouteFilter" => {
            written.choice("type", &FILTERS.map(|(kind, _)| kind));
            for (kind, key) in FILTERS {
                written.refuse_if(written.field("type") == kind && !written.is_set(key), key, MISSING);
            }
        }
        "gateway.HTTPPathMatch" => {
            written.choice("type", &["Exact", "PathPrefix", "RegularExpression"]);
            if matches!(written.text_or("type", "PathPrefix"), Some("Exact" | "PathPrefix")) {
                written.not_empty("value");
                written.demand("value", "a path that starts with /", |path| path.starts_with('/'));
            }
        }
        "gateway.HTTPRouteTimeouts" => {
            for key in ["request", "backendRequest"] {
                written.demand(key, "a duration in h, m, s or ms", |text| DURATION.is_match(text));
            }
        }
        "gateway.HTTPBackendRef" | "gateway.GRPCBackendRef" | "gateway.BackendRef" => {
            let is_service = !written.is_set("group") && written.text_or("kind", "Service") == Some("Service");
            written.refuse_if(is_service && !written.is_set("port"), "port", MISSING);
            of_reference(written);
            written.port("port");
            written.between("weight", 0..=1_000_000);
        }
        _ => {}
    }
}

/// An object whose port is outside 16 bits does not parse, and is reported for that.
fn of_parsed_port(written: &Written<'_>) {
    written.refuse_if(*written.field("port") == 0, "port", "is 0, and must be between 1 and 65535");
}

fn of_reference(reference: &Written<'_>) {
    let is_kind = |kind: &str| kind.starts_with(char::is_alphabetic) && is_label(&kind.to_lowercase());
    reference.demand("kind", "the name of a kind, such as Service", is_kind);
    reference.demand("namespace", LABEL, is_label);
    reference.dns_name("group");
    reference.not_empty("kind");
    reference.not_empty("namespace");
}

fn of_listener(listener: &Written<'_>) {
    listener.dns_name("name");
    of_parsed_port(listener);
    listener.host("hostname");
    let is_protocol =
        |name: &str| name.contains('/') || name.chars().all(|sign| sign.is_ascii_alphanumeric() || sign == '-');
    listener.demand("protocol", "the name of a protocol, such as HTTPS", is_protocol);
    match known(listener.field("protocol")) {
        Some(plain @ ("HTTP" | "TCP" | "UDP")) => {
            listener.refuse_if(listener.is_set("tls"), "tls", &format!("cannot be set for the protocol {plain}"));
        }
        Some("HTTPS") => {
            let passes = listener.field("tls")["mode"] == "Passthrough";
            listener.refuse_if(passes, "tls", "has the mode Passthrough, which needs the protocol TLS");
        }
        _ => {}
    }
}

/// Each type of filter, with the field that holds its settings.
const FILTERS: [(&str, &str); 8] = [
    ("RequestHeaderModifier", "requestHeaderModifier"),
    ("ResponseHeaderModifier", "responseHeaderModifier"),
    ("RequestMirror", "requestMirror"),
    ("RequestRedirect", "requestRedirect"),
    ("URLRewrite", "urlRewrite"),
    ("ExtensionRef", "extensionRef"),
    ("CORS", "cors"),
    ("ExternalAuth", "externalAuth"),
];
