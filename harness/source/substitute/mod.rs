//! Flux's `postBuild` substitution.
//!
//! Flux writes an object as YAML, replaces the expressions in that text, and parses the result. So a variable can
//! change the type of a field, and the quotes in the user's file play no part.

mod expand;
mod expression;
mod object;
mod operator;
mod pattern;
#[cfg(test)]
mod tests;
mod yaml_text;

pub use expand::Variable;
pub use object::{Substituted, substitute};
