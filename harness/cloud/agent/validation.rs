//! Fetches a Pebble's HTTP-01 challenges as Let's Encrypt would: with the bare name as `Host`, and by its rules on
//! redirects. The requests leave from that Pebble's own address, and Pebble judges the last answer.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::TryFutureExt;
use http::header::{ACCEPT, HOST, LOCATION, USER_AGENT};
use http::uri::Authority;
use http::{HeaderValue, StatusCode, Uri};
use hyper::body::Incoming;
use tokio::net::TcpListener;
use tokio::time::Instant;

use super::hosts::Hosts;
use super::router;
use super::vantage::Place;
use crate::cloud::balancer::http::{Response, answer_requests, plain};
use crate::cloud::stand_in::lets_encrypt;
use crate::net::addresses::CLIENT_PORTS;
use crate::net::client::{self, Request};
use crate::support::descriptors;

/// Takes over what the host sends to port 80, for as long as the agent runs.
pub async fn intercept(host: String, hosts: Arc<Hosts>) -> Result<()> {
    let netns = hosts.netns(&host)?;
    for address in ["127.0.0.1:80"].into_iter().chain(router::has_ipv6().then_some("[::1]:80")) {
        let address: SocketAddr = address.parse()?;
        let socket = netns.tcp_socket(address.ip())?;
        socket.bind(address)?;
        tokio::spawn(serve(socket.listen(128)?, host.clone(), hosts.clone()));
    }
    // The agent's own requests come from these ports.
    let (first, last) = (CLIENT_PORTS.start, CLIENT_PORTS.end - 1);
    let rules = format!(
        "table inet validation {{
  chain output {{
    type nat hook output priority -100;
    tcp dport 80 tcp sport != {first}-{last} redirect
  }}
}}
"
    );
    netns.program("nft").args(["-f", "-"]).input(rules).run().await.map(drop)
}

async fn serve(listener: TcpListener, host: String, hosts: Arc<Hosts>) {
    loop {
        let ((stream, _), host, hosts) = (descriptors::accept(&listener).await, host.clone(), hosts.clone());
        tokio::spawn(async move {
            let answer = |request| fetch(request, &host, &hosts).unwrap_or_else(|cause| failure(&cause));
            answer_requests(stream, None, answer).await
        });
    }
}

async fn fetch(asked: http::Request<Incoming>, host: &str, hosts: &Hosts) -> Result<Response> {
    let header = |name| asked.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().to_owned();
    let headers = Vec::from([USER_AGENT, ACCEPT].map(|name| (name.to_string(), header(name))));
    let mut url: Uri = format!("http://{}{}", header(HOST).parse::<Authority>()?.host(), asked.uri().path()).parse()?;
    let (place, deadline, mut visited) = (Place::of_acme_server(host, hosts)?, Instant::now() + TIMEOUT, Vec::new());
    loop {
        let request = Request { headers: headers.clone(), ..Request::get(url.to_string(), deadline - Instant::now()) };
        let fetching = || format!("fetching {}", request.url);
        let response = client::fetch(&place, &request).await.result.with_context(fetching)?;
        let Some(location) = response.redirect() else {
            return Ok(plain(StatusCode::from_u16(response.status)?, response.body));
        };
        visited.push(url);
        url = lets_encrypt::follow(&visited, response.status, location).with_context(fetching)?;
    }
}

/// Pebble puts no answer's text into a Challenge, but it quotes a redirect that it cannot follow. The problem's type is
/// then `connection`, as Let's Encrypt's is.
fn failure(cause: &anyhow::Error) -> Response {
    let text =
        format!("failed: {cause:#}").replace(|one: char| !one.is_ascii() || one.is_ascii_control() || one == '#', " ");
    let mut response = plain(StatusCode::FOUND, "");
    response.headers_mut().insert(LOCATION, HeaderValue::try_from(text).expect("it is printable ASCII"));
    response
}

/// Pebble gives up after 15 s.
const TIMEOUT: Duration = Duration::from_secs(12);
