//! The requests of a scenario: the one that steps speak of, samples, steady traffic and a held connection.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;

use super::real_client::{Outcome, RealClient};
use super::steady::Stream;
use super::wire::{Client, Held, Wire};
use crate::cloud::agent::command::Vantage;
use crate::net::addresses::Family;
use crate::net::client::{Exchange, Request};

#[derive(Default)]
pub struct Traffic {
    pub current: Option<Sending>,
    /// What steps have said of the current request so far.
    pub expectations: Vec<Expectation>,
    pub sample: Vec<Outcome>,
    pub streams: Vec<Stream>,
    pub real_client: Rc<RefCell<RealClient>>,
    /// What the report says about the answers although no step failed.
    pub notes: RefCell<BTreeSet<String>>,
    pub(super) held: Option<(Sending, Vantage, Held)>,
    /// The last exchange of each request, for the report.
    pub(super) seen: Vec<Last>,
}

pub struct Expectation {
    /// The statement, without the `not` of a negative.
    pub what: String,
    pub is_negative: bool,
    pub needs: Needs,
    /// An error says what was seen instead.
    pub meets: Box<Check>,
}

type Check = dyn Fn(&Exchange) -> Result<()>;

#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    /// A request that failed does not meet it, unless a step has said that it fails.
    Answer,
    /// The same, for an answer that only the application gives, so that a broken hop ends the wait.
    Backend,
    /// It asks what a real client would make of the answer.
    Success,
    /// It asks what a real client would make of the answer too, but a broken hop does not end the wait.
    Verdict,
    Failure,
    /// It is about the connection or the handshake, whatever came after.
    Connection,
}

/// A request, and who sends it.
#[derive(Clone)]
pub struct Sending {
    pub client: Client,
    pub request: Request,
    last: Last,
}

pub(super) type Last = Arc<Mutex<Option<(Vantage, Exchange)>>>;

impl Traffic {
    pub(super) fn sending(&mut self, client: Client, request: Request) -> Sending {
        let last = Last::default();
        self.seen.push(last.clone());
        Sending { client, request, last }
    }

    pub(super) fn last_exchange(&self) -> Option<Exchange> {
        Some(self.current.as_ref()?.last.lock().unwrap().clone()?.1)
    }
}

impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_negative { "not " } else { "" }, self.what)
    }
}

impl Sending {
    pub fn over(mut self, family: Option<Family>) -> Self {
        self.request.family = family;
        self
    }

    /// For requests that must all succeed: a busy machine is slow, and slowness is not what they look for.
    pub fn patient(mut self) -> Self {
        self.request.timeout = Duration::from_secs(8);
        self
    }

    pub fn following_redirects(mut self) -> Self {
        self.request.follow_redirects = true;
        self
    }

    /// The URL, after the method unless that is GET.
    pub fn target(&self) -> String {
        let Request { method, url, .. } = &self.request;
        if method == "GET" { url.clone() } else { format!("{method} {url}") }
    }

    pub(super) async fn send(&self, wire: &Wire) -> Result<Exchange> {
        Ok(self.note(wire.vantage(), wire.fetch(&self.request).await?))
    }

    pub(super) fn note(&self, from: Vantage, exchange: Exchange) -> Exchange {
        *self.last.lock().unwrap() = Some((from, exchange.clone()));
        exchange
    }
}
