//! Addresses, clients, certificates and the PROXY protocol.

pub mod addresses;
pub mod client;
pub mod pki;
pub mod proxy_protocol;
