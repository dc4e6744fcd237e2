//! An ingress that is set up for the client's address, behind a balancer that hides it.

use super::header::demands_it;
use super::listener_path::ListenerPath;
use crate::check::ingress::{Class, Expects, Ingress, Program, Routing, Wants, allow_list};
use crate::objects::IngressObject;
use crate::provider::plan::{Mode, Target};
use crate::provider::{Code, Finding};

pub fn lost(way: &ListenerPath<'_, '_>) -> Option<Finding> {
    let (ingress, socket) = way.receiver()?;
    let (mode, port) = (&way.listener.mode, way.listener.port);
    if mode.preamble().is_sent()
        || way.keeps_source()
        || (way.balanced.provisioned.plan.keeps_client_address
            && (way.balanced.is_local() || matches!(way.listener.target, Target::Pod { .. })))
        || demands_it(way, &socket.expects)
        || socket.routing == Routing::Nothing
    {
        return None;
    }
    let expectation = match (&socket.wants, &socket.expects) {
        (Some(Wants::Forwarded(_)), _) if matches!(mode, Mode::Http { .. }) => return None,
        (_, Expects::Either(_)) => "is set up to read the client's address from a PROXY header".to_owned(),
        (Some(Wants::Forwarded(setting)), _) => format!(
            "takes the client's address from X-Forwarded-For ({setting}), which only a proxy in front of \
             the balancer would set"
        ),
        (Some(Wants::Filter(setting)), _) => format!("admits clients by their address ({setting})"),
        (None, _) => format!("admits clients by their address ({})", filter(way, ingress)?),
    };
    let (seen, fix) = match mode {
        Mode::Packets(_) => ("a node", "set externalTrafficPolicy: Local".to_owned()),
        _ if way.balanced.provisioned.plan.keeps_client_address => {
            ("a node", "set externalTrafficPolicy: Local".to_owned())
        }
        _ if socket.expects == Expects::NoHeader => {
            ("the balancer or a node", format!("{}, and {}", way.balanced.provider.proxy_switch(), socket.switch.on))
        }
        _ => ("the balancer or a node", way.balanced.provider.proxy_switch().to_owned()),
    };
    let cause = format!(
        "{} {expectation}, but port {port} sends no header, so every client appears as {seen}",
        ingress.program
    );
    Some(Finding::warning(Code::ClientAddressLost, cause, fix))
}

fn filter(way: &ListenerPath<'_, '_>, ingress: &Ingress<'_>) -> Option<String> {
    let index = way.context.index;
    let found = match ingress.program {
        Program::Traefik => allow_list(index),
        _ => {
            let mut filtering = index.those_ingresses("with a filter", has_filter).into_iter();
            filtering.find(|one| ingress.takes(Class::of(one), one.namespace(), index) != Some(false)).map(|one| &**one)
        }
    };
    found.map(|object| format!("the {} {}", object.kind(), object.name()))
}

fn has_filter(ingress: &IngressObject) -> bool {
    ingress.metadata.annotations.keys().any(|key| FILTERS.iter().any(|end| key.ends_with(end)))
}

/// How the annotations of ingress-nginx and the two HAProxy controllers end.
const FILTERS: [&str; 4] =
    ["/whitelist-source-range", "/allowlist-source-range", "haproxy.org/allow-list", "haproxy.org/whitelist"];
