//! How to turn PROXY on, or to move to traffic policy Local, and lose no request.

use crate::check::ingress::{Program, Socket};

/// How to make a port take connections with and without the header. `None` for an ingress that cannot.
pub fn allowing_both(program: Program, socket: &Socket) -> Option<String> {
    match program {
        Program::Traefik => Some(socket.switch.on.clone()),
        Program::EnvoyGateway => Some("set proxyProtocol.optional: true in a ClientTrafficPolicy".to_owned()),
        Program::Istio => {
            Some("turn PROXY on with an EnvoyFilter that has allow_requests_without_proxy_protocol: true".to_owned())
        }
        _ => None,
    }
}

/// For an ingress that either demands the header or does not read it.
pub fn no_safe_order(program: Program) -> String {
    format!(
        "no order is safe, since {program} cannot accept connections both with and without the header. Install a \
         second ingress behind a second balancer, and move DNS to that balancer. Remove the old ingress and balancer \
         last"
    )
}

/// Ends the fix of a mismatch, since manifests do not show whether the mismatch is deployed yet.
pub fn if_requests_work(program: Program, socket: &Socket) -> String {
    let order = match (program, allowing_both(program, socket)) {
        (_, None) => no_safe_order(program),
        (Program::Traefik, _) => "change the balancer only after Traefik's change has rolled out".to_owned(),
        (_, Some(allow)) => format!("first {allow}, and change the balancer only after that has rolled out"),
    };
    format!("If requests work today, {order}")
}

/// A node without a pod drops connections until a probe notices.
pub const SET_LOCAL: &str = "set externalTrafficPolicy: Local once every node has a pod of the ingress";
