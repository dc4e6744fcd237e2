//! One probe, on a connection of its own.

use std::net::{Shutdown, SocketAddr};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use http_body_util::Empty;
use serde::{Deserialize, Serialize};
use socket2::SockRef;
use time::OffsetDateTime;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::net::client::{Failure, FailureKind, handshake};
use crate::net::pki::{Rejection, judge, tls};
use crate::provider::plan::{HttpProbe, Probe, ProbeTls};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub outcome: ProbeResult,
    pub reason: String,
    pub status: Option<u16>,
    pub rejections: Vec<Rejection>,
    /// It connected, and wrote its preamble.
    #[serde(skip)]
    pub was_delivered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProbeResult {
    Passed,
    Failed,
    TimedOut,
}

/// Always returns within the probe's timeout. It reads no body, so an endless one changes nothing.
pub async fn send(probe: &Probe, backend: SocketAddr) -> Verdict {
    let mut was_delivered = false;
    let verdict = verdict(probe, backend, &mut was_delivered).await;
    Verdict { was_delivered, ..verdict }
}

async fn verdict(probe: &Probe, backend: SocketAddr, was_delivered: &mut bool) -> Verdict {
    let rejections = Arc::new(OnceLock::new());
    let attempt = tokio::time::timeout(probe.timeout, attempt(probe, backend, rejections.clone(), was_delivered)).await;
    if let Some(rejections) = rejections.get() {
        let reason = rejections.iter().map(Rejection::to_string).collect::<Vec<_>>().join("\n");
        return Verdict { rejections: rejections.clone(), ..Verdict::new(ProbeResult::Failed, reason) };
    }
    match attempt {
        Err(_) => Verdict::new(
            ProbeResult::TimedOut,
            format!("no answer within {}", humantime::format_duration(probe.timeout)),
        ),
        Ok(Err(failure)) if is_about_version(probe, &failure) => {
            let reason =
                format!("{failure}; Azure's probe offers only TLS 1.2, so the backend must accept that version");
            Verdict::new(ProbeResult::Failed, reason)
        }
        Ok(Err(failure)) => Verdict::new(ProbeResult::Failed, failure),
        Ok(Ok(verdict)) => verdict,
    }
}

impl Verdict {
    pub fn new(outcome: ProbeResult, reason: impl ToString) -> Self {
        Self { outcome, reason: reason.to_string(), status: None, rejections: Vec::new(), was_delivered: false }
    }
}

/// A server says so with an alert, or by choosing an older version. rustls has no other words for the two.
fn is_about_version(probe: &Probe, failure: &Failure) -> bool {
    let is_azure = probe.http.as_ref().is_some_and(|http| matches!(http.tls, Some(ProbeTls::Judged(_))));
    is_azure
        && ["ProtocolVersion", "ServerDoesNotSupportTls12Or13"].iter().any(|words| failure.to_string().contains(words))
}

async fn attempt(
    probe: &Probe,
    backend: SocketAddr,
    rejections: Arc<OnceLock<Vec<Rejection>>>,
    was_delivered: &mut bool,
) -> Result<Verdict, Failure> {
    let mut stream = TcpStream::connect(backend).await?;
    stream.write_all(&probe.preamble.for_probe(stream.local_addr()?, backend)).await?;
    *was_delivered = true;
    let Some(http) = &probe.http else { return Ok(Verdict::new(ProbeResult::Passed, "connected")) };
    let config = match http.tls {
        None => None,
        Some(ProbeTls::AnyCertificate) => Some(tls::client(rustls::ALL_VERSIONS, |_| true)),
        Some(ProbeTls::Judged(profile)) => {
            let socket = SockRef::from(&stream).try_clone()?;
            Some(tls::client(&[&rustls::version::TLS12], move |chain| {
                let found = judge(chain, profile, OffsetDateTime::now_utc());
                if found.is_empty() {
                    return true;
                }
                // Azure hangs up without an alert. rustls would send one, so the way out is shut first.
                let _ = socket.shutdown(Shutdown::Write);
                let _ = rejections.set(found);
                false
            }))
        }
    };
    let (mut sender, _connection) = match config {
        None => handshake(stream).await?,
        // An address as the name means that no SNI is sent.
        Some(config) => {
            handshake(TlsConnector::from(Arc::new(config)).connect(backend.ip().into(), stream).await?).await?
        }
    };
    let status = sender.send_request(request(http, backend)?).await?.status().as_u16();
    let verdict = match http.passes(status) {
        true => Verdict::new(ProbeResult::Passed, format!("status {status}")),
        false => {
            Verdict::new(ProbeResult::Failed, format!("status {status}, and only {} passes", http.passing.join(" or ")))
        }
    };
    Ok(Verdict { status: Some(status), ..verdict })
}

fn request(http: &HttpProbe, backend: SocketAddr) -> Result<http::Request<Empty<Bytes>>, Failure> {
    let host = http.host.clone().unwrap_or_else(|| backend.to_string());
    let builder = http::Request::get(&http.path)
        .header("host", host)
        .header("user-agent", "lblab-probe")
        .header("connection", "close");
    builder.body(Empty::new()).map_err(|error| Failure::new(FailureKind::Other, error))
}
