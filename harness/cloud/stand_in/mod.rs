//! What a lab puts in the place of registries, ACME servers and DNS APIs. No I/O.
//!
//! A scenario does this to the objects that it applies, and the agent's webhook to those that others make.

pub mod bgp_peer;
pub mod image;
pub mod issuer;
pub mod lets_encrypt;
mod servers;

pub use servers::Servers;
