//! Topologies: what a scenario runs against, and the manifests that it stands for. No cluster is needed.

mod access;
mod charts;
mod cluster;
mod echo;
mod files;
mod ignored;
mod render;
pub mod routes;
mod schema;
mod traefik;
mod validate;
mod variables;

pub use access::SCENARIO_LABEL;
pub use cluster::{Cluster, IpFamily, KubeProxyMode};
pub use echo::{ECHO, STAYS_LABEL, echo_workload};
pub use files::Library;
pub use ignored::Ignored;
pub use render::render;
pub use schema::*;
pub use variables::Variables;
