//! Runs a plan, on sockets or in the kernel. It knows no provider by name.

mod checks;
mod faults;
mod flows;
pub mod http;
pub mod kernel;
pub mod record;
mod relay;
mod route;
mod ruleset;
mod running;
mod shared;
mod tcp;

pub use faults::Faults;
pub use running::{Balancer, Certificates, Placement};

#[cfg(test)]
mod tests;
mod tunnel;
