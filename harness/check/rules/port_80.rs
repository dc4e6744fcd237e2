//! Follows the request for a challenge from the balancer's port 80 to a route that an ingress has taken.

use super::balancer::BalancedService;
use crate::check::ingress::{RouteOptions, Routing, ServiceBackend, Speaks, Unknown};
use crate::provider::plan::Mode;

/// Why the request misses the route, and what to do.
pub struct RouteMismatch(pub String, pub String);

pub fn follow(
    front: &BalancedService<'_>,
    behind: &ServiceBackend<'_>,
    route: &RouteOptions,
) -> Result<Option<RouteMismatch>, Unknown> {
    let miss = |why: String, fix: &str| Ok(Some(RouteMismatch(why, fix.to_owned())));
    let service = &front.balanced.service.name;
    let listener = front.balanced.used_listeners().find(|listener| listener.port == 80);
    let port = match (listener.map(|listener| &listener.mode), front.balanced.port(80)) {
        (Some(Mode::RedirectToHttps), _) => return follow_redirect(front, behind, route, 443),
        (Some(mode), _) if mode.certificate().is_some() => {
            return miss("the balancer expects TLS on port 80".to_owned(), "make port 80 a plain port, or use DNS-01");
        }
        (Some(_), Some(port)) => port,
        _ => {
            return miss(format!("the balancer of the Service {service} has no port 80"), "add port 80, or use DNS-01");
        }
    };
    let (ingress, socket) = behind.socket(port)?;
    if matches!(socket.speaks, Speaks::Tls(_)) {
        return miss(
            format!("port 80 leads to a port where {} speaks TLS", ingress.program),
            "point the targetPort of port 80 at the plain HTTP port",
        );
    }
    let (is_default, redirect, keeps_challenges) = match &socket.routing {
        Routing::Everything => return Ok(None),
        Routing::Nothing => {
            return Err(Unknown(format!("port 80 of the Service {service} leads to no routes of {}", ingress.program)));
        }
        Routing::EntryPoint { is_default, redirect, keeps_challenges } => (*is_default, redirect, *keeps_challenges),
    };
    let name = &socket.name;
    if keeps_challenges {
        let why = format!("Traefik's own ACME resolver takes every challenge on the entry point {name}");
        return miss(why, &format!("set entryPoints.{name}.allowACMEByPass, or remove the resolver's httpChallenge"));
    }
    let is_here = route.is_on(name, is_default) && !route.is_tls;
    match redirect {
        Some(redirect) if !redirect.spares_challenges => {
            // A route's priority is the length of its rule, which a host name and a token keep below this.
            let is_outranked = redirect.priority.is_none_or(|priority| priority > route.priority.unwrap_or(400));
            if is_here && !is_outranked { Ok(None) } else { follow_redirect(front, behind, route, redirect.port) }
        }
        _ if is_here => Ok(None),
        _ if route.is_tls => miss(
            "the annotation router.tls makes the solver's route serve only HTTPS".to_owned(),
            "remove that annotation from the solver's ingressTemplate",
        ),
        _ if route.entry_points.is_empty() => miss(
            format!("the solver's route names no entry point, and {name} is not a default entry point"),
            &format!("set entryPoints.{name}.asDefault"),
        ),
        _ => miss(
            format!(
                "the solver's route asks for the entry point {}, and port 80 leads to {name}",
                route.entry_points.join(", ")
            ),
            &format!("add {name} to the solver's annotation router.entrypoints"),
        ),
    }
}

/// The self check and ACME servers follow a redirect, and accept any certificate there.
fn follow_redirect(
    front: &BalancedService<'_>,
    behind: &ServiceBackend<'_>,
    route: &RouteOptions,
    to: u16,
) -> Result<Option<RouteMismatch>, Unknown> {
    let listener = front.balanced.used_listeners().find(|listener| listener.port == to && to == 443);
    let Some((listener, port)) = listener.zip(front.balanced.port(to)) else {
        let why = format!(
            "the challenge request is redirected to port {to}, and an ACME server follows a redirect only to port 443 \
             of the balancer"
        );
        return Ok(Some(RouteMismatch(why, "redirect to :443, and give the Service that port".to_owned())));
    };
    let (_, socket) = behind.socket(port)?;
    let Routing::EntryPoint { is_default, .. } = socket.routing else { return Ok(None) };
    let has_tls = matches!(socket.speaks, Speaks::Tls(_)) || route.is_tls || listener.mode.certificate().is_some();
    let why = format!(
        "the redirect to HTTPS comes first, and the entry point {} has no route with TLS for the solver",
        socket.name
    );
    let fix = format!("give the redirect the priority 1, or serve the solver on {} too", socket.name);
    Ok((!(has_tls && route.is_on(&socket.name, is_default))).then_some(RouteMismatch(why, fix)))
}
