//! One scenario's state, in a lab or on loopback: what its steps act on, and what is left of it for the report.

// Decisions, with no I/O.
pub mod adapt;
pub mod changes;
pub mod desired;
pub mod pod_causes;

// The parts of a scenario in a lab.
mod acme_orders;
pub mod applications;
pub mod baremetal;
mod baseline;
pub mod cleanup;
mod cloud_account;
mod cluster;
pub mod controllers;
mod crashes;
pub mod dead_end;
mod deployment;
pub mod diagnosis;
pub mod handover;
pub mod ledger;
pub mod logs;
mod machines;
pub mod metallb;
mod mounted_files;
mod names;
mod network_policy;
mod notes;
mod objects;
mod pod_probes;
pub mod pod_watch;
pub mod releases;
mod service_controller;
mod serving_pods;
mod shared_names;
pub mod sources;
mod tenant;
pub mod undo;
pub mod unwritten;
pub mod workloads;

// Loopback, and what serves both.
pub mod backend;
pub mod echo;
pub mod evidence;
mod ground;
mod history;
pub mod last_change;
pub mod loopback;
pub mod losses;
pub mod prediction;
pub mod real_client;
pub mod requests;
pub mod settle;
mod shipping;
mod silence;
pub mod steady;
pub mod timeline;
pub mod traffic;
pub mod traffic_report;
pub mod trust;
mod wire;
mod world;

pub use baseline::Baseline;
pub use cluster::ClusterScenario;
pub use ground::Ground;
pub use service_controller::ServiceController;
pub use wire::Client;
pub use world::{StepRunner, World};
