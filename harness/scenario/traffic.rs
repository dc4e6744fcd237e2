//! The requests of a scenario: the one that steps speak of, samples, steady traffic and a held connection.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio_util::task::AbortOnDropHandle;

use super::World;
use super::loopback::LoopbackDialer;
use crate::agent::command::{self, Vantage};
use crate::client::{self, Exchange, Request, Session};
use crate::lab::AgentClient;
use crate::wait::eventually;

/// Who sends a request.
#[derive(Clone, Debug, PartialEq)]
pub enum Client {
    Outside,
    Pod,
    Node(String),
    Machine(String),
}

#[derive(Default)]
pub struct Traffic {
    pub current: Option<Sending>,
    pub expectations: Vec<(String, Expectation)>,
    pub sample: Vec<Exchange>,
    pub steady: Option<Steady>,
    /// In a lab the agent holds the connection. On loopback it is here.
    held: Option<(Sending, Option<Session>)>,
    /// The last exchange of each request, for the report.
    pub seen: Arc<Mutex<Vec<(Vantage, Exchange)>>>,
}

/// An error says what was seen instead.
pub type Expectation = Box<dyn Fn(&Exchange) -> Result<()>>;

/// A request, and where it is sent from.
#[derive(Clone)]
pub struct Sending {
    pub from: Vantage,
    pub request: Request,
    wire: Wire,
    seen: Arc<Mutex<Vec<(Vantage, Exchange)>>>,
    slot: Arc<std::sync::OnceLock<usize>>,
}

#[derive(Clone)]
enum Wire {
    Lab(AgentClient),
    Loopback(LoopbackDialer),
}

pub struct Steady {
    /// Since it started, or since a step last cleared them.
    pub results: Arc<Mutex<Vec<Exchange>>>,
    _task: AbortOnDropHandle<()>,
}

impl World {
    /// A URL whose host has no dot names one of the scenario's own hosts.
    pub(crate) async fn sending(&mut self, client: &Client, url: &str) -> Result<Sending> {
        let (scheme, rest) = url.split_once("://").context("a URL starts with http:// or https://")?;
        let (name, rest) = rest.split_at(rest.find([':', '/', '?']).unwrap_or(rest.len()));
        let host = self.variables().host(name);

        let (from, wire) = match &mut self.cluster {
            None if *client == Client::Outside => (Vantage::Outside, Wire::Loopback(self.loopback.dialer())),
            None => bail!("on loopback there is only an outside client"),
            Some(cluster) => {
                cluster.claim_host(&host).await?;
                let from = match client {
                    Client::Outside => Vantage::Outside,
                    Client::Pod => cluster.lab.pod_vantage().await?,
                    Client::Node(name) | Client::Machine(name) => Vantage::Host(cluster.host_name(name)),
                };
                (from, Wire::Lab(cluster.lab.agent.clone()))
            }
        };
        let request = Request::get(format!("{scheme}://{host}{rest}"), Duration::from_secs(3));
        Ok(Sending { from, request, wire, seen: self.traffic.seen.clone(), slot: Arc::default() })
    }

    /// Makes this the request that later steps speak of.
    pub(crate) fn set_request(&mut self, sending: Sending) {
        (self.traffic.current, self.traffic.expectations) = (Some(sending), Vec::new());
    }

    /// Sends the request until three answers in a row meet this expectation and all the earlier ones.
    pub(crate) async fn expect(
        &mut self,
        what: String,
        meets: impl Fn(&Exchange) -> Result<()> + 'static,
    ) -> Result<Exchange> {
        self.traffic.expectations.push((what, Box::new(meets)));
        let met = self.expect_also("", async |_| Ok(())).await;
        if met.is_err() {
            self.traffic.expectations.pop();
        }
        met
    }

    /// The same, for a question that only the lab can answer.
    pub(crate) async fn expect_also(
        &self,
        what: &str,
        also: impl AsyncFn(&Exchange) -> Result<()>,
    ) -> Result<Exchange> {
        let sending = self.traffic.current.as_ref().context("no step has made a request yet")?;
        let wanted: Vec<&str> = self
            .traffic
            .expectations
            .iter()
            .map(|(what, _)| what.as_str())
            .chain([what])
            .filter(|what| !what.is_empty())
            .collect();
        let once = async || {
            let exchange = sending.send().await?;
            self.traffic.expectations.iter().try_for_each(|(_, meets)| meets(&exchange))?;
            also(&exchange).await.map(|()| exchange)
        };
        // Side by side, so that three timeouts cost the time of one.
        let thrice = async || Ok(futures::try_join!(once(), once(), once())?.2);
        eventually(
            &format!("{} from the {}: {}", sending.request.url, sending.from, wanted.join(", and ")),
            self.timeout,
            thrice,
        )
        .await
    }

    pub(crate) async fn hold(&mut self, sending: Sending, keepalive: Option<Duration>) -> Result<()> {
        let (scope, request) = (
            self.variables().namespace().to_owned(),
            Request { timeout: Duration::from_secs(10), ..sending.request.clone() },
        );
        let (exchange, session) = match &sending.wire {
            Wire::Lab(agent) => {
                (agent.call(command::Hold { scope, from: sending.from.clone(), request, keepalive }).await?, None)
            }
            Wire::Loopback(dialer) => Session::open(dialer, &request, keepalive).await,
        };
        let exchange = sending.note(exchange);
        self.traffic.held = Some((sending, session));
        if exchange.is_success() { Ok(()) } else { bail!("the first request on the connection got {exchange}") }
    }

    pub(crate) async fn reuse(&mut self) -> Result<Exchange> {
        let scope = self.variables().namespace().to_owned();
        let exchange = match self.traffic.held.as_mut().context(NOT_HELD)? {
            (sending, Some(session)) => session.again(&sending.request).await,
            (Sending { wire: Wire::Lab(agent), request, .. }, None) => {
                agent.call(command::Reuse { scope, request: request.clone() }).await?
            }
            _ => bail!(NOT_HELD),
        };
        Ok(self.traffic.held.as_ref().context(NOT_HELD)?.0.note(exchange))
    }

    pub(crate) async fn held_has_ended(&self) -> Result<bool> {
        match self.traffic.held.as_ref().context(NOT_HELD)? {
            (_, Some(session)) => Ok(session.has_ended()),
            (Sending { wire: Wire::Lab(agent), .. }, None) => {
                agent.call(command::HasEnded { scope: self.variables().namespace().to_owned() }).await
            }
            _ => bail!(NOT_HELD),
        }
    }
}

impl Sending {
    pub async fn send(&self) -> Result<Exchange> {
        Ok(self.note(match &self.wire {
            Wire::Lab(agent) => agent.fetch(self.from.clone(), self.request.clone()).await?,
            Wire::Loopback(dialer) => client::fetch(dialer, &self.request).await,
        }))
    }

    /// For requests that must all succeed: a busy machine is slow, and slowness is not what they look for.
    pub fn patient(mut self) -> Self {
        self.request.timeout = Duration::from_secs(8);
        self
    }

    /// Ten new connections a second, for ten minutes at most.
    pub fn steadily(self) -> Steady {
        let results = Arc::<Mutex<Vec<Exchange>>>::default();
        let collected = results.clone();
        let task = tokio::spawn(async move {
            let mut ticks = tokio::time::interval(Duration::from_millis(100));
            ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
            for _ in 0..6000 {
                ticks.tick().await;
                let Ok(exchange) = self.send().await else { return };
                collected.lock().unwrap().push(exchange);
            }
        });
        Steady { results, _task: AbortOnDropHandle::new(task) }
    }

    fn note(&self, exchange: Exchange) -> Exchange {
        let (mut seen, entry) = (self.seen.lock().unwrap(), (self.from.clone(), exchange.clone()));
        let slot = *self.slot.get_or_init(|| seen.len());
        if slot == seen.len() {
            seen.push(entry)
        } else {
            seen[slot] = entry
        }
        exchange
    }
}

const NOT_HELD: &str = "no step has opened a connection yet";
