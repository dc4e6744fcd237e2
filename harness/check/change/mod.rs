//! What a change does: which findings it brings or fixes, and which of its transitions lose requests.

mod address;
mod baseline;
mod comparison;
mod hosts;
mod pairs;
mod policy;
mod proxy;
mod pruning;
mod rollout;
mod transition;

pub use comparison::{Comparison, Origin, brought_by};
