//! Keeps the kernel's forwarding in step with a pass-through balancer's plan and health.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use ipnet::Ipv4Net;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::record::Connection;
use super::route::Route;
use super::shared::Shared;
use super::{flows, ruleset};
use crate::process::Program;
use crate::provider::plan::{Mode, Plan};

pub(super) struct Kernel {
    table: Arc<Table>,
    follower: AbortOnDropHandle<()>,
}

struct Table {
    frontend: Ipv4Addr,
    backend_subnet: Ipv4Net,
    shared: Arc<Shared>,
    /// Held while rules are loaded, so that an older set never lands after a newer one.
    routes: Mutex<Vec<Arc<Route>>>,
    loaded: Mutex<String>,
}

/// Makes a backend reachable by its mark. The router does this once for each host on the backends' subnet.
pub async fn route_to_backend(address: Ipv4Addr) -> Result<()> {
    let mark = ruleset::mark(address.into());
    Program::new("ip")
        .args(["route", "replace", "default", "via", &address.to_string(), "table", &mark.to_string()])
        .run()
        .await?;
    let rule = ["fwmark", &mark.to_string(), "table", &mark.to_string()].map(str::to_owned);
    if Program::new("ip").args(["rule", "list"]).args(&rule).run().await?.is_empty() {
        Program::new("ip").args(["rule", "add", "priority", "100"]).args(&rule).run().await?;
    }
    Ok(())
}

/// A proxy's address is the router's own. A pass-through balancer's must not be, or nothing would be forwarded.
pub(super) async fn own_addresses(addresses: &[(Ipv4Addr, bool)]) -> Result<()> {
    let commands = addresses.iter().map(|(address, is_own)| {
        let add = format!("route replace local {address} dev lo\n");
        if *is_own { add } else { format!("{add}route delete local {address} dev lo\n") }
    });
    Program::new("ip").args(["-batch", "-"]).input(commands.collect::<String>()).run().await.map(drop)
}

impl Kernel {
    pub fn start(frontend: Ipv4Addr, backend_subnet: Ipv4Net, shared: Arc<Shared>) -> Self {
        let table =
            Arc::new(Table { frontend, backend_subnet, shared, routes: Mutex::default(), loaded: Mutex::default() });
        Self { follower: AbortOnDropHandle::new(tokio::spawn(table.clone().follow())), table }
    }

    pub async fn load(&self, routes: Vec<Arc<Route>>) -> Result<()> {
        *self.table.routes.lock().await = routes;
        // So that the follower also learns the new idle timeout.
        self.table.shared.health_changed.notify_one();
        self.table.load().await
    }

    /// Loads the rules first, so that nobody learns of a change of health before the packets do.
    pub async fn flows(&self, plan: &Plan) -> Result<Vec<Connection>> {
        self.table.load().await?;
        flows::list(self.table.frontend, plan).await
    }

    pub async fn stop(self) -> Result<()> {
        let _no_more_loads = self.table.routes.lock().await;
        self.follower.abort();
        Program::new("nft").args(["delete", "table", "ip", &ruleset::table(self.table.frontend)]).run().await?;
        flows::forget(self.table.frontend).await;
        Ok(())
    }
}

impl Table {
    async fn load(&self) -> Result<()> {
        let routes = self.routes.lock().await;
        let script = ruleset::script(self.frontend, self.backend_subnet, &routes, &self.shared.faults.borrow());
        let mut loaded = self.loaded.lock().await;
        if *loaded != script {
            Program::new("nft").args(["-f", "-"]).input(script.clone()).run().await?;
            *loaded = script;
        }
        Ok(())
    }

    async fn follow(self: Arc<Self>) {
        loop {
            let resets =
                |route: &&Arc<Route>| matches!(route.listener.mode, Mode::Packets(packets) if packets.reset_when_idle);
            let idle =
                self.routes.lock().await.iter().filter(resets).filter_map(|route| route.listener.idle_timeout).min();
            let outcome = match tokio::time::timeout(
                idle.map_or(Duration::MAX, |idle| idle / 4),
                self.shared.health_changed.notified(),
            )
            .await
            {
                Ok(()) => self.load().await,
                Err(_) => flows::reset_expired(self.frontend).await,
            };
            if let Err(error) = outcome {
                eprintln!("balancer {}: {error:#}", self.frontend);
            }
        }
    }
}
