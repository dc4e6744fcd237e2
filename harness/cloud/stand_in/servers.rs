//! Where a cluster finds the lab's servers.

use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};

use crate::net::addresses::Family;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Servers {
    /// That in which pods reach Pebble and public DNS.
    pub family: Family,
    pub router: Ipv4Addr,
}
