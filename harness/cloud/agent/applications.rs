//! The applications that nginx cannot play: one echoes WebSocket messages, and one answers gRPC's health check.

use std::convert::Infallible;
use std::net::IpAddr;

use anyhow::Result;
use futures::{SinkExt, StreamExt};
use http::{HeaderMap, HeaderValue, Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::net::TcpListener;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::Role;

use crate::cloud::balancer::http::{Response, plain};
use crate::net::addresses::APPLICATIONS_PORT;
use crate::net::client::grpc::{self, Health};
use crate::support::descriptors;

pub async fn serve(address: IpAddr) -> Result<()> {
    let listener = TcpListener::bind((address, APPLICATIONS_PORT)).await?;
    loop {
        let (stream, _) = descriptors::accept(&listener).await;
        tokio::spawn(async move {
            let service = service_fn(async |request| Ok::<_, Infallible>(answer(request).await));
            auto::Builder::new(TokioExecutor::new()).serve_connection_with_upgrades(TokioIo::new(stream), service).await
        });
    }
}

async fn answer(request: Request<Incoming>) -> Response {
    match request.uri().path() {
        // Real servers take gRPC over nothing else.
        grpc::CHECK_PATH if request.version() == http::Version::HTTP_2 => check_health(request).await,
        grpc::CHECK_PATH => plain(StatusCode::HTTP_VERSION_NOT_SUPPORTED, "gRPC needs HTTP/2\n"),
        _ if request.headers().contains_key("upgrade") => echo_messages(request),
        _ => plain(StatusCode::OK, "this application takes WebSockets and gRPC\n"),
    }
}

async fn check_health(request: Request<Incoming>) -> Response {
    let body = Limited::new(request.into_body(), 4096).collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    let (health, status) = match grpc::unframe::<String>(&body).as_deref() {
        Some("") => (Some(Health::Serving), OK),
        Some("down") => (Some(Health::NotServing), OK),
        _ => (None, NOT_FOUND),
    };
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", status.into());
    let mut response = plain(StatusCode::OK, health.map(|health| grpc::frame(&(health as i32))).unwrap_or_default());
    response.headers_mut().insert("content-type", HeaderValue::from_static(grpc::CONTENT_TYPE));
    response.map(|body| body.with_trailers(std::future::ready(Some(Ok(trailers)))).boxed())
}

fn echo_messages(request: Request<Incoming>) -> Response {
    let response = match create_response_with_body(&request, || plain(StatusCode::OK, "").into_body()) {
        Ok(response) => response,
        Err(cause) => return plain(StatusCode::BAD_REQUEST, format!("{cause}\n")),
    };
    tokio::spawn(async move {
        let stream = TokioIo::new(hyper::upgrade::on(request).await?);
        let mut socket = WebSocketStream::from_raw_socket(stream, Role::Server, None).await;
        while let Some(message) = socket.next().await.transpose()? {
            if message.is_text() || message.is_binary() {
                socket.send(message).await?;
            }
        }
        anyhow::Ok(())
    });
    response
}

const OK: u16 = 0;
const NOT_FOUND: u16 = 5;
