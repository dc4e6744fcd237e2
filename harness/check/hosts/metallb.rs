//! Whether MetalLB gives a Service an address, and whether any node announces it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::Value;

use super::address::{EXCLUDED, is_ready, serves};
use crate::check::ingress::Container;
use crate::check::located::Located;
use crate::check::rules::{BalancedService, CheckContext};
use crate::objects::selector::selects;
use crate::objects::{Gap, Labels, Manifest, Service};
use crate::provider::settings::Version;
use crate::provider::{Code, Finding};
use crate::support::json::{is_placeholder, items, pairs, strings};

/// `written` is the Service as the input has it.
pub fn judge<'a>(
    front: &BalancedService<'a>,
    written: Option<&'a Service>,
    context: &CheckContext<'a, '_>,
) -> Option<Located> {
    let all = |kind: &'static str| context.indexes().flat_map(move |index| index.all(kind));
    let service = &front.service;
    let annotation = |name: &str| {
        ["metallb.io/", "metallb.universe.tf/"].iter().find_map(|prefix| service.annotation(&format!("{prefix}{name}")))
    };
    let named = annotation("ip-allocated-from-pool").or(annotation("address-pool"));
    all("IPAddressPool").next().filter(|_| !named.is_some_and(is_placeholder))?;
    let has_fixed_address = annotation("loadBalancerIPs").is_some() || service.spec.load_balancer_ip.is_some();
    let is_candidate = |pool: &&Manifest| {
        named.map_or(has_fixed_address || pool.object["spec"]["autoAssign"] != false, |name| pool.name() == name)
    };
    let pools: Vec<&Manifest> = all("IPAddressPool").filter(is_candidate).collect();
    // The official chart makes neither pools nor advertisements.
    let may_add =
        |gap: &Gap| gap.subject.hides_objects() && gap.name.contains("metallb") && !gap.clues.is_chart("metallb");
    let is_sure = !context.gaps.iter().any(may_add);
    let Some(pool) = pools.first() else {
        let cause = named.map_or("no MetalLB pool assigns addresses automatically".to_owned(), |name| {
            format!("MetalLB has no pool {name}")
        });
        let finding = Finding::error(
            Code::NotAnnounced,
            format!("{cause}, so the Service {} gets no address", service.name()),
            "name a pool that exists",
        );
        return Some(Located::about(finding.sure_if(is_sure), service));
    };
    let covers_one = |advertisement: &&Manifest| pools.iter().any(|pool| covers(advertisement, pool));
    let advertisements: Vec<&Manifest> =
        all("L2Advertisement").chain(all("BGPAdvertisement")).filter(covers_one).collect();
    if let Some(bare) = pools.iter().find(|pool| advertisements.iter().all(|one| !covers(one, pool))) {
        let cause =
            format!("no advertisement covers the pool {}, so no node answers for an address from it", bare.name());
        let finding =
            Finding::error(Code::NotAnnounced, cause, "add an L2Advertisement or a BGPAdvertisement for the pool");
        return Some(
            Located::about(finding.sure_if(is_sure && advertisements.is_empty()), bare).related_to([&***service]),
        );
    }
    let (why, fix) = without_a_node(&advertisements, front, written, context)?;
    let cause = format!("no node announces the address of the Service {}: {why}", service.name());
    Some(
        Located::about(Finding::error(Code::NotAnnounced, cause, fix), advertisements.first().unwrap_or(pool))
            .related_to([&***service]),
    )
}

fn covers(advertisement: &Manifest, pool: &Manifest) -> bool {
    let (names, selectors) =
        (&advertisement.object["spec"]["ipAddressPools"], &advertisement.object["spec"]["ipAddressPoolSelectors"]);
    (names[0].is_null() && selectors[0].is_null())
        || strings(names).any(|name| name == pool.name() || is_placeholder(name))
        || items(selectors).any(|selector| may_select(selector, &pool.labels()))
}

fn without_a_node<'a>(
    advertisements: &[&Manifest],
    front: &BalancedService<'a>,
    written: Option<&'a Service>,
    context: &CheckContext<'a, '_>,
) -> Option<(&'static str, &'static str)> {
    const APART: (&str, &str) = (
        "with externalTrafficPolicy: Local, only a node with a pod of the ingress may announce it, and the \
         advertisement selects no such node",
        "run the ingress on a node that the advertisement selects, or set externalTrafficPolicy: Cluster",
    );
    let selectors = || advertisements.iter().map(|one| &one.object["spec"]["nodeSelectors"]);
    let mut nodes = context.observed.nodes.clone();
    if nodes.is_empty() {
        let wanted = front.behind.first()?.workload?.pod().spec.node_selector.as_ref()?;
        let conflicts = |selector: &Value| {
            pairs(&selector["matchLabels"]).any(|(key, value)| wanted.get(key).is_some_and(|own| own != value))
        };
        let is_apart = selectors().all(|list| !list[0].is_null() && items(list).all(conflicts));
        return (front.balanced.is_local() && is_apart).then_some(APART);
    }
    nodes.retain(|node| {
        is_ready(node)
            && selectors().any(|list| list[0].is_null() || items(list).any(|one| may_select(one, &node.labels())))
    });
    if nodes.is_empty() {
        return Some(("the advertisement selects no node that is ready", "correct the advertisement's nodeSelectors"));
    }
    nodes.retain(|node| node.label(EXCLUDED).is_none() || ignores_exclusion(context));
    if nodes.is_empty() {
        return Some((
            "each node that the advertisement selects has the label node.kubernetes.io/exclude-from-external-load-balancers",
            "remove that label, or give the speakers --ignore-exclude-lb",
        ));
    }
    let running = written.filter(|service| context.observed.is_running(service));
    (front.balanced.is_local() && !nodes.iter().any(|node| serves(node, front, running, context))).then_some(APART)
}

/// Speakers honour the label from 0.14 on, unless a flag says otherwise.
fn ignores_exclusion(context: &CheckContext<'_, '_>) -> bool {
    let speakers = context.index.workloads().filter(|one| one.is_metallb_speaker());
    let mut containers = speakers.flat_map(|one| Container::all_of(one, context.index));
    containers.any(|one| {
        one.is_on("ignore-exclude-lb")
            || (one.image().contains("speaker") && one.version().is_some_and(|own| own < Version(0, 14, 0)))
    })
}

fn may_select(selector: &Value, labels: &Labels) -> bool {
    LabelSelector::deserialize(selector).ok().and_then(|selector| selects(&selector, labels)) != Some(false)
}
