//! Azure's Standard balancer: pass-through, with probes derived from the Service, and Private Link beside it.

use std::time::Duration;

use super::annotations::{Coverage, Reader, Vocabulary};
use super::cloud::Cloud;
use super::plan::{Entrance, HttpProbe, Listener, Mode, Packets, Probe, ProbeTls, Target};
use super::service::{Port, TrafficPolicy};
use super::settings::{Settings, Version};
use super::{Finding, Input, Provisioned, Status};
use crate::pki::Profile;
use crate::proxy_protocol::{Extras, Preamble};

pub static CLOUD: Cloud = Cloud {
    vocabulary: Vocabulary {
        prefix: "service.beta.kubernetes.io/",
        markers: &["azure-", "port_"],
        simulated: "azure-load-balancer-internal azure-disable-load-balancer-floating-ip \
            azure-load-balancer-tcp-idle-timeout azure-load-balancer-disable-tcp-reset \
            azure-load-balancer-health-probe-protocol azure-load-balancer-health-probe-request-path \
            azure-load-balancer-health-probe-interval azure-load-balancer-health-probe-num-of-probe \
            port_{N}_health-probe_protocol port_{N}_health-probe_request-path port_{N}_health-probe_interval \
            port_{N}_health-probe_num-of-probe port_{N}_health-probe_port port_{N}_no_lb_rule port_{N}_no_probe_rule \
            azure-allowed-ip-ranges azure-pls-create azure-pls-proxy-protocol",
        harmless: "azure-load-balancer-ipv4 azure-load-balancer-ipv6 azure-load-balancer-resource-group azure-pip-name \
            azure-pip-tags azure-pip-ip-tags azure-pip-prefix-id azure-dns-label-name azure-load-balancer-mode \
            azure-load-balancer-internal-subnet azure-shared-securityrule azure-pls-name azure-pls-resource-group \
            azure-pls-ip-configuration-subnet azure-pls-ip-configuration-ip-address azure-pls-fqdns \
            azure-pls-ip-configuration-ip-address-count azure-pls-visibility azure-pls-auto-approval",
        not_simulated: "azure-additional-public-ips azure-load-balancer-enable-high-availability-ports \
            azure-allowed-service-tags azure-deny-all-except-load-balancer-source-ranges",
        coverage: Coverage::Whole,
    },
    build,
    proxy_switch: "reach it through Private Link with service.beta.kubernetes.io/azure-pls-proxy-protocol: \"true\"",
    hairpin_cure: "",
    http_probe,
};

fn build(input: &Input<'_>, read: &mut Reader<'_>) -> Result<Provisioned, Finding> {
    let internal = read.text(INTERNAL) == Some("true");
    if !internal && read.text(INTERNAL) != Some("false") {
        read.misleads(INTERNAL, "which silently gives a public frontend", "use exactly \"true\"");
    }
    let floating = !flag(read, "azure-disable-load-balancer-floating-ip");
    let private_link = private_link(read, internal, floating)?;
    let minutes = read.number("azure-load-balancer-tcp-idle-timeout", 4..=100)?.unwrap_or(4);
    let packets = Packets {
        reset_when_idle: !flag(read, "azure-load-balancer-disable-tcp-reset"),
        hairpin: !internal,
        client_affinity: input.service.client_affinity,
    };

    let mut listeners = Vec::new();
    for port in input.service.tcp_ports() {
        if flag(read, &format!("port_{}_no_lb_rule", port.number)) {
            continue;
        }
        let frontend = Listener {
            port: port.number,
            entrance: Entrance::Frontend,
            mode: Mode::Packets(packets),
            target: if floating { Target::Floating(port.number) } else { port.on_node() },
            probe: probe(input, read, port, private_link.unwrap_or_default())?,
            idle_timeout: Some(Duration::from_mins(minutes.into())),
        };
        let endpoint = private_link.map(|preamble| Listener {
            entrance: Entrance::PrivateEndpoint,
            mode: Mode::Tcp(preamble),
            target: port.on_node(),
            idle_timeout: Some(Duration::from_secs(300)),
            ..frontend.clone()
        });
        listeners.extend([frontend].into_iter().chain(endpoint));
    }

    let mut plan = input.plan(listeners)?;
    let ranges = |list: &str| list.split(',').map(|range| range.trim().parse().ok()).collect::<Option<Vec<_>>>();
    if let Some(allowed) = read.parsed("azure-allowed-ip-ranges", "CIDR ranges between commas", ranges)? {
        if !plan.access.allow.is_empty() {
            return Err(read.refusal(
                "azure-allowed-ip-ranges",
                "is set together with loadBalancerSourceRanges",
                "keep one of the two",
            ));
        }
        plan.access.allow = allowed;
    }
    Ok(Provisioned::new(plan, Status::Address(None)))
}

/// What the Private Link service puts before a connection, if there is one.
fn private_link(read: &mut Reader<'_>, internal: bool, floating: bool) -> Result<Option<Preamble>, Finding> {
    let proxy = flag(read, "azure-pls-proxy-protocol");
    if !flag(read, "azure-pls-create") {
        if proxy {
            let fix = format!("set {}: \"true\"", read.key("azure-pls-create"));
            read.misleads("azure-pls-proxy-protocol", "but there is no Private Link service to send it", fix);
        }
        return Ok(None);
    }
    if !internal && floating {
        return Err(read.refusal(
            "azure-pls-create",
            "needs an internal balancer, or floating IP off",
            format!("set {}: \"true\"", read.key(INTERNAL)),
        ));
    }
    Ok(Some(if proxy { Preamble::V2(Extras { checksum: false, link_id: Some(LINK_ID) }) } else { Preamble::Omit }))
}

fn probe(input: &Input<'_>, read: &mut Reader<'_>, port: &Port, preamble: Preamble) -> Result<Option<Probe>, Finding> {
    let Input { service, settings, .. } = input;
    let own = |setting: &str| format!("port_{}_health-probe_{setting}", port.number);
    let wide = |setting: &str| format!("azure-load-balancer-health-probe-{setting}");
    if flag(read, &format!("port_{}_no_probe_rule", port.number)) {
        return Ok(None);
    }
    let target = |value: &str| {
        let named = service.ports.iter().find(|port| port.name == value || value.parse() == Ok(port.number));
        named.map(Port::on_node).or(value.parse().ok().map(Target::Port))
    };
    let chosen = read.parsed(&own("port"), "the name or number of a port", target)?;
    let asks_kube_proxy = match service.policy {
        TrafficPolicy::Local { .. } if settings.controller_is_before(LOCAL_PROBES_CAN_MOVE) => true,
        TrafficPolicy::Local { .. } => chosen.is_none() && !preamble.is_sent(),
        TrafficPolicy::Cluster => settings.shared_health_probe,
    };

    let mut probe = if asks_kube_proxy {
        Probe { target: service.node_health(), ..http_probe(settings, "/healthz", false) }
    } else {
        for name in [own("protocol"), wide("protocol")] {
            if read.text(&name).is_some_and(|value| !["tcp", "http", "https"].contains(&&*value.to_lowercase())) {
                read.misleads(&name, "which the provider silently reads as tcp", "use tcp, http or https");
            }
        }
        let protocol = read.text(&own("protocol")).or(port.app_protocol.as_deref()).or(read.text(&wide("protocol")));
        let protocol = protocol.unwrap_or("tcp").to_lowercase();
        let path = read.text(&own("request-path")).or(read.text(&wide("request-path"))).unwrap_or("/");
        let probe =
            Probe { target: chosen.unwrap_or(port.on_node()), ..http_probe(settings, path, protocol == "https") };
        match protocol.as_str() {
            "http" | "https" => probe,
            _ => Probe { http: None, answers_act_at_once: false, ..probe },
        }
    };

    let number = |setting: &str, least: u32| -> Result<u32, Finding> {
        Ok(read.number(&own(setting), least..=119)?.or(read.number(&wide(setting), least..=119)?).unwrap_or(least))
    };
    let (interval, count) = (number("interval", 5)?, number("num-of-probe", 2)?);
    if interval * count >= 120 {
        let cause = format!("times the number of probes is {} seconds, and must be under 120", interval * count);
        return Err(read.refusal(&wide("interval"), cause, "lower one of the two"));
    }
    probe.interval = Duration::from_secs(interval.into());
    probe.timeout = probe.interval.min(if probe.http.is_some() { Duration::from_secs(30) } else { Duration::MAX });
    (probe.rise, probe.fall, probe.preamble) = (count, count, preamble);
    Ok(Some(probe))
}

fn http_probe(_: &Settings, path: &str, tls: bool) -> Probe {
    let tls = tls.then_some(ProbeTls::Judged(Profile::Azure));
    Probe {
        target: Target::KubeProxy,
        http: Some(HttpProbe { path: path.to_owned(), host: None, tls, passing: vec!["200".to_owned()] }),
        preamble: Preamble::Omit,
        interval: Duration::from_secs(5),
        timeout: Duration::from_secs(5),
        rise: 2,
        fall: 2,
        answers_act_at_once: true,
    }
}

/// On for `true` in any case. Anything else is silently off.
fn flag(read: &mut Reader<'_>, name: &str) -> bool {
    let value = read.text(name).unwrap_or("false").to_lowercase();
    if value != "true" && value != "false" {
        read.misleads(name, "which the provider silently reads as false", "use \"true\" or \"false\"");
    }
    value == "true"
}

const INTERNAL: &str = "azure-load-balancer-internal";
const LINK_ID: u32 = 0x1234_5678;
/// Before this release and its backports, traffic policy Local always meant a probe of the healthCheckNodePort.
const LOCAL_PROBES_CAN_MOVE: Version = Version(1, 28, 0);
