//! Sends requests from one vantage point: through a lab's agent, or on loopback.

use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};

use super::loopback::LoopbackDialer;
use crate::cloud::agent::command::{self, Vantage};
use crate::lab::AgentClient;
use crate::net::client::{self, Exchange, Request, Session};
use crate::support::wait::hopeless;

/// Who sends a request.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Client {
    Outside,
    Pod,
    Node(String),
    Machine(String),
}

#[derive(Clone)]
pub enum Wire {
    Lab { agent: AgentClient, scope: String, from: Vantage },
    Loopback(LoopbackDialer),
}

/// A connection that stays open.
pub enum Held {
    /// The agent has it.
    Lab {
        agent: AgentClient,
        scope: String,
    },
    Loopback(Box<Session>),
}

impl Wire {
    pub fn vantage(&self) -> Vantage {
        match self {
            Self::Lab { from, .. } => from.clone(),
            Self::Loopback(_) => Vantage::Outside,
        }
    }

    /// A request that the lab would not send is an error, since it shows nothing about the scenario.
    pub async fn fetch(&self, request: &Request) -> Result<Exchange> {
        let exchange = match self {
            Self::Lab { agent, from, .. } => agent.fetch(from.clone(), request.clone()).await?,
            Self::Loopback(dialer) => client::fetch(dialer, request).await,
        };
        match &exchange.result {
            // Where a redirect leads is the server's doing.
            Err(failure) if failure.was_not_sent && exchange.redirects.is_empty() => {
                Err(hopeless(format!("the request was not sent: {}", failure.detail)))
            }
            _ => Ok(exchange),
        }
    }

    pub async fn hold(&self, request: Request, keepalive: Option<Duration>) -> Result<(Exchange, Held)> {
        match self.clone() {
            Self::Lab { agent, scope, from } => {
                let exchange = agent.call(command::Hold { scope: scope.clone(), from, request, keepalive }).await?;
                Ok((exchange, Held::Lab { agent, scope }))
            }
            Self::Loopback(dialer) => {
                let (exchange, session) = Session::open(&dialer, &request, keepalive).await;
                let session = session.with_context(|| anyhow!("the first request on the connection got {exchange}"))?;
                Ok((exchange, Held::Loopback(Box::new(session))))
            }
        }
    }
}

impl Held {
    pub async fn send(&mut self, request: &Request) -> Result<Exchange> {
        self.send_until(request, std::future::pending()).await
    }

    /// `give_up` ends the request as its time limit does.
    pub async fn send_until(&mut self, request: &Request, give_up: impl Future<Output = ()>) -> Result<Exchange> {
        match self {
            Self::Lab { agent, scope } => {
                let mut sent = pin!(agent.call(command::Reuse { scope: scope.clone(), request: request.clone() }));
                tokio::select! {
                    exchange = &mut sent => return exchange,
                    () = give_up => {}
                }
                agent.call(command::GiveUp { scope: scope.clone() }).await?;
                sent.await
            }
            Self::Loopback(session) => Ok(session.again_until(request, give_up).await),
        }
    }

    pub async fn has_ended(&self) -> Result<bool> {
        match self {
            Self::Lab { agent, scope } => agent.call(command::HasEnded { scope: scope.clone() }).await,
            Self::Loopback(session) => Ok(session.has_ended()),
        }
    }
}
