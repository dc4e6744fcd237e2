//! The harness's end of the agent's control API.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use tokio::net::TcpSocket;

use crate::cloud::agent::command::{self, Call, Command, Vantage};
use crate::net::client::{Dialer, Exchange, Failure, Request, Session};
use crate::net::pki::Chain;
use crate::support::wait::{eventually, require};

#[derive(Clone)]
pub struct AgentClient {
    port: u16,
    pub token: String,
    /// A new connection passes through Docker's proxy, and costs more than most calls do.
    idle: Arc<Mutex<Vec<Session>>>,
}

impl AgentClient {
    pub fn new(port: u16, token: String) -> Self {
        Self { port, token, idle: Arc::default() }
    }

    pub async fn call<C: Call>(&self, call: C) -> Result<C::Reply> {
        let command: Command = call.into();
        let request = Request {
            method: "POST".to_owned(),
            headers: vec![("authorization".to_owned(), format!("Bearer {}", self.token))],
            body: serde_json::to_string(&command)?,
            ..Request::get("http://agent/", Duration::from_secs(120))
        };
        let response = self.send(&request).await.result.context("the lab's agent does not answer")?;
        ensure!(response.status == 200, "{}", response.body.trim_end());
        Ok(serde_json::from_str(&response.body)?)
    }

    pub async fn fetch(&self, from: Vantage, request: Request) -> Result<Exchange> {
        self.call(command::Fetch { from, request }).await
    }

    pub async fn wait_for_chain(&self, url: &str, pem: &str, timeout: Duration) -> Result<()> {
        let wanted = Chain::parse(pem.as_bytes())?.to_pem();
        let look = async || {
            let exchange = self.fetch(Vantage::Outside, Request::get(url, Duration::from_secs(5))).await?;
            require!(exchange.chain_pem.as_ref() == Some(&wanted), "another chain, and {exchange}")
        };
        eventually(&format!("{url} serves the new chain"), timeout, look).await
    }

    /// Waits until one of the lab's servers answers an outside client with success.
    pub async fn wait_for(&self, server: &str, url: &str, timeout: Duration) -> Result<()> {
        let look = async || {
            let exchange = self.fetch(Vantage::Outside, Request::get(url, Duration::from_secs(5))).await?;
            require!(exchange.is_success(), "{exchange}")
        };
        eventually(&format!("{server} answers"), timeout, look).await
    }

    async fn send(&self, request: &Request) -> Exchange {
        let idle = std::iter::from_fn(|| self.idle.lock().unwrap().pop()).find(|session| !session.has_ended());
        let (exchange, session) = match idle {
            Some(mut session) => (session.again(request).await, Some(session)),
            None => Session::open(self, request, None).await,
        };
        let mut idle = self.idle.lock().unwrap();
        if exchange.result.is_ok() && idle.len() < MOST_IDLE {
            idle.extend(session);
        }
        exchange
    }
}

impl Dialer for AgentClient {
    async fn resolve(&self, _: &str, _: u16) -> Result<SocketAddr, Failure> {
        Ok((Ipv4Addr::LOCALHOST, self.port).into())
    }

    fn socket(&self, _: SocketAddr) -> io::Result<TcpSocket> {
        let socket = TcpSocket::new_v4()?;
        socket.set_nodelay(true)?;
        Ok(socket)
    }
}

const MOST_IDLE: usize = 32;
