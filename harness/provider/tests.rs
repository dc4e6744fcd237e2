use clap::ValueEnum;
use proptest::prelude::*;

use super::plan::{Mode, Target};
use super::selector::Selector;
use super::service::{Node, Service, TrafficPolicy};
use super::settings::Settings;
use super::status::IpMode;
use super::*;
use crate::net::proxy_protocol::Preamble;

const DO: &str = "service.beta.kubernetes.io/do-loadbalancer-";
const HZ: &str = "load-balancer.hetzner.cloud/";
const AZ: &str = "service.beta.kubernetes.io/";

fn service(prefix: &str, annotations: &[(&str, &str)]) -> Service {
    let annotations = annotations.iter().map(|(key, value)| (format!("{prefix}{key}"), value.to_string()));
    Service::standing_for("web", annotations.collect(), &[80, 443])
}

fn build(provider: Provider, service: &Service, controller: Option<&str>, previous: Option<&Resource>) -> Built {
    let settings = Settings { controller: controller.map(|version| version.parse().unwrap()), ..Settings::default() };
    let mut nodes = ["a", "b"].map(|name| Node::unlabelled(name, [192, 0, 2, 1].into(), None));
    nodes[1].labels.insert("pool".into(), "edge".into());
    provider.build(&Input { previous, ..Input::new(service, &nodes, &settings.in_a_lab()) })
}

fn built(provider: Provider, service: &Service, controller: Option<&str>) -> Provisioned {
    build(provider, service, controller, None).outcome.unwrap()
}

fn first_probe(provider: Provider, service: &Service, controller: Option<&str>) -> String {
    built(provider, service, controller).plan.listeners[0].probe.as_ref().unwrap().to_string()
}

#[test]
fn digitalocean_probes_follow_the_controller_generation() {
    let proxy = service(DO, &[("type", "REGIONAL"), ("enable-proxy-protocol", "true")]);
    let probe = |controller| first_probe(Provider::Digitalocean, &proxy, Some(controller));
    assert_eq!(probe("v0.1.50"), "TCP on the nodePort of 80, PROXY v1, every 3s");
    assert_eq!(probe("v0.1.53"), "HTTP GET /healthz on kube-proxy's port 10256, PROXY v1, every 3s");
    assert_eq!(probe("v0.1.54"), "HTTP GET /healthz on kube-proxy's port 10256, no PROXY header, every 3s");
}

#[test]
fn digitalocean_passes_through_by_default_from_v0_1_61() {
    let mode =
        |controller| built(Provider::Digitalocean, &service(DO, &[]), Some(controller)).plan.listeners[0].mode.clone();
    assert_eq!(mode("v0.1.60"), Mode::Tcp(Preamble::Omit));
    assert!(matches!(mode("v0.1.61"), Mode::Packets(_)));
}

#[test]
fn hetzner_keeps_proxy_when_the_annotation_goes_but_not_the_status() {
    let before = build(Provider::Hetzner, &service(HZ, &[("uses-proxyprotocol", "true")]), None, None);
    let after = build(Provider::Hetzner, &service(HZ, &[]), None, before.effects.resource.as_ref());
    let [before, after] = [before, after].map(|built| built.outcome.unwrap());
    assert!(matches!(before.status, Status::Addresses(_, Some(IpMode::Proxy))));
    assert!(matches!(after.status, Status::Addresses(_, Some(IpMode::Vip))));
    assert_eq!(after.plan, before.plan);
}

#[test]
fn azure_gives_each_family_a_frontend_and_takes_a_range_of_one_of_them() {
    let mut web = service(AZ, &[("azure-allowed-ip-ranges", "2001:db8::/32")]);
    assert_eq!(build(Provider::Azure, &web, None, None).findings[0].code, Code::LockedOut);
    web.families = crate::net::addresses::Families::Both;
    let built = build(Provider::Azure, &web, None, None);
    assert_eq!(built.findings, []);
    assert_eq!(built.outcome.unwrap().status, Status::Addresses(vec![Address::V4, Address::V6], None));
}

#[test]
fn azure_admits_the_nodes_beside_the_ranges_until_it_denies_the_rest() {
    let admitted = |annotations: &[(&str, &str)]| {
        let access = built(Provider::Azure, &service(AZ, annotations), None).plan.access;
        [[198, 51, 100, 2], [192, 0, 2, 1], [203, 0, 113, 9]].map(|client| access.admits(client.into()))
    };
    let range = ("azure-allowed-ip-ranges", "198.51.100.0/24");
    assert_eq!(admitted(&[]), [true, true, true]);
    assert_eq!(admitted(&[range]), [true, true, false]);
    assert_eq!(admitted(&[range, ("azure-deny-all-except-load-balancer-source-ranges", "true")]), [true, false, false]);
    assert_eq!(admitted(&[("azure-allowed-ip-ranges", "198.51.100.2/24")]), [false, false, false]);
    assert_eq!(admitted(&[("azure-disable-load-balancer-nsg-rule", "true")]), [false, true, false]);
}

#[test]
fn udp_beside_tcp_is_forwarded_dropped_or_refused() {
    use plan::Protocol::{Tcp, Udp};
    for (provider, annotation, forwarded) in [
        (Provider::Digitalocean, None, Some(vec![Tcp, Udp])),
        (Provider::Azure, None, Some(vec![Tcp, Udp])),
        (Provider::Octavia, None, Some(vec![Tcp, Udp])),
        (Provider::Aws, Some(("aws-load-balancer-type", "nlb-ip")), Some(vec![Tcp, Udp])),
        (Provider::Hetzner, None, Some(vec![Tcp])),
        (Provider::Scaleway, None, Some(vec![Tcp])),
        (Provider::Aws, Some(("aws-load-balancer-type", "nlb")), None),
        (Provider::Aws, None, None),
        (Provider::Brightbox, None, None),
    ] {
        let mut web = service(AZ, annotation.as_slice());
        web.ports[1].protocol = Udp;
        let listeners = build(provider, &web, None, None).outcome.ok().map(|one| one.plan.listeners);
        assert_eq!(listeners.map(|all| all.iter().map(|one| one.protocol).collect()), forwarded, "{provider}");
    }
}

#[test]
fn no_annotation_of_a_provider_is_called_misspelt() {
    for provider in Provider::value_variants() {
        let (prefix, names) = provider.annotations();
        for name in names.iter().map(|name| name.replace("{N}", "443")) {
            let findings = build(*provider, &service(prefix, &[(&name, "true")]), None, None).findings;
            let is_stranger = |one: &Finding| matches!(one.code, Code::MisspeltAnnotation | Code::ForeignAnnotation);
            assert!(!findings.iter().any(is_stranger), "{findings:?}");
        }
    }
}

#[test]
fn hetzner_probes_follow_the_protocol_only_once_customised() {
    assert!(first_probe(Provider::Hetzner, &service(HZ, &[("protocol", "HTTP")]), None).starts_with("TCP"));
    let customised = service(HZ, &[("protocol", "http"), ("health-check-interval", "1m")]);
    assert_eq!(
        first_probe(Provider::Hetzner, &customised, None),
        "HTTP GET / on the nodePort of 80, no PROXY header, every 1m"
    );
}

#[test]
fn hetzner_selects_nodes_by_label() {
    for (selector, names) in
        [("pool=edge", "b"), ("pool notin (edge, x)", "a"), ("!pool", "a"), ("pool,pool!=edge", "")]
    {
        let plan = built(Provider::Hetzner, &service(HZ, &[("node-selector", selector)]), None).plan;
        assert_eq!(plan.backends.iter().map(|backend| backend.name.as_str()).collect::<String>(), names, "{selector}");
    }
}

#[test]
fn azure_takes_the_probe_protocol_from_the_port_then_app_protocol_then_the_service() {
    let mut web = service(AZ, &[("azure-load-balancer-health-probe-protocol", "Https")]);
    assert!(first_probe(Provider::Azure, &web, None).starts_with("HTTPS GET / "));
    web.ports[0].app_protocol = Some("http".into());
    assert!(first_probe(Provider::Azure, &web, None).starts_with("HTTP GET / "));
    web.annotations.insert(format!("{AZ}port_80_health-probe_protocol"), "tcp".into());
    assert!(first_probe(Provider::Azure, &web, None).starts_with("TCP"));
    web.policy = TrafficPolicy::Local { health_check_node_port: 31000 };
    assert_eq!(
        built(Provider::Azure, &web, None).plan.listeners[0].probe.as_ref().unwrap().target,
        Target::HealthCheckNodePort(31000)
    );
}

#[test]
fn values_that_a_controller_refuses_are_errors() {
    for (provider, prefix, annotations) in [
        (Provider::Digitalocean, DO, &[("enable-proxy-protocol", "yes")][..]),
        (Provider::Digitalocean, DO, &[("type", "regional")]),
        (Provider::Digitalocean, DO, &[("type", "REGIONAL"), ("http-ports", "80, 81")]),
        (Provider::Digitalocean, DO, &[("type", "REGIONAL"), ("protocol", "https")]),
        (Provider::Digitalocean, DO, &[("type", "REGIONAL"), ("http-ports", "80"), ("tls-ports", "80")]),
        (Provider::Hetzner, HZ, &[("health-check-interval", "15")]),
        (Provider::Hetzner, HZ, &[("health-check-interval", "15 seconds")]),
        (Provider::Hetzner, HZ, &[("node-selector", "a in b")]),
        (Provider::Azure, AZ, &[("azure-load-balancer-tcp-idle-timeout", "240")]),
        (Provider::Azure, AZ, &[("port_80_health-probe_interval", "60")]),
        (Provider::Azure, AZ, &[("azure-pls-create", "true")]),
        (Provider::Aws, AZ, &[("aws-load-balancer-proxy-protocol", "true")]),
    ] {
        let refusal = build(provider, &service(prefix, annotations), None, None).outcome.unwrap_err();
        assert_eq!(refusal.code, Code::RejectedValue, "{annotations:?}");
    }
}

#[test]
fn each_provider_has_its_way_to_an_internal_balancer() {
    let to_controller = ("aws-load-balancer-type", "nlb-ip");
    for (provider, prefix, annotations, is_internal) in [
        (Provider::Azure, AZ, &[("azure-load-balancer-internal", "true")][..], true),
        (Provider::Azure, AZ, &[("azure-load-balancer-internal", "True")], false),
        (Provider::Digitalocean, DO, &[("network", "INTERNAL")], true),
        (Provider::Hetzner, HZ, &[("disable-public-network", "true"), ("use-private-ip", "true")], true),
        (Provider::Hetzner, HZ, &[("use-private-ip", "true")], false),
        (Provider::Scaleway, AZ, &[("scw-loadbalancer-private", "true")], true),
        (Provider::Octavia, AZ, &[("openstack-internal-load-balancer", "true")], true),
        (Provider::Aws, AZ, &[("aws-load-balancer-internal", "0.0.0.0/0")], true),
        (Provider::Aws, AZ, &[("aws-load-balancer-scheme", "internal")], false),
        (Provider::Aws, AZ, &[to_controller], true),
        (Provider::Aws, AZ, &[to_controller, ("aws-load-balancer-internal", "false")], false),
        (
            Provider::Aws,
            AZ,
            &[to_controller, ("aws-load-balancer-scheme", "internet-facing"), ("aws-load-balancer-internal", "true")],
            false,
        ),
    ] {
        assert_eq!(
            built(provider, &service(prefix, annotations), None).plan.is_internal,
            is_internal,
            "{annotations:?}"
        );
        assert!(!built(provider, &service(prefix, &[]), None).plan.is_internal);
    }
}

#[test]
fn values_that_mislead_are_warnings() {
    for (provider, prefix, annotation, code, says) in [
        (Provider::Azure, AZ, ("azure-load-balancer-internal", "True"), Code::IgnoredValue, "public"),
        (
            Provider::Azure,
            AZ,
            ("port_80_health-probe_protocl", "http"),
            Code::MisspeltAnnotation,
            "port_80_health-probe_protocol?",
        ),
        (Provider::Digitalocean, DO, ("override-health-check", "false"), Code::IgnoredValue, "any value"),
        (Provider::Digitalocean, DO, ("enable-backend-keepalive", "true"), Code::NotSimulated, "keepalive"),
        (Provider::Hetzner, HZ, ("use-proxy-protocol", "true"), Code::MisspeltAnnotation, "uses-proxyprotocol?"),
        (
            Provider::Hetzner,
            "loadbalancer.hetzner.cloud/",
            ("hostname", "a"),
            Code::MisspeltAnnotation,
            "load-balancer.hetzner",
        ),
        (Provider::Hetzner, DO, ("hostname", "a"), Code::ForeignAnnotation, "digitalocean"),
        (Provider::Aws, AZ, ("aws-load-balancer-ssl-cert", "a"), Code::NotSimulated, "ssl-cert"),
    ] {
        let Built { outcome: provisioned, findings, .. } = build(provider, &service(prefix, &[annotation]), None, None);
        assert!(provisioned.is_ok());
        assert_eq!(findings.iter().map(|finding| finding.code).collect::<Vec<_>>(), [code], "{annotation:?}");
        assert!(format!("{} {}", findings[0].cause, findings[0].fix).contains(says), "{findings:?}");
    }
}

fn annotated_services() -> impl Strategy<Value = Service> {
    let names = prop::sample::select(vec![
        format!("{DO}type"),
        format!("{DO}enable-proxy-protocol"),
        format!("{DO}http-ports"),
        format!("{DO}hostname"),
        format!("{DO}healthcheck-port"),
        format!("{DO}override-health-check"),
        format!("{DO}allow-rules"),
        format!("{HZ}uses-proxyprotocol"),
        format!("{HZ}protocol"),
        format!("{HZ}health-check-retries"),
        format!("{HZ}health-check-timeout"),
        format!("{AZ}port_80_health-probe_port"),
        format!("{AZ}port_é_"),
        format!("{AZ}azure-load-balancer-health-probe-num-of-probe"),
        format!("{AZ}scw-loadbalancer-proxy-protocol-v2"),
    ]);
    let values = prop_oneof!["(true|false|REGIONAL|http|80|0|5s|\\*)", "\\PC{0,8}"];
    prop::collection::btree_map(names, values, 0..5)
        .prop_map(|annotations| Service::standing_for("web", annotations, &[80, 443]))
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_second_reconcile_changes_nothing_and_every_probe_can_run(
        web in annotated_services(),
        provider in prop::sample::select(Provider::value_variants()),
    ) {
        if let Built { outcome: Ok(first), effects, .. } = build(provider, &web, None, None) {
            let second = build(provider, &web, None, effects.resource.as_ref());
            prop_assert_eq!(second.effects, effects);
            let second = second.outcome.unwrap();
            prop_assert_eq!((&second.plan, &second.status), (&first.plan, &first.status));
            for probe in first.plan.sped_up(1000).listeners.iter().filter_map(|listener| listener.probe.as_ref()) {
                prop_assert!(probe.rise > 0 && probe.fall > 0 && !probe.interval.is_zero() && !probe.timeout.is_zero());
            }
        }
    }

    #[test]
    fn a_selector_and_its_negation_never_agree(key in "[a-c]", value in "[x-z]", labels in prop::collection::btree_map("[a-c]", "[x-z]", 0..3)) {
        let matches = |text: String| Selector::parse(&text).unwrap().matches(&labels);
        prop_assert_ne!(matches(format!("{key}={value}")), matches(format!("{key} notin ({value})")));
    }
}

#[test]
fn the_feature_that_a_finding_names_shows_that_finding() {
    for code in <Code as strum::VariantArray>::VARIANTS {
        if let Some(feature) = code.proof() {
            let text = std::fs::read_to_string(format!("{}/{feature}", env!("CARGO_MANIFEST_DIR"))).unwrap();
            let is_in_step =
                |line: &str| line.contains("lblab check reports the") && line.ends_with(&format!("\"{code}\""));
            let is_in_examples = |line: &str| line.ends_with(&format!("| the error \"{code}\" |"));
            let has_outline = text.contains("lblab check reports <");
            assert!(text.lines().any(|line| is_in_step(line) || (has_outline && is_in_examples(line))), "{code}");
        }
    }
}

#[test]
fn the_manual_explains_each_finding() {
    for code in <Code as strum::VariantArray>::VARIANTS {
        assert!(include_str!("../../docs/findings.md").contains(&format!("\n### `{code}`")), "{code}");
    }
}
