//! The listeners that read requests: HTTP, TLS termination, and the redirect to HTTPS.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONNECTION, HOST, HeaderValue, LOCATION, USER_AGENT};
use http::uri::Authority;
use http::{Request, StatusCode};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_util::either::Either;

use super::record::End;
use super::route::Route;
use crate::client::handshake;
use crate::provider::plan::Mode;

pub type Response = http::Response<BoxBody<Bytes, hyper::Error>>;

/// Answers a connection's requests, and closes it when it has been idle for that long between two.
pub async fn answer_requests<F: Future<Output = Response>>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    idle: Option<Duration>,
    answer: impl Fn(Request<Incoming>) -> F,
) {
    let service = service_fn(|request| futures::FutureExt::map(answer(request), Ok::<_, Infallible>));
    let mut server = hyper::server::conn::http1::Builder::new();
    // How a client leaves is its own business.
    let _ =
        server.timer(TokioTimer::new()).header_read_timeout(idle).serve_connection(TokioIo::new(stream), service).await;
}

/// Sends a request on over a connection that serves it alone.
pub async fn forward(mut request: Request<Incoming>, backend: TcpStream) -> hyper::Result<Response> {
    request.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    let (mut sender, connection) = handshake(backend).await?;
    let mut response = sender.send_request(request).await?;
    response.headers_mut().remove(CONNECTION);
    // The body is still to be read from the connection, so it carries the connection's task along.
    Ok(response.map(|body| {
        body.map_frame(move |frame| {
            let _ = &connection;
            frame
        })
        .boxed()
    }))
}

pub fn plain(status: StatusCode, text: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(text.into()).map_err(|never| match never {}).boxed());
    *response.status_mut() = status;
    response
}

pub(super) async fn serve(route: Arc<Route>, stream: TcpStream, client: SocketAddr, frontend: SocketAddr) {
    let idle = route.listener.idle_timeout;
    let stream = match &route.tls {
        None => Either::Left(stream),
        Some(acceptor) => match tokio::time::timeout(idle.unwrap_or(Duration::MAX), acceptor.accept(stream)).await {
            Ok(Ok(decrypted)) => Either::Right(decrypted),
            _ => return route.record(client, None, End::Open).end(End::Broken),
        },
    };
    let has_request = AtomicBool::new(false);
    let answer = |request| {
        has_request.store(true, Relaxed);
        answer(&route, request, client, frontend)
    };
    answer_requests(stream, idle, answer).await;
    // Without a record, such a connection would seem to have bypassed the balancer.
    if !has_request.load(Relaxed) {
        route.record(client, None, End::Broken);
    }
}

async fn answer(route: &Route, mut request: Request<Incoming>, client: SocketAddr, frontend: SocketAddr) -> Response {
    let is_redirect = route.listener.mode == Mode::RedirectToHttps;
    let lease = if is_redirect { None } else { route.pick() };
    let entry = route.record(client, lease.as_ref(), End::Open);
    let agent = request.headers().get(USER_AGENT).and_then(|agent| agent.to_str().ok()).unwrap_or_default();
    entry.opened_with(format!("{} {}\r\nuser-agent: {agent}", request.method(), request.uri().path()).as_bytes());
    let failed = |end: End, status: StatusCode| (end, plain(status, format!("{status} (from the load balancer)\n")));
    let (end, response) = match &lease {
        None if is_redirect => (End::Closed, redirect(&request)),
        None => failed(End::NoBackend, StatusCode::SERVICE_UNAVAILABLE),
        Some(lease) => {
            add_forwarded_headers(&mut request, route, client);
            let exchange = async {
                let (mut backend, header) = route.connect(lease.0, client, frontend).await.ok()?;
                backend.write_all(&header).await.ok()?;
                entry.delivered();
                forward(request, backend).await.ok()
            };
            match tokio::time::timeout(route.listener.idle_timeout.unwrap_or(Duration::MAX), exchange).await {
                Ok(Some(response)) => (End::Closed, response),
                Ok(None) => failed(End::BackendUnreachable, StatusCode::BAD_GATEWAY),
                Err(_) => failed(End::Idle, StatusCode::GATEWAY_TIMEOUT),
            }
        }
    };
    entry.end(end);
    response
}

fn add_forwarded_headers(request: &mut Request<Incoming>, route: &Route, client: SocketAddr) {
    let headers = request.headers_mut();
    let client = client.ip().to_canonical().to_string();
    let earlier = headers.get_all("x-forwarded-for").iter().map(HeaderValue::as_bytes);
    let chain = earlier.chain([client.as_bytes()]).collect::<Vec<_>>().join(&b", "[..]);
    headers.insert("x-forwarded-for", HeaderValue::from_bytes(&chain).expect("it joins valid values"));
    headers.insert("x-forwarded-proto", HeaderValue::from_static(if route.tls.is_some() { "https" } else { "http" }));
    headers.insert("x-forwarded-port", route.listener.port.into());
}

fn redirect(request: &Request<Incoming>) -> Response {
    let authority = request.headers().get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
    match authority.and_then(|authority| HeaderValue::try_from(format!("https://{}{path}", authority.host())).ok()) {
        None => plain(StatusCode::BAD_REQUEST, "the request names no host\n"),
        Some(location) => {
            let mut response = plain(StatusCode::TEMPORARY_REDIRECT, "");
            response.headers_mut().insert(LOCATION, location);
            response
        }
    }
}
