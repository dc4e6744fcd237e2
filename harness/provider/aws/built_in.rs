//! cloud-provider-aws: a Classic balancer, or an NLB for `type: nlb`. Source: its `pkg/providers/v1/aws.go`.

use super::{keeps_client, probe, proxy_attribute, version_2_if};
use crate::net::proxy_protocol::Preamble;
use crate::provider::annotations::Reader;
use crate::provider::plan::{Listener, Mode, Plan, Protocol};
use crate::provider::service::Port;
use crate::provider::settings::Version;
use crate::provider::{Code, Finding, Input, plain_proxy};

pub fn plan(input: &Input<'_>, read: &mut Reader<'_>) -> Result<Plan, Finding> {
    if input.service.client_affinity {
        let cause = "sessionAffinity is ClientIP, and the built-in controller refuses that";
        return Err(Finding::error(Code::RejectedValue, cause, "remove it"));
    }
    let is_nlb = read.text("type") == Some("nlb");
    let (on_connections, on_probes) = if is_nlb { network(input, read)? } else { classic(input, read)? };
    for name in ["nlb-target-type", "proxy-protocol-per-target-group", "healthcheck-success-codes"] {
        if read.text(name) != Some("instance") {
            read.misleads(name, "but the built-in controller does not read it", use_the_other(read));
        }
    }
    let listener = |port: &Port| {
        let by_number = |value: &str| value.parse().ok().map(|number| input.service.on_node(number));
        let probe = probe::of(port.on_node(), on_probes, by_number, input, read)?;
        Ok(Listener { probe: Some(probe), ..plain_proxy::listener(port, Mode::Tcp(on_connections), on_probes, read)? })
    };
    let plan = input.plan(input.service.ports.iter().map(listener).collect::<Result<_, Finding>>()?)?;
    let is_internal = read.given("internal").is_some_and(|value| value != "false");
    if read.text("scheme") == Some(if is_internal { "internet-facing" } else { "internal" }) {
        let fix = format!("set {}: \"{}\"", read.key("internal"), !is_internal);
        read.misleads("scheme", "but the built-in controller does not read it", fix);
    }
    Ok(Plan { is_internal, fails_open: is_nlb, keeps_client_address: is_nlb && keeps_client(read, true), ..plan })
}

/// What precedes a connection, and a probe.
fn classic(input: &Input<'_>, read: &Reader<'_>) -> Result<(Preamble, Preamble), Finding> {
    plain_proxy::ensure_only(&[Protocol::Tcp], input.service)?;
    let is_on = read.given("proxy-protocol").is_some() && read.one_of("proxy-protocol", &["*"])?.is_some();
    Ok((if is_on { Preamble::V1 } else { Preamble::Omit }, Preamble::Omit))
}

fn network(input: &Input<'_>, read: &mut Reader<'_>) -> Result<(Preamble, Preamble), Finding> {
    let first = input.service.ports.first().map(|port| port.protocol).filter(|one| *one != Protocol::Sctp);
    // It takes TCP or UDP, and no mix of them.
    plain_proxy::ensure_only(&[first.unwrap_or_default()], input.service)?;
    let is_on = !input.is_before(READS_ATTRIBUTES) && proxy_attribute(read, "target-group-attributes")? == Some(true);
    if !is_on {
        let effect = "but the built-in controller never reads it for an NLB, so no header is sent";
        read.misleads("proxy-protocol", effect, use_the_other(read));
    }
    Ok((version_2_if(is_on), version_2_if(is_on)))
}

fn use_the_other(read: &Reader<'_>) -> String {
    format!(
        "give the Service to the AWS Load Balancer Controller, with {}: external and {}",
        read.key("type"),
        read.key("nlb-target-type")
    )
}

const READS_ATTRIBUTES: Version = Version(1, 34, 0);
