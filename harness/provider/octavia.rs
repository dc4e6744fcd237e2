//! OpenStack Octavia, which OVHcloud's current clusters are believed to use too. Source: cloud-provider-openstack's
//! `pkg/openstack/loadbalancer.go`.

use super::annotations::Reader;
use super::cloud::Cloud;
use super::plan::{Mode, Plan, Protocol};
use super::service::Port;
use super::settings::Version;
use super::status::IpMode;
use super::vocabulary::Vocabulary;
use super::{Code, Effects, Finding, Input, Provisioned, Status, plain_proxy};
use crate::net::proxy_protocol::Preamble;

pub static CLOUD: Cloud = Cloud {
    vocabulary: Vocabulary {
        prefix: "loadbalancer.openstack.org/",
        markers: &[""],
        simulated: "proxy-protocol hostname x-forwarded-for",
        harmless: "load-balancer-id load-balancer-address flavor-id floating-network-id floating-subnet \
            floating-subnet-id floating-subnet-tags subnet-id member-subnet-id network-id port-id keep-floatingip \
            availability-zone class",
        not_simulated: "connection-limit default-tls-container-ref enable-health-monitor health-monitor-delay \
            health-monitor-max-retries health-monitor-max-retries-down health-monitor-timeout lb-method node-selector \
            timeout-client-data timeout-member-connect timeout-member-data timeout-tcp-inspect",
        borrowed: &[OVH_KEY, INTERNAL],
        mistaken: &[],
    },
    build,
    newest: Some(Version(1, 36, 0)),
    proxy_switch: "set loadbalancer.openstack.org/proxy-protocol: \"true\"",
    hairpin_cure: "set loadbalancer.openstack.org/hostname to a DNS name that points at the balancer. With PROXY, \
                   controller v1.30.0 and later need no hostname",
    http_probe: plain_proxy::http_probe,
};

fn build(input: &Input<'_>, read: &mut Reader<'_>, _: &mut Effects) -> Result<Provisioned, Finding> {
    let preamble = preamble(input, read);
    let is_http = read.text("x-forwarded-for") == Some("true");
    if is_http && preamble.is_sent() {
        return Err(read.refusal(
            "x-forwarded-for",
            "is set together with proxy-protocol",
            "keep only one of the two settings",
        ));
    }
    if read.text("x-forwarded-for").is_some_and(|value| !["true", "false"].contains(&value)) {
        read.misleads("x-forwarded-for", "which the provider silently reads as false", "use \"true\" or \"false\"");
    }
    if read.text(INTERNAL).is_some_and(|value| !["true", "false"].contains(&value)) {
        read.misleads(INTERNAL, "which silently gives a public balancer", "use exactly \"true\"");
    }
    let listener = |port: &Port| {
        let mode = if is_http { Mode::http(preamble, None) } else { Mode::Tcp(preamble) };
        plain_proxy::listener(port, mode, input.settings.probe_preamble(preamble), read)
    };
    if is_http {
        plain_proxy::ensure_only(&[Protocol::Tcp], input.service)?;
    }
    let plan = input.plan(input.service.ports.iter().map(listener).collect::<Result<_, _>>()?)?;
    let status = match read.given("hostname") {
        Some(name) => Status::hostname(name, read.key("hostname"))?,
        None => Status::one_address((!input.is_before(SETS_IP_MODE)).then(|| IpMode::proxy_if(preamble.is_sent()))),
    };
    Ok(Provisioned::new(Plan { is_internal: read.text(INTERNAL) == Some("true"), ..plan }, status))
}

fn preamble(input: &Input<'_>, read: &mut Reader<'_>) -> Preamble {
    if read.text(OVH_KEY).is_some() && read.text("proxy-protocol").is_none() {
        let cause =
            format!("OpenStack's controller does not read {OVH_KEY}, and OVHcloud's earlier one is not simulated");
        read.note(
            OVH_KEY,
            Finding::warning(Code::NotSimulated, cause, format!("on Octavia, use {}", read.key("proxy-protocol"))),
        );
    }
    match (read.text("proxy-protocol"), input.is_before(HAS_VERSIONS)) {
        (Some("true"), _) | (Some("v1"), false) => return Preamble::V1,
        (Some("v2"), false) => return Preamble::PLAIN_V2,
        (None | Some("false"), _) => {}
        (_, true) => read.misleads("proxy-protocol", "which this version silently reads as off", "use \"true\""),
        (_, false) => read.misleads("proxy-protocol", "which the provider silently reads as off", "use v1 or v2"),
    }
    Preamble::Omit
}

const OVH_KEY: &str = "service.beta.kubernetes.io/ovh-loadbalancer-proxy-protocol";
const INTERNAL: &str = "service.beta.kubernetes.io/openstack-internal-load-balancer";
const SETS_IP_MODE: Version = Version(1, 30, 0);
const HAS_VERSIONS: Version = Version(1, 31, 0);
