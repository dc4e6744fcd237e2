//! Where what a cloud builds, what an ingress expects and what cert-manager needs do not meet.

mod balancer;
mod client_address;
mod context;
mod defects;
mod doubt;
mod gateway_solver;
mod header;
mod ingress_solver;
mod listener_path;
mod port;
mod port_80;
mod port_finding;
mod probe;
mod probed_port;
mod references;
mod routes;
mod solver;
mod solvers;
mod udp;

pub use balancer::{BalancedService, Balancer};
pub use context::{CheckContext, Elsewhere};
pub use defects::{defects, unquoted_keys};
pub use doubt::weigh;
pub use port::ports;
pub use port_finding::PortFinding;
pub use references::references;
pub use routes::untaken;
pub use solvers::solvers;
