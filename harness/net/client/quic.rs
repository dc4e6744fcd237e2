//! HTTP/3, over QUIC.

use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;

use bytes::{BufMut, Bytes};
use http_body_util::{BodyExt, Full};
use quinn::crypto::rustls::QuicClientConfig;
use quinn::{ConnectionError, Endpoint, EndpointConfig, TokioRuntime};
use rustls::pki_types::CertificateDer;
use tokio_util::task::AbortOnDropHandle;

use super::channel::response_of;
use super::exchange::LARGEST_BODY;
use super::{Failure, FailureKind, Response};
use crate::net::pki::{Chain, tls};

pub(super) struct Http3 {
    sender: h3::client::SendRequest<h3_quinn::OpenStreams, Bytes>,
    driver: AbortOnDropHandle<()>,
    pub chain: Option<Chain>,
}

impl Http3 {
    pub async fn connect(socket: UdpSocket, peer: SocketAddr, host: &str) -> Result<Self, Failure> {
        let mut config = tls::client(&[&rustls::version::TLS13], |_| true);
        config.alpn_protocols = vec![b"h3".to_vec()];
        let config = quinn::ClientConfig::new(Arc::new(QuicClientConfig::try_from(config).map_err(Failure::not_sent)?));
        let endpoint = Endpoint::new(EndpointConfig::default(), None, socket, Arc::new(TokioRuntime));
        let connecting = endpoint.map_err(Failure::not_sent)?.connect_with(config, peer, host);
        let connection = connecting.map_err(Failure::not_sent)?.await.map_err(|error| match error {
            ConnectionError::TimedOut => Failure::new(FailureKind::Timeout, "no answer to QUIC's handshake"),
            ConnectionError::ConnectionClosed(_) | ConnectionError::TransportError(_) => {
                Failure::new(FailureKind::Tls, error)
            }
            _ => closed(error),
        })?;
        let served = connection.peer_identity().and_then(|any| any.downcast::<Vec<CertificateDer<'static>>>().ok());
        let chain = served.and_then(|served| Chain::from_der(served.iter().map(AsRef::as_ref)).ok());
        let (mut driver, sender) = h3::client::new(h3_quinn::Connection::new(connection)).await.map_err(closed)?;
        let driver = AbortOnDropHandle::new(tokio::spawn(async move { drop(driver.wait_idle().await) }));
        Ok(Self { sender, driver, chain })
    }

    pub async fn send(&mut self, request: http::Request<Full<Bytes>>) -> Result<Response, Failure> {
        let (mut head, body) = request.into_parts();
        let Ok(body) = body.collect().await.map(|whole| whole.to_bytes());
        // Without it a proxy takes the body's length for unknown, and sends an empty one in chunks.
        head.headers.entry("content-length").or_insert(body.len().into());
        let method = head.method.clone();
        let mut stream = self.sender.send_request(http::Request::from_parts(head, ())).await.map_err(closed)?;
        if !body.is_empty() {
            stream.send_data(body).await.map_err(closed)?;
        }
        stream.finish().await.map_err(closed)?;
        let (head, ()) = stream.recv_response().await.map_err(closed)?.into_parts();
        let mut body = Vec::new();
        while let Some(chunk) = stream.recv_data().await.map_err(closed)? {
            body.put(chunk);
            if body.len() > LARGEST_BODY {
                return Err(Failure::body_too_large());
            }
        }
        response_of(method.as_str(), &head, &body)
    }

    pub fn has_ended(&self) -> bool {
        self.driver.is_finished()
    }
}

fn closed(cause: impl ToString) -> Failure {
    Failure::new(FailureKind::Closed, cause)
}
