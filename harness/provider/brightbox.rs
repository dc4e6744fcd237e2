//! Brightbox: its status holds only hostnames, so kube-proxy has nothing to capture.

use super::annotations::{Coverage, Reader, Vocabulary};
use super::cloud::Cloud;
use super::{Code, Finding, Input, Provisioned, Status, plain_proxy};
use crate::proxy_protocol::Preamble;

pub static CLOUD: Cloud = Cloud {
    vocabulary: Vocabulary {
        prefix: "service.beta.kubernetes.io/brightbox-load-balancer-",
        markers: &[""],
        simulated: PROXY,
        harmless: "",
        not_simulated: "",
        coverage: Coverage::ProxyAndStatus,
    },
    build,
    proxy_switch: "set service.beta.kubernetes.io/brightbox-load-balancer-listener-proxy-protocol: v2",
    hairpin_cure: "",
    http_probe: plain_proxy::http_probe,
};

fn build(input: &Input<'_>, read: &mut Reader<'_>) -> Result<Provisioned, Finding> {
    let version = read.one_of(PROXY, &["v1", "v2", "v2-ssl", "v2-ssl-cn"])?;
    if version.is_some_and(|version| version.contains("ssl")) {
        let cause = format!("{} asks for SSL TLVs, and the lab sends version 2 without them", read.key(PROXY));
        read.note(PROXY, Finding::warning(Code::NotSimulated, cause, "test those fields on the real cloud"));
    }
    let preamble =
        version.map_or(Preamble::Omit, |version| if version == "v1" { Preamble::V1 } else { Preamble::PLAIN_V2 });
    Ok(Provisioned::new(plain_proxy::plan(input, |_| preamble)?, Status::OwnHostname))
}

const PROXY: &str = "listener-proxy-protocol";
