//! The optional parts that one request, a sample and steady traffic have in common.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::typed::{Arg, Table, Unread, choice};
use crate::net::addresses::Family;
use crate::net::client::Protocol;
use crate::run::scenario::traffic::Sending;

/// Appends the optional parts to a phrase. The step's function takes them as its last value, a [`RequestParts`].
macro_rules! with_request_parts {
    ($start:literal) => {
        concat!(
            $start,
            "( over [HTTP/2|HTTP/3|HTTP/3 or else TCP|a WebSocket])( over [IPv4|IPv6])( with the method {method})",
            "( with the body {string})( with a time limit of {duration})( with the headers:)"
        )
    };
}
pub(super) use with_request_parts;

pub(super) struct RequestParts {
    over: Option<Over>,
    family: Option<Family>,
    method: Option<String>,
    body: Option<String>,
    time_limit: Option<Duration>,
    headers: Vec<(String, String)>,
}

choice!(Over { Http2 = "HTTP/2", Http3 = "HTTP/3", Http3OrTcp = "HTTP/3 or else TCP", WebSocket = "a WebSocket" });

impl RequestParts {
    pub fn applied_to(self, sending: Sending) -> Sending {
        let mut sending = sending.over(self.family);
        let request = &mut sending.request;
        request.protocol = match self.over {
            None => Protocol::Http1,
            Some(Over::Http2) => Protocol::Http2,
            Some(Over::Http3) => Protocol::Http3,
            Some(Over::Http3OrTcp) => Protocol::Http3OrTcp,
            Some(Over::WebSocket) => Protocol::WebSocket { ping_period: None },
        };
        if self.over == Some(Over::Http3OrTcp) {
            request.timeout = request.timeout.max(TIME_FOR_QUIC_AND_TCP);
        }
        request.timeout = self.time_limit.unwrap_or(request.timeout);
        request.method = self.method.unwrap_or_else(|| if self.body.is_some() { "POST" } else { "GET" }.to_owned());
        request.body = self.body.unwrap_or_default();
        request.headers = self.headers;
        sending
    }

    fn ensure_they_fit(&self) -> Result<()> {
        let method = self.method.as_deref().unwrap_or("GET");
        ensure!(
            self.over != Some(Over::WebSocket) || (method == "GET" && self.body.is_none()),
            "a WebSocket opens with a GET that has no body; to send a message, use `the WebSocket answers`"
        );
        ensure!(method != "CONNECT", "CONNECT asks a proxy for a tunnel, and lblab opens no tunnels");
        ensure!(self.body.is_none() || !["HEAD", "TRACE"].contains(&method), "a {method} request has no body");
        ensure!(
            self.time_limit.is_none_or(|limit| (Duration::from_millis(1)..=LONGEST_TIME_LIMIT).contains(&limit)),
            "a request's time limit is from 1ms to {}",
            humantime::format_duration(LONGEST_TIME_LIMIT)
        );
        Ok(())
    }
}

impl Arg for RequestParts {
    fn take(from: &mut Unread<'_>) -> Result<Self> {
        let (over, family, method, body, time_limit, Table(headers)) = Arg::take(from)?;
        let parts = Self { over, family, method, body, time_limit, headers };
        parts.ensure_they_fit()?;
        Ok(parts)
    }
}

/// QUIC gets the first half.
const TIME_FOR_QUIC_AND_TCP: Duration = Duration::from_secs(6);
/// An assertion needs several rounds of requests, and they must fit into its wait even if each one hangs.
const LONGEST_TIME_LIMIT: Duration = Duration::from_secs(30);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::Attachment;
    use crate::run::steps::{Args, Vocabulary};

    #[test]
    fn parts_that_make_no_sense_are_refused() {
        let vocabulary = Vocabulary::with(Vec::new());
        for (parts, cause) in [
            (r#"with the body "{}" with a time limit of 500ms over HTTP/2 with the method PUT"#, None),
            ("over a WebSocket with the method GET", None),
            ("with the method POST over a WebSocket", Some("a WebSocket opens with a GET")),
            (r#"over a WebSocket with the body """#, Some("a WebSocket opens with a GET")),
            (r#"with the method HEAD with the body "a""#, Some("a HEAD request has no body")),
            ("with the method CONNECT", Some("no tunnels")),
            ("with a time limit of 0s", Some("from 1ms to 30s")),
            ("with a time limit of 2m", Some("from 1ms to 30s")),
        ] {
            let (_, values) =
                vocabulary.find(&format!(r#"a pod starts steady traffic to "http://a/" {parts}"#)).unwrap();
            let taken = <(String, String, RequestParts)>::from_args(&Args { values, attachment: Attachment::None });
            let refusal = taken.err().map(|error| error.to_string());
            assert_eq!(refusal.is_some(), cause.is_some(), "{parts}: {refusal:?}");
            assert!(refusal.zip(cause).is_none_or(|(refusal, cause)| refusal.contains(cause)), "{parts}");
        }
    }
}
