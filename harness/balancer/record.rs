//! What a balancer saw. Every list keeps only its newest entries.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use crate::client::now_ms;
use crate::probe::Verdict;
use crate::provider::plan::Plan;
use crate::proxy_protocol::Preamble;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    pub name: String,
    pub address: IpAddr,
    pub plan: Plan,
    pub health: Vec<BackendHealth>,
    pub changes: Vec<HealthChange>,
    pub probes: Vec<ProbeSent>,
    pub connections: Vec<Connection>,
}

/// One backend behind one port.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BackendHealth {
    pub port: u16,
    pub backend: String,
    pub is_up: bool,
    pub last: Option<Verdict>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HealthChange {
    pub at_ms: u64,
    pub ports: Vec<u16>,
    pub backend: String,
    pub is_up: bool,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProbeSent {
    pub at_ms: u64,
    pub backend: String,
    pub preamble: Preamble,
    pub verdict: Verdict,
}

/// A connection, or on an HTTP listener one request.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Connection {
    /// The kernel does not say when a flow began, so a pass-through balancer leaves this out.
    pub at_ms: Option<u64>,
    pub client: SocketAddr,
    pub port: u16,
    pub backend: Option<String>,
    pub preamble: Preamble,
    /// The start of an HTTP request line. Empty for TLS and other protocols.
    pub request_line: String,
    pub end: End,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum End {
    Open,
    Closed,
    Broken,
    Idle,
    Denied,
    NoBackend,
    BackendUnreachable,
    Fault,
}

#[derive(Default)]
pub struct Recorder(Mutex<Records>);

#[derive(Default)]
pub struct Records {
    pub connections: VecDeque<Connection>,
    pub probes: VecDeque<ProbeSent>,
    pub changes: VecDeque<HealthChange>,
    connections_ever: u64,
}

/// Lets a connection add to its record for as long as that is kept.
pub struct Entry<'a> {
    recorder: &'a Recorder,
    number: u64,
}

impl Recorder {
    pub fn connection(
        &self,
        client: SocketAddr,
        port: u16,
        preamble: Preamble,
        backend: Option<&str>,
        end: End,
    ) -> Entry<'_> {
        let backend = backend.map(str::to_owned);
        let connection =
            Connection { at_ms: Some(now_ms()), client, port, backend, preamble, request_line: String::new(), end };
        let mut records = self.lock();
        push(&mut records.connections, connection, 2000);
        records.connections_ever += 1;
        Entry { recorder: self, number: records.connections_ever }
    }

    pub fn probe(&self, probe: ProbeSent) {
        push(&mut self.lock().probes, probe, 100);
    }

    pub fn change(&self, change: HealthChange) {
        push(&mut self.lock().changes, change, 200);
    }

    pub fn lock(&self) -> MutexGuard<'_, Records> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Entry<'_> {
    pub fn end(&self, end: End) {
        self.update(|connection| connection.end = end);
    }

    /// Keeps the method and the path. A query may hold a secret.
    pub fn opened_with(&self, first_bytes: &[u8]) {
        let length =
            first_bytes.iter().take(160).take_while(|byte| (b' '..=b'~').contains(byte) && **byte != b'?').count();
        let line = String::from_utf8_lossy(&first_bytes[..length]);
        if line.contains(" /") {
            self.update(|connection| connection.request_line = line.into_owned());
        }
    }

    fn update(&self, change: impl FnOnce(&mut Connection)) {
        let mut records = self.recorder.lock();
        let newer = (records.connections_ever - self.number) as usize;
        records.connections.iter_mut().nth_back(newer).map(change);
    }
}

impl Snapshot {
    /// The backends that every listener can use.
    pub fn healthy_backends(&self) -> Vec<&str> {
        let names = self.plan.backends.iter().map(|backend| backend.name.as_str());
        names.filter(|name| self.health.iter().all(|health| health.backend != *name || health.is_up)).collect()
    }

    pub fn describe_health(&self) -> String {
        let line = |health: &BackendHealth| {
            let reason = health.last.as_ref().map_or("not probed", |verdict| &verdict.reason);
            format!(
                "port {} {} is {} ({reason})",
                health.port,
                health.backend,
                if health.is_up { "up" } else { "down" }
            )
        };
        self.health.iter().map(line).collect::<Vec<_>>().join("; ")
    }
}

fn push<T>(list: &mut VecDeque<T>, entry: T, most: usize) {
    if list.len() == most {
        list.pop_front();
    }
    list.push_back(entry);
}
