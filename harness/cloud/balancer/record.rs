//! What a balancer saw. Every list keeps only its newest entries.

use std::collections::VecDeque;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::faults::Faults;
use crate::cloud::probe::{ProbeResult, Verdict};
use crate::net::addresses::Family;
use crate::net::client::now_ms;
use crate::net::proxy_protocol::Preamble;
use crate::provider::plan::{Plan, Protocol};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    pub name: String,
    pub address: IpAddr,
    /// Its second one, if it has both families.
    #[serde(default)]
    pub ipv6_address: Option<IpAddr>,
    pub plan: Plan,
    pub health: Vec<BackendHealth>,
    pub changes: Vec<HealthChange>,
    pub probes: Vec<ProbeSent>,
    pub connections: Vec<Connection>,
    /// Requests for ACME challenges, kept apart so that other traffic cannot push them out.
    #[serde(default)]
    pub challenges: Vec<Connection>,
    #[serde(default)]
    pub challenges_were_cut: bool,
    /// When its plan or its faults last changed. Older records speak of another balancer.
    #[serde(default)]
    pub changed_at_ms: u64,
    #[serde(default)]
    pub faults: Faults,
}

/// One backend behind one port.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BackendHealth {
    pub port: u16,
    #[serde(default)]
    pub protocol: Protocol,
    /// That in which the backend is reached.
    #[serde(default)]
    pub family: Family,
    pub backend: String,
    pub is_up: bool,
    pub last: Option<Verdict>,
    /// When that probe began.
    pub probed_at_ms: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HealthChange {
    pub at_ms: u64,
    pub ports: Vec<u16>,
    #[serde(default)]
    pub family: Family,
    pub backend: String,
    pub is_up: bool,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProbeSent {
    pub at_ms: u64,
    /// Those of the listeners that share the probe.
    #[serde(default)]
    pub ports: Vec<u16>,
    pub backend: String,
    pub preamble: Preamble,
    /// The backend took the connection, and so got the preamble.
    #[serde(default)]
    pub was_delivered: bool,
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
    #[serde(default)]
    pub protocol: Protocol,
    pub backend: Option<String>,
    pub preamble: Preamble,
    /// The start of an HTTP request line. Empty for TLS and other protocols.
    pub request_line: String,
    /// Of a request for an ACME challenge.
    pub user_agent: Option<String>,
    /// The backend took the connection, and so got the preamble.
    #[serde(default)]
    pub was_delivered: bool,
    pub end: End,
    /// A pass-through balancer leaves this out too.
    #[serde(default)]
    pub ended_at_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display, strum::EnumString)]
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
    pub challenges: VecDeque<Connection>,
    pub challenges_were_cut: bool,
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
        let connection = Connection {
            at_ms: Some(now_ms()),
            client,
            port,
            protocol: Protocol::Tcp,
            backend,
            preamble,
            request_line: String::new(),
            user_agent: None,
            was_delivered: false,
            end,
            ended_at_ms: (end != End::Open).then(now_ms),
        };
        let mut records = self.lock();
        push(&mut records.connections, connection, MOST_CONNECTIONS);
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
        self.update(|connection| (connection.end, connection.ended_at_ms) = (end, Some(now_ms())));
    }

    pub fn delivered(&self) {
        let mut challenge = None;
        self.update(|connection| {
            connection.was_delivered = true;
            challenge =
                connection.request_line.contains(CHALLENGE_PATH).then_some((connection.at_ms, connection.client));
        });
        // An HTTP listener reads the request before it connects to a backend.
        if let Some(key) = challenge
            && let Some(copy) = self.recorder.lock().challenges.iter_mut().rfind(|one| (one.at_ms, one.client) == key)
        {
            copy.was_delivered = true;
        }
    }

    /// Keeps the method and the path. A query may hold a secret.
    pub fn opened_with(&self, first_bytes: &[u8]) {
        let length =
            first_bytes.iter().take(160).take_while(|byte| (b' '..=b'~').contains(byte) && **byte != b'?').count();
        let line = String::from_utf8_lossy(&first_bytes[..length]);
        if !line.contains(" /") {
            return;
        }
        let is_challenge = line.contains(CHALLENGE_PATH);
        let mut challenge = None;
        self.update(|connection| {
            connection.request_line = line.into_owned();
            if is_challenge {
                connection.user_agent = user_agent(first_bytes);
                challenge = Some(connection.clone());
            }
        });
        if is_challenge {
            let mut records = self.recorder.lock();
            records.challenges_were_cut |= challenge.is_none() || records.challenges.len() == MOST_CONNECTIONS;
            if let Some(challenge) = challenge {
                push(&mut records.challenges, challenge, MOST_CONNECTIONS);
            }
        }
    }

    fn update(&self, change: impl FnOnce(&mut Connection)) {
        let mut records = self.recorder.lock();
        let newer = (records.connections_ever - self.number) as usize;
        if let Some(connection) = records.connections.iter_mut().nth_back(newer) {
            change(connection);
        }
    }
}

impl Snapshot {
    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> + use<> {
        [self.address].into_iter().chain(self.ipv6_address)
    }

    pub fn runs_a_listener(&self) -> bool {
        self.plan.listeners.iter().any(|listener| listener.is_carried(self.plan.families.primary()))
    }

    /// The backends that every listener can use.
    pub fn healthy_backends(&self) -> Vec<&str> {
        let names = self.plan.backends.iter().map(|backend| backend.name.as_str());
        let is_healthy = |name: &&str| {
            let mut ports = self.health.iter().filter(|health| health.backend == *name).peekable();
            ports.peek().is_some() && ports.all(|health| health.is_up)
        };
        names.filter(is_healthy).collect()
    }

    pub fn describe_health(&self) -> String {
        if !self.runs_a_listener() {
            return "it has no listener that a lab carries".to_owned();
        }
        self.health.iter().map(BackendHealth::to_string).collect::<Vec<_>>().join("; ")
    }
}

impl BackendHealth {
    /// Such as `80`, `53/UDP` or `80 over IPv6`.
    pub fn port_in_words(&self) -> String {
        let protocol = if self.protocol == Protocol::Tcp { String::new() } else { format!("/{}", self.protocol) };
        format!("{}{protocol}{}", self.port, if self.family == Family::V6 { " over IPv6" } else { "" })
    }

    pub fn is_subject_of(&self, change: &HealthChange) -> bool {
        self.last.is_some()
            && (&change.backend, change.family) == (&self.backend, self.family)
            && change.ports.contains(&self.port)
    }
}

impl fmt::Display for BackendHealth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "port {} {} is ", self.port_in_words(), self.backend)?;
        let Some(Verdict { outcome, reason, .. }) = &self.last else {
            return write!(f, "{} (not probed)", if self.is_up { "up" } else { "down" });
        };
        match (self.is_up, *outcome == ProbeResult::Passed) {
            (true, true) => write!(f, "up ({reason})"),
            (true, false) => write!(f, "up, and failing its probes ({reason})"),
            (false, true) => write!(f, "coming up ({reason}, and more probes must pass)"),
            (false, false) => write!(f, "down ({reason})"),
        }
    }
}

fn user_agent(head: &[u8]) -> Option<String> {
    let head = String::from_utf8_lossy(head);
    let mut headers = head.lines().take_while(|line| !line.is_empty()).filter_map(|line| line.split_once(':'));
    let (_, value) = headers.find(|(name, _)| name.eq_ignore_ascii_case("user-agent"))?;
    Some(value.trim().chars().take(100).collect())
}

fn push<T>(list: &mut VecDeque<T>, entry: T, most: usize) {
    if list.len() == most {
        list.pop_front();
    }
    list.push_back(entry);
}

pub const CHALLENGE_PATH: &str = "/.well-known/acme-challenge/";
pub const MOST_CONNECTIONS: usize = 2000;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_request_is_delivered_only_once_a_backend_has_taken_it() {
        let recorder = Recorder::default();
        let entry = recorder.connection(([192, 0, 2, 1], 1).into(), 80, Preamble::Omit, Some("a"), End::Open);
        entry.opened_with(b"GET /.well-known/acme-challenge/t");
        assert!(!recorder.lock().challenges[0].was_delivered);
        entry.delivered();
        assert!(recorder.lock().challenges[0].was_delivered);
    }

    #[test]
    fn a_challenge_request_keeps_its_sender_and_outlasts_other_traffic() {
        let recorder = Recorder::default();
        let request = |head: &str| {
            recorder
                .connection(([192, 0, 2, 1], 1).into(), 80, Preamble::Omit, None, End::Open)
                .opened_with(head.as_bytes());
        };
        request("GET /.well-known/acme-challenge/t HTTP/1.1\r\nUser-Agent: cert-manager/v1\r\n\r\n");
        (0..MOST_CONNECTIONS).for_each(|_| request("GET / HTTP/1.1\r\n\r\n"));
        let records = recorder.lock();
        let senders: Vec<_> = records.challenges.iter().map(|request| request.user_agent.as_deref()).collect();
        assert_eq!((senders, records.challenges_were_cut), (vec![Some("cert-manager/v1")], false));
    }
}
