//! Turns files, charts, kustomizations and releases into the sets of manifests that `lblab check` judges.

mod argo;
mod chart;
mod dependencies;
mod deployment;
mod file;
mod flux;
mod k3s;
mod kustomization;
mod mirror;
mod overlay;
mod read;
mod release;
mod separate;
mod walk;
mod workshop;

pub use read::read;
