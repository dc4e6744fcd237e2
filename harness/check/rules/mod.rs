//! Where what a cloud builds, what an ingress expects and what cert-manager needs do not meet.

mod balancer;
mod client_address;
mod context;
mod defects;
mod doubt;
mod gateway_solver;
mod header;
mod ingress_solver;
mod listener;
mod listener_path;
mod network_policy;
mod port;
mod port_80;
mod port_finding;
mod probe;
mod probed_port;
mod references;
mod solver;
mod solver_reach;
mod solvers;
mod udp;
mod untaken;

pub use balancer::{BalancedService, Balancer, Way};
pub use context::{CheckContext, Elsewhere};
pub use defects::{defects, unquoted_keys};
pub use doubt::{weigh, weigh_unread};
pub use listener::{describe_listeners, refuses};
pub use network_policy::{Flow, Pods};
pub use port::ports;
pub use port_80::RouteMismatch;
pub use port_finding::PortFinding;
pub use references::{Absence, absence, references};
pub use solver_reach::{cut_off_from_ca, is_private_name, misspelt_server, public_ca};
pub use solvers::{Proofs, issuer_of, solvers};
pub use untaken::untaken;
