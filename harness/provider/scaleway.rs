//! Scaleway: PROXY port by port, and `ipMode: Proxy` only when every port has it.

use super::annotations::{Coverage, Reader, Vocabulary, go_bool, port_list};
use super::cloud::Cloud;
use super::{Finding, Input, Provisioned, Status, plain_proxy};
use crate::proxy_protocol::Preamble;

pub static CLOUD: Cloud = Cloud {
    vocabulary: Vocabulary {
        prefix: "service.beta.kubernetes.io/scw-loadbalancer-",
        markers: &[""],
        simulated: "proxy-protocol-v1 proxy-protocol-v2 use-hostname ip-mode",
        harmless: "id zone type",
        not_simulated: "",
        coverage: Coverage::ProxyAndStatus,
    },
    build,
    proxy_switch: "set service.beta.kubernetes.io/scw-loadbalancer-proxy-protocol-v2: \"true\"",
    hairpin_cure: "set service.beta.kubernetes.io/scw-loadbalancer-use-hostname: \"true\", or turn PROXY on for every port",
    http_probe: plain_proxy::http_probe,
};

fn build(input: &Input<'_>, read: &mut Reader<'_>) -> Result<Provisioned, Finding> {
    let ports = |value: &str| match go_bool(value).or((value == "*").then_some(true)) {
        Some(all) => Some(input.service.ports.iter().filter(|_| all).map(|port| port.number).collect()),
        None => port_list(value),
    };
    let listed = |name: &str| {
        Ok::<_, Finding>(read.parsed(name, "true, false, * or a list of ports", ports)?.unwrap_or_default())
    };
    let (v1, v2) = (listed("proxy-protocol-v1")?, listed("proxy-protocol-v2")?);
    let plan = plain_proxy::plan(input, |port| match (v1.contains(&port.number), v2.contains(&port.number)) {
        (_, true) => Preamble::PLAIN_V2,
        (true, _) => Preamble::V1,
        _ => Preamble::Omit,
    })?;
    let all_use_proxy = plan.listeners.iter().all(|listener| listener.mode.preamble().is_sent());
    let status = match (read.go_bool("use-hostname")?, read.one_of("ip-mode", &["VIP", "Proxy"])?) {
        (Some(true), _) => Status::OwnHostname,
        (_, mode) => Status::proxy_if(mode.map_or(all_use_proxy, |mode| mode == "Proxy")),
    };
    Ok(Provisioned::new(plan, status))
}
