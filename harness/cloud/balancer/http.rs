//! The listeners that read requests: HTTP, TLS termination, and the redirect to HTTPS.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONNECTION, HOST, HeaderValue, LOCATION, UPGRADE, USER_AGENT};
use http::uri::Authority;
use http::{Request, StatusCode, Version};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio_util::either::Either;
use tokio_util::io::InspectReader;

use super::record::End;
use super::route::Route;
use super::tunnel::{Tunnel, until_idle};
use crate::net::client::handshake;
use crate::provider::plan::Mode;

pub type Response = http::Response<BoxBody<Bytes, hyper::Error>>;

/// Answers a connection's requests, and closes it when it has been idle for that long between two.
pub async fn answer_requests<F: Future<Output = Response>>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    idle: Option<Duration>,
    answer: impl Fn(Request<Incoming>) -> F,
) {
    let service = service_fn(|request| futures::FutureExt::map(answer(request), Ok::<_, Infallible>));
    // How a client leaves is its own business.
    let _ = http1_server(idle).serve_connection(TokioIo::new(stream), service).await;
}

/// Sends a request on over a connection that serves it alone.
pub async fn forward(mut request: Request<Incoming>, backend: TcpStream) -> hyper::Result<Response> {
    let is_websocket =
        request.headers().get(UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"));
    request.headers_mut().insert(CONNECTION, HeaderValue::from_static(if is_websocket { "Upgrade" } else { "close" }));
    let (mut sender, connection) = handshake(backend).await?;
    let mut response = sender.send_request(request).await?;
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        response.headers_mut().remove(CONNECTION);
    }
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

/// One client's connection.
struct Visit {
    route: Arc<Route>,
    client: SocketAddr,
    frontend: SocketAddr,
    has_request: AtomicBool,
    /// What is to be done with the connection once its last answer has left.
    tunnel: Mutex<Option<Tunnel>>,
}

pub(super) async fn serve(route: Arc<Route>, stream: TcpStream, client: SocketAddr, frontend: SocketAddr) {
    let idle = route.listener.idle_timeout;
    let (is_http2, stream) = match &route.tls {
        None => (false, Either::Left(stream)),
        Some(acceptor) => match tokio::time::timeout(idle.unwrap_or(Duration::MAX), acceptor.accept(stream)).await {
            Ok(Ok(decrypted)) => (decrypted.get_ref().1.alpn_protocol() == Some(b"h2"), Either::Right(decrypted)),
            _ => return route.record(client, None, End::Open).end(End::Broken),
        },
    };
    let (has_request, tunnel) = Default::default();
    let visit = Arc::new(Visit { route: route.clone(), client, frontend, has_request, tunnel });
    let service = service_fn(|request| {
        let visit = visit.clone();
        async move { Ok::<_, Infallible>(answer(&visit, request).await) }
    });
    if is_http2 {
        let activity = Notify::new();
        let stream = TokioIo::new(InspectReader::new(stream, |_| activity.notify_one()));
        tokio::select! {
            _ = http2::Builder::new(TokioExecutor::new()).serve_connection(stream, service) => {}
            () = until_idle(&activity, idle) => {}
        }
    } else {
        let _ = http1_server(idle).serve_connection(TokioIo::new(stream), service).with_upgrades().await;
    }
    // Without a record, such a connection would seem to have bypassed the balancer.
    if !visit.has_request.load(Relaxed) {
        route.record(client, None, End::Broken);
    }
    let tunnel = visit.tunnel.lock().unwrap().take();
    if let (Some(tunnel), Mode::Http { preamble, websocket_idle_timeout, .. }) = (tunnel, &route.listener.mode) {
        let backend = Some(tunnel.backend_name.as_str());
        let entry = route.shared.recorder.connection(client, route.listener.port, *preamble, backend, End::Open);
        entry.delivered();
        entry.end(tunnel.relay(websocket_idle_timeout.or(idle)).await);
    }
}

fn http1_server(idle: Option<Duration>) -> http1::Builder {
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(idle);
    server
}

async fn answer(visit: &Visit, mut request: Request<Incoming>) -> Response {
    let (route, client, frontend) = (&*visit.route, visit.client, visit.frontend);
    visit.has_request.store(true, Relaxed);
    as_http1(&mut request);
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
                let upgraded_client = hyper::upgrade::on(&mut request);
                let mut response = forward(request, backend).await.ok()?;
                if response.status() == StatusCode::SWITCHING_PROTOCOLS {
                    let (backend, backend_name) = (hyper::upgrade::on(&mut response).await.ok()?, lease.0.name.clone());
                    *visit.tunnel.lock().unwrap() = Some(Tunnel { client: upgraded_client, backend, backend_name });
                }
                Some(response)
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

/// HTTP/2 has the host in its URI, and HTTP/1.1 in a header.
fn as_http1(request: &mut Request<Incoming>) {
    if request.version() != Version::HTTP_2 {
        return;
    }
    let uri = std::mem::take(request.uri_mut()).into_parts();
    if let Some(host) = uri.authority.and_then(|authority| HeaderValue::try_from(authority.as_str()).ok()) {
        request.headers_mut().insert(HOST, host);
    }
    *request.uri_mut() = uri.path_and_query.map(Into::into).unwrap_or_default();
    *request.version_mut() = Version::HTTP_11;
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
