//! Connections and requests, over whatever sockets a vantage point gives.

use std::borrow::Cow;
use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use http::Uri;
use rustls::pki_types::ServerName;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpSocket;
use tokio_rustls::TlsConnector;

use super::channel::Channel;
use super::exchange::resolve;
use super::quic::Http3;
use super::{Exchange, Failure, FailureKind, Protocol, Request, now_ms};
use crate::net::addresses::Family;
use crate::net::pki::{Chain, tls};

/// A place that requests come from.
pub trait Dialer: Sync {
    fn resolve(&self, host: &str, port: u16) -> impl Future<Output = Result<SocketAddr, Failure>> + Send;
    fn socket(&self, peer: SocketAddr) -> io::Result<TcpSocket>;

    /// It is bound, and does not block.
    fn udp_socket(&self, _peer: SocketAddr) -> io::Result<UdpSocket> {
        Err(io::Error::other("UDP needs a cluster"))
    }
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
        let mut exchange = Exchange::begin(request);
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
        self.again_until(request, std::future::pending()).await
    }

    /// `give_up` ends the request as its time limit does.
    pub async fn again_until(&mut self, request: &Request, give_up: impl Future<Output = ()>) -> Exchange {
        // The connection leads to where the first request's redirects have ended.
        let (started_ms, url) = (now_ms(), self.first.redirects.last().unwrap_or(&request.url));
        let attempt = async { self.channel.send(request, &parse(url)?).await };
        let result = tokio::select! {
            biased;
            result = tokio::time::timeout(request.timeout, attempt) => result.ok(),
            () = give_up => None,
        };
        let late = || Err(Failure::new(FailureKind::Timeout, "no answer on the open connection"));
        let result = result.unwrap_or_else(late);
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
        let (mut url, mut request) = (parse(&request.url)?, Cow::Borrowed(request));
        loop {
            let mut channel = connect(dialer, &url, &request, keepalive, exchange).await?;
            exchange.version = channel.version();
            let silence = if exchange.version.is_some() { "connected, and no answer" } else { "no datagram came back" };
            exchange.result = Err(Failure::new(FailureKind::Timeout, silence));
            let response = channel.send(&request, &url).await?;
            let location = response.redirect().filter(|_| request.follow_redirects);
            let Some(location) = location else {
                exchange.result = Ok(response);
                return Ok(Self { channel, first: exchange.clone() });
            };
            if exchange.redirects.len() == MOST_REDIRECTS {
                return Err(Failure::new(FailureKind::Other, format!("more than {MOST_REDIRECTS} redirects")));
            }
            let next = resolve(exchange.last_url(), location)?;
            url = parse(&next)?;
            if let Some(get) = request.as_get_after(response.status) {
                (request, exchange.became_get) = (Cow::Owned(get), true);
            }
            exchange.redirects.push(next);
            exchange.redirecting_chains.push(exchange.chain_pem.take());
            exchange.result = Err(Failure::new(FailureKind::Timeout, "no answer to the DNS query"));
        }
    }
}

async fn connect(
    dialer: &impl Dialer,
    url: &Uri,
    request: &Request,
    keepalive: Option<Duration>,
    exchange: &mut Exchange,
) -> Result<Channel, Failure> {
    // What an earlier hop showed is not this one's.
    (exchange.peer, exchange.local, exchange.version) = (None, None, None);
    let is_tls = url.scheme_str() == Some("https");
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let peer = dialer.resolve(host, url.port_u16().unwrap_or(if is_tls { 443 } else { 80 })).await?;
    if let Some(family) = request.family.filter(|family| *family != Family::of(peer.ip())) {
        return Err(Failure::not_sent(format!("{} is no {family} address", peer.ip())));
    }
    exchange.peer = Some(peer);
    match request.protocol {
        Protocol::Datagram | Protocol::Dns { .. } => {
            let socket = dialer.udp_socket(peer).map_err(Failure::not_sent)?;
            socket.connect(peer)?;
            exchange.local = socket.local_addr().ok();
            return Ok(Channel::Datagrams(socket.try_into().map_err(Failure::not_sent)?));
        }
        Protocol::Http3 if !is_tls => {
            return Err(Failure::not_sent(format!("HTTP/3 needs https, and the URL is {url}")));
        }
        Protocol::Http3 => return over_quic(dialer, peer, host, exchange).await,
        Protocol::Http3OrTcp if is_tls => {
            match tokio::time::timeout(request.timeout / 2, over_quic(dialer, peer, host, exchange)).await {
                Ok(Ok(channel)) => return Ok(channel),
                Ok(Err(failure)) if failure.was_not_sent => return Err(failure),
                _ => exchange.local = None,
            }
        }
        _ => {}
    }
    over_tcp(dialer, peer, is_tls.then_some(host), &request.protocol, keepalive, exchange).await
}

async fn over_quic(
    dialer: &impl Dialer,
    peer: SocketAddr,
    host: &str,
    exchange: &mut Exchange,
) -> Result<Channel, Failure> {
    let socket = dialer.udp_socket(peer).map_err(Failure::not_sent)?;
    // Connecting gives it its source address.
    socket.connect(peer)?;
    exchange.local = socket.local_addr().ok();
    exchange.result = Err(Failure::new(FailureKind::Timeout, "no answer to QUIC's handshake"));
    let connection = Http3::connect(socket, peer, host).await?;
    exchange.chain_pem = connection.chain.as_ref().map(Chain::to_pem);
    Ok(Channel::Http3(connection.into()))
}

async fn over_tcp(
    dialer: &impl Dialer,
    peer: SocketAddr,
    tls_host: Option<&str>,
    protocol: &Protocol,
    keepalive: Option<Duration>,
    exchange: &mut Exchange,
) -> Result<Channel, Failure> {
    exchange.result = Err(Failure::new(FailureKind::Timeout, "no answer to the SYN"));
    let stream = dialer.socket(peer).map_err(Failure::not_sent)?.connect(peer).await?;
    exchange.local = stream.local_addr().ok();
    if let Some(period) = keepalive {
        SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(period).with_interval(period))?;
    }
    let Some(host) = tls_host else { return Channel::over(stream, protocol).await };
    exchange.result = Err(Failure::new(FailureKind::Timeout, "connected, and no TLS handshake"));
    let name = ServerName::try_from(host.to_owned()).map_err(|error| Failure::new(FailureKind::Other, error))?;
    let mut config = tls::client(rustls::ALL_VERSIONS, |_| true);
    if protocol.needs_http2() || *protocol == Protocol::Http3OrTcp {
        // Offered alone, it would make some servers end the handshake, and hide that they lack it.
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    }
    let stream = TlsConnector::from(Arc::new(config)).connect(name, stream).await?;
    let served = stream.get_ref().1.peer_certificates().unwrap_or_default();
    exchange.chain_pem = Chain::from_der(served.iter().map(AsRef::as_ref)).ok().map(|chain| chain.to_pem());
    let has_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
    if protocol.needs_http2() && !has_http2 {
        return Err(Failure::new(FailureKind::NoHttp2, "the server did not choose it in the TLS handshake"));
    }
    Channel::over(stream, if has_http2 { &Protocol::Http2 } else { protocol }).await
}

fn parse(url: &str) -> Result<Uri, Failure> {
    url.parse().map_err(|error| Failure::new(FailureKind::Other, format!("{url}: {error}")))
}

const MOST_REDIRECTS: usize = 10;
