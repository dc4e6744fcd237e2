//! The requests of a scenario: the one that steps speak of, samples, steady traffic and a held connection.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, stream};
use tokio_util::task::AbortOnDropHandle;

use super::wire::{Client, Held, Wire};
use crate::cloud::agent::command::Vantage;
use crate::net::addresses::Family;
use crate::net::client::{Exchange, Request};

#[derive(Default)]
pub struct Traffic {
    pub current: Option<Sending>,
    /// What steps have said of the current request so far.
    pub expectations: Vec<Expectation>,
    pub sample: Vec<Exchange>,
    pub steady: Option<Steady>,
    pub(super) held: Option<(Sending, Vantage, Held)>,
    /// The last exchange of each request, for the report.
    pub(super) seen: Vec<Last>,
}

pub struct Expectation {
    pub what: String,
    pub needs: Needs,
    /// An error says what was seen instead.
    pub meets: Box<Check>,
}

type Check = dyn Fn(&Exchange) -> Result<()>;

#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    /// A request that failed does not meet it, unless a step has said that it fails.
    Answer,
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

pub struct Steady {
    /// In the order of their starts, since it started or since a step last cleared them.
    pub results: Arc<Mutex<Vec<Exchange>>>,
    /// Requests that have begun and are not among the results yet.
    pending: Arc<AtomicUsize>,
    task: AbortOnDropHandle<()>,
}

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

    pub(super) async fn send(&self, wire: &Wire) -> Result<Exchange> {
        Ok(self.note(wire.vantage(), wire.fetch(&self.request).await?))
    }

    pub(super) fn note(&self, from: Vantage, exchange: Exchange) -> Exchange {
        *self.last.lock().unwrap() = Some((from, exchange.clone()));
        exchange
    }
}

impl Steady {
    /// Ten new connections a second, for ten minutes at most. None waits for another, or all that happens while one
    /// hangs would go unseen.
    pub(super) fn start(sending: Sending, wire: Wire) -> Self {
        let (results, pending) = (Arc::<Mutex<Vec<Exchange>>>::default(), Arc::<AtomicUsize>::default());
        let (collected, under_way) = (results.clone(), pending.clone());
        let task = tokio::spawn(async move {
            let mut ticks = tokio::time::interval(Duration::from_millis(100));
            ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
            let requests = stream::poll_fn(|context| ticks.poll_tick(context).map(Some)).take(6000).map(|_| {
                under_way.fetch_add(1, Ordering::Relaxed);
                sending.send(&wire)
            });
            // More than begin within one timeout.
            let mut exchanges = requests.buffered(100);
            while let Some(Ok(exchange)) = exchanges.next().await {
                let mut collected = collected.lock().unwrap();
                collected.push(exchange);
                under_way.fetch_sub(1, Ordering::Relaxed);
            }
        });
        Self { results, pending, task: AbortOnDropHandle::new(task) }
    }

    /// The place among the results of the next request to begin.
    pub fn begun(&self) -> usize {
        let results = self.results.lock().unwrap();
        results.len() + self.pending.load(Ordering::Relaxed)
    }

    pub fn has_stopped(&self) -> bool {
        self.task.is_finished()
    }
}
