//! DigitalOcean: a proxy (`REGIONAL`) or a pass-through balancer (`REGIONAL_NETWORK`). It never sets `ipMode`.

mod advice;
pub(super) mod cloud;
mod controller;
mod forwarding;
pub mod resource;

use super::cloud::Cloud;
use super::settings::Version;
use super::vocabulary::Vocabulary;

pub const NAME_ANNOTATION: &str = "service.beta.kubernetes.io/do-loadbalancer-name";
pub const TYPE_ANNOTATION: &str = "service.beta.kubernetes.io/do-loadbalancer-type";
pub const ID_ANNOTATION: &str = "kubernetes.digitalocean.com/load-balancer-id";
pub const DISOWN_ANNOTATION: &str = "service.kubernetes.io/do-loadbalancer-disown";

pub(super) static CLOUD: Cloud = Cloud {
    vocabulary: Vocabulary {
        prefix: "service.beta.kubernetes.io/do-loadbalancer-",
        markers: &[""],
        simulated: "type enable-proxy-protocol hostname protocol http-ports tls-ports http2-ports http3-port \
            tls-passthrough certificate-id certificate-name redirect-http-to-https http-idle-timeout-seconds algorithm \
            allow-rules deny-rules override-health-check revert-to-old-health-check healthcheck-port \
            healthcheck-protocol healthcheck-path healthcheck-check-interval-seconds \
            healthcheck-response-timeout-seconds healthcheck-unhealthy-threshold healthcheck-healthy-threshold network \
            network-stack",
        harmless: "name size-unit size-slug ip subnet-uuid disable-lets-encrypt-dns-records \
            sticky-sessions-cookie-name sticky-sessions-cookie-ttl",
        not_simulated: "enable-backend-keepalive sticky-sessions-type",
        borrowed: &[DISOWN_ANNOTATION, ID_ANNOTATION],
        mistaken: &[("https-ports", "tls-ports")],
    },
    build: controller::sync,
    newest: Some(Version(0, 1, 68)),
    proxy_switch: "set service.beta.kubernetes.io/do-loadbalancer-enable-proxy-protocol: \"true\" on a balancer made \
        with service.beta.kubernetes.io/do-loadbalancer-type: REGIONAL",
    hairpin_cure: "set service.beta.kubernetes.io/do-loadbalancer-hostname to a DNS name that points at the balancer",
    http_probe: cloud::http_probe,
};

/// Brought the probe of kube-proxy, the type, and certificates by name.
const PROBES_KUBE_PROXY: Version = Version(0, 1, 51);
/// Renamed the annotation for the old probe, and began to read `loadBalancerSourceRanges`.
const HAS_OVERRIDE: Version = Version(0, 1, 52);
const HAS_NETWORK: Version = Version(0, 1, 53);
const PLAIN_DEFAULT_PROBES: Version = Version(0, 1, 54);
const WRITES_TYPE_BACK: Version = Version(0, 1, 60);
const NETWORK_BY_DEFAULT: Version = Version(0, 1, 61);
const HAS_DEFAULT_TYPE: Version = Version(0, 1, 62);
const HAS_STACK: Version = Version(0, 1, 63);
/// Refuses a cluster without nodes, and gives an event for a stack that cannot be had.
const LOOKS_AT_NODES: Version = Version(0, 1, 66);
