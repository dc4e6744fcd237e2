//! A balancer, described so that it can be run without knowing whose it is.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::net::addresses::{Families, Family};
use crate::net::pki::Profile;
use crate::net::proxy_protocol::Preamble;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub listeners: Vec<Listener>,
    pub backends: Vec<Backend>,
    pub algorithm: Algorithm,
    pub access: Access,
    pub all_down: AllDown,
    /// Of the frontend. A proxy reaches its backends over IPv4 whatever the client used.
    #[serde(default)]
    pub families: Families,
    /// Whether the frontend has only a private address, which nothing outside the nodes' network can reach.
    #[serde(default)]
    pub is_internal: bool,
    /// While no backend is healthy, all of them get traffic.
    #[serde(default)]
    pub fails_open: bool,
    /// Backends see the client's address, although a lab runs the listeners as proxies.
    #[serde(default)]
    pub keeps_client_address: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listener {
    pub port: u16,
    pub protocol: Protocol,
    pub entrance: Entrance,
    pub mode: Mode,
    pub target: Target,
    /// Without one, every backend counts as healthy.
    pub probe: Option<Probe>,
    pub idle_timeout: Option<Duration>,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Protocol {
    #[default]
    Tcp,
    Udp,
    Sctp,
}

/// The name of a certificate that the provider orders by itself. The lab serves one of its own making.
pub const OWN_CERTIFICATE: &str = "(the provider's own)";

/// Which of a balancer's two addresses a listener is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Entrance {
    Frontend,
    PrivateEndpoint,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Ends the connection, and copies its bytes to a new one.
    Tcp(Preamble),
    /// Reads requests, decrypting them if it has a certificate, and sends them on in plain HTTP.
    Http {
        preamble: Preamble,
        certificate: Option<String>,
        /// With a certificate, it offers clients HTTP/2. Backends get HTTP/1.1 all the same.
        #[serde(default)]
        http2: bool,
        /// For WebSockets, in place of the listener's.
        #[serde(default, rename = "webSocketIdleTimeout")]
        websocket_idle_timeout: Option<Duration>,
    },
    RedirectToHttps,
    /// Forwards packets, so the client's address is kept.
    Packets(Packets),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Packets {
    pub reset_when_idle: bool,
    /// Whether a backend can reach itself through the frontend.
    pub hairpin: bool,
    /// Hash the addresses alone, so that one client keeps one backend.
    pub client_affinity: bool,
}

/// Where on a backend traffic or a probe goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Target {
    NodePort {
        service_port: u16,
        number: u16,
    },
    /// Packets keep the frontend's address and port, and only kube-proxy's rule for that address delivers them.
    Floating(u16),
    HealthCheckNodePort(u16),
    KubeProxy,
    Port(u16),
    /// The backends are pods. The number is 0 for a named targetPort that has not been looked up.
    Pod {
        service_port: u16,
        number: u16,
    },
    PodPort(u16),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backend {
    pub name: String,
    pub address: IpAddr,
    /// Of a node whose cluster has that family.
    #[serde(default)]
    pub ipv6: Option<Ipv6Addr>,
    /// Backends on loopback share an address, so each has one port that stands for every target.
    pub only_port: Option<u16>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Algorithm {
    #[default]
    RoundRobin,
    LeastConnections,
}

/// An empty allow list admits everyone who is not denied.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Access {
    pub allow: Vec<IpNet>,
    pub deny: Vec<IpNet>,
}

/// What a TCP listener does with a connection when no backend is healthy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AllDown {
    #[default]
    Close,
    Hang,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Probe {
    pub target: Target,
    /// Without one, the probe only connects.
    pub http: Option<HttpProbe>,
    pub preamble: Preamble,
    pub interval: Duration,
    pub timeout: Duration,
    pub rise: u32,
    pub fall: u32,
    /// Azure's rule: the thresholds apply to timeouts alone.
    pub answers_act_at_once: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HttpProbe {
    pub path: String,
    pub host: Option<String>,
    pub tls: Option<ProbeTls>,
    /// Status codes, in which `?` stands for a digit and `*` for the rest.
    pub passing: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProbeTls {
    AnyCertificate,
    /// TLS 1.2 without SNI, hanging up on a chain that the profile rejects.
    Judged(Profile),
}

impl Plan {
    /// The same plan with its timers `speed` times as fast, down to floors that a busy machine can keep.
    pub fn sped_up(mut self, speed: u32) -> Self {
        let faster = |time: Duration, floor: Duration| (time / speed).max(floor.min(time));
        for listener in &mut self.listeners {
            listener.idle_timeout = listener.idle_timeout.map(|idle| faster(idle, Duration::from_secs(1)));
            if let Mode::Http { websocket_idle_timeout: Some(idle), .. } = &mut listener.mode {
                *idle = faster(*idle, Duration::from_secs(1));
            }
            if let Some(probe) = &mut listener.probe {
                probe.interval = faster(probe.interval, Duration::from_millis(100));
                probe.timeout = faster(probe.timeout, Duration::from_secs(2));
            }
        }
        self
    }
}

impl Listener {
    /// On the frontend, with no idle timeout.
    pub fn tcp(port: u16, mode: Mode, target: Target, probe: Option<Probe>) -> Self {
        Self { port, protocol: Protocol::Tcp, entrance: Entrance::Frontend, mode, target, probe, idle_timeout: None }
    }

    /// How it forwards packets, unless it ends connections. A proxy's UDP port rewrites their destination.
    pub fn packets(&self) -> Option<Packets> {
        match (&self.mode, self.protocol) {
            (Mode::Packets(packets), _) => Some(*packets),
            (_, Protocol::Udp) => Some(Packets { reset_when_idle: false, hairpin: true, client_affinity: false }),
            _ => None,
        }
    }

    /// Whether a lab's balancer can run it. No datagram gets a PROXY header, is decrypted, or changes its family.
    pub fn is_carried(&self, family: Family) -> bool {
        match (self.protocol, &self.mode) {
            (Protocol::Tcp, _) | (Protocol::Udp, Mode::Packets(_)) => true,
            (Protocol::Udp, Mode::Tcp(Preamble::Omit)) => family == Family::V4,
            _ => false,
        }
    }
}

impl Mode {
    /// With no HTTP/2, and no timeout of their own for WebSockets.
    pub fn http(preamble: Preamble, certificate: Option<String>) -> Self {
        Self::Http { preamble, certificate, http2: false, websocket_idle_timeout: None }
    }

    pub fn preamble(&self) -> Preamble {
        match self {
            Self::Tcp(preamble) | Self::Http { preamble, .. } => *preamble,
            Self::RedirectToHttps | Self::Packets(_) => Preamble::Omit,
        }
    }

    pub fn certificate(&self) -> Option<&str> {
        match self {
            Self::Http { certificate, .. } => certificate.as_deref(),
            _ => None,
        }
    }
}

impl Target {
    pub fn number(self) -> u16 {
        match self {
            Self::NodePort { number, .. }
            | Self::Floating(number)
            | Self::HealthCheckNodePort(number)
            | Self::Port(number)
            | Self::Pod { number, .. }
            | Self::PodPort(number) => number,
            Self::KubeProxy => 10256,
        }
    }
}

impl Backend {
    /// `None` if it has no address of that family.
    pub fn socket(&self, target: Target, family: Family) -> Option<std::net::SocketAddr> {
        let address = if family == Family::V4 { self.address } else { self.ipv6?.into() };
        Some((address, self.only_port.unwrap_or(target.number())).into())
    }

    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> + use<> {
        [self.address].into_iter().chain(self.ipv6.map(IpAddr::V6))
    }
}

impl Access {
    pub fn nobody() -> Self {
        Self { allow: Vec::new(), deny: vec![ipnet::Ipv4Net::default().into(), ipnet::Ipv6Net::default().into()] }
    }

    pub fn admits(&self, client: IpAddr) -> bool {
        let within = |ranges: &[IpNet]| ranges.iter().any(|range| range.contains(&client.to_canonical()));
        !within(&self.deny) && (self.allow.is_empty() || within(&self.allow))
    }
}

impl HttpProbe {
    pub fn passes(&self, status: u16) -> bool {
        let digits = status.to_string();
        self.passing.iter().any(|pattern| {
            let fixed = pattern.split('*').next().unwrap_or_default();
            (fixed.len() == digits.len() || pattern.contains('*'))
                && fixed.chars().zip(digits.chars()).all(|(wanted, digit)| wanted == '?' || wanted == digit)
        })
    }
}

impl fmt::Display for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = if self.entrance == Entrance::PrivateEndpoint { "private endpoint port" } else { "port" };
        write!(f, "{place} {}", self.port)?;
        if self.protocol != Protocol::Tcp {
            return write!(f, "/{}: forwarded to {}", self.protocol, self.target);
        }
        f.write_str(": ")?;
        let style = match &self.mode {
            Mode::RedirectToHttps => return f.write_str("redirect to HTTPS"),
            Mode::Packets(_) => "pass-through",
            Mode::Tcp(_) => "TCP proxy",
            Mode::Http { certificate: None, .. } => "HTTP proxy",
            Mode::Http { .. } => "TLS ends here, then plain HTTP",
        };
        write!(f, "{style} to {}, {}", self.target, self.mode.preamble())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NodePort { service_port, .. } => write!(f, "the nodePort of {service_port}"),
            Self::Floating(port) => write!(f, "the floating address, port {port}"),
            Self::HealthCheckNodePort(_) => f.write_str("the healthCheckNodePort"),
            Self::KubeProxy => f.write_str("kube-proxy's port 10256"),
            Self::Port(port) => write!(f, "node port {port}"),
            Self::Pod { service_port, .. } => write!(f, "the pods' targetPort of {service_port}"),
            Self::PodPort(port) => write!(f, "the pods' port {port}"),
        }
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.http {
            None => f.write_str("TCP")?,
            Some(http) => write!(f, "{} GET {}", if http.tls.is_some() { "HTTPS" } else { "HTTP" }, http.path)?,
        }
        write!(f, " on {}, {}, every {}", self.target, self.preamble, humantime::format_duration(self.interval))
    }
}
