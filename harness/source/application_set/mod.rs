//! Expands an Argo CD ApplicationSet into its Applications, as the controller of Argo CD 3 does.
//!
//! What is not implemented, or depends on something that the input does not show, is an error and never a guess.

mod application;
mod clusters;
mod expand;
mod generators;
mod git;
mod go_rewrite;
mod go_template;
mod list;
mod parameters;
mod pattern;
mod plain_template;
mod spec;
mod template;
#[cfg(test)]
mod tests;

pub use expand::{GeneratorInput, applications};
