//! Azure's Standard balancer: pass-through, with probes derived from the Service, and Private Link beside it.

mod advice;
pub(super) mod cloud;
mod controller;
pub mod resource;
mod rules;
mod security;

use super::Input;
use super::annotations::Reader;
use super::cloud::Cloud;
use super::settings::Version;
use super::vocabulary::Vocabulary;

pub const IP_NAME_ANNOTATION: &str = "service.beta.kubernetes.io/azure-pip-name";

pub(super) static CLOUD: Cloud = Cloud {
    vocabulary: Vocabulary {
        prefix: "service.beta.kubernetes.io/",
        markers: &["azure-", "port_"],
        simulated: "azure-load-balancer-internal azure-disable-load-balancer-floating-ip \
            azure-load-balancer-tcp-idle-timeout azure-load-balancer-disable-tcp-reset \
            azure-load-balancer-health-probe-protocol azure-load-balancer-health-probe-request-path \
            azure-load-balancer-health-probe-interval azure-load-balancer-health-probe-num-of-probe \
            port_{N}_health-probe_protocol port_{N}_health-probe_request-path port_{N}_health-probe_interval \
            port_{N}_health-probe_num-of-probe port_{N}_health-probe_port port_{N}_no_lb_rule port_{N}_no_probe_rule \
            azure-load-balancer-enable-high-availability-ports azure-allowed-ip-ranges load-balancer-source-ranges \
            azure-deny-all-except-load-balancer-source-ranges azure-disable-load-balancer-nsg-rule azure-pls-create \
            azure-pls-proxy-protocol",
        harmless: "azure-load-balancer-ipv4 azure-load-balancer-ipv6 azure-load-balancer-resource-group azure-pip-name \
            azure-pip-name-ipv6 azure-pip-tags azure-pip-ip-tags azure-pip-prefix-id azure-pip-prefix-id-ipv6 \
            azure-dns-label-name azure-load-balancer-mode azure-load-balancer-configurations \
            azure-load-balancer-internal-subnet azure-shared-securityrule azure-pls-name azure-pls-resource-group \
            azure-pls-ip-configuration-subnet azure-pls-ip-configuration-ip-address azure-pls-fqdns \
            azure-pls-ip-configuration-ip-address-count azure-pls-visibility azure-pls-auto-approval",
        not_simulated: "azure-additional-public-ips azure-allowed-service-tags",
        borrowed: &[],
        mistaken: &[],
    },
    build: controller::sync,
    newest: Some(Version(1, 37, 6)),
    proxy_switch: "reach the Service through Private Link with service.beta.kubernetes.io/azure-pls-proxy-protocol: \
                   \"true\"",
    hairpin_cure: "",
    http_probe: cloud::http_probe,
};

/// On for `true` in any case. Anything else is silently off.
fn is_on(read: &Reader<'_>, name: &str) -> bool {
    read.text(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

const INTERNAL: &str = "azure-load-balancer-internal";
const NO_FLOATING_IP: &str = "azure-disable-load-balancer-floating-ip";
const HA_PORTS: &str = "azure-load-balancer-enable-high-availability-ports";
const NO_TCP_RESET: &str = "azure-load-balancer-disable-tcp-reset";
const NO_SECURITY_RULE: &str = "azure-disable-load-balancer-nsg-rule";
const DENY_THE_REST: &str = "azure-deny-all-except-load-balancer-source-ranges";
const PRIVATE_LINK: &str = "azure-pls-create";
const PROXY: &str = "azure-pls-proxy-protocol";

/// The oldest release that is known to read a port's own probe port and protocol. v1.24.0 does not.
const PROBES_BY_PORT: Version = Version(1, 27, 0);
/// From here on, PROXY over Private Link takes the probe off the healthCheckNodePort.
const PROXY_MOVES_LOCAL_PROBES: Version = Version(1, 28, 0);
/// From here on, so does a port's own probe port.
const PORT_MOVES_LOCAL_PROBES: Version = Version(1, 28, 1);
const SHARED_PROBE: Version = Version(1, 28, 5);

fn shares_a_probe(input: &Input<'_>) -> bool {
    input.settings.shared_health_probe && !input.is_before(SHARED_PROBE)
}
