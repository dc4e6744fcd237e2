//! What Flux's controllers make of a repository.

mod artifact;
pub mod helm_release;
pub mod kustomization;
mod metadata;
pub mod variables;
