//! The balancer of the clouds that are simulated only as far as PROXY and status go.

use std::time::Duration;

use super::plan::{Entrance, HttpProbe, Listener, Mode, Plan, Probe, ProbeTls, Target};
use super::service::Port;
use super::settings::Settings;
use super::{Finding, Input};
use crate::proxy_protocol::Preamble;

/// A TCP proxy to each nodePort, with a TCP probe of it.
pub fn plan(input: &Input<'_>, preamble: impl Fn(&Port) -> Preamble) -> Result<Plan, Finding> {
    let listeners = input.service.tcp_ports().map(|port| Listener {
        port: port.number,
        entrance: Entrance::Frontend,
        mode: Mode::Tcp(preamble(port)),
        target: port.on_node(),
        probe: Some(Probe {
            target: port.on_node(),
            http: None,
            preamble: input.settings.probe_preamble(preamble(port)),
            ..http_probe(input.settings, "/", false)
        }),
        idle_timeout: None,
    });
    input.plan(listeners.collect())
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
