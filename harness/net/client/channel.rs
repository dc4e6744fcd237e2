//! One open connection, in whichever protocol its first request asked for.

use bytes::Bytes;
use http::{HeaderMap, StatusCode, Uri};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Body, Incoming};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_util::task::AbortOnDropHandle;

use super::exchange::{LARGEST_BODY, has_body};
use super::quic::Http3;
use super::websocket::WebSocket;
use super::write_first::WriteFirst;
use super::{Failure, FailureKind, HttpVersion, Protocol, Request, Response, datagram, grpc};

pub(super) enum Channel {
    Http1(http1::SendRequest<Full<Bytes>>, Connection),
    Http2(http2::SendRequest<Full<Bytes>>, Connection),
    Http3(Box<Http3>),
    /// A connected socket, which is one flow.
    Datagrams(tokio::net::UdpSocket),
    /// With the answer that opened it.
    WebSocket(WebSocket, Response),
}

/// The task that drives a connection. It ends when the peer closes, and is ended when this is dropped.
pub type Connection = AbortOnDropHandle<hyper::Result<()>>;

/// Starts HTTP/1.1 on a stream that is already open, so that a PROXY header can go first.
pub async fn handshake<B>(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> hyper::Result<(http1::SendRequest<B>, Connection)>
where
    B: Body<Data = Bytes, Error: Into<Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
{
    let (sender, connection) = http1::handshake(TokioIo::new(WriteFirst::new(stream))).await?;
    Ok((sender, AbortOnDropHandle::new(tokio::spawn(connection.with_upgrades()))))
}

impl Channel {
    pub async fn over(
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        protocol: &Protocol,
    ) -> Result<Self, Failure> {
        if !protocol.needs_http2() {
            let (sender, connection) = handshake(stream).await?;
            return Ok(Self::Http1(sender, connection));
        }
        let (sender, connection) = http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
        Ok(Self::Http2(sender, AbortOnDropHandle::new(tokio::spawn(connection))))
    }

    pub async fn send(&mut self, request: &Request, url: &Uri) -> Result<Response, Failure> {
        let mut built = build(request, url).map_err(Failure::not_sent)?;
        let answer = match (&mut *self, &request.protocol) {
            (Self::Datagrams(socket), _) => return datagram::ask(socket, request).await,
            (Self::Http3(connection), _) => {
                move_host_into_uri(&mut built, url).map_err(Failure::not_sent)?;
                return connection.send(built).await;
            }
            (Self::WebSocket(socket, opening), _) => {
                return Ok(Response { body: socket.ask(&request.body).await?, ..opening.clone() });
            }
            (Self::Http1(sender, _), Protocol::WebSocket { ping_period }) => {
                let (upgraded, opening) = upgrade(sender, built).await?;
                let mut socket = WebSocket::over(upgraded, *ping_period).await;
                // A proxy may pass the answer on, and nothing after it.
                socket.ask("").await?;
                *self = Self::WebSocket(socket, opening.clone());
                return Ok(opening);
            }
            (Self::Http1(sender, _), _) => {
                sender.ready().await?;
                sender.send_request(built).await?
            }
            (Self::Http2(sender, _), _) => {
                move_host_into_uri(&mut built, url).map_err(Failure::not_sent)?;
                sender.ready().await?;
                sender.send_request(built).await?
            }
        };
        let (response, body, trailers) = read(&request.method, answer).await?;
        match request.protocol {
            Protocol::GrpcHealth { .. } => grpc::read_answer(response, &body, &trailers),
            _ => Ok(response),
        }
    }

    pub fn has_ended(&self) -> bool {
        match self {
            Self::Http1(_, connection) => connection.is_finished(),
            Self::Http2(sender, connection) => sender.is_closed() || connection.is_finished(),
            Self::WebSocket(socket, _) => socket.has_ended(),
            Self::Http3(connection) => connection.has_ended(),
            Self::Datagrams(_) => false,
        }
    }

    pub fn version(&self) -> Option<HttpVersion> {
        match self {
            Self::Http1(..) | Self::WebSocket(..) => Some(HttpVersion::One),
            Self::Http2(..) => Some(HttpVersion::Two),
            Self::Http3(_) => Some(HttpVersion::Three),
            Self::Datagrams(_) => None,
        }
    }
}

fn build(request: &Request, url: &Uri) -> http::Result<http::Request<Full<Bytes>>> {
    let mut builder = http::Request::builder();
    if !request.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("host")) {
        builder = builder.header("host", url.authority().map_or("", |authority| authority.as_str()));
    }
    let builder = request.headers.iter().fold(builder, |builder, (name, value)| builder.header(name, value));
    let builder = builder.method(request.method.as_str()).uri(url.path_and_query().map_or("/", |path| path.as_str()));
    match &request.protocol {
        Protocol::GrpcHealth { service } => builder
            .method("POST")
            .uri(grpc::CHECK_PATH)
            .header("content-type", grpc::CONTENT_TYPE)
            .header("te", "trailers")
            .body(Full::new(grpc::frame(service))),
        Protocol::WebSocket { .. } => builder
            .header("connection", "Upgrade")
            .header("upgrade", "websocket")
            .header("sec-websocket-version", "13")
            .header("sec-websocket-key", generate_key())
            .body(Full::default()),
        _ => {
            let mut built = builder.body(Full::from(request.body.clone()))?;
            // hyper announces no length for an empty body. A browser does, and some servers answer 411 without it.
            if request.body.is_empty() && ["POST", "PUT", "PATCH"].contains(&request.method.as_str()) {
                built.headers_mut().entry("content-length").or_insert(0.into());
            }
            Ok(built)
        }
    }
}

/// HTTP/2 and HTTP/3 name the host in their `:authority`.
fn move_host_into_uri(request: &mut http::Request<Full<Bytes>>, url: &Uri) -> http::Result<()> {
    let host = request.headers_mut().remove("host");
    let uri = Uri::builder().scheme(url.scheme_str().unwrap_or("http"));
    let uri = uri.authority(host.as_ref().map_or(&[][..], |host| host.as_bytes()));
    *request.uri_mut() = uri.path_and_query(request.uri().to_string()).build()?;
    Ok(())
}

async fn upgrade(
    sender: &mut http1::SendRequest<Full<Bytes>>,
    request: http::Request<Full<Bytes>>,
) -> Result<(hyper::upgrade::Upgraded, Response), Failure> {
    let proof = derive_accept_key(request.headers()["sec-websocket-key"].as_bytes());
    sender.ready().await?;
    let mut answer = sender.send_request(request).await?;
    let (is_switched, upgraded) = (answer.status() == StatusCode::SWITCHING_PROTOCOLS, hyper::upgrade::on(&mut answer));
    let (response, ..) = read("GET", answer).await?;
    if !is_switched || response.header("sec-websocket-accept") != Some(&proof) {
        let detail = format!("the upgrade was not accepted, and got status {}", response.status);
        return Err(Failure::new(FailureKind::NoWebSocket, detail));
    }
    Ok((upgraded.await?, response))
}

/// With its body as it came, and its trailers.
async fn read(method: &str, answer: http::Response<Incoming>) -> Result<(Response, Bytes, HeaderMap), Failure> {
    let (head, body) = answer.into_parts();
    let whole =
        Limited::new(body, LARGEST_BODY).collect().await.map_err(|error| match error.downcast::<hyper::Error>() {
            Ok(error) => Failure::from(*error),
            Err(_) => Failure::body_too_large(),
        })?;
    let trailers = whole.trailers().cloned().unwrap_or_default();
    let body = whole.to_bytes();
    Ok((response_of(method, &head, &body)?, body, trailers))
}

/// An HTTP/2 or HTTP/3 stream can end without an error before the whole body has come. That is a failure here.
pub(super) fn response_of(method: &str, head: &http::response::Parts, body: &[u8]) -> Result<Response, Failure> {
    let announced = head.headers.get("content-length").and_then(|value| value.to_str().ok()?.parse::<usize>().ok());
    if let Some(length) = announced.filter(|length| body.len() < *length && has_body(method, head.status.as_u16())) {
        return Err(Failure::new(
            FailureKind::Closed,
            format!("the body ended after {} of {length} bytes", body.len()),
        ));
    }
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let headers = head.headers.iter().map(|(name, value)| (name.to_string(), text(value.as_bytes()))).collect();
    Ok(Response { status: head.status.as_u16(), headers, body: text(body) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_that_is_shorter_than_announced_is_no_answer() {
        let (head, ()) = http::Response::builder().header("content-length", 5).body(()).unwrap().into_parts();
        assert_eq!(response_of("GET", &head, b"whole").unwrap().body, "whole");
        assert_eq!(response_of("GET", &head, b"cut").unwrap_err().kind, FailureKind::Closed);
        assert!(response_of("HEAD", &head, b"").is_ok());
    }
}
