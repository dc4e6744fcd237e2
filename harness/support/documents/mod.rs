//! Users' YAML and JSON, read as kubectl reads it, with the line of every field.
//!
//! kubectl splits a stream at its `---` lines, parses each part with go-yaml v2, and turns the result into JSON.
//! go-yaml's parser is a port of libyaml, and so is ours. `tests/fixtures/kubectl-yaml.jsonl` has kubectl's answers.

mod events;
mod json;
mod node;
mod scalar;
mod stream;
#[cfg(test)]
mod tests;
mod tree;

pub use node::{Lines, Node};
pub use stream::read;
