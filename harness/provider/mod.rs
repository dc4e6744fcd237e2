//! What each cloud builds for a Service. A Service, the nodes and what the cloud has go in; a plan, a status and
//! findings come out. No I/O, so `lblab check` and the lab's cloud controller call the same function.
//!
//! DigitalOcean, Hetzner and Azure have two halves: a controller that writes the API's resource, and a cloud that makes
//! a plan of it. The provider's real controller can take the place of the first.

mod annotations;
pub mod api;
mod aws;
pub mod azure;
pub mod baremetal;
mod brightbox;
mod catalogue;
mod cloud;
pub mod digitalocean;
pub mod environment;
pub mod families;
mod finding;
pub mod hetzner;
pub mod keepalived;
mod metallb;
mod octavia;
mod plain_proxy;
pub mod plan;
mod resource;
mod scaleway;
mod selector;
pub mod service;
pub mod settings;
mod status;
mod vocabulary;

pub use crate::support::go::go_bool;
pub use aws::alternatives;
pub use catalogue::Provider;
pub use cloud::{Built, Effects, IfNew, Input, Provisioned};
pub use finding::{Code, Finding, Severity};
pub use resource::{Invalid, Resource};
pub use status::{Address, Status};

#[cfg(test)]
mod tests;
