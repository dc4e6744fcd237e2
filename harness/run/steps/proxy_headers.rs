//! Which PROXY header a balancer sends on each of its ports.

use anyhow::{Result, bail, ensure};

use crate::cloud::balancer::record::{Connection, Snapshot};
use crate::net::proxy_protocol::Preamble;
use crate::provider::plan::{Listener, Mode, Protocol};

/// Each header with the balancer's port.
pub(super) struct Headers {
    /// What backends have taken.
    delivered: Vec<(u16, Preamble)>,
    /// What the listeners are set to send. A port that has had no traffic shows only here.
    planned: Vec<(u16, Preamble)>,
}

impl Headers {
    pub fn of_probes(snapshot: &Snapshot, since_ms: u64) -> Self {
        let since_ms = since_ms.max(snapshot.changed_at_ms + 1);
        let probes = snapshot.probes.iter().filter(|probe| probe.was_delivered && probe.at_ms >= since_ms);
        let planned = snapshot.plan.listeners.iter().filter_map(|one| Some((one.port, one.probe.as_ref()?.preamble)));
        Self {
            delivered: probes.flat_map(|probe| probe.ports.iter().map(|port| (*port, probe.preamble))).collect(),
            planned: planned.collect(),
        }
    }

    /// Datagrams are no connections, so they count only for a balancer that carries nothing else.
    pub fn of_connections(snapshot: &Snapshot, is_fresh: impl Fn(&Connection) -> bool) -> Self {
        let listeners = snapshot.plan.listeners.iter();
        let has_tcp = listeners.clone().any(|listener| listener.protocol == Protocol::Tcp);
        let counts = |protocol: Protocol| !has_tcp || protocol == Protocol::Tcp;
        let is_evidence = |one: &&Connection| {
            let is_of_this_plan = one.at_ms.is_none_or(|at_ms| at_ms > snapshot.changed_at_ms);
            one.was_delivered && counts(one.protocol) && is_of_this_plan && is_fresh(one)
        };
        let has_backends = |one: &&Listener| counts(one.protocol) && one.mode != Mode::RedirectToHttps;
        Self {
            delivered: snapshot.connections.iter().filter(is_evidence).map(|one| (one.port, one.preamble)).collect(),
            planned: listeners.filter(has_backends).map(|one| (one.port, one.mode.preamble())).collect(),
        }
    }

    /// On every port, or on that one.
    pub fn ensure_all_are(mut self, wanted: &str, only_port: Option<u16>) -> Result<()> {
        for list in [&mut self.delivered, &mut self.planned] {
            list.retain(|(port, _)| only_port.is_none_or(|only| only == *port));
        }
        ensure!(!self.delivered.is_empty(), "none has reached a backend since the last change");
        if let Some((port, other)) = self.delivered.iter().find(|(_, header)| header.to_string() != wanted) {
            bail!("{other} on port {port}");
        }
        // A port has a second listener if the balancer has a private endpoint, and only that one may send a header.
        let sends_it =
            |port: u16| self.planned.iter().any(|(its, header)| *its == port && header.to_string() == wanted);
        match self.planned.iter().find(|(port, _)| !sends_it(*port)) {
            Some((port, other)) => bail!("port {port} is set to send {other}"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_port_counts_unless_one_is_named() {
        let (plain, proxy) = ((80, Preamble::Omit), (443, Preamble::V1));
        for (delivered, port, seen) in [
            (vec![plain, proxy], None, Some("no PROXY header on port 80")),
            (vec![proxy], None, Some("port 80 is set to send no PROXY header")),
            (vec![plain, proxy], Some(443), None),
            (vec![plain], Some(443), Some("none has reached a backend since the last change")),
        ] {
            let verdict = Headers { delivered, planned: vec![plain, proxy] }.ensure_all_are("PROXY v1", port);
            assert_eq!(verdict.err().map(|error| error.to_string()).as_deref(), seen);
        }
    }
}
