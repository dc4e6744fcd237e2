//! What a cloud would build from a set of manifests, and what would break. No cluster and no I/O.

mod index;
mod receiver;
mod report;
mod rules;

pub use index::Index;
pub use receiver::CONFIG_MAP_ANNOTATION;
pub use report::{Report, check};
