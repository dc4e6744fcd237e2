//! Brightbox: HTTP listeners unless told otherwise, and only hostnames in the status, so kube-proxy has nothing to
//! capture. Source: its controller's `util.go`, `load_balancer.go` and `validation.go`.

use std::time::Duration;

use super::annotations::Reader;
use super::cloud::Cloud;
use super::plan::{Access, Listener, Mode, OWN_CERTIFICATE, Plan, Probe, Protocol};
use super::service::{Port, TrafficPolicy};
use super::vocabulary::Vocabulary;
use super::{Code, Effects, Finding, Input, Provisioned, Status, plain_proxy};
use crate::net::proxy_protocol::Preamble;

pub static CLOUD: Cloud = Cloud {
    vocabulary: Vocabulary {
        prefix: "service.beta.kubernetes.io/brightbox-load-balancer-",
        markers: &[""],
        simulated: "listener-proxy-protocol listener-protocol ssl-ports ssl-domains healthcheck-protocol healthcheck-request",
        harmless: "cloudip-allocations",
        not_simulated: "policy listener-idle-timeout healthcheck-healthy-threshold healthcheck-unhealthy-threshold \
            healthcheck-timeout",
        borrowed: &[INTERVAL],
        mistaken: &[],
    },
    build,
    newest: None,
    proxy_switch: "set service.beta.kubernetes.io/brightbox-load-balancer-listener-proxy-protocol: v2",
    hairpin_cure: "",
    http_probe: plain_proxy::http_probe,
};

fn build(input: &Input<'_>, read: &mut Reader<'_>, _: &mut Effects) -> Result<Provisioned, Finding> {
    plain_proxy::ensure_only(&[Protocol::Tcp], input.service)?;
    if input.service.client_affinity {
        return Err(Finding::error(
            Code::RejectedValue,
            "sessionAffinity is ClientIP, and the provider refuses that",
            "remove it",
        ));
    }
    let is_tcp = read.one_of("listener-protocol", &["tcp", "http", "https"])? == Some("tcp");
    validate_tls(is_tcp, read)?;
    let preamble = preamble(read)?;
    let probe = Probe { preamble: input.settings.probe_preamble(preamble), ..probe(is_tcp, input, read)? };
    let listener = |port: &Port| {
        let is_it = |item: &str| item.trim() == port.name || item.trim().parse() == Ok(port.number);
        let ends_tls = port.number == 443 || read.text("ssl-ports").is_some_and(|list| list.split(',').any(is_it));
        let mode = if is_tcp {
            Mode::Tcp(preamble)
        } else {
            Mode::http(preamble, ends_tls.then(|| OWN_CERTIFICATE.to_owned()))
        };
        Ok(Listener { probe: Some(probe.clone()), ..plain_proxy::listener(port, mode, preamble, read)? })
    };
    let plan = input.plan(input.service.ports.iter().map(listener).collect::<Result<_, Finding>>()?)?;
    if !plan.access.allow.is_empty() {
        let cause = "loadBalancerSourceRanges is set, and Brightbox's controller never reads it";
        read.add(Finding::warning(Code::IgnoredValue, cause, "filter clients by their address at the ingress"));
    }
    Ok(Provisioned::new(Plan { access: Access::default(), ..plan }, Status::OwnHostname))
}

fn validate_tls(is_tcp: bool, read: &Reader<'_>) -> Result<(), Finding> {
    match ["ssl-domains", "ssl-ports"].into_iter().find(|name| read.text(name).is_some()) {
        Some(name) if is_tcp => Err(read.refusal(name, "is set on a TCP listener", "remove it")),
        Some(name @ "ssl-ports") => {
            Err(read.refusal(name, "needs domains", format!("set {}", read.key("ssl-domains"))))
        }
        _ => Ok(()),
    }
}

fn preamble(read: &mut Reader<'_>) -> Result<Preamble, Finding> {
    let version = read.one_of(PROXY, &["v1", "v2", "v2-ssl", "v2-ssl-cn"])?;
    if version.is_some_and(|version| version.contains("ssl")) {
        let cause = format!("{} asks for SSL TLVs, and the lab sends version 2 without them", read.key(PROXY));
        read.add(Finding::warning(Code::NotSimulated, cause, "test those fields on the real cloud"));
    }
    Ok(version.map_or(Preamble::Omit, |version| if version == "v1" { Preamble::V1 } else { Preamble::PLAIN_V2 }))
}

/// One for the whole balancer: of kube-proxy under traffic policy Local, or else of the first port.
fn probe(is_tcp: bool, input: &Input<'_>, read: &Reader<'_>) -> Result<Probe, Finding> {
    let (service, is_local) = (input.service, input.service.policy != TrafficPolicy::Cluster);
    let is_http =
        read.one_of("healthcheck-protocol", &["tcp", "http"])?.map_or(is_local || !is_tcp, |name| name == "http");
    let probe = plain_proxy::http_probe(input.settings, read.text("healthcheck-request").unwrap_or("/healthz"), false);
    let milliseconds = read.number(INTERVAL, 0..=u32::MAX)?.filter(|number| *number > 0);
    Ok(Probe {
        target: service.ports.first().filter(|_| !is_local).map_or(service.node_health(), Port::on_node),
        http: probe.http.clone().filter(|_| is_http),
        interval: milliseconds.map_or(probe.interval, |number| Duration::from_millis(number.into())),
        ..probe
    })
}

const PROXY: &str = "listener-proxy-protocol";
const INTERVAL: &str = "service.beta.kubernetes.io/aws-load-balancer-healthcheck-interval";
