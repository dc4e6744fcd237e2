//! Connections and requests, over whatever sockets a vantage point gives.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Uri;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Body;
use hyper::client::conn::http1::SendRequest;
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpSocket;
use tokio_rustls::TlsConnector;
use tokio_util::task::AbortOnDropHandle;

use super::write_first::WriteFirst;
use super::{Exchange, Failure, FailureKind, Request, Response, now_ms};
use crate::pki::{Chain, tls};

/// A place that requests come from.
pub trait Dialer: Sync {
    fn resolve(&self, host: &str, port: u16) -> impl Future<Output = Result<SocketAddr, Failure>> + Send;
    fn socket(&self, peer: SocketAddr) -> io::Result<TcpSocket>;
}

/// An open connection that can carry more requests.
pub struct Session {
    sender: SendRequest<Full<Bytes>>,
    connection: Connection,
    first: Exchange,
}

/// The task that drives a connection. It ends when the peer closes, and is ended when this is dropped.
pub type Connection = AbortOnDropHandle<hyper::Result<()>>;

/// Sends a request on a new connection. No certificate is refused: steps judge the chain.
pub async fn fetch(dialer: &impl Dialer, request: &Request) -> Exchange {
    Session::open(dialer, request, None).await.0
}

/// Starts HTTP/1.1 on a stream that is already open, so that a PROXY header can go first.
pub async fn handshake<B>(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> hyper::Result<(SendRequest<B>, Connection)>
where
    B: Body<Data = Bytes, Error: Into<Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
{
    let (sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(WriteFirst::new(stream))).await?;
    Ok((sender, AbortOnDropHandle::new(tokio::spawn(connection))))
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
        let attempt = async { send(&mut self.sender, request, &parse(&request.url)?).await };
        let late = |_| Err(Failure::new(FailureKind::Timeout, "no answer on the open connection"));
        let result = tokio::time::timeout(request.timeout, attempt).await.unwrap_or_else(late);
        Exchange { result, started_ms, ended_ms: now_ms(), ..self.first.clone() }
    }

    /// Whether the other side has closed or reset it.
    pub fn has_ended(&self) -> bool {
        self.connection.is_finished()
    }

    async fn follow(
        dialer: &impl Dialer,
        request: &Request,
        keepalive: Option<Duration>,
        exchange: &mut Exchange,
    ) -> Result<Self, Failure> {
        let mut url = parse(&request.url)?;
        loop {
            let (mut sender, connection) = connect(dialer, &url, keepalive, exchange).await?;
            exchange.result = Err(Failure::new(FailureKind::Timeout, "connected, and no answer"));
            let response = send(&mut sender, request, &url).await?;
            let location = response.redirect().filter(|_| request.follow_redirects);
            let Some(location) = location else {
                exchange.result = Ok(response);
                return Ok(Self { sender, connection, first: exchange.clone() });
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
    keepalive: Option<Duration>,
    exchange: &mut Exchange,
) -> Result<(SendRequest<Full<Bytes>>, Connection), Failure> {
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
        return Ok(handshake(stream).await?);
    }
    exchange.result = Err(Failure::new(FailureKind::Timeout, "connected, and no TLS handshake"));
    let name = ServerName::try_from(host.to_owned()).map_err(|error| Failure::new(FailureKind::Other, error))?;
    let stream =
        TlsConnector::from(Arc::new(tls::client(rustls::ALL_VERSIONS, |_| true))).connect(name, stream).await?;
    let served = stream.get_ref().1.peer_certificates().unwrap_or_default();
    exchange.chain_pem = Chain::from_der(served.iter().map(AsRef::as_ref)).ok().map(|chain| chain.to_pem());
    Ok(handshake(stream).await?)
}

async fn send(sender: &mut SendRequest<Full<Bytes>>, request: &Request, url: &Uri) -> Result<Response, Failure> {
    let mut builder = http::Request::builder()
        .method(request.method.as_str())
        .uri(url.path_and_query().map_or("/", |path| path.as_str()));
    if !request.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("host")) {
        builder = builder.header("host", url.authority().map_or("", |authority| authority.as_str()));
    }
    let builder = request.headers.iter().fold(builder, |builder, (name, value)| builder.header(name, value));
    let built = builder.body(Full::from(request.body.clone())).map_err(Failure::not_sent)?;
    sender.ready().await?;
    let (head, body) = sender.send_request(built).await?.into_parts();
    let body =
        Limited::new(body, LARGEST_BODY).collect().await.map_err(|error| match error.downcast::<hyper::Error>() {
            Ok(error) => Failure::from(*error),
            Err(error) => Failure::new(FailureKind::Other, error),
        })?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let headers = head.headers.iter().map(|(name, value)| (name.to_string(), text(value.as_bytes()))).collect();
    Ok(Response { status: head.status.as_u16(), headers, body: text(&body.to_bytes()) })
}

fn parse(url: &str) -> Result<Uri, Failure> {
    url.parse().map_err(|error| Failure::new(FailureKind::Other, format!("{url}: {error}")))
}

const MOST_REDIRECTS: usize = 10;
const LARGEST_BODY: usize = 16 << 20;
