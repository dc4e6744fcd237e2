//! The Gherkin vocabulary: a file a topic. Each step is thin, and carries its own documentation.

mod args;
mod authorizations;
mod balancers;
mod baremetal;
mod cert_manager;
mod certificates;
mod chains;
mod challenges;
mod client_address;
mod connections;
mod datagrams;
mod dead_end;
mod dns;
mod faults;
mod field_path;
mod hold_up;
mod issuance;
mod issuers;
mod load;
mod logs;
mod loopback;
mod meta;
mod metallb;
mod never;
mod object_states;
mod objects;
mod phrase;
mod protocols;
mod releases;
mod requests;
mod self_check;
mod solver_route;
mod step;
mod topology;
mod trust;
mod typed;
mod vault;
mod vocabulary;
mod words;

pub use args::Args;

pub(crate) use phrase::PLACEHOLDERS;
pub use step::Step;
pub(crate) use step::{Needs, Role};
pub(crate) use vocabulary::Vocabulary;
