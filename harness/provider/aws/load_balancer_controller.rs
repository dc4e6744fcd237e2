//! The AWS Load Balancer Controller: an NLB to the nodes or to the pods, with PROXY v2 on probes too. Source: its
//! `pkg/service/model_build_target_group.go` and `model_build_load_balancer.go`.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{keeps_client, probe, proxy_attribute, version_2_if};
use crate::provider::annotations::Reader;
use crate::provider::plan::{Listener, Mode, Plan, Protocol, Target};
use crate::provider::service::Port;
use crate::provider::settings::AwsController;
use crate::provider::{Code, Finding, Input, plain_proxy};

pub fn plan(input: &Input<'_>, read: &mut Reader<'_>) -> Result<Plan, Finding> {
    plain_proxy::ensure_only(&[Protocol::Tcp, Protocol::Udp], input.service)?;
    let target_type = read.text("nlb-target-type").filter(|kind| ["ip", "instance"].contains(kind));
    let has_class =
        input.service.has_aws_class || input.settings.aws_controller == Some(AwsController::LoadBalancerController);
    if read.text("type") == Some("external") && target_type.is_none() && !has_class {
        let cause =
            "with no target type, no controller takes the Service unless a webhook gives it AWS's loadBalancerClass";
        let fix = format!("set {} to ip or instance", read.key("nlb-target-type"));
        read.note("type", Finding::warning(Code::IgnoredValue, cause, fix));
    }
    if read.text("healthcheck-protocol").is_some_and(|protocol| protocol.eq_ignore_ascii_case("ssl")) {
        return Err(read.bad_value("healthcheck-protocol", "tcp or http or https"));
    }
    let to_pods = target_type == Some("ip") || read.text("type") == Some("nlb-ip");
    let listeners = input.service.ports.iter().map(|port| listener(port, to_pods, input, read));
    let targets = Input { nodes: if to_pods { input.pods } else { input.nodes }, ..*input };
    Ok(Plan {
        is_internal: is_internal(read)?,
        fails_open: true,
        keeps_client_address: keeps_client(read, !to_pods),
        ..targets.plan(listeners.collect::<Result<_, _>>()?)?
    })
}

/// The scheme overrides the older annotation. With neither, the controller makes an internal balancer.
fn is_internal(read: &Reader<'_>) -> Result<bool, Finding> {
    match read.one_of("scheme", &["internal", "internet-facing"])? {
        Some(scheme) => Ok(scheme == "internal"),
        None => Ok(read.go_bool("internal")?.unwrap_or(true)),
    }
}

fn listener(port: &Port, to_pods: bool, input: &Input<'_>, read: &Reader<'_>) -> Result<Listener, Finding> {
    let preamble = version_2_if(sends_proxy(port.number, read)?);
    let target = match to_pods {
        true => on_pod(port),
        false => plain_proxy::listener(port, Mode::Tcp(preamble), preamble, read)?.target,
    };
    let look_up = |value: &str| match (value.parse::<u16>(), to_pods) {
        (Ok(number), true) => Some(Target::PodPort(number)),
        (Ok(number), false) => Some(input.service.on_node(number)),
        (Err(_), true) => probe::by_name(value, input).map(on_pod),
        (Err(_), false) => probe::by_name(value, input).map(Port::on_node),
    };
    let probe = probe::of(target, preamble, look_up, input, read)?;
    Ok(Listener { protocol: port.protocol, ..Listener::tcp(port.number, Mode::Tcp(preamble), target, Some(probe)) })
}

/// Each way of saying it overrides those after it.
fn sends_proxy(port: u16, read: &Reader<'_>) -> Result<bool, Finding> {
    let has_port = |list: &str| {
        let numbers =
            list.split(',').map(str::trim).filter(|item| !item.is_empty()).map(|item| item.parse::<i64>().ok());
        Some(numbers.collect::<Option<Vec<_>>>()?.contains(&port.into()))
    };
    let ways = [
        read.one_of("proxy-protocol", &["*"])?.map(|_| true),
        read.parsed("proxy-protocol-per-target-group", "port numbers between commas", has_port)?,
        proxy_attribute(read, &format!("target-group-attributes.{port}"))?,
        proxy_attribute(read, "target-group-attributes")?,
    ];
    Ok(ways.into_iter().flatten().next().unwrap_or(false))
}

fn on_pod(port: &Port) -> Target {
    let number = match port.target {
        IntOrString::Int(number) => u16::try_from(number).unwrap_or_default(),
        IntOrString::String(_) => 0,
    };
    Target::Pod { service_port: port.number, number }
}
