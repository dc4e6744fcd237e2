//! Topologies: what a scenario runs against, and the manifests that it stands for. No cluster is needed.

mod files;
mod ignored;
mod render;
mod schema;
mod variables;

pub use files::Library;
pub use ignored::Ignored;
pub use render::{ECHO, echo_workload, ingress_route, render};
pub use schema::*;
pub use variables::Variables;
