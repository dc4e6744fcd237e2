//! The balancer of the clouds whose API is not simulated.

use std::time::Duration;

use super::annotations::Reader;
use super::plan::{HttpProbe, Listener, Mode, Probe, ProbeTls, Protocol, Target};
use super::resource::Invalid;
use super::service::{Port, Service};
use super::settings::Settings;
use super::{Code, Finding};
use crate::net::proxy_protocol::Preamble;

/// A proxy to the nodePort, with a probe of it if it is TCP.
pub fn listener(port: &Port, mode: Mode, on_probes: Preamble, read: &Reader<'_>) -> Result<Listener, Finding> {
    Invalid::unless_node_port("port", port.number, port.node_port).map_err(|invalid| read.refused(&invalid, &[]))?;
    let probe = Probe {
        target: port.on_node(),
        http: None,
        preamble: on_probes,
        ..http_probe(&Settings::default(), "/", false)
    };
    let probe = (port.protocol == Protocol::Tcp).then_some(probe);
    Ok(Listener { protocol: port.protocol, ..Listener::tcp(port.number, mode, port.on_node(), probe) })
}

/// For a controller that refuses the whole Service over a port of any other protocol.
pub fn ensure_only(protocols: &[Protocol], service: &Service) -> Result<(), Finding> {
    let Some(Port { number, protocol, .. }) = service.ports.iter().find(|port| !protocols.contains(&port.protocol))
    else {
        return Ok(());
    };
    let cause = format!("port {number} is {protocol}, and the provider refuses a Service with such a port");
    Err(Finding::error(Code::RejectedValue, cause, "take that port off the Service"))
}

/// The timings and codes are lblab's own, not any provider's.
pub fn http_probe(_: &Settings, path: &str, tls: bool) -> Probe {
    let passing = vec!["2??".to_owned(), "3??".to_owned()];
    Probe {
        target: Target::KubeProxy,
        http: Some(HttpProbe {
            path: path.to_owned(),
            host: None,
            tls: tls.then_some(ProbeTls::AnyCertificate),
            passing,
        }),
        preamble: Preamble::Omit,
        interval: Duration::from_secs(5),
        timeout: Duration::from_secs(5),
        rise: 2,
        fall: 3,
        answers_act_at_once: false,
    }
}
