//! A route of Gateway API that is attached, and whose rules still give no request an answer.

use serde_json::Value;

use super::routes::{HostRoute, Tls};
use super::trace::Trace;
use crate::check::hop::Hop;
use crate::check::located::Located;
use crate::provider::{Code, Finding};
use crate::support::json::items;

/// `tls` is that of its listeners. With `is_alone`, no other route has the host, so none can outrank this one.
pub fn judge(route: &HostRoute<'_>, tls: &[Tls<'_>], is_alone: bool, trace: &mut Trace) -> Option<Located> {
    let rules = || items(&route.object.object["spec"]["rules"]);
    let locate = |code: Code, why: &str, fix: &str| {
        let finding = Finding::error(code, format!("the {} {why}", route.object.title()), fix);
        Some(Located::new(finding.sure_if(is_alone), route.object, &["spec", "rules"]).at(Hop::Route))
    };
    // A route for a wildcard is often there only to catch what no other route takes.
    if route.host.starts_with('*') {
        return None;
    }
    if rules().next().is_none() {
        trace.give_up(Hop::Service, route.object, format!("the {} has no rule", route.object.title()));
        return None;
    }
    if route.backends.is_empty() && rules().all(|rule| items(&rule["filters"]).all(only_edits)) {
        return locate(
            Code::MissingBackend,
            "has no backend with a weight, so each request fails",
            "give the route a backend with a weight above 0",
        );
    }
    let is_on_https = tls.iter().any(|tls| !matches!(tls, Tls::Off));
    if is_on_https && rules().all(redirects_to_itself) {
        let fix = "attach this route only to the HTTP listener, and add a route with a backend for HTTPS";
        return locate(Code::RouteNotServed, "redirects HTTPS to HTTPS, without end", fix);
    }
    None
}

/// Any other filter may answer by itself.
fn only_edits(filter: &Value) -> bool {
    filter["type"] != "RequestRedirect" && filter["type"] != "ExtensionRef"
}

fn redirects_to_itself(rule: &Value) -> bool {
    items(&rule["filters"]).map(|filter| &filter["requestRedirect"]).any(|redirect| {
        redirect["scheme"] == "https"
            && ["hostname", "path"].iter().all(|key| redirect[key].is_null())
            && (redirect["port"].is_null() || redirect["port"] == 443)
    })
}
