//! What a cloud would build from a set of manifests, and what would break. No cluster and no I/O.

mod cert_manager;
mod controllers;
mod edge;
mod exposed;
mod ingress;
mod judge;
mod options;
mod premises;
mod providers;
mod report;
mod reports;
mod rules;
mod service;
mod solver_route;
mod text;
mod tidy;
mod undeployed;
mod waiver;

pub use exposed::{ExposedService, ExposedServices};
pub use ingress::{CONFIG_MAP_ANNOTATION, Class, UNKNOWN_RELOAD_DELAY, reload_delay};
pub use judge::{check, check_all, count_clusters};
pub use options::Options;
pub use report::Report;
pub use reports::Reports;
pub use solver_route::SolverRoute;

#[cfg(test)]
mod tests;
