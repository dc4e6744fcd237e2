//! What a cloud would build from a set of manifests, and what would break. No cluster and no I/O.

mod controllers;
mod exposed;
mod ingress;
mod judge;
mod options;
mod premises;
mod report;
mod rules;
mod service;
mod solver_route;
mod text;
mod waiver;

pub use exposed::{ExposedService, ExposedServices};
pub use ingress::{CONFIG_MAP_ANNOTATION, Class, UNKNOWN_RELOAD_DELAY, reload_delay};
pub use judge::check;
pub use options::Options;
pub use report::{Located, Report};
pub use solver_route::SolverRoute;

#[cfg(test)]
mod tests;
