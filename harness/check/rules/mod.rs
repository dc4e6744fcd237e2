//! Where what a cloud builds, what an ingress expects and what cert-manager needs do not meet.

mod client_address;
mod context;
mod doubt;
mod gateway_solver;
mod header;
mod ingress_solver;
mod port;
mod port_80;
mod probe;
mod probed_port;
mod references;
mod solver;
mod udp;

pub use context::CheckContext;
pub use doubt::weigh;
pub use port::{Balanced, Raised, ports};
pub use references::references;
pub use solver::{BalancedService, solvers};
