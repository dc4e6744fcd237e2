//! AWS's Network Load Balancer with instance targets: a hostname in the status, and PROXY v2 on probes too.

use super::annotations::{Coverage, Reader, Vocabulary};
use super::cloud::Cloud;
use super::plan::Probe;
use super::service::TrafficPolicy;
use super::{Finding, Input, Provisioned, Status, plain_proxy};
use crate::proxy_protocol::{Extras, Preamble};

pub static CLOUD: Cloud = Cloud {
    vocabulary: Vocabulary {
        prefix: "service.beta.kubernetes.io/aws-load-balancer-",
        markers: &[""],
        simulated: "proxy-protocol",
        harmless: "type name subnets additional-resource-tags cross-zone-load-balancing-enabled nlb-target-type",
        not_simulated: "",
        coverage: Coverage::ProxyAndStatus,
    },
    build,
    proxy_switch: "set service.beta.kubernetes.io/aws-load-balancer-proxy-protocol: \"*\"",
    hairpin_cure: "",
    http_probe: plain_proxy::http_probe,
};

fn build(input: &Input<'_>, read: &mut Reader<'_>) -> Result<Provisioned, Finding> {
    let attributes = read.text("target-group-attributes").unwrap_or_default();
    let preamble = match read.one_of("proxy-protocol", &["*"])?.is_some()
        || attributes.contains("proxy_protocol_v2.enabled=true")
    {
        true => Preamble::V2(Extras { checksum: true, link_id: None }),
        false => Preamble::Omit,
    };
    // Pod targets, and a probe port that is set by hand, keep the probe away from kube-proxy.
    let probes_kube_proxy = input.service.policy != TrafficPolicy::Cluster
        && read.text("nlb-target-type") != Some("ip")
        && read.text("type") != Some("nlb-ip")
        && read.text("healthcheck-port").is_none();
    let mut plan = plain_proxy::plan(input, |_| preamble)?;
    for probe in plan.listeners.iter_mut().filter_map(|listener| listener.probe.as_mut()) {
        if probes_kube_proxy {
            *probe = Probe {
                target: input.service.node_health(),
                ..plain_proxy::http_probe(input.settings, "/healthz", false)
            };
        }
        probe.preamble = preamble;
    }
    Ok(Provisioned::new(plan, Status::OwnHostname))
}
