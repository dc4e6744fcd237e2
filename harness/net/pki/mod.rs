//! Certificate chains: make them, parse them, judge them. No I/O.

mod chain;
pub(crate) mod mint;
mod rules;
mod signature;
pub(crate) mod tls;
pub(crate) mod trust;

pub(crate) use chain::Key;
pub use chain::{Certificate, Chain, KeyId, Unreadable};
pub(crate) use rules::unchecked_signatures;
pub use rules::{Profile, Rejection, Rule, judge};
