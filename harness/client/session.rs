//! Connections and requests, over whatever sockets a vantage point gives.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http::Uri;
use rustls::pki_types::ServerName;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpSocket;
use tokio_rustls::TlsConnector;

use super::channel::Channel;
use super::{Exchange, Failure, FailureKind, Protocol, Request, now_ms};
use crate::pki::{Chain, tls};

/// A place that requests come from.
pub trait Dialer: Sync {
    fn resolve(&self, host: &str, port: u16) -> impl Future<Output = Result<SocketAddr, Failure>> + Send;
    fn socket(&self, peer: SocketAddr) -> io::Result<TcpSocket>;
}

/// An open connection that can carry more requests.
pub struct Session {
    channel: Channel,
    first: Exchange,
}

/// Sends a request on a new connection. No certificate is refused: steps judge the chain.
pub async fn fetch(dialer: &impl Dialer, request: &Request) -> Exchange {
    Session::open(dialer, request, None).await.0
}

impl Session {
    /// Sends a request, and keeps the connection if it was answered.
    pub async fn open(
        dialer: &impl Dialer,
        request: &Request,
        keepalive: Option<Duration>,
    ) -> (Exchange, Option<Self>) {
        let mut exchange = Exchange::begin(&request.url);
        let session = match tokio::time::timeout(
            request.timeout,
            Self::follow(dialer, request, keepalive, &mut exchange),
        )
        .await
        {
            Ok(Ok(session)) => Some(session),
            Ok(Err(failure)) => {
                exchange.result = Err(failure);
                None
            }
            // The exchange already says what was being waited for.
            Err(_) => None,
        };
        exchange.ended_ms = now_ms();
        (exchange, session)
    }

    pub async fn again(&mut self, request: &Request) -> Exchange {
        let started_ms = now_ms();
        let attempt = async { self.channel.send(request, &parse(&request.url)?).await };
        let late = |_| Err(Failure::new(FailureKind::Timeout, "no answer on the open connection"));
        let result = tokio::time::timeout(request.timeout, attempt).await.unwrap_or_else(late);
        Exchange { result, started_ms, ended_ms: now_ms(), ..self.first.clone() }
    }

    /// Whether the other side has closed or reset it.
    pub fn has_ended(&self) -> bool {
        self.channel.has_ended()
    }

    async fn follow(
        dialer: &impl Dialer,
        request: &Request,
        keepalive: Option<Duration>,
        exchange: &mut Exchange,
    ) -> Result<Self, Failure> {
        let mut url = parse(&request.url)?;
        loop {
            let mut channel = connect(dialer, &url, &request.protocol, keepalive, exchange).await?;
            exchange.result = Err(Failure::new(FailureKind::Timeout, "connected, and no answer"));
            let response = channel.send(request, &url).await?;
            let location = response.redirect().filter(|_| request.follow_redirects);
            let Some(location) = location else {
                exchange.result = Ok(response);
                return Ok(Self { channel, first: exchange.clone() });
            };
            if exchange.redirects.len() == MOST_REDIRECTS {
                return Err(Failure::new(FailureKind::Other, format!("more than {MOST_REDIRECTS} redirects")));
            }
            url = match (location.starts_with('/'), url.scheme(), url.authority()) {
                (true, Some(scheme), Some(authority)) => parse(&format!("{scheme}://{authority}{location}"))?,
                _ => parse(location)?,
            };
            exchange.redirects.push(url.to_string());
        }
    }
}

async fn connect(
    dialer: &impl Dialer,
    url: &Uri,
    protocol: &Protocol,
    keepalive: Option<Duration>,
    exchange: &mut Exchange,
) -> Result<Channel, Failure> {
    // What an earlier hop showed is not this one's.
    (exchange.local, exchange.chain_pem) = (None, None);
    let is_tls = url.scheme_str() == Some("https");
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let peer = dialer.resolve(host, url.port_u16().unwrap_or(if is_tls { 443 } else { 80 })).await?;
    (exchange.peer, exchange.result) = (Some(peer), Err(Failure::new(FailureKind::Timeout, "no answer to the SYN")));
    let stream = dialer.socket(peer).map_err(Failure::not_sent)?.connect(peer).await?;
    exchange.local = stream.local_addr().ok();
    if let Some(period) = keepalive {
        SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(period).with_interval(period))?;
    }
    if !is_tls {
        return Channel::over(stream, protocol).await;
    }
    exchange.result = Err(Failure::new(FailureKind::Timeout, "connected, and no TLS handshake"));
    let name = ServerName::try_from(host.to_owned()).map_err(|error| Failure::new(FailureKind::Other, error))?;
    let mut config = tls::client(rustls::ALL_VERSIONS, |_| true);
    if protocol.needs_http2() {
        // Offered alone, it would make some servers end the handshake, and hide that they lack it.
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    }
    let stream = TlsConnector::from(Arc::new(config)).connect(name, stream).await?;
    let served = stream.get_ref().1.peer_certificates().unwrap_or_default();
    exchange.chain_pem = Chain::from_der(served.iter().map(AsRef::as_ref)).ok().map(|chain| chain.to_pem());
    if protocol.needs_http2() && stream.get_ref().1.alpn_protocol() != Some(b"h2") {
        return Err(Failure::new(FailureKind::NoHttp2, "the server did not choose it in the TLS handshake"));
    }
    Channel::over(stream, protocol).await
}

fn parse(url: &str) -> Result<Uri, Failure> {
    url.parse().map_err(|error| Failure::new(FailureKind::Other, format!("{url}: {error}")))
}

const MOST_REDIRECTS: usize = 10;
