//! A request, and all that was observed of it.

use std::net::SocketAddr;
use std::time::{Duration, SystemTime};
use std::{fmt, io};

use serde::{Deserialize, Serialize};
use url::Url;

use crate::net::addresses::Family;
use crate::support::cut;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    /// The method of the first request.
    #[serde(default = "get")]
    pub method: String,
    pub url: String,
    /// Whether a redirect has turned the request into a GET without a body.
    #[serde(default)]
    pub became_get: bool,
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
            method: get(),
            url: url.into(),
            headers: Vec::new(),
            body: String::new(),
            follow_redirects: false,
            timeout,
            protocol: Protocol::Http1,
            family: None,
        }
    }

    /// The GET that a browser sends after a redirect with this status. `None` if the browser repeats the request as it
    /// is. Source: the Fetch Standard, "HTTP-redirect fetch".
    pub(super) fn as_get_after(&self, status: u16) -> Option<Self> {
        let becomes_get = match status {
            301 | 302 => self.method == "POST",
            303 => !["GET", "HEAD"].contains(&self.method.as_str()),
            _ => false,
        };
        becomes_get.then(|| {
            let mut headers = self.headers.clone();
            headers.retain(|(name, _)| !BODY_HEADERS.iter().any(|known| name.eq_ignore_ascii_case(known)));
            Self { method: get(), headers, body: String::new(), ..self.clone() }
        })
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
    pub(super) fn begin(request: &Request) -> Self {
        let result = Err(Failure::new(FailureKind::Timeout, "no answer to the DNS query"));
        let now = now_ms();
        Self {
            method: request.method.clone(),
            url: request.url.clone(),
            became_get: false,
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

    /// Whether the client or a proxy has given up waiting.
    pub fn was_late(&self) -> bool {
        self.has_timed_out() || self.result.as_ref().is_ok_and(|response| response.status == 504)
    }

    /// The response's body, if lblab has read all of it as text. Only such a body shows that something is absent.
    pub fn whole_body(&self) -> Result<&str, String> {
        let response = self.result.as_ref().map_err(Failure::to_string)?;
        let encoding = response.header("content-encoding").filter(|name| !name.eq_ignore_ascii_case("identity"));
        let has_marked_end = self.version != Some(HttpVersion::One)
            || !has_body(&self.method, response.status)
            || ["content-length", "transfer-encoding"].iter().any(|name| response.header(name).is_some());
        let doubt = match encoding {
            _ if self.method == "HEAD" => "the answer to a HEAD request leaves the body out".to_owned(),
            _ if response.status == 206 => "that is only a part of the body".to_owned(),
            Some(encoding) => format!("the body is encoded with {encoding}, which lblab does not decode"),
            None if !has_marked_end => "the body ended with its connection, so it may have been cut short".to_owned(),
            None => return Ok(&response.body),
        };
        Err(format!("{}, and {doubt}", response.summary()))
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

    pub(super) fn body_too_large() -> Self {
        Self::new(FailureKind::Other, BODY_TOO_LARGE)
    }

    /// Whether a limit of lblab's is the cause, so that a real client might have got an answer.
    pub fn is_lblabs_limit(&self) -> bool {
        self.was_not_sent || self.detail == BODY_TOO_LARGE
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

/// Whether HTTP lets the response to this method, with this status, have a body (RFC 9110 §6.4.1).
pub(super) fn has_body(method: &str, status: u16) -> bool {
    method != "HEAD" && !matches!(status, 100..200 | 204 | 304)
}

fn get() -> String {
    "GET".to_owned()
}

pub(super) const LARGEST_BODY: usize = 16 << 20;
const BODY_TOO_LARGE: &str = "the body is larger than the 16 MiB that lblab reads";
const BODY_HEADERS: [&str; 5] =
    ["content-encoding", "content-language", "content-length", "content-location", "content-type"];

#[cfg(test)]
mod tests {
    use super::*;

    fn request(method: &str) -> Request {
        let headers = [("Content-Type", "application/json"), ("Accept", "*/*")];
        Request {
            method: method.to_owned(),
            headers: headers.map(|(name, value)| (name.to_owned(), value.to_owned())).into(),
            body: "{}".to_owned(),
            ..Request::get("http://shop.test/", Duration::ZERO)
        }
    }

    #[test]
    fn a_redirect_changes_the_method_as_a_browser_does() {
        for (method, wanted) in [("POST", &[301, 302, 303][..]), ("PUT", &[303]), ("GET", &[]), ("HEAD", &[])] {
            let mut statuses = vec![301, 302, 303, 307, 308];
            statuses.retain(|status| request(method).as_get_after(*status).is_some());
            assert_eq!(statuses, wanted, "{method}");
        }
        let next = request("POST").as_get_after(302).unwrap();
        assert_eq!((&*next.method, &*next.body, next.headers.len(), &*next.headers[0].0), ("GET", "", 1, "Accept"));
    }

    #[test]
    fn only_a_body_that_was_read_to_its_end_is_whole() {
        let length = ("content-length", "2");
        for (method, status, headers, is_whole) in [
            ("GET", 200, &[length][..], true),
            ("GET", 200, &[("transfer-encoding", "chunked")], true),
            ("DELETE", 204, &[], true),
            ("GET", 200, &[], false),
            ("HEAD", 200, &[length], false),
            ("GET", 206, &[length], false),
            ("GET", 200, &[length, ("content-encoding", "gzip")], false),
        ] {
            let headers = headers.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
            let exchange = Exchange {
                version: Some(HttpVersion::One),
                result: Ok(Response { status, headers, body: String::new() }),
                ..Exchange::begin(&request(method))
            };
            assert_eq!(exchange.whole_body().is_ok(), is_whole, "{exchange:?}");
        }
        assert!(Exchange::begin(&request("GET")).whole_body().is_err());
    }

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
