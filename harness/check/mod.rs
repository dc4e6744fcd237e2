//! What a cloud builds from a cluster's objects, and where each host's path breaks. No I/O.

mod builds;
mod cert_manager;
mod change;
mod controllers;
mod edge;
mod exposed;
mod hop;
mod host_path;
mod hosts;
mod ingress;
mod judge;
mod located;
mod observed;
mod options;
mod premises;
mod providers;
mod report;
mod reports;
mod rules;
mod selection;
mod service;
mod sites;
mod state;
mod text;
mod tidy;
mod undeployed;
mod waiver;

pub use cert_manager::CertManager;
pub use change::{Comparison, Origin, brought_by};
pub use controllers::{Controllers, reads_settings_of};
pub use exposed::{ExposedService, ExposedServices};
pub use hop::{Hop, may_recover};
pub use host_path::HostPath;
pub use hosts::READY_LABEL;
pub use ingress::{CONFIG_MAP_ANNOTATION, Class, UNKNOWN_RELOAD_DELAY, reload_delay, runs_an_ingress, shutdown_delay};
pub use judge::{check, check_all, check_states, count_clusters};
pub use located::Located;
pub use options::Options;
pub use report::Report;
pub use reports::Reports;
pub use selection::Selection;
pub use sites::{Front, Site, Sites, WantedCertificate};
pub use state::ClusterState;

#[cfg(test)]
mod tests;
