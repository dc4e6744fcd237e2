//! The Gherkin vocabulary: a file a topic. Each step is thin, and carries its own documentation.

mod args;
mod balancers;
mod baremetal;
mod certificates;
mod chains;
mod challenges;
mod connections;
mod dns;
mod faults;
mod issuers;
mod load;
mod logs;
mod loopback;
mod meta;
mod objects;
mod phrase;
mod requests;
mod step;
mod topology;
mod typed;
mod vault;
mod vocabulary;
mod words;

pub use args::Args;

pub(crate) use phrase::PLACEHOLDERS;
pub use step::Step;
pub(crate) use step::{Body, Needs};
pub(crate) use vocabulary::Vocabulary;
