//! The balancer alone on loopback, sending PROXY v2, so that the benchmark can set it beside HAProxy.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};

use super::exit::{Exit, Interrupt};
use crate::cloud::balancer::{Balancer, Certificates, Placement};
use crate::net::proxy_protocol::Preamble;
use crate::provider::plan::{Backend, Entrance, Listener, Mode, Plan, Target};
use crate::support::output::say;

#[derive(clap::Args)]
pub struct Balance {
    backend_port: u16,
}

impl Balance {
    /// Prints its port, and runs until a signal comes.
    pub async fn run(self) -> Result<Exit> {
        let (interrupt, loopback) = (Interrupt::listen()?, Ipv4Addr::LOCALHOST.into());
        let (mode, target) = (Mode::Tcp(Preamble::PLAIN_V2), Target::Port(self.backend_port));
        let listeners = vec![Listener::tcp(80, mode, target, None)];
        let backends = vec![Backend { name: "only".to_owned(), address: loopback, ipv6: None, only_port: None }];
        let mut balancer = Balancer::new("benchmark", Placement::Loopback(loopback));
        balancer.apply(Plan { listeners, backends, ..Plan::default() }, &Certificates::new()).await?;
        say(balancer.socket(Entrance::Frontend, 80).context("it has no socket")?.port().to_string());
        interrupt.token.cancelled().await;
        say(format!("{} connections on record", balancer.snapshot().await?.connections.len()));
        balancer.stop().await.map(|()| Exit::Passed)
    }
}
