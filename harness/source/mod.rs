//! The one reader. It turns files, charts, kustomizations and releases into an inventory.

mod access;
mod argo;
mod chart;
mod chart_copy;
mod context;
mod deployment;
mod error;
mod file;
mod files;
mod flux;
pub mod helm;
mod k3s;
mod kustomization;
mod kustomize;
mod mirror;
mod named;
mod overlay;
mod paths;
mod read;
mod redact;
mod release;
mod remote;
mod scratch;
mod separate;
mod trim;
mod values_schema;
mod walk;

pub use access::Access;
pub use chart::{Rendering, Values, chart_name, stays_installed};
pub use chart_copy::{Chart, ChartCopy, lacks_dependencies};
pub use context::RenderContext;
pub use error::RenderError;
pub use named::{read_deployable, read_named};
pub use read::{inventory_of, read};
pub use remote::Remote;
pub use scratch::{are_renders_stopping, stop_renders};
