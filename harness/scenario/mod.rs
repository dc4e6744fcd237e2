//! One scenario's state, in a lab or on loopback: what its steps act on, and what is left of it for the report.

pub mod backend;
pub mod baremetal;
mod cluster;
pub mod compose;
mod deploy;
mod evidence;
pub mod loopback;
pub mod traffic;
pub mod traffic_report;
pub mod undo;
mod world;

pub use cluster::{ClusterScenario, Removal};
pub use world::{Setting, StepRunner, World};
