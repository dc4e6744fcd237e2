//! Kubernetes objects, each with the place where a person would edit it. No I/O.

mod certificate_request;
mod gap;
pub mod index;
mod manifest;
pub mod names;
mod origin;
pub mod reference;
pub mod resources;
mod set;
pub mod workload_kind;

pub use certificate_request::Request;
pub use gap::{Skipped, Subject};
pub use index::Index;
pub use manifest::Manifest;
pub use origin::{Origin, Place};
pub use set::Set;
