//! Whether a Gateway's listener takes a route.

use super::context::CheckContext;
use super::port_80::RouteMismatch;
use crate::check::ingress::Unknown;
use crate::objects::gateway::{Gateway, Listener};
use crate::objects::names::host_fits;
use crate::objects::{may_be_one_namespace, selector};
use crate::support::json::is_placeholder;
use crate::support::some_of;

/// Why the listener does not take a route of this kind, and what to do. `None` stands for what the input does not give.
pub fn refuses(
    listener: &Listener,
    gateway: &Gateway,
    (kind, namespace, host): (&str, Option<&str>, Option<&str>),
    context: &CheckContext<'_, '_>,
) -> Result<Option<RouteMismatch>, Unknown> {
    let (allowed, name) = (
        &listener.allowed_routes,
        format!("the listener {} of the {} {}", listener.name, gateway.kind(), gateway.name()),
    );
    let refusal = |why: String, fix: &str| Ok(Some(RouteMismatch(why, fix.to_owned())));
    let protocols: &[&str] = if kind == "TLSRoute" { &["TLS"] } else { &["HTTP", "HTTPS"] };
    if !protocols.contains(&listener.protocol.as_str()) && !is_placeholder(&listener.protocol) {
        let fix = format!("give the listener the protocol {}", protocols.join(" or "));
        return refusal(format!("{name} has the protocol {}, which takes no {kind}", listener.protocol), &fix);
    }
    if !allowed.kinds.is_empty() && allowed.kinds.iter().all(|one| one.kind != kind) {
        return refusal(
            format!("{name} takes no {kind}"),
            &format!("add {kind} to the listener's allowedRoutes.kinds"),
        );
    }
    if let Some((pattern, host)) =
        listener.hostname.as_deref().zip(host).filter(|(pattern, host)| !may_meet(pattern, host))
    {
        return refusal(
            format!("{name} is for {pattern}, and not for {host}"),
            "correct or remove the listener's hostname, or add a listener",
        );
    }
    let is_allowed = match (allowed.namespaces.from.as_deref(), namespace) {
        (Some("All"), _) => true,
        (_, None) if host.is_none() => {
            return Err(Unknown(format!(
                "{name} takes routes from some namespaces only. No object in the input asks for a certificate, so the \
                 namespace of the solver's route is unknown"
            )));
        }
        (Some("Selector"), Some(namespace)) => {
            selector::selects_namespace(&allowed.namespaces.selector, namespace, context.index).ok_or_else(|| {
                Unknown(format!(
                    "a listener chooses namespaces by label, and the Namespace {namespace} is not in the input"
                ))
            })?
        }
        (_, namespace) => may_be_one_namespace(namespace, gateway.namespace()),
    };
    if is_allowed {
        return Ok(None);
    }
    let why = format!("{name} takes no routes from the namespace {}", namespace.unwrap_or_default());
    refusal(why, "add that namespace to the listener's allowedRoutes.namespaces")
}

pub fn describe_listeners(gateway: &Gateway) -> String {
    let describe = |one: &Listener| format!("{} ({} on {})", one.name, one.protocol, one.port);
    some_of(&gateway.listeners().map(describe).collect::<Vec<_>>())
}

fn may_meet(pattern: &str, host: &str) -> bool {
    is_placeholder(pattern) || is_placeholder(host) || host_fits(pattern, host) || host_fits(host, pattern)
}
