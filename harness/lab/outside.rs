//! The subnet beyond the lab's router, where servers that are no part of the cluster run.

use std::net::Ipv4Addr;

use anyhow::Result;

use super::AgentClient;
use super::containers::Containers;
use crate::cloud::agent::command::{self, DnsTarget, RecordKey};
use crate::net::addresses::Family;

#[derive(Clone)]
pub struct Outside {
    pub containers: Containers,
    pub agent: AgentClient,
    /// The family in which pods reach the servers.
    pub family: Family,
}

impl Outside {
    /// Gives a server a name in DNS. The outside client uses its IPv4 address, and pods may need the IPv6 one.
    pub async fn add_record(&self, scope: &str, name: String, server: Ipv4Addr) -> Result<()> {
        let mut addresses = vec![server.into(), self.family.twin(server)];
        addresses.dedup();
        let (key, target) = (RecordKey::everywhere(name), DnsTarget::Addresses(addresses));
        self.agent.call(command::SetRecord { scope: scope.to_owned(), key, target }).await
    }
}
