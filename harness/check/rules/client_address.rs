//! An ingress that is set up for the client's address, behind a balancer that hides it.

use super::header::demands_it;
use super::listener_path::ListenerPath;
use super::safe_order::{SET_LOCAL, allowing_both, no_safe_order};
use crate::check::ingress::{Class, Expects, Ingress, Program, Routing, Socket, Wants, allow_list};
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
    let (seen, fix) = if matches!(mode, Mode::Packets(_)) || way.balanced.provisioned.plan.keeps_client_address {
        ("a node", SET_LOCAL.to_owned())
    } else {
        ("the balancer or a node", turning_proxy_on(way, ingress.program, socket))
    };
    let cause = format!(
        "{} {expectation}, but port {port} sends no header, so every client appears as {seen}",
        ingress.program
    );
    Some(Finding::warning(Code::ClientAddressLost, cause, fix))
}

/// What admits clients by their address, where that address does not arrive. It then admits all of them, or none.
pub fn blind_filter(way: &ListenerPath<'_, '_>) -> Option<String> {
    let (ingress, socket) = lost(way).and(way.receiver())?;
    match &socket.wants {
        Some(Wants::Filter(setting)) => Some(setting.clone()),
        Some(Wants::Forwarded(_)) => None,
        None => filter(way, ingress),
    }
}

/// Whether a setting of the ingress or of a route is of use only if the client's address arrives.
pub fn needs_client_address(way: &ListenerPath<'_, '_>) -> bool {
    way.receiver().is_some_and(|(ingress, socket)| socket.wants.is_some() || filter(way, ingress).is_some())
}

/// The balancer's switch holds for all ports, so each of them must allow the header first.
fn turning_proxy_on(way: &ListenerPath<'_, '_>, program: Program, socket: &Socket) -> String {
    let switch = way.balanced.provider.proxy_switch();
    let sockets = way.balanced.service.tcp_ports().filter_map(|port| Some(way.behind.socket(port).ok()?.1));
    let Some(unready) = [socket].into_iter().chain(sockets).find(|one| !matches!(one.expects, Expects::Either(_)))
    else {
        return switch.to_owned();
    };
    match allowing_both(program, unready) {
        Some(allow) => format!("first {allow}. Once every port allows the header, {switch} in a separate change"),
        None => format!(
            "create a new balancer, with PROXY on at the balancer and at its ingress. On the existing balancer, {}",
            no_safe_order(program)
        ),
    }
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
