//! A request, and all that was observed of it.

use std::net::SocketAddr;
use std::time::{Duration, SystemTime};
use std::{fmt, io};

use serde::{Deserialize, Serialize};
use url::Url;

use crate::net::addresses::Family;
use crate::support::cut;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
    pub follow_redirects: bool,
    pub timeout: Duration,
    #[serde(default)]
    pub protocol: Protocol,
    /// Without one, IPv4 if the name and the client have it.
    #[serde(default)]
    pub family: Option<Family>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Protocol {
    #[default]
    Http1,
    /// Without TLS, the server is taken to know it.
    Http2,
    Http3,
    /// As a browser: if QUIC gets no handshake in half of the time, over TCP.
    Http3OrTcp,
    /// The request's body is sent as one datagram, and the next that comes back is the response's.
    Datagram,
    /// The response's body has the code and the records, one to a line.
    Dns {
        name: String,
        record_type: String,
    },
    /// The response's body is the health.
    GrpcHealth {
        service: String,
    },
    /// On the open connection, a request's body is a message, and so is the response's.
    WebSocket {
        ping_period: Option<Duration>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exchange {
    pub url: String,
    /// Where the last URL led, and the socket that went there.
    pub peer: Option<SocketAddr>,
    pub local: Option<SocketAddr>,
    /// The URLs that redirects led to.
    pub redirects: Vec<String>,
    /// For each redirect, the chain of the server that sent it.
    #[serde(default)]
    pub redirecting_chains: Vec<Option<String>>,
    pub chain_pem: Option<String>,
    /// Of the last connection, if it came so far.
    pub version: Option<HttpVersion>,
    pub result: Result<Response, Failure>,
    pub started_ms: u64,
    pub ended_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display, strum::EnumString)]
pub enum HttpVersion {
    #[strum(serialize = "HTTP/1.1")]
    One,
    #[strum(serialize = "HTTP/2")]
    Two,
    #[strum(serialize = "HTTP/3")]
    Three,
}

/// An HTTP response. The answer to a datagram is one with the status 0.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{kind} ({detail})")]
pub struct Failure {
    pub kind: FailureKind,
    pub detail: String,
    /// lblab itself would not send it.
    #[serde(default)]
    pub was_not_sent: bool,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display, strum::EnumString, strum::VariantNames,
)]
pub enum FailureKind {
    #[strum(serialize = "no DNS answer")]
    Unresolved,
    #[strum(serialize = "a refused connection")]
    Refused,
    /// Whether a close arrives as an end or a reset depends on timing, so both are this.
    #[strum(serialize = "a closed connection")]
    Closed,
    #[strum(serialize = "a timeout")]
    Timeout,
    #[strum(serialize = "a TLS error")]
    Tls,
    #[strum(serialize = "no HTTP/2")]
    NoHttp2,
    #[strum(serialize = "no WebSocket")]
    NoWebSocket,
    #[strum(serialize = "a gRPC error")]
    Grpc,
    #[strum(serialize = "another error")]
    Other,
}

impl Request {
    pub fn get(url: impl Into<String>, timeout: Duration) -> Self {
        Self {
            method: "GET".to_owned(),
            url: url.into(),
            headers: Vec::new(),
            body: String::new(),
            follow_redirects: false,
            timeout,
            protocol: Protocol::Http1,
            family: None,
        }
    }
}

impl Protocol {
    pub fn uses_udp(&self) -> bool {
        matches!(self, Self::Http3 | Self::Http3OrTcp | Self::Datagram | Self::Dns { .. })
    }

    pub(super) fn needs_http2(&self) -> bool {
        matches!(self, Self::Http2 | Self::GrpcHealth { .. })
    }
}

impl Exchange {
    pub(super) fn begin(url: &str) -> Self {
        let result = Err(Failure::new(FailureKind::Timeout, "no answer to the DNS query"));
        let (url, now) = (url.to_owned(), now_ms());
        Self {
            url,
            peer: None,
            local: None,
            redirects: Vec::new(),
            redirecting_chains: Vec::new(),
            chain_pem: None,
            version: None,
            result,
            started_ms: now,
            ended_ms: now,
        }
    }

    /// Each URL that was asked for, with the chain that its server sent.
    pub fn hops(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let urls = [&self.url].into_iter().chain(&self.redirects).map(String::as_str);
        urls.zip(self.redirecting_chains.iter().chain([&self.chain_pem]).map(Option::as_deref))
    }

    pub fn last_url(&self) -> &str {
        self.redirects.last().unwrap_or(&self.url)
    }

    /// Where the answer redirects to, if the request did not follow it.
    pub fn unfollowed_redirect(&self) -> Option<String> {
        resolve(self.last_url(), self.result.as_ref().ok()?.redirect()?).ok()
    }

    /// Whether the status is below 400. The certificate is not looked at.
    pub fn is_success(&self) -> bool {
        self.result.as_ref().is_ok_and(|response| response.status < 400)
    }

    pub fn has_timed_out(&self) -> bool {
        self.result.as_ref().is_err_and(|failure| failure.kind == FailureKind::Timeout)
    }

    /// A line of the echo application's answer.
    pub fn echoed(&self, fact: &str) -> Option<&str> {
        self.result.as_ref().ok()?.body.lines().find_map(|line| line.strip_prefix(fact)?.strip_prefix(": "))
    }
}

impl fmt::Display for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.result {
            Ok(response) => {
                write!(f, "{} with {:?}", response.summary(), cut(&response.body, 200))
            }
            Err(failure) => write!(f, "{failure}"),
        }
    }
}

impl Response {
    pub(crate) fn summary(&self) -> String {
        if self.status == 0 { "an answer".to_owned() } else { format!("status {}", self.status) }
    }

    pub(crate) fn redirect(&self) -> Option<&str> {
        self.header("location").filter(|_| [301, 302, 303, 307, 308].contains(&self.status))
    }

    /// The first header of that name, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }
}

impl Failure {
    pub fn new(kind: FailureKind, detail: impl ToString) -> Self {
        Self { kind, detail: detail.to_string(), was_not_sent: false }
    }

    pub fn not_sent(why: impl ToString) -> Self {
        Self { was_not_sent: true, ..Self::new(FailureKind::Other, why) }
    }
}

impl From<&io::Error> for Failure {
    fn from(error: &io::Error) -> Self {
        use io::ErrorKind::*;
        let kind = match error.kind() {
            ConnectionRefused => FailureKind::Refused,
            ConnectionReset | ConnectionAborted | BrokenPipe | UnexpectedEof | NotConnected => FailureKind::Closed,
            TimedOut => FailureKind::Timeout,
            // How tokio-rustls reports whatever rustls found wrong.
            InvalidData => FailureKind::Tls,
            _ => FailureKind::Other,
        };
        Self::new(kind, error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::from(&error)
    }
}

impl From<hyper::Error> for Failure {
    fn from(error: hyper::Error) -> Self {
        match std::error::Error::source(&error).and_then(|cause| cause.downcast_ref::<io::Error>()) {
            Some(cause) => cause.into(),
            None if error.is_parse() || error.is_user() => Self::new(FailureKind::Other, error),
            None => Self::new(FailureKind::Closed, error),
        }
    }
}

/// The URL that a `Location` leads to from `base`, as a browser resolves it.
pub(super) fn resolve(base: &str, location: &str) -> Result<String, Failure> {
    let refuse =
        |cause: &dyn fmt::Display| Failure::new(FailureKind::Other, format!("a redirect to {location}: {cause}"));
    let mut url = Url::parse(base).and_then(|base| base.join(location)).map_err(|error| refuse(&error))?;
    if !["http", "https"].contains(&url.scheme()) {
        return Err(refuse(&"it is no HTTP URL"));
    }
    url.set_fragment(None);
    Ok(url.into())
}

pub fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_resolved_as_a_browser_does() {
        for (location, wanted) in [
            ("login", "http://shop.test:8080/app/login"),
            ("../a?b#c", "http://shop.test:8080/a?b"),
            ("?page=2", "http://shop.test:8080/app/?page=2"),
            ("//blog.test/x", "http://blog.test/x"),
            ("HTTPS://Shop.test:443", "https://shop.test/"),
        ] {
            assert_eq!(resolve("http://shop.test:8080/app/", location).unwrap(), wanted);
        }
        assert!(resolve("http://shop.test/", "mailto:a@shop.test").is_err());
    }
}
