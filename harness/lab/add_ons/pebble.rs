//! Pebble, the ACME server. A lab has two: one stands in for Let's Encrypt and follows its rules, and one for all others.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde_json::json;
use tokio::sync::OnceCell;

use crate::cloud::agent::command::{self, Link, Vantage};
use crate::cloud::stand_in::lets_encrypt::PRIVATE_DOMAINS;
use crate::lab::AgentClient;
use crate::lab::containers::Containers;
use crate::lab::docker::{Container, cli};
use crate::lab::source::Component;
use crate::net::addresses::{GATEWAY, LETS_ENCRYPT, PEBBLE, acme_directory};
use crate::net::client::Request;
use crate::net::pki::mint::{Flaw, KeyType, mint};
use crate::net::pki::{Certificate, Chain};

pub struct Pebble {
    containers: Containers,
    agent: AgentClient,
    certificate_lifetime_seconds: Option<u32>,
    roots: OnceCell<Vec<Certificate>>,
}

#[derive(Clone, Copy)]
struct Server {
    /// The name of its host, and the end of its container's.
    name: &'static str,
    address: Ipv4Addr,
}

impl Pebble {
    pub fn new(containers: Containers, agent: AgentClient, certificate_lifetime_seconds: Option<u32>) -> Self {
        Self { containers, agent, certificate_lifetime_seconds, roots: OnceCell::new() }
    }

    pub async fn start(&self) -> Result<()> {
        try_join_all(SERVERS.map(|server| self.start_server(server))).await?;
        self.agent.call(command::InterceptValidations { host: STRICT.name.to_owned() }).await
    }

    pub async fn wait_until_ready(&self, timeout: Duration) -> Result<()> {
        for server in SERVERS {
            self.agent.wait_for("Pebble", &acme_directory(server.address.into()), timeout).await?;
        }
        Ok(())
    }

    /// All the roots that the lab's ACME servers issue from. Pebble makes a new one whenever it starts.
    pub async fn roots(&self) -> Result<Vec<Certificate>> {
        let fetch = || try_join_all(SERVERS.map(|server| self.fetch_root(server)));
        self.roots.get_or_try_init(fetch).await.cloned().context("Pebble's root cannot be read")
    }

    /// The servers refuse connections until they are resumed, and keep their accounts and orders.
    pub async fn pause(&self) -> Result<()> {
        // Clients go on trusting the roots meanwhile.
        self.roots().await?;
        for Server { name, .. } in SERVERS {
            cli(["pause", &self.containers.name_of(name)]).run().await?;
            self.agent.call(command::SetLink { host: name.to_owned(), link: Link::Refusing }).await?;
        }
        Ok(())
    }

    /// It does no harm if they are not paused.
    pub async fn resume(&self, timeout: Duration) -> Result<()> {
        for Server { name, .. } in SERVERS {
            let container = self.containers.name_of(name);
            if cli(["inspect", "--format={{.State.Paused}}", &container]).run().await?.trim() == "true" {
                cli(["unpause", &container]).run().await?;
            }
            self.agent.call(command::SetLink { host: name.to_owned(), link: Link::Up }).await?;
        }
        self.wait_until_ready(timeout).await
    }

    async fn start_server(&self, Server { name, address }: Server) -> Result<()> {
        let identity = mint(Flaw::None, KeyType::Ecdsa, &[address.to_string()])?;
        let mut config = json!({"pebble": {
            "listenAddress": "0.0.0.0:14000", "certificate": "/lblab/chain.pem", "privateKey": "/lblab/key.pem",
            "managementListenAddress": format!("0.0.0.0:{MANAGEMENT_PORT}"),
            "httpPort": 80, "tlsPort": 443, "retryAfter": {"authz": 1, "order": 1},
        }});
        if let Some(seconds) = self.certificate_lifetime_seconds {
            config["pebble"]["certificateValidityPeriod"] = seconds.into();
        }
        if address == LETS_ENCRYPT {
            config["pebble"]["domainBlocklist"] = json!(PRIVATE_DOMAINS);
        }
        let container = Container {
            name: self.containers.name_of(name),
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
            .call(command::Plug { scope: None, name: name.to_owned(), pid, address: Some(address) })
            .await
            .map(drop)
    }

    async fn fetch_root(&self, Server { address, .. }: Server) -> Result<Certificate> {
        let request = Request::get(format!("https://{address}:{MANAGEMENT_PORT}/roots/0"), Duration::from_secs(10));
        let response = self.agent.fetch(Vantage::Outside, request).await?.result?;
        Ok(Chain::parse(response.body.as_bytes())?.leaf().clone())
    }
}

const STRICT: Server = Server { name: "lets-encrypt", address: LETS_ENCRYPT };
const SERVERS: [Server; 2] = [Server { name: "pebble", address: PEBBLE }, STRICT];
const MANAGEMENT_PORT: u16 = 15000;
/// Pebble takes an order's read lock twice to answer a poll. If it stores that order's certificate in between, the
/// order hangs for good, and soon all of Pebble does. On one thread the poll would have to be preempted just there.
const ONE_THREAD: (&str, &str) = ("GOMAXPROCS", "1");
