//! Keeps the kernel's forwarding in step with a pass-through balancer's plan and health.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use ipnet::IpNet;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::record::Connection;
use super::route::Route;
use super::shared::Shared;
use super::{flows, ruleset};
use crate::net::addresses::Family;
use crate::provider::plan::{Plan, Protocol};
use crate::support::process::Program;

pub(super) struct Kernel {
    table: Arc<Table>,
    follower: AbortOnDropHandle<()>,
}

struct Table {
    frontend: IpAddr,
    backend_subnet: Option<IpNet>,
    shared: Arc<Shared>,
    /// Held while rules are loaded, so that an older set never lands after a newer one.
    routes: Mutex<Vec<Arc<Route>>>,
    loaded: Mutex<String>,
}

/// Makes a backend reachable by its mark, at that one of its addresses. The router does this for each host on the
/// backends' subnet.
pub async fn route_to_backend(backend: Ipv4Addr, via: IpAddr) -> Result<()> {
    let mark = ruleset::mark(backend.into()).to_string();
    let ip = || Program::new("ip").args([if via.is_ipv4() { "-4" } else { "-6" }]);
    ip().args(["route", "replace", "default", "via", &via.to_string(), "table", &mark]).run().await?;
    let rule = ["fwmark", &mark, "table", &mark];
    if ip().args(["rule", "list"]).args(rule).run().await?.is_empty() {
        ip().args(["rule", "add", "priority", "100"]).args(rule).run().await?;
    }
    Ok(())
}

/// A proxy's address is the router's own. A pass-through balancer's must not be, or nothing would be forwarded.
pub(super) async fn own_addresses(before: &[IpAddr], now: &[IpAddr]) -> Result<()> {
    let [before, now] = [before, now].map(BTreeSet::from_iter);
    let added = now.difference(&before).map(|address| format!("route replace local {address} dev lo\n"));
    let removed = before.difference(&now).map(|address| format!("route delete local {address} dev lo\n"));
    let commands: String = added.chain(removed).collect();
    if commands.is_empty() {
        return Ok(());
    }
    Program::new("ip").args(["-batch", "-"]).input(commands).run().await.map(drop)
}

impl Kernel {
    pub fn start(frontend: IpAddr, backend_subnet: Option<IpNet>, shared: Arc<Shared>) -> Self {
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
        let ip = Family::of(self.table.frontend).in_nftables();
        Program::new("nft").args(["delete", "table", ip, &ruleset::table(self.table.frontend)]).run().await?;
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
            let is_swept = |route: &&Arc<Route>| {
                route.listener.protocol == Protocol::Udp
                    || route.listener.packets().is_some_and(|it| it.reset_when_idle)
            };
            let idle =
                self.routes.lock().await.iter().filter(is_swept).filter_map(|route| route.listener.idle_timeout).min();
            let outcome = match tokio::time::timeout(
                idle.map_or(Duration::MAX, |idle| idle / 4),
                self.shared.health_changed.notified(),
            )
            .await
            {
                Ok(()) => self.load().await,
                Err(_) => flows::end_expired(self.frontend).await,
            };
            if let Err(error) = outcome {
                eprintln!("balancer {}: {error:#}", self.frontend);
            }
        }
    }
}
