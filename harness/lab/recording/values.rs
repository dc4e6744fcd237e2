//! The values that the generator gives each annotation.

use crate::provider::Provider;
use crate::provider::digitalocean::{DISOWN_ANNOTATION, ID_ANNOTATION};
use crate::provider::settings::Version;

/// Values are separated by `|`. Any annotation may also be empty.
pub struct Values {
    pub sound: &'static str,
    pub odd: &'static str,
}

/// What the generator draws from.
pub struct Scope {
    pub provider: Provider,
    pub names: Vec<&'static str>,
    pub themes: &'static [&'static str],
    /// Whether it varies all that a Service's spec has, or only its ports and its policy.
    pub is_whole: bool,
}

impl Scope {
    /// The whole vocabulary, and the keys that lack its prefix. Of Azure's older releases lblab models only where a
    /// probe goes.
    pub fn of(provider: Provider, version: Version) -> Self {
        if provider == Provider::Azure && Some(version) < provider.newest_controller() {
            let themes = &[
                "azure-load-balancer-internal=true azure-pls-create=true azure-pls-proxy-protocol=true",
                "port_80_health-probe_port=http",
            ];
            return Self {
                provider,
                names: vec!["azure-load-balancer-health-probe-request-path"],
                themes,
                is_whole: false,
            };
        }
        let more: &[&str] = if provider == Provider::Digitalocean { &[DISOWN_ANNOTATION, ID_ANNOTATION] } else { &[] };
        Self { provider, names: [&provider.annotations().1, more].concat(), themes: themes(provider), is_whole: true }
    }
}

/// `None` for an annotation that this file has not been told of.
pub fn of(provider: Provider, name: &str) -> Option<Values> {
    let (sound, odd) = match provider {
        Provider::Digitalocean => digitalocean(name),
        Provider::Hetzner => hetzner(name),
        _ => azure(name),
    }?;
    Some(Values { sound, odd })
}

/// Annotations that mean something only together, as `name=value`. Chance alone would seldom join them.
fn themes(provider: Provider) -> &'static [&'static str] {
    match provider {
        Provider::Digitalocean => &[
            "type=REGIONAL",
            "type=REGIONAL enable-proxy-protocol=true hostname",
            "type=REGIONAL protocol http-ports certificate-name redirect-http-to-https",
            "type=REGIONAL tls-ports http2-ports certificate-id http3-port",
            "type=REGIONAL tls-passthrough tls-ports",
            "override-health-check revert-to-old-health-check healthcheck-port healthcheck-protocol healthcheck-path",
            "sticky-sessions-type=cookies sticky-sessions-cookie-name sticky-sessions-cookie-ttl",
            "type network network-stack",
            "allow-rules deny-rules",
        ],
        Provider::Hetzner => &[
            "uses-proxyprotocol",
            "protocol=https http-certificates http-redirect-http",
            "protocol=https certificate-type=managed http-managed-certificate-domains",
            "protocol=http health-check-interval http-timeout-idle http-sticky-sessions",
            "health-check-protocol=http health-check-http-path health-check-http-domain http-status-codes health-check-port",
            "use-private-ip disable-public-network private-ipv4 private-subnet-ip-range",
            "location network-zone",
        ],
        _ => &[
            "azure-load-balancer-internal=true azure-pls-create=true azure-pls-proxy-protocol",
            "azure-disable-load-balancer-floating-ip=true azure-pls-create=true azure-pls-name",
            "azure-load-balancer-internal=true azure-pls-create=true azure-pls-ip-configuration-ip-address \
             azure-pls-ip-configuration-ip-address-count",
            "azure-load-balancer-internal=true azure-load-balancer-enable-high-availability-ports",
            "azure-load-balancer-health-probe-protocol azure-load-balancer-health-probe-request-path",
            "port_{N}_health-probe_port port_{N}_health-probe_protocol port_{N}_health-probe_request-path",
            "azure-load-balancer-health-probe-interval port_{N}_health-probe_num-of-probe",
            "azure-allowed-ip-ranges azure-deny-all-except-load-balancer-source-ranges",
        ],
    }
}

type Pair = (&'static str, &'static str);

const BOOLEAN: Pair = ("true|true|false", "True|1|0|yes|tRue| true");
const HOSTNAME: Pair = ("lb.example.test", "LB.Example.test|192.0.2.1|no name");
const PATH: Pair = ("/healthz|/ready", "ready|/a b");
const RANGES: Pair = (
    "198.51.100.0/24|198.51.100.0/25, 198.51.100.128/25|0.0.0.0/0|192.0.2.1/32,2001:db8::/32",
    "198.51.100.7/24|198.51.100.0/24,|192.0.2.1|2001:db8::/32|192.0.2.0/24,all",
);

fn digitalocean(name: &str) -> Option<Pair> {
    Some(match name {
        "type" => ("REGIONAL|REGIONAL_NETWORK", "regional|GLOBAL"),
        "network" => ("EXTERNAL|INTERNAL", "internal"),
        "network-stack" => ("IPV4|DUALSTACK", "IPV6|dualstack"),
        "enable-proxy-protocol" | "tls-passthrough" | "redirect-http-to-https" | "enable-backend-keepalive" => BOOLEAN,
        "disable-lets-encrypt-dns-records"
        | "override-health-check"
        | "revert-to-old-health-check"
        | DISOWN_ANNOTATION => BOOLEAN,
        "hostname" => HOSTNAME,
        "protocol" => ("tcp|http|http|https|http2", "http3|HTTP|udp"),
        "http-ports" => ("80|80,8080", "80,|80, 8080|http|443|80,80|+80|70000"),
        "tls-ports" => ("443|8443", "80|443,|-1"),
        "http2-ports" => ("8443|8080|443", "h2|8443 "),
        "http3-port" => ("443|8443", "-1|0|443,8443"),
        "certificate-id" | "certificate-name" => ("shop", "gone"),
        "http-idle-timeout-seconds" => ("30|120|600", "0|29|601|-5|60s|+60"),
        "algorithm" => ("round_robin|least_connections", "random"),
        "allow-rules" | "deny-rules" => {
            ("ip:192.0.2.1|cidr:192.0.2.0/24, ip:2001:db8::1", "192.0.2.1|ip:192.0.2.1,|cidr:all")
        }
        "healthcheck-port" => ("80|443", "80,443|53|10256|http"),
        "healthcheck-protocol" => ("tcp|http|https", "HTTP|udp"),
        "healthcheck-path" => PATH,
        "healthcheck-check-interval-seconds" | "healthcheck-response-timeout-seconds" => ("3|10|300", "0|2|301|-3|5s"),
        "healthcheck-unhealthy-threshold" | "healthcheck-healthy-threshold" => ("2|4|10", "0|1|11|two"),
        "name" => ("edge|shop.example-1", "shop_edge|-edge|edge-"),
        "size-unit" => ("1|4", "0|-1|101|big"),
        "size-slug" => ("lb-small|lb-large", "lb-huge"),
        "ip" => ("192.0.2.9", "nowhere"),
        "subnet-uuid" | ID_ANNOTATION => ("00000000-0000-4000-8000-000000000000", "x"),
        "sticky-sessions-type" => ("none|cookies", "Cookies"),
        "sticky-sessions-cookie-name" => ("shop", " "),
        "sticky-sessions-cookie-ttl" => ("300", "0|5m"),
        _ => return None,
    })
}

fn hetzner(name: &str) -> Option<Pair> {
    Some(match name {
        "uses-proxyprotocol" | "http-redirect-http" | "health-check-http-validate-certificate" | "ipv6-disabled" => {
            BOOLEAN
        }
        "use-private-ip" | "disable-private-ingress" | "disable-public-network" | "http-sticky-sessions" => BOOLEAN,
        "http-managed-certificate-acme-staging" => BOOLEAN,
        "hostname" | "ipv4-rdns" | "ipv6-rdns" => HOSTNAME,
        "protocol" => ("tcp|http|http|https", "HTTP|udp"),
        "health-check-protocol" => ("tcp|http", "https|TCP|grpc"),
        "algorithm-type" => ("round_robin|least_connections", "Round_Robin|random"),
        "node-selector" => (
            "lblab.test/node=worker|lblab.test/node in (worker, worker2)|!pool|lblab.test/node!=worker,pool notin (a)",
            "pool|a in b|a=b,|a b|a==|a=b=c|size>3|-a=b|a in ()",
        ),
        "http-certificates" => ("shop|4711|shop,4711", "gone|12|shop,"),
        "certificate-type" => ("uploaded|managed", "Managed"),
        "http-managed-certificate-domains" => {
            ("shop.example.test|shop.example.test,www.example.test", "gone.example.test")
        }
        "http-managed-certificate-name" | "http-cookie-name" | "name" => ("edge|shop-1", "two words"),
        "http-timeout-idle" => ("30s|2m|300s", "10s|60|1h"),
        "http-cookie-lifetime" => ("5m|1h30m", "300|1d"),
        "health-check-port" => ("80|10256|31999", "0|70000|http|-1"),
        "health-check-interval" => ("3s|10s|1m", "15|2s|2m|4500ms|0|15 s"),
        "health-check-timeout" => ("1s|5s", "10|0s|90s|-1s"),
        "health-check-retries" => ("1|3|5", "0|6|-1|three"),
        "health-check-http-path" => PATH,
        "health-check-http-domain" => ("shop.example.test", "shop example"),
        "http-status-codes" => ("200|2??,404", "ok|200, 204"),
        "type" => ("lb11|lb21|lb31", "LB11|small"),
        "location" => ("fsn1|hel1", "nowhere"),
        "network-zone" => ("eu-central|us-east", "nowhere"),
        "id" => ("4711", "x"),
        "ipv4" | "ipv6" => ("192.0.2.9", "x"),
        "private-ipv4" => ("10.0.0.5|10.0.0.6", "10.0.0|10.0.0.5/32"),
        "private-subnet-ip-range" => ("10.0.1.0/24", "10.0.1.0"),
        _ => return None,
    })
}

fn azure(name: &str) -> Option<Pair> {
    let name = name.trim_start_matches("azure-").trim_start_matches("port_{N}_").trim_start_matches("load-balancer-");
    Some(match &*name.replace('_', "-") {
        "internal" | "disable-load-balancer-floating-ip" | "disable-tcp-reset" | "enable-high-availability-ports" => {
            BOOLEAN
        }
        "no-lb-rule" | "no-probe-rule" | "deny-all-except-load-balancer-source-ranges" | "shared-securityrule" => {
            BOOLEAN
        }
        "disable-load-balancer-nsg-rule" | "pls-create" | "pls-proxy-protocol" => BOOLEAN,
        "tcp-idle-timeout" => ("4|30|100", "3|101|4m| 10"),
        "health-probe-protocol" => ("tcp|http|https", "Http| https|grpc"),
        "health-probe-request-path" => PATH,
        "health-probe-interval" => ("5|10|30", "4|60|5s| 6"),
        "health-probe-num-of-probe" => ("2|3|6", "1|24|two"),
        "health-probe-port" => ("80|http|10254|10256", "HTTPS|metrics|0|70000|-1|25"),
        "allowed-ip-ranges" => RANGES,
        // The API server refuses a Service with anything here that is no range.
        "source-ranges" => (RANGES.0, "198.51.100.7/24|2001:db8::/32"),
        "allowed-service-tags" => ("AzureCloud|Internet, AzureFrontDoor.Backend", "Nobody"),
        "additional-public-ips" => ("192.0.2.9|192.0.2.9,192.0.2.10", "192.0.2.9, 192.0.2.10|nowhere"),
        // A lab cannot give a balancer an address of the Service's choice.
        "ipv4" => ("", "nowhere"),
        "ipv6" => ("2001:db8::9", "2001:db8::10"),
        "resource-group" | "pls-resource-group" => ("lab", "lab.|two words"),
        "internal-subnet" | "pls-ip-configuration-subnet" => ("edge|lab", " edge|-edge"),
        "pip-name" | "pip-name-ipv6" | "dns-label-name" | "configurations" => ("edge", "shop"),
        "pls-name" => ("edge|shop", "e|edge."),
        "pip-tags" => ("team=shop", "team"),
        "pip-ip-tags" => ("RoutingPreference=Internet", "nothing"),
        "pip-prefix-id" | "pip-prefix-id-ipv6" => {
            ("/subscriptions/0/resourceGroups/lab/providers/Microsoft.Network/publicIPPrefixes/edge", "x")
        }
        "mode" => ("__auto__", "pool"),
        "pls-ip-configuration-ip-address" => ("10.0.0.5|10.0.0.5 10.0.0.6", "10.0.0.5,10.0.0.6|2001:db8::5"),
        "pls-ip-configuration-ip-address-count" => ("1|2|8", "0|9|two"),
        "pls-fqdns" => ("shop.example.test", "a b"),
        "pls-visibility" | "pls-auto-approval" => ("*|sub1 sub2", " "),
        _ => return None,
    })
}
