//! Pebble, the ACME server that stands in for Let's Encrypt.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;
use tokio::sync::OnceCell;

use crate::cloud::agent::command::{self, Link, Vantage};
use crate::lab::AgentClient;
use crate::lab::containers::Containers;
use crate::lab::docker::{Container, cli};
use crate::lab::source::Component;
use crate::net::addresses::{Family, GATEWAY, PEBBLE, acme_server};
use crate::net::client::Request;
use crate::net::pki::mint::{Flaw, KeyType, mint};
use crate::net::pki::{Certificate, Chain};

pub struct Pebble {
    containers: Containers,
    agent: AgentClient,
    certificate_lifetime_seconds: Option<u32>,
    root: OnceCell<Certificate>,
}

impl Pebble {
    pub fn new(containers: Containers, agent: AgentClient, certificate_lifetime_seconds: Option<u32>) -> Self {
        Self { containers, agent, certificate_lifetime_seconds, root: OnceCell::new() }
    }

    pub async fn start(&self) -> Result<()> {
        let identity = mint(Flaw::None, KeyType::Ecdsa, &[PEBBLE.to_string()])?;
        let mut config = json!({"pebble": {
            "listenAddress": "0.0.0.0:14000", "certificate": "/lblab/chain.pem", "privateKey": "/lblab/key.pem",
            "managementListenAddress": format!("0.0.0.0:{MANAGEMENT_PORT}"),
            "httpPort": 80, "tlsPort": 443, "retryAfter": {"authz": 1, "order": 1},
        }});
        if let Some(seconds) = self.certificate_lifetime_seconds {
            config["pebble"]["certificateValidityPeriod"] = seconds.into();
        }
        let container = Container {
            name: self.container(),
            args: ["-config", "/lblab/pebble.json", "-dnsserver", &format!("{GATEWAY}:53")].map(str::to_owned).into(),
            // Pebble misbehaves at random by design. A renewal must validate afresh, or it would hide the outage.
            // Even at 0 it reuses one authorization in a hundred.
            env: [("PEBBLE_VA_NOSLEEP", "1"), ("PEBBLE_WFE_NONCEREJECT", "0"), ("PEBBLE_AUTHZREUSE", "0"), ONE_THREAD]
                .map(|(name, value)| (name, value.to_owned()))
                .into(),
            files: vec![
                ("/lblab/pebble.json", config.to_string().into()),
                ("/lblab/chain.pem", identity.chain_pem.into()),
                ("/lblab/key.pem", identity.key_pem.into()),
            ],
            ..Container::default()
        };
        let pid = self.containers.start(Component::Pebble, container).await?.pid;
        self.agent
            .call(command::Plug { scope: None, name: HOST.to_owned(), pid, address: Some(PEBBLE) })
            .await
            .map(drop)
    }

    pub async fn wait_until_ready(&self, timeout: Duration) -> Result<()> {
        self.agent.wait_for("Pebble", &acme_server(Family::V4), timeout).await
    }

    /// All the roots that the lab's ACME servers issue from.
    pub async fn roots(&self) -> Result<Vec<Certificate>> {
        Ok(vec![self.root().await?])
    }

    /// Pebble makes a new one whenever it starts.
    async fn root(&self) -> Result<Certificate> {
        let request = Request::get(format!("https://{PEBBLE}:{MANAGEMENT_PORT}/roots/0"), Duration::from_secs(10));
        let fetch = async || {
            let response = self.agent.fetch(Vantage::Outside, request).await?.result?;
            anyhow::Ok(Chain::parse(response.body.as_bytes())?.leaf().clone())
        };
        self.root.get_or_try_init(fetch).await.cloned().context("Pebble's root cannot be read")
    }

    /// Pebble refuses connections until it is resumed, and keeps its accounts and orders.
    pub async fn pause(&self) -> Result<()> {
        // Clients go on trusting the root meanwhile.
        self.root().await?;
        cli(["pause", &self.container()]).run().await?;
        self.agent.call(command::SetLink { host: HOST.to_owned(), link: Link::Refusing }).await
    }

    /// It does no harm if Pebble is not paused.
    pub async fn resume(&self, timeout: Duration) -> Result<()> {
        if cli(["inspect", "--format={{.State.Paused}}", &self.container()]).run().await?.trim() == "true" {
            cli(["unpause", &self.container()]).run().await?;
        }
        self.agent.call(command::SetLink { host: HOST.to_owned(), link: Link::Up }).await?;
        self.wait_until_ready(timeout).await
    }

    fn container(&self) -> String {
        self.containers.name_of(HOST)
    }
}

const HOST: &str = "pebble";
const MANAGEMENT_PORT: u16 = 15000;
/// Pebble takes an order's read lock twice to answer a poll. If it stores that order's certificate in between, the
/// order hangs for good, and soon all of Pebble does. On one thread the poll would have to be preempted just there.
const ONE_THREAD: (&str, &str) = ("GOMAXPROCS", "1");
