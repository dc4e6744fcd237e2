//! The whole cloud, in one container of the lab: controller, balancers, router, DNS, clients and the control API.

pub mod addresses;
mod challenge_proxy;
mod cloud;
pub mod command;
mod control;
mod controller;
mod dns;
mod hosts;
mod netns;
mod vantage;
mod vips;

pub use control::serve;
pub use controller::{PROVIDER_LABEL, SETTINGS_ANNOTATION};
