//! What `check` knows of MetalLB. A lab runs the real one, and uses none of this.
//!
//! It draws packets for the Service's address to a node, and leaves the rest to kube-proxy.

use super::annotations::Reader;
use super::cloud::Cloud;
use super::plan::{Access, Listener, Mode, Packets, Plan, Target};
use super::service::Port;
use super::vocabulary::Vocabulary;
use super::{Address, Code, Effects, Finding, Input, Provisioned, Status, families, plain_proxy};
use crate::net::addresses::Family;

/// Of the annotations from before v0.14.9, which it still reads.
pub const OLD_PREFIX: &str = "metallb.universe.tf/";

pub(super) static CLOUD: Cloud = Cloud {
    vocabulary: Vocabulary {
        prefix: "metallb.io/",
        markers: &[""],
        simulated: "",
        harmless: "address-pool loadBalancerIPs allow-shared-ip ip-allocated-from-pool",
        not_simulated: "",
        borrowed: &[],
        mistaken: &[],
    },
    build,
    newest: None,
    proxy_switch: "put a proxy in front, since a pass-through balancer sends no PROXY header",
    hairpin_cure: "",
    http_probe: plain_proxy::http_probe,
};

fn build(input: &Input<'_>, read: &mut Reader<'_>, _: &mut Effects) -> Result<Provisioned, Finding> {
    let mode = Mode::Packets(Packets { reset_when_idle: false, hairpin: true, client_affinity: false });
    let listener = |port: &Port| Listener {
        protocol: port.protocol,
        ..Listener::tcp(port.number, mode.clone(), Target::Floating(port.number), None)
    };
    let plan = input.plan(input.service.ports.iter().map(listener).collect())?;
    if let Some((both, family)) = families::has_both(input.service).zip(families::left_out(&plan.access.allow)) {
        let cause = format!(
            "{both}, and no source range is {family}. Only kube-proxy enforces the ranges, and it treats each IP \
             family separately, so every {family} client gets in"
        );
        read.add(Finding::warning(Code::IgnoredValue, cause, format!("add an {family} range")));
    }
    let families = input.service.families;
    let addresses = families.all().iter().map(|family| if *family == Family::V4 { Address::V4 } else { Address::V6 });
    // No balancer stands in front, that could filter.
    let plan = Plan { families, access: Access::default(), ..plan };
    Ok(Provisioned::new(plan, Status::Addresses(addresses.collect(), None)))
}
