//! What a lab puts in the place of registries, ACME servers and DNS APIs. No I/O.
//!
//! The agent's webhook does this to each object, once the API server has accepted the object as it was written. A
//! stand-in replaces only a valid value. Any other value stays, and fails as it would in production.

pub mod acme_directory;
pub mod bgp_peer;
pub mod image;
pub mod issuer;
pub mod lets_encrypt;
mod secrets;
mod servers;

pub use secrets::{SecretKey, Secrets};
pub use servers::Servers;
