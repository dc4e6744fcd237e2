//! OpenStack Octavia, which OVHcloud's current clusters are believed to use too.

use super::annotations::{Coverage, Reader, Vocabulary};
use super::cloud::Cloud;
use super::{Finding, Input, Provisioned, Status, plain_proxy};
use crate::proxy_protocol::Preamble;

pub static CLOUD: Cloud = Cloud {
    vocabulary: Vocabulary {
        prefix: "loadbalancer.openstack.org/",
        markers: &[""],
        simulated: "proxy-protocol hostname",
        harmless: "load-balancer-id load-balancer-address flavor-id floating-network-id subnet-id network-id keep-floatingip",
        not_simulated: "",
        coverage: Coverage::ProxyAndStatus,
    },
    build,
    proxy_switch: "set loadbalancer.openstack.org/proxy-protocol: v2",
    hairpin_cure: "set loadbalancer.openstack.org/hostname to a DNS name that points at the balancer",
    http_probe: plain_proxy::http_probe,
};

fn build(input: &Input<'_>, read: &mut Reader<'_>) -> Result<Provisioned, Finding> {
    // OVHcloud's earlier key, which is read only where Octavia's own is absent.
    let earlier = input.service.annotations.get("service.beta.kubernetes.io/ovh-loadbalancer-proxy-protocol");
    let preamble = match read.text("proxy-protocol").or(earlier.map(String::as_str)) {
        Some("true" | "v1") => Preamble::V1,
        Some("v2") => Preamble::PLAIN_V2,
        None | Some("false") => Preamble::Omit,
        Some(_) => {
            read.misleads("proxy-protocol", "which the provider silently reads as off", "use v1 or v2");
            Preamble::Omit
        }
    };
    let status = match read.text("hostname").filter(|name| !name.is_empty()) {
        Some(name) => Status::Hostname(name.to_owned()),
        None => Status::proxy_if(preamble.is_sent()),
    };
    Ok(Provisioned::new(plain_proxy::plan(input, |_| preamble)?, status))
}
