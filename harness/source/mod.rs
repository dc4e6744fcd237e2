//! Turns files, charts, kustomizations and releases into the sets of manifests that `lblab check` judges.

mod argo;
mod chart;
mod context;
mod dependencies;
mod deployment;
mod file;
pub mod files;
mod flux;
pub mod helm;
mod k3s;
mod kustomization;
pub mod kustomize;
mod mirror;
mod overlay;
mod read;
mod release;
mod separate;
mod walk;

pub use read::read;
