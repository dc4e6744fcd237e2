//! Finds the steps that some words mean, for `lblab steps WORD` and for lint's hints.

mod hint;
mod index;
mod query;
mod rewrite;
mod settings;
mod thesaurus;
mod tokens;

pub use hint::{WAITING, with_hint};
pub use index::{Found, Index};
pub use query::Query;
