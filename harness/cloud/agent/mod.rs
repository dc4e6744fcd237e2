//! The whole cloud, in one container of the lab: controller, balancers, router, DNS, clients and the control API.

mod account;
mod admission;
mod announcements;
mod applications;
pub mod backends;
mod challenge_proxy;
mod cloud;
pub mod command;
mod control;
mod controller;
mod dns;
mod dns_updates;
mod hosts;
mod netns;
mod pod_history;
mod pod_logs;
mod router;
mod service_writer;
mod validation;
mod vantage;
mod vips;

pub use control::serve;
pub use controller::{PROVIDER_LABEL, SETTINGS_ANNOTATION};
pub use service_writer::{BALANCER_FINALIZER, status_addresses};
