//! Runs a plan, on sockets or in the kernel. It knows no provider by name.

mod checks;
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

pub use running::{Balancer, Certificates, Placement};
pub use shared::Faults;

#[cfg(test)]
mod tests;
