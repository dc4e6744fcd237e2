//! Baremetal's earlier design: a reverse proxy on each API node that passes ACME challenges to the ingress VIP.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use anyhow::Result;
use http::{HeaderValue, Request, StatusCode};
use hyper::body::Incoming;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::netns::Netns;
use crate::cloud::balancer::http::{Response, answer_requests, forward, plain};
use crate::support::descriptors;

/// It runs until the handle is dropped.
pub fn start(node: Netns, address: SocketAddr, ingress: IpAddr) -> Result<AbortOnDropHandle<()>> {
    let socket = node.tcp_socket(ingress)?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(AbortOnDropHandle::new(tokio::spawn(serve(socket.listen(128)?, node, ingress))))
}

async fn serve(listener: TcpListener, node: Netns, ingress: IpAddr) {
    let mut connections = JoinSet::new();
    loop {
        let (stream, _) = descriptors::accept(&listener).await;
        let node = node.clone();
        connections.spawn(async move {
            answer_requests(stream, Some(Duration::from_secs(30)), |request| answer(request, &node, ingress)).await
        });
        while connections.try_join_next().is_some() {}
    }
}

async fn answer(mut request: Request<Incoming>, node: &Netns, ingress: IpAddr) -> Response {
    // The proposals say 400. The program that was shipped says 403.
    if !request.uri().path().starts_with("/.well-known/acme-challenge/") {
        return plain(StatusCode::FORBIDDEN, "only /.well-known/acme-challenge/ is allowed\n");
    }
    request.headers_mut().insert("x-proxy-server", HeaderValue::from_static("cert-mgt-http01-proxy"));
    let forwarded =
        async { anyhow::Ok(forward(request, node.tcp_socket(ingress)?.connect((ingress, 80).into()).await?).await?) };
    forwarded.await.unwrap_or_else(|error| plain(StatusCode::BAD_GATEWAY, format!("{error}\n")))
}
