//! AWS: a hostname in the status. Two controllers read the same annotations, and build different things of them.

mod built_in;
mod load_balancer_controller;
mod probe;

use std::collections::BTreeMap;

use super::annotations::Reader;
use super::cloud::{Cloud, RANGES_ANNOTATION};
use super::service::Service;
use super::settings::{AwsController, Settings, Version};
use super::vocabulary::Vocabulary;
use super::{Effects, Finding, Input, Provider, Provisioned, Status, plain_proxy};
use crate::net::proxy_protocol::{Extras, Preamble};

pub(super) static CLOUD: Cloud = Cloud {
    vocabulary: Vocabulary {
        prefix: "service.beta.kubernetes.io/aws-load-balancer-",
        markers: &[""],
        simulated: "type nlb-target-type proxy-protocol proxy-protocol-per-target-group target-group-attributes \
            target-group-attributes.{N} healthcheck-protocol healthcheck-port healthcheck-path healthcheck-interval \
            healthcheck-timeout healthcheck-healthy-threshold healthcheck-unhealthy-threshold healthcheck-success-codes \
            scheme internal",
        harmless: "name subnets additional-resource-tags cross-zone-load-balancing-enabled access-log-enabled \
            access-log-emit-interval access-log-s3-bucket-name access-log-s3-bucket-prefix eip-allocations \
            private-ipv4-addresses ipv6-addresses attributes minimum-load-balancer-capacity",
        not_simulated: "ip-address-type ssl-cert ssl-ports ssl-negotiation-policy backend-protocol \
            alpn-policy target-node-labels security-groups extra-security-groups manage-backend-security-group-rules \
            inbound-sg-rules-on-private-link-traffic security-group-prefix-lists listener-attributes.{N} \
            multi-cluster-target-group enable-prefix-for-ipv6-source-nat source-nat-ipv6-prefixes \
            enable-icmp-for-path-mtu-discovery enable-tcp-udp-listener disable-nlb-sg quic-enabled-ports \
            connection-draining-enabled connection-draining-timeout connection-idle-timeout",
        borrowed: &[RANGES_ANNOTATION],
        mistaken: &[],
    },
    build,
    newest: Some(Version(1, 36, 1)),
    proxy_switch: "set service.beta.kubernetes.io/aws-load-balancer-proxy-protocol: \"*\", and on an NLB \
        aws-load-balancer-type: external with an aws-load-balancer-nlb-target-type",
    hairpin_cure: "",
    http_probe: plain_proxy::http_probe,
};

/// The settings of each cluster that a Service may be in, with words for it. Two where that decides its fate.
pub fn alternatives(provider: Provider, service: &Service, settings: &Settings) -> Vec<(&'static str, Settings)> {
    let read = Reader::new(&CLOUD.vocabulary, &service.annotations);
    if provider != Provider::Aws || named_controller(service, &read).or(settings.aws_controller).is_some() {
        return vec![("", settings.clone())];
    }
    let with = |controller| Settings { aws_controller: Some(controller), ..settings.clone() };
    vec![
        ("the built-in controller", with(AwsController::BuiltIn)),
        ("the AWS Load Balancer Controller", with(AwsController::LoadBalancerController)),
    ]
}

fn build(input: &Input<'_>, read: &mut Reader<'_>, _: &mut Effects) -> Result<Provisioned, Finding> {
    let mut plan = match named_controller(input.service, read).or(input.settings.aws_controller) {
        Some(AwsController::LoadBalancerController) => load_balancer_controller::plan(input, read)?,
        Some(AwsController::BuiltIn) | None => built_in::plan(input, read)?,
    };
    plan.access.allow.extend(input.annotated_ranges()?);
    Ok(Provisioned::new(plan, Status::OwnHostname))
}

fn named_controller(service: &Service, read: &Reader<'_>) -> Option<AwsController> {
    let is_named = service.has_aws_class || matches!(read.text("type"), Some("external" | "nlb-ip"));
    is_named.then_some(AwsController::LoadBalancerController)
}

/// Whether a list of target group attributes turns PROXY on or off.
fn proxy_attribute(read: &Reader<'_>, name: &str) -> Result<Option<bool>, Finding> {
    let pairs = |list: &str| -> Option<BTreeMap<String, String>> {
        let items = list.split(',').map(str::trim).filter(|item| !item.is_empty());
        items.map(|item| item.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned()))).collect()
    };
    let attributes = read.parsed(name, "pairs such as proxy_protocol_v2.enabled=true between commas", pairs)?;
    Ok(attributes.and_then(|pairs| Some(pairs.get("proxy_protocol_v2.enabled")? == "true")))
}

/// An NLB keeps the client's address for instances and hides it from pods, unless an attribute says otherwise.
fn keeps_client(read: &Reader<'_>, by_default: bool) -> bool {
    let attributes = read.text("target-group-attributes").unwrap_or_default().split(',');
    let mut values = attributes.filter_map(|item| item.trim().strip_prefix("preserve_client_ip.enabled="));
    values.next_back().map_or(by_default, |value| value == "true")
}

fn version_2_if(is_on: bool) -> Preamble {
    if is_on { Preamble::V2(Extras { checksum: true, link_id: None }) } else { Preamble::Omit }
}
