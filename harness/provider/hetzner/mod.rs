//! Hetzner: a proxy to the nodePorts. Its controller never reads the traffic policy.

mod advice;
pub(super) mod cloud;
mod controller;
mod defaults;
mod listeners;
pub mod resource;

use super::cloud::Cloud;
use super::settings::Version;
use super::vocabulary::Vocabulary;

pub(super) static CLOUD: Cloud = Cloud {
    vocabulary: Vocabulary {
        prefix: "load-balancer.hetzner.cloud/",
        markers: &[""],
        simulated: "uses-proxyprotocol hostname protocol algorithm-type node-selector http-certificates \
            http-redirect-http http-timeout-idle health-check-protocol health-check-port health-check-interval \
            health-check-timeout health-check-retries health-check-http-path health-check-http-domain \
            health-check-http-validate-certificate http-status-codes certificate-type disable-public-network",
        harmless: "id name type location network-zone ipv4 ipv6 ipv4-rdns ipv6-rdns ipv6-disabled use-private-ip \
            disable-private-ingress private-ipv4 private-subnet-ip-range http-cookie-name http-cookie-lifetime \
            http-managed-certificate-name http-managed-certificate-acme-staging",
        not_simulated: "http-sticky-sessions http-managed-certificate-domains",
        borrowed: &[],
        mistaken: &[],
    },
    build: controller::sync,
    newest: Some(Version(1, 35, 0)),
    proxy_switch: "set load-balancer.hetzner.cloud/uses-proxyprotocol: \"true\"",
    hairpin_cure: "set load-balancer.hetzner.cloud/hostname to a DNS name that points at the balancer; with PROXY, \
        controller v1.21.0 and later need none",
    http_probe: cloud::http_probe,
};

/// Also brought `private-ipv4`.
const SETS_IP_MODE: Version = Version(1, 21, 0);
const WARNS_OF_UDP: Version = Version(1, 22, 0);
/// Before, `ipMode` followed the balancer. Since, it follows the annotation.
const FORGETS_LIVE_PROXY: Version = Version(1, 26, 0);
const HAS_SUBNET: Version = Version(1, 27, 0);
/// Brought the variables for PROXY, the algorithm, the type, probes and the public network.
const HAS_MORE_DEFAULTS: Version = Version(1, 29, 0);
const STATUS_FOLLOWS_DEFAULT: Version = Version(1, 29, 1);
/// Before, a port of another protocol became a TCP listener.
const SKIPS_UDP: Version = Version(1, 29, 2);
const HAS_IDLE_TIMEOUT: Version = Version(1, 35, 0);
