//! What each cloud builds for a Service. A Service, the nodes and the last plan go in; a plan, a status and findings
//! come out. No I/O, so `lblab check` and the lab's cloud controller call the same function.

mod annotations;
mod aws;
mod azure;
pub mod baremetal;
mod brightbox;
mod catalogue;
mod cloud;
mod digitalocean;
mod finding;
mod hetzner;
mod octavia;
mod plain_proxy;
pub mod plan;
mod scaleway;
mod selector;
pub mod service;
pub mod settings;

pub use annotations::go_bool;
pub use catalogue::Provider;
pub use cloud::{Input, Provisioned, Status};
pub use finding::{Code, Finding, Severity};

#[cfg(test)]
mod tests;
