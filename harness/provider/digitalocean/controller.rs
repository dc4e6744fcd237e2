//! What DigitalOcean's controller asks its API for. Source: its `do/loadbalancers.go`.

use super::resource::{Firewall, HealthCheck, Kind, LoadBalancer, Network, Protocol, Stack, StickySessions};
use super::{
    DISOWN_ANNOTATION, HAS_DEFAULT_TYPE, HAS_NETWORK, HAS_OVERRIDE, HAS_STACK, ID_ANNOTATION, LOOKS_AT_NODES,
    NETWORK_BY_DEFAULT, PLAIN_DEFAULT_PROBES, PROBES_KUBE_PROXY, WRITES_TYPE_BACK, advice, forwarding,
};
use crate::net::addresses::Families;
use crate::provider::annotations::Reader;
use crate::provider::environment::DEFAULT_TYPE;
use crate::provider::service::Port;
use crate::provider::{
    Address, Code, Effects, Finding, Input, Provisioned, Resource, Severity, Status, plain_proxy, plan,
};

pub fn sync(input: &Input<'_>, read: &mut Reader<'_>, effects: &mut Effects) -> Result<Provisioned, Finding> {
    let live = match input.previous {
        Some(Resource::Digitalocean(live)) => Some(live),
        _ => None,
    };
    effects.resource = live.cloned().map(Resource::Digitalocean);
    if read.go_bool(DISOWN_ANNOTATION)? == Some(true) {
        effects.is_left_alone = true;
        let cause =
            format!("{DISOWN_ANNOTATION} is set, so the controller leaves the balancer and the status as they are");
        return Err(Finding::warning(
            Code::IgnoredValue,
            cause,
            "remove the annotation, so that the controller applies your edits",
        )
        .about(DISOWN_ANNOTATION));
    }
    let mut wanted = request(input, kind(input, read)?, read, effects)?;
    if let Some(live) = live {
        write_back(live, input, read, effects);
        // An edit of the type is overwritten, and the request is then made again.
        if !input.is_before(WRITES_TYPE_BACK) {
            wanted = request(input, live.kind, read, effects)?;
        }
        forwarding::certificate(input, read)?;
    }
    let balancer = wanted.accepted(live, input).map_err(|invalid| match invalid.field {
        "enable_proxy_protocol" => advice::proxy_unsupported(read).into_error(),
        _ => read.refused(&invalid, SOURCES),
    })?;
    write_back(&balancer, input, read, effects);
    let plan = effects.resource.insert(Resource::Digitalocean(balancer.clone())).plan(input);
    advice::give(&balancer, &plan, input, read);
    let status = match (read.given("hostname"), balancer.network_stack) {
        (Some(name), _) => Status::hostname(&name.to_lowercase(), read.key("hostname"))?,
        (None, Stack::Ipv4) => Status::one_address(None),
        (None, Stack::Dualstack) => Status::Addresses(vec![Address::V4, Address::V6], None),
    };
    Ok(Provisioned { plan, status, if_new: advice::if_new(&balancer, input, read) })
}

/// The annotation that makes the probe one of a nodePort. `None` for a controller whose probe always is.
pub(super) fn probe_override(input: &Input<'_>) -> Option<&'static str> {
    let name = if input.is_before(HAS_OVERRIDE) { "revert-to-old-health-check" } else { "override-health-check" };
    (!input.is_before(PROBES_KUBE_PROXY)).then_some(name)
}

fn write_back(balancer: &LoadBalancer, input: &Input<'_>, read: &Reader<'_>, effects: &mut Effects) {
    effects.write_back = vec![(ID_ANNOTATION.to_owned(), None)];
    if !input.is_before(WRITES_TYPE_BACK) {
        effects.write_back.push((read.key("type"), Some(balancer.kind.to_string())));
    }
}

fn kind(input: &Input<'_>, read: &Reader<'_>) -> Result<Kind, Finding> {
    if input.is_before(PROBES_KUBE_PROXY) {
        return Ok(Kind::Regional);
    }
    let own_default = input.settings.controller_env.get(DEFAULT_TYPE).filter(|_| !input.is_before(HAS_DEFAULT_TYPE));
    let default = if input.is_before(NETWORK_BY_DEFAULT) { Kind::Regional } else { Kind::RegionalNetwork };
    Ok(read.variant("type")?.or(own_default.and_then(|name| name.parse().ok())).unwrap_or(default))
}

fn request(input: &Input<'_>, kind: Kind, read: &Reader<'_>, effects: &mut Effects) -> Result<LoadBalancer, Finding> {
    let network = if input.is_before(HAS_NETWORK) { None } else { read.variant("network")? }.unwrap_or_default();
    if input.nodes.is_empty() && !input.is_before(LOOKS_AT_NODES) {
        return Err(Finding::error(Code::RejectedValue, "no ready nodes available for load balancer", "add a node"));
    }
    let network_stack = stack(input, kind, network, read, effects)?;
    plain_proxy::ensure_only(&[plan::Protocol::Tcp, plan::Protocol::Udp], input.service)?;
    let is_on = |name: &str| Ok::<_, Finding>(read.go_bool(name)?.unwrap_or(false));
    let (size, size_unit) = size(read)?;
    let whole_seconds = |value: &str| value.parse().ok().filter(|_| !value.starts_with('+'));
    Ok(LoadBalancer {
        name: read.literal("name").map(str::to_owned),
        kind,
        network,
        network_stack,
        size,
        size_unit,
        algorithm: read
            .text("algorithm")
            .filter(|name| *name == "least_connections")
            .unwrap_or("round_robin")
            .to_owned(),
        forwarding_rules: match kind {
            Kind::Regional => forwarding::proxying(input, read)?,
            Kind::RegionalNetwork => forwarding::passing_through(input),
        },
        health_check: health_check(input, read)?,
        sticky_sessions: sticky_sessions(read)?,
        redirect_http_to_https: is_on("redirect-http-to-https")?,
        enable_proxy_protocol: is_on("enable-proxy-protocol")?,
        enable_backend_keepalive: is_on("enable-backend-keepalive")?,
        disable_lets_encrypt_dns_records: is_on("disable-lets-encrypt-dns-records")?,
        http_idle_timeout_seconds: read.parsed(
            "http-idle-timeout-seconds",
            "a whole number from 30 to 600",
            whole_seconds,
        )?,
        firewall: firewall(input, read)?,
        nodes: input.node_names(),
    })
}

/// The nodes are taken to have a public IPv4 address.
fn stack(
    input: &Input<'_>,
    kind: Kind,
    network: Network,
    read: &Reader<'_>,
    effects: &mut Effects,
) -> Result<Stack, Finding> {
    if input.is_before(HAS_STACK) {
        return Ok(Stack::Ipv4);
    }
    let nodes_have_ipv6 = input.nodes.iter().all(|node| node.backend.ipv6.is_some());
    let obstacle = match (network, kind) {
        (Network::Internal, _) => "on an internal balancer",
        (_, Kind::RegionalNetwork) if input.is_before(LOOKS_AT_NODES) => "on the REGIONAL_NETWORK type",
        (_, Kind::RegionalNetwork) if !nodes_have_ipv6 => {
            "on the REGIONAL_NETWORK type, which needs an IPv6 address on every node"
        }
        _ => return Ok(read.variant("network-stack")?.unwrap_or(Stack::Dualstack)),
    };
    if read.variant("network-stack")? != Some(Stack::Dualstack) {
        return Ok(Stack::Ipv4);
    }
    let is_about_nodes = network == Network::External && !input.is_before(LOOKS_AT_NODES);
    // A Service of both families shows that the nodes have both.
    if is_about_nodes && input.service.families == Families::Both {
        return Ok(Stack::Dualstack);
    }
    let refusal = read.refusal("network-stack", format!("is DUALSTACK {obstacle}"), "use IPV4");
    if !input.is_before(LOOKS_AT_NODES) {
        effects.warnings.push(("LoadBalancerConfigError", refusal.cause.clone()));
    }
    Err(Finding { severity: if is_about_nodes { Severity::Warning } else { refusal.severity }, ..refusal })
}

fn health_check(input: &Input<'_>, read: &Reader<'_>) -> Result<HealthCheck, Finding> {
    let check = HealthCheck {
        protocol: Protocol::Http,
        port: input.service.node_health().number(),
        path: "/healthz".to_owned(),
        check_interval_seconds: read.integer("healthcheck-check-interval-seconds")?.unwrap_or(3),
        response_timeout_seconds: read.integer("healthcheck-response-timeout-seconds")?.unwrap_or(5),
        unhealthy_threshold: read.integer("healthcheck-unhealthy-threshold")?.unwrap_or(3),
        healthy_threshold: read.integer("healthcheck-healthy-threshold")?.unwrap_or(5),
        proxy_protocol: (!input.is_before(PLAIN_DEFAULT_PROBES)).then_some(false),
    };
    if probe_override(input).is_some_and(|name| read.text(name).is_none()) {
        return Ok(check);
    }
    let path = read.text("healthcheck-path").unwrap_or_default().to_owned();
    let protocol = match read.text("healthcheck-protocol").unwrap_or_default() {
        "" if path.is_empty() => Protocol::Tcp,
        "" | "http" => Protocol::Http,
        "tcp" => Protocol::Tcp,
        "https" => Protocol::Https,
        _ => return Err(read.bad_value("healthcheck-protocol", "tcp or http or https")),
    };
    Ok(HealthCheck { protocol, port: probed_port(input, read)?.node_port, path, proxy_protocol: None, ..check })
}

fn probed_port<'a>(input: &Input<'a>, read: &Reader<'_>) -> Result<&'a Port, Finding> {
    let port = match forwarding::ports(read, "healthcheck-port")?[..] {
        [] => {
            let cause = "the probe needs a TCP port of the Service, and there is none";
            return input.service.tcp_ports().next().ok_or(Finding::error(Code::RejectedValue, cause, "add one"));
        }
        [number] => input.service.ports.iter().find(|port| i64::from(port.number) == number),
        _ => None,
    };
    port.filter(|port| port.protocol == plan::Protocol::Tcp)
        .ok_or_else(|| read.bad_value("healthcheck-port", "one TCP port of the Service"))
}

fn size(read: &Reader<'_>) -> Result<(Option<String>, i64), Finding> {
    let slug = read.literal("size-slug").map(|_| read.one_of("size-slug", &["lb-small", "lb-medium", "lb-large"]));
    let unit = read.literal("size-unit").map(|_| read.number("size-unit", 0..=100));
    match (slug.transpose()?.flatten(), unit.transpose()?.flatten().unwrap_or(0)) {
        (Some(_), 1..) => Err(read.refusal("size-slug", "is set together with size-unit", "keep size-unit")),
        (slug, unit) => Ok((slug.map(str::to_owned), unit.into())),
    }
}

fn sticky_sessions(read: &Reader<'_>) -> Result<StickySessions, Finding> {
    if read.text("sticky-sessions-type") != Some("cookies") {
        return Ok(StickySessions { kind: "none".to_owned(), ..StickySessions::default() });
    }
    match (read.given("sticky-sessions-cookie-name"), read.integer("sticky-sessions-cookie-ttl")?) {
        (Some(name), Some(cookie_ttl_seconds)) => {
            Ok(StickySessions { kind: "cookies".to_owned(), cookie_name: name.to_owned(), cookie_ttl_seconds })
        }
        _ => Err(read.refusal("sticky-sessions-type", "is `cookies` without a cookie name and TTL", "set both")),
    }
}

fn firewall(input: &Input<'_>, read: &Reader<'_>) -> Result<Firewall, Finding> {
    let rules =
        |name: &str| read.given(name).into_iter().flat_map(|list| list.split(',')).map(|rule| rule.trim().to_owned());
    let ranges = input.source_ranges()?;
    let allow = match ranges.is_empty() || input.is_before(HAS_OVERRIDE) {
        true => rules("allow-rules").collect(),
        false => ranges.iter().map(|range| format!("cidr:{}", range.trunc())).collect(),
    };
    Ok(Firewall { allow, deny: rules("deny-rules").collect() })
}

/// The annotation behind each of the API's fields.
const SOURCES: &[(&str, &str)] = &[
    ("type", "type"),
    ("name", "name"),
    ("http_idle_timeout_seconds", "http-idle-timeout-seconds"),
    ("target_protocol", "protocol"),
    ("certificate_id", "certificate-id"),
    ("check_interval_seconds", "healthcheck-check-interval-seconds"),
    ("response_timeout_seconds", "healthcheck-response-timeout-seconds"),
    ("unhealthy_threshold", "healthcheck-unhealthy-threshold"),
    ("healthy_threshold", "healthcheck-healthy-threshold"),
    ("firewall.allow", "allow-rules"),
    ("firewall.deny", "deny-rules"),
];
