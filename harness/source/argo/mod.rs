//! What Argo CD makes of a repository.

pub mod application;
mod chart;
mod directory;
mod kustomize;
mod source;
