//! The rules that Gateway API's CustomResourceDefinitions have.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use super::MISSING;
use super::written::{DNS_NAME, Written, is_dns_name, known};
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
        "gateway.RouteNamespaces" => written.choice("from", &["All", "Selector", "Same"]),
        "gateway.HTTPRouteSpec" | "gateway.GRPCRouteSpec" | "gateway.TLSRouteSpec" => written.host("hostnames"),
        "gateway.HTTPRouteRule" => {
            let redirects = items(written.field("filters")).any(|filter| filter["requestRedirect"].is_object());
            let cause = "cannot be set together with a RequestRedirect filter";
            written.refuse_if(redirects && written.is_set("backendRefs"), "backendRefs", cause);
        }
        "gateway.HTTPRouteFilter" => {
            for (kind, key) in FILTERS {
                written.refuse_if(written.field("type") == kind && !written.is_set(key), key, MISSING);
            }
        }
        "gateway.HTTPPathMatch" => {
            written.choice("type", &["Exact", "PathPrefix", "RegularExpression"]);
            if matches!(written.text_or("type", "PathPrefix"), Some("Exact" | "PathPrefix")) {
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
        }
        _ => {}
    }
}

fn of_listener(listener: &Written<'_>) {
    listener.demand("name", DNS_NAME, is_dns_name);
    listener.host("hostname");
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
const FILTERS: [(&str, &str); 6] = [
    ("RequestHeaderModifier", "requestHeaderModifier"),
    ("ResponseHeaderModifier", "responseHeaderModifier"),
    ("RequestMirror", "requestMirror"),
    ("RequestRedirect", "requestRedirect"),
    ("URLRewrite", "urlRewrite"),
    ("ExtensionRef", "extensionRef"),
];
