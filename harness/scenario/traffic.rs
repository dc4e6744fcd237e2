//! The requests of a scenario: the one that steps speak of, samples, steady traffic and a held connection.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use tokio_util::task::AbortOnDropHandle;

use super::wire::{Client, Held, Wire};
use crate::agent::command::Vantage;
use crate::client::{Exchange, Request};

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
    /// Since it started, or since a step last cleared them.
    pub results: Arc<Mutex<Vec<Exchange>>>,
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
    /// Ten new connections a second, for ten minutes at most.
    pub(super) fn start(sending: Sending, wire: Wire) -> Self {
        let results = Arc::<Mutex<Vec<Exchange>>>::default();
        let collected = results.clone();
        let task = tokio::spawn(async move {
            let mut ticks = tokio::time::interval(Duration::from_millis(100));
            ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
            for _ in 0..6000 {
                ticks.tick().await;
                let Ok(exchange) = sending.send(&wire).await else { return };
                collected.lock().unwrap().push(exchange);
            }
        });
        Self { results, task: AbortOnDropHandle::new(task) }
    }

    pub fn has_stopped(&self) -> bool {
        self.task.is_finished()
    }
}
