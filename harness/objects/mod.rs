//! Kubernetes objects, each with the place where a person would edit it, and the kinds that lblab judges. No I/O.

mod by_name;
pub mod cert_manager;
mod certificate_request;
mod defect;
mod fields;
mod gap;
pub mod gateway;
mod index;
mod ingress;
mod inventory;
mod kinds;
mod manifest;
pub mod names;
mod object;
mod origin;
mod parsed;
pub mod reference;
pub mod resources;
mod service;
mod values;
mod workload;
pub mod workload_kind;

pub use by_name::{ByName, may_be_one_namespace};
pub use certificate_request::Request;
pub use defect::{Defect, DefectKind};
pub use gap::{Gap, Subject};
pub use index::{Index, targets};
pub use ingress::IngressObject;
pub use inventory::{Inventory, Set, gap_in};
pub use manifest::Manifest;
pub use object::{Body, Object};
pub use origin::{Origin, Place};
pub use parsed::{Labels, Metadata};
pub use service::Service;
pub use workload::Workload;
