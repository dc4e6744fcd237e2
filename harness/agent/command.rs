//! What the harness can ask of the agent. A `scope` is a scenario's namespace, and owns what is made in its name.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::Ipv4Addr;
use std::time::Duration;

use ipnet::Ipv4Net;
use kube::api::ObjectMeta;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::balancer::Faults;
use crate::balancer::record::Snapshot;
use crate::client::{Exchange, Request};
use crate::pki::mint::Identity;
use crate::provider::baremetal::VipAddresses;
use crate::provider::plan::Entrance;
use crate::provider::settings::Settings;
use crate::provider::{Provider, Resource};
use crate::stand_in::image::Replacements;
use crate::topology::Frontend;

/// A command, and the type of the agent's reply to it.
pub trait Call: Into<Command> {
    type Reply: Serialize + DeserializeOwned;
}

/// Makes a struct of each command, and the enum in which they travel.
macro_rules! commands {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* } -> $reply:ty;)*) => {
        #[derive(Debug, Serialize, Deserialize)]
        pub enum Command {
            $($name($name)),*
        }
        $(
            $(#[$doc])*
            #[derive(Debug, Serialize, Deserialize)]
            pub struct $name {
                $(pub $field: $type),*
            }

            impl From<$name> for Command {
                fn from(command: $name) -> Self {
                    Self::$name(command)
                }
            }

            impl Call for $name {
                type Reply = $reply;
            }
        )*
    };
}

commands! {
    /// Asks for the agent's address on the nodes' subnet.
    Hello {} -> Ipv4Net;
    /// Asks for the time in milliseconds. The lab's clock is not the host's where Docker runs in a virtual machine.
    Clock {} -> u64;
    FollowCluster { kubeconfig: String, default_provider: Option<Provider> } -> ();
    StartWebhook { identity: Identity } -> ();
    ReplaceImages { scope: String, replacements: Replacements } -> ();
    /// Asks for the images of all the pods that the webhook has seen.
    WantedImages {} -> BTreeSet<String>;
    /// Routes a node or machine to the outside and to the other nodes' pods.
    Attach { scope: Option<String>, hosts: Vec<Host> } -> ();
    Detach { host: String } -> ();
    /// Gives a container that has no network an address outside.
    Plug { scope: Option<String>, name: String, pid: u32, address: Option<Ipv4Addr> } -> Ipv4Addr;
    SetLink { host: String, link: Link } -> ();

    SetRecord { scope: String, name: String, view: Option<View>, target: DnsTarget } -> ();
    RemoveRecord { name: String, view: Option<View> } -> ();
    Delegate { scope: String, zone: String, server: Ipv4Addr } -> ();

    StoreCertificate { scope: String, id: String, identity: Identity } -> ();
    /// `backends` holds the names by which the frontend's backends were attached.
    SetFrontend {
        scope: String, name: String, provider: Provider, settings: Settings, frontend: Frontend, backends: Vec<String>
    } -> ();
    RemoveFrontend { scope: String, name: String } -> ();
    /// Asks what the cloud controller last saw of a Service, if anything.
    Reconciled { scope: String, name: String } -> Option<ResourceVersions>;
    /// Serves a real controller in the network namespace of that process. With an identity, its API speaks TLS.
    OpenAccount { scope: String, provider: Provider, settings: Settings, pid: u32, identity: Option<Identity> } -> ();
    CloseAccount { scope: String } -> ();
    /// Only a whole report has the calls and the events.
    ReadAccount { scope: String, is_whole: bool } -> Option<AccountReport>;
    /// Asks what the provider's API holds for a Service.
    ReadResource { scope: String, name: String } -> Option<Resource>;
    Snapshots { scope: Option<String>, name: Option<String> } -> Vec<Snapshot>;
    SetFaults { scope: String, name: String, faults: Faults } -> ();

    Fetch { from: Vantage, request: Request } -> Exchange;
    /// The request's connection stays open, as the scope's one held connection.
    Hold { scope: String, from: Vantage, request: Request, keepalive: Option<Duration> } -> Exchange;
    /// Sends a request over the held connection.
    Reuse { scope: String, request: Request } -> Exchange;
    /// Asks whether the held connection was closed or reset.
    HasEnded { scope: String } -> bool;

    /// Asks for the pods that have been made, changed or deleted since then.
    PastPods { namespace: String, since_ms: u64 } -> Vec<ObjectMeta>;
    /// `offsets` says how far each file has been read.
    ReadLogs { namespace: String, pods: Vec<String>, since_ms: u64, offsets: BTreeMap<u64, u64> } -> LogPage;

    ReserveVips { scope: String } -> VipAddresses;
    /// Runs keepalived on these nodes and on no others. The first has the highest priority.
    HoldVip { vip: Ipv4Addr, nodes: Vec<String> } -> ();
    /// Asks which of the nodes have the address.
    VipHolders { vip: Ipv4Addr, nodes: Vec<String> } -> Vec<String>;
    /// Runs the reverse proxy for challenges on these nodes and on no others.
    ProxyChallenges { scope: String, nodes: Vec<String>, api: Ipv4Addr, ingress: Ipv4Addr, port: u16 } -> ();

    Release { scope: String } -> ();
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResourceVersions {
    pub service: String,
    pub namespace: String,
}

/// What a real controller has done.
#[derive(Serialize, Deserialize)]
pub struct AccountReport {
    pub has_started: bool,
    pub unknown_routes: BTreeSet<String>,
    /// The last 2,000 of each.
    pub calls: Vec<String>,
    pub events: Vec<ServiceEvent>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ServiceEvent {
    pub service: String,
    /// The resourceVersion of the Service that the controller was looking at.
    pub version: u64,
    pub is_warning: bool,
    pub reason: String,
    pub message: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct LogPage {
    /// One for each file, even if it has nothing new.
    pub chunks: Vec<LogChunk>,
    pub has_more: bool,
}

#[derive(Serialize, Deserialize)]
pub struct LogChunk {
    pub file: u64,
    pub pod: String,
    pub container: String,
    /// In the container runtime's format.
    pub text: String,
    pub end: u64,
    /// The log of the container's run before this one was gone before the agent saw it.
    pub follows_a_gap: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Host {
    pub name: String,
    pub pid: u32,
    pub address: Ipv4Addr,
    pub pod_subnet: Option<Ipv4Net>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Link {
    Up,
    Silent,
    Refusing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum View {
    Public,
    Cluster,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum DnsTarget {
    Address(Ipv4Addr),
    /// Whatever address that node or machine has at the time.
    Host(String),
    /// Whatever address that balancer has at the time.
    Balancer {
        scope: String,
        name: String,
        entrance: Entrance,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Vantage {
    Outside,
    /// The network namespace of the pod with this address.
    Pod {
        node: String,
        address: Ipv4Addr,
    },
    /// A node or a machine.
    Host(String),
}

impl ServiceEvent {
    /// Whether it ends a sync.
    pub fn is_verdict(&self) -> bool {
        ["EnsuredLoadBalancer", "SyncLoadBalancerFailed"].contains(&self.reason.as_str())
    }
}

impl fmt::Display for Vantage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Outside => f.write_str("outside client"),
            Self::Pod { .. } => f.write_str("pod"),
            Self::Host(name) => f.write_str(name.rsplit('/').next().unwrap_or(name)),
        }
    }
}
