//! Finds the steps that some words mean, for `lblab steps WORD` and for lint's hints.

mod hint;
mod index;
mod quantity;
mod query;
mod rewrite;
mod sense;
mod settings;
mod suggestion;
mod thesaurus;
mod tokens;

pub use hint::{WAITING, with_hint};
pub use index::{Found, Index};
pub use query::Query;
