//! Scaleway: PROXY port by port, and `ipMode: Proxy` only when every port has it. Source: its controller's
//! `loadbalancers.go` and `loadbalancers_annotations.go`.

use super::annotations::Reader;
use super::cloud::Cloud;
use super::plan::{Listener, Mode, Plan, Protocol};
use super::service::Port;
use super::settings::Version;
use super::status::IpMode;
use super::vocabulary::Vocabulary;
use super::{Code, Effects, Finding, Input, Provisioned, Status, go_bool, plain_proxy};
use crate::net::proxy_protocol::Preamble;

pub static CLOUD: Cloud = Cloud {
    vocabulary: Vocabulary {
        prefix: "service.beta.kubernetes.io/scw-loadbalancer-",
        markers: &[""],
        simulated: "proxy-protocol-v1 proxy-protocol-v2 send-proxy-v2 health-check-send-proxy use-hostname ip-mode \
            private",
        harmless: "id zone type ip-ids private-ip-ids pn-ids flexible-ip-types force-internal-ip enable-access-logs \
            sticky-sessions-cookie-name",
        not_simulated: "certificate-ids connection-rate-limit enable-http3 externally-managed failover-host \
            forward-port-algorithm health-check-delay health-check-from-service health-check-http-code \
            health-check-http-method health-check-http-uri health-check-max-retries health-check-mysql-user \
            health-check-pgsql-user health-check-timeout health-check-type health-transient-check-delay \
            http-backend-tls http-backend-tls-skip-verify max-connections max-retries on-marked-down-action \
            protocol-http redispatch-attempt-count ssl-compatibility-level sticky-sessions target-node-labels \
            timeout-client timeout-connect timeout-queue timeout-server timeout-tunnel",
        borrowed: &[],
        mistaken: &[],
    },
    build,
    newest: Some(Version(0, 36, 2)),
    proxy_switch: "set service.beta.kubernetes.io/scw-loadbalancer-proxy-protocol-v2: \"true\"",
    hairpin_cure: "set service.beta.kubernetes.io/scw-loadbalancer-use-hostname: \"true\". Or, with controller \
                   v0.33.0 and later, turn PROXY on for every port, once the ingress accepts the header on each port",
    http_probe: plain_proxy::http_probe,
};

fn build(input: &Input<'_>, read: &mut Reader<'_>, _: &mut Effects) -> Result<Provisioned, Finding> {
    let probes_carry_it = read.go_bool("health-check-send-proxy")? == Some(true);
    let listener = |port: &Port| {
        let preamble = preamble(port.number, read)?;
        plain_proxy::listener(port, Mode::Tcp(preamble), if probes_carry_it { preamble } else { Preamble::Omit }, read)
    };
    let listeners: Vec<Listener> = input.service.ports.iter().map(listener).collect::<Result<_, _>>()?;
    let all_use_proxy = listeners.iter().all(|listener| listener.mode.preamble().is_sent());
    let (listeners, dropped): (Vec<_>, Vec<_>) = listeners.into_iter().partition(|one| one.protocol == Protocol::Tcp);
    for Listener { port, protocol, .. } in dropped {
        let cause = format!("port {port} is {protocol}, and Scaleway has no {protocol}: the controller drops it");
        read.add(Finding::warning(
            Code::PortDropped,
            cause,
            "take the port off the Service, or serve the port directly from the nodes",
        ));
    }
    if read.text("use-hostname").is_some_and(|value| go_bool(value).is_none()) {
        read.misleads("use-hostname", "which the provider silently reads as false", "use \"true\" or \"false\"");
    }
    let status = if read.text("use-hostname").and_then(go_bool) == Some(true) {
        Status::OwnHostname
    } else if input.is_before(SETS_IP_MODE) {
        read.misleads(
            "ip-mode",
            &format!("but the controller reads it only from version {SETS_IP_MODE} on"),
            "upgrade it",
        );
        Status::one_address(None)
    } else {
        let is_proxy = read.one_of("ip-mode", &["VIP", "Proxy"])?.map_or(all_use_proxy, |mode| mode == "Proxy");
        Status::one_address(Some(IpMode::proxy_if(is_proxy)))
    };
    let is_internal = read.go_bool("private")? == Some(true);
    Ok(Provisioned::new(Plan { is_internal, ..input.plan(listeners)? }, status))
}

fn preamble(port: u16, read: &Reader<'_>) -> Result<Preamble, Finding> {
    let listed = |list: &str| {
        let numbers: Option<Vec<u16>> =
            list.replace(' ', "").split(',').map(|one| one.parse().ok().filter(|one| *one > 0)).collect();
        Some(numbers?.contains(&port))
    };
    // "1" and "0" are read as ports here, and as booleans in the older annotation.
    let covers = |value: &str| match value {
        "*" => Some(true),
        "" => Some(false),
        "0" | "1" => listed(value),
        _ => go_bool(value).or_else(|| listed(value)),
    };
    let has =
        |name: &str| Ok::<_, Finding>(read.parsed(name, "true, false, * or a list of ports", covers)? == Some(true));
    match (has("proxy-protocol-v1")?, has("proxy-protocol-v2")?) {
        (true, true) => Err(read.refusal(
            "proxy-protocol-v1",
            format!("has port {port}, which is also listed for PROXY version 2"),
            "keep one",
        )),
        (true, _) => Ok(Preamble::V1),
        (_, true) => Ok(Preamble::PLAIN_V2),
        _ => {
            let older = read.parsed("send-proxy-v2", "true, false or a list of ports", |value| {
                go_bool(value).or_else(|| listed(value))
            })?;
            Ok(if older == Some(true) { Preamble::PLAIN_V2 } else { Preamble::Omit })
        }
    }
}

const SETS_IP_MODE: Version = Version(0, 33, 0);
