//! The health check, whose annotations both controllers read alike.

use std::time::Duration;

use crate::net::proxy_protocol::Preamble;
use crate::provider::annotations::Reader;
use crate::provider::plan::{HttpProbe, Probe, Target};
use crate::provider::service::{Port, TrafficPolicy};
use crate::provider::{Finding, Input, plain_proxy};

/// `traffic` is where the port's connections go. `look_up` finds what `healthcheck-port` names.
pub fn of(
    traffic: Target,
    preamble: Preamble,
    look_up: impl Fn(&str) -> Option<Target>,
    input: &Input<'_>,
    read: &Reader<'_>,
) -> Result<Probe, Finding> {
    let asks_kube_proxy = input.service.policy != TrafficPolicy::Cluster && !matches!(traffic, Target::Pod { .. });
    let (target, protocol, path, threshold) =
        if asks_kube_proxy { (input.service.node_health(), "http", "/healthz", 2) } else { (traffic, "tcp", "/", 3) };
    let chosen = |value: &str| if value == "traffic-port" { Some(traffic) } else { look_up(value) };
    let protocol = read.one_of_any_case("healthcheck-protocol", &["tcp", "http", "https", "ssl"])?.unwrap_or(protocol);
    let probe =
        plain_proxy::http_probe(input.settings, read.text("healthcheck-path").unwrap_or(path), protocol == "https");
    let codes = read.parsed("healthcheck-success-codes", "codes and ranges such as 200,300-399", success_codes)?;
    let http = probe.http.map(|http| HttpProbe { passing: codes.unwrap_or(http.passing), ..http });
    let seconds =
        |name: &str, range| Ok::<_, Finding>(Duration::from_secs(read.number(name, range)?.unwrap_or(10).into()));
    Ok(Probe {
        target: read.parsed("healthcheck-port", "traffic-port, or a port", chosen)?.unwrap_or(target),
        http: http.filter(|_| protocol.starts_with("http")),
        preamble,
        interval: seconds("healthcheck-interval", 5..=300)?,
        timeout: seconds("healthcheck-timeout", 2..=120)?,
        rise: read.number("healthcheck-healthy-threshold", 2..=10)?.unwrap_or(threshold),
        fall: read.number("healthcheck-unhealthy-threshold", 2..=10)?.unwrap_or(threshold),
        answers_act_at_once: false,
    })
}

pub fn by_name<'a>(name: &str, input: &Input<'a>) -> Option<&'a Port> {
    input.service.ports.iter().find(|port| port.name == name)
}

fn success_codes(list: &str) -> Option<Vec<String>> {
    let mut codes = Vec::new();
    for item in list.split(',').map(str::trim) {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let [first, last] =
            [first, last].map(|code| code.parse::<u16>().ok().filter(|code| (200..=599).contains(code)));
        codes.extend((first?..=last?).map(|code| code.to_string()));
    }
    Some(codes)
}
