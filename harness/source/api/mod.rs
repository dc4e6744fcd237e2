//! Reads a running cluster through its API server. It only gets and lists, and never asks for a Secret.

mod connect;
mod kinds;
mod logs;
mod read;
mod redact;
mod requests;
mod saved;
mod trim;

pub use connect::connect;
pub use read::{Scope, inventory, read};
pub use saved::{load, save};
