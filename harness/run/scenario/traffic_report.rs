//! What was observed of a scenario's traffic and health, for the report and for explaining a failure.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::World;
use super::traffic::Sending;
use crate::cloud::agent::command::Vantage;
use crate::cloud::balancer::record::{BackendHealth, Connection, HealthChange, Snapshot};
use crate::net::addresses::{OUTSIDE_CLIENT, is_acme_server, is_of};
use crate::net::client::{Exchange, Response};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TrafficReport {
    pub balancers: Vec<BalancerReport>,
    pub paths: Vec<Path>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BalancerReport {
    pub name: String,
    pub address: IpAddr,
    #[serde(default, rename = "ipv6Address", skip_serializing_if = "Option::is_none")]
    pub ipv6_address: Option<IpAddr>,
    pub listeners: Vec<String>,
    pub health: Vec<BackendHealth>,
    pub changes: Vec<HealthChange>,
    /// Connections counted by kind of client, and by backend.
    pub clients: BTreeMap<String, usize>,
    pub backends: BTreeMap<String, usize>,
}

/// The way that one request went.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Path {
    pub from: String,
    pub url: String,
    pub address: Option<IpAddr>,
    pub way: Way,
    pub outcome: String,
    pub succeeded: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Way {
    /// The address is no balancer's.
    Direct,
    Through {
        balancer: String,
        backend: Option<String>,
        end: String,
    },
    /// It was sent to the balancer's address from inside the cluster, and the balancer never saw it.
    Bypassed {
        balancer: String,
    },
    /// From elsewhere, with no record: a pass-through balancer keeps none of what it drops.
    Dropped {
        balancer: String,
    },
}

impl TrafficReport {
    pub async fn of(world: &World) -> Self {
        // In this order, so that the records are no older than the requests.
        let seen: Vec<_> = world.traffic.seen.iter().filter_map(|last| last.lock().unwrap().clone()).collect();
        let snapshots = world.ground.snapshots().await.unwrap_or_default();
        Self {
            paths: seen.iter().map(|(from, exchange)| Path::of(from, exchange, &snapshots)).collect(),
            balancers: snapshots.into_iter().map(Into::into).collect(),
        }
    }
}

impl Path {
    /// Sends the request once, and looks for it in that balancer's records.
    pub async fn of_new_request(world: &World, sending: &Sending, balancer: Option<&str>) -> Result<Self> {
        let wire = world.ground.wire(&sending.client).await?;
        let exchange = sending.send(&wire).await?;
        Ok(Self::of(&wire.vantage(), &exchange, &[world.ground.snapshot(balancer).await?]))
    }

    pub fn of(from: &Vantage, exchange: &Exchange, snapshots: &[Snapshot]) -> Self {
        let address = exchange.peer.map(|peer| peer.ip());
        let way = match (
            record_of(exchange, snapshots),
            snapshots.iter().find(|snapshot| {
                snapshot.addresses().any(|own| Some(own) == address) && !snapshot.address.is_loopback()
            }),
        ) {
            (Some((snapshot, seen)), _) => Way::Through {
                balancer: snapshot.name.clone(),
                backend: seen.backend.clone(),
                end: seen.end.to_string(),
            },
            (None, None) => Way::Direct,
            (None, Some(snapshot)) if *from == Vantage::Outside || exchange.local.is_none() => {
                Way::Dropped { balancer: snapshot.name.clone() }
            }
            (None, Some(snapshot)) => Way::Bypassed { balancer: snapshot.name.clone() },
        };
        let outcome = exchange.result.as_ref().map_or_else(ToString::to_string, Response::summary);
        Self {
            from: from.to_string(),
            url: exchange.url.clone(),
            address,
            way,
            outcome,
            succeeded: exchange.is_success(),
        }
    }
}

/// A balancer's record of the request's last connection.
pub fn record_of<'a>(exchange: &Exchange, snapshots: &'a [Snapshot]) -> Option<(&'a Snapshot, &'a Connection)> {
    // Masquerading changes a client's address, and keeps its port.
    let is_it = |connection: &&Connection| {
        exchange.local.is_some_and(|local| local.port() == connection.client.port())
            && connection.at_ms.is_none_or(|at| at >= exchange.started_ms)
    };
    snapshots.iter().find_map(|snapshot| Some((snapshot, snapshot.connections.iter().rfind(is_it)?)))
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} → {} → ", self.from, self.url)?;
        self.address.iter().try_for_each(|address| write!(f, "DNS {address} → "))?;
        match &self.way {
            Way::Direct => {}
            Way::Through { balancer, backend: Some(backend), .. } => {
                write!(f, "balancer \"{balancer}\" → {backend} → ")?
            }
            Way::Through { balancer, end, .. } => write!(f, "balancer \"{balancer}\" ({end}) → ")?,
            Way::Bypassed { balancer } => write!(f, "bypassed the balancer \"{balancer}\" → ")?,
            Way::Dropped { balancer } => write!(f, "no flow at the balancer \"{balancer}\" → ")?,
        }
        f.write_str(&self.outcome)
    }
}

impl From<Snapshot> for BalancerReport {
    fn from(snapshot: Snapshot) -> Self {
        let mut clients = BTreeMap::new();
        let mut backends: BTreeMap<String, usize> =
            snapshot.plan.backends.iter().map(|backend| (backend.name.clone(), 0)).collect();
        for connection in &snapshot.connections {
            let address = connection.client.ip();
            let family = if address.is_ipv6() && !address.is_loopback() { ", IPv6" } else { "" };
            *clients.entry(format!("{}{family}", kind_of_client(address))).or_default() += 1;
            connection.backend.iter().for_each(|name| *backends.entry(name.clone()).or_default() += 1);
        }
        let listeners = snapshot.plan.listeners.iter().map(|listener| match &listener.probe {
            Some(probe) => format!("{listener}; probe: {probe}"),
            None => listener.to_string(),
        });
        Self {
            listeners: listeners.collect(),
            name: snapshot.name,
            address: snapshot.address,
            ipv6_address: snapshot.ipv6_address,
            health: snapshot.health,
            changes: snapshot.changes,
            clients,
            backends,
        }
    }
}

fn kind_of_client(address: IpAddr) -> &'static str {
    match address {
        _ if is_of(address, OUTSIDE_CLIENT) || address.is_loopback() => "outside client",
        _ if is_acme_server(address) => "ACME server",
        _ => "pod or node",
    }
}
