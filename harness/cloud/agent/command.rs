//! What the harness can ask of the agent. A `scope` is a scenario's namespace, and owns what is made in its name.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use ipnet::IpNet;
use kube::api::ObjectMeta;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::cloud::Frontend;
use crate::cloud::balancer::Faults;
use crate::cloud::balancer::record::Snapshot;
use crate::cloud::stand_in::Servers;
use crate::cloud::stand_in::image::Replacements;
use crate::net::addresses::{Family, NodeNetwork};
use crate::net::client::{Exchange, Request};
use crate::net::pki::mint::Identity;
use crate::provider::baremetal::{VipAddresses, VipPair};
use crate::provider::keepalived::VipCheck;
use crate::provider::plan::Entrance;
use crate::provider::settings::Settings;
use crate::provider::{Provider, Resource};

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
    /// Asks for the agent's addresses on the nodes' subnets.
    Hello {} -> NodeNetwork;
    /// Asks for the time in milliseconds. The lab's clock is not the host's where Docker runs in a virtual machine.
    Clock {} -> u64;
    FollowCluster { kubeconfig: String, default_provider: Option<Provider>, has_metallb: bool } -> ();
    StartWebhook { identity: Identity, servers: Servers } -> ();
    ReplaceImages { scope: String, replacements: Replacements } -> ();
    /// Asks for the images of all the pods that the webhook has seen.
    WantedImages {} -> BTreeSet<String>;
    /// Asks for the webhook's notes since the last such call. Those of cluster-wide objects have an empty namespace.
    TakeStandIns { namespaces: Vec<String> } -> BTreeSet<String>;
    /// Routes a node or machine to the outside and to the other nodes' pods.
    Attach { scope: Option<String>, hosts: Vec<Host> } -> ();
    Detach { host: String } -> ();
    /// Gives a container that has no network an address outside.
    Plug { scope: Option<String>, name: String, pid: u32, address: Option<Ipv4Addr> } -> Ipv4Addr;
    /// From now on the agent fetches the challenges of the Pebble on that host, by Let's Encrypt's rules.
    InterceptValidations { host: String } -> ();
    SetLink { host: String, link: Link } -> ();
    /// While they are parted, each drops what comes from the other.
    SetPartition { nodes: [String; 2], are_parted: bool } -> ();

    SetRecord { scope: String, key: RecordKey, target: DnsTarget } -> ();
    RemoveRecord { key: RecordKey } -> ();
    /// Asks which addresses a record with that target would have now.
    Resolve { target: DnsTarget } -> Vec<IpAddr>;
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
    /// Ends the request that waits on the held connection, as its time limit would.
    GiveUp { scope: String } -> ();
    /// Asks whether the held connection was closed or reset.
    HasEnded { scope: String } -> bool;

    /// Asks for the pods that have been made, changed or deleted since then.
    PastPods { namespace: String, since_ms: u64 } -> Vec<ObjectMeta>;
    /// `offsets` says how far each file has been read.
    ReadLogs { namespace: String, pods: Vec<String>, since_ms: u64, offsets: BTreeMap<u64, u64> } -> LogPage;

    ReserveVips { scope: String } -> VipAddresses;
    /// Runs keepalived on these nodes and on no others, each with its priority.
    HoldVip { vip: Vec<IpAddr>, nodes: Vec<(String, u8)>, checks: Vec<VipCheck> } -> ();
    /// Asks which of the nodes have the address.
    VipHolders { vip: IpAddr, nodes: Vec<String> } -> Vec<String>;
    /// Runs the reverse proxy for challenges on these nodes and on no others.
    ProxyChallenges { scope: String, nodes: Vec<String>, pairs: Vec<VipPair>, port: u16 } -> ();

    /// Makes the router speak BGP to the nodes.
    StartBgp { asn: u32 } -> ();
    /// Asks who answers for an address that MetalLB has handed out. `None` if the lab does not route it.
    Announcers { address: IpAddr } -> Option<Announcement>;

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
    pub ipv6: Option<Ipv6Addr>,
    /// A node has one for each family of its cluster, and any other host none.
    pub pod_subnets: Vec<IpNet>,
}

/// The nodes that draw an address's traffic, as the router sees it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Announcement {
    /// Those that answer ARP, or neighbour discovery.
    pub in_layer_2: Vec<String>,
    /// The next hops of the route.
    pub over_bgp: Vec<String>,
    /// The nodes with an established session.
    pub bgp_peers: Vec<String>,
}

/// Without a view it is in both, and without a family it stands for the A and the AAAA record.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RecordKey {
    pub name: String,
    pub view: Option<View>,
    pub family: Option<Family>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Link {
    Up,
    /// It drops every IP packet, and still answers ARP.
    Silent,
    /// No frame gets in or out, not even of a program that reads and writes them past the IP stack.
    Unplugged,
    Refusing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum View {
    Public,
    Cluster,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum DnsTarget {
    Addresses(Vec<IpAddr>),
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
        address: IpAddr,
    },
    /// A node or a machine.
    Host(String),
}

impl Host {
    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> + use<> {
        [IpAddr::V4(self.address)].into_iter().chain(self.ipv6.map(IpAddr::V6))
    }

    pub fn address_in(&self, family: Family) -> Option<IpAddr> {
        self.addresses().find(|address| Family::of(*address) == family)
    }

    pub fn is_node(&self) -> bool {
        !self.pod_subnets.is_empty()
    }
}

impl Announcement {
    pub fn is_made(&self) -> bool {
        !self.in_layer_2.is_empty() || !self.over_bgp.is_empty()
    }
}

impl RecordKey {
    pub fn everywhere(name: impl Into<String>) -> Self {
        Self { name: name.into(), view: None, family: None }
    }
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
