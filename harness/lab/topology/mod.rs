//! Topologies: what a scenario runs against, and the manifests that it stands for. No cluster is needed.

mod access;
mod charts;
mod cluster;
mod completion;
mod echo;
mod files;
mod ignored;
mod render;
mod repository;
pub mod routes;
mod schema;
mod shipment;
mod traefik;
mod validate;
mod variables;

pub use access::SCENARIO_LABEL;
pub use cluster::{CertManager, Cluster, IpFamily, KubeProxyMode};
pub use echo::{ECHO, STAYS_LABEL, echo_workload};
pub use files::Library;
pub use ignored::Ignored;
pub use render::render;
pub use repository::{Edge, Release, Repository};
pub use schema::*;
pub use shipment::Side;
pub use variables::Variables;
