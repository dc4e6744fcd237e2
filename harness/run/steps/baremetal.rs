//! The VIPs of a baremetal topology, and the HTTP-01 proxy between them.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::Step;
use super::typed::{DocString, Polarity, choice};
use super::words::Pattern;
use crate::cloud::agent::command;
use crate::lab::topology::Library;
use crate::provider::baremetal::{Redirect, VipPair, validate};
use crate::provider::keepalived::longest_reaction;
use crate::run::scenario::baremetal::{Vips, remove_redirect, table};
use crate::run::scenario::{World, settle};
use crate::support::wait::{QUIET, at_once, eventually, require, throughout};
use crate::support::yaml;

pub fn steps() -> Vec<Step> {
    vec![
        Step::change(
            "the HTTP-01 proxy is installed as [DNAT and masquerade|DNAT alone|a reverse proxy]( on port {int})( [for IPv6 too])",
            install,
        )
        .on_cluster()
        .means(
            "Loads the rules on every API node through a systemd unit, or reloads them. The reverse proxy's \
             port is 8888 unless given. The operator's rules are for IPv4 alone.",
            "When the HTTP-01 proxy is installed as DNAT and masquerade",
        ),
        Step::change("the HTTP-01 proxy is removed", remove)
            .on_cluster()
            .means("Stops and deletes the proxy's systemd unit on every API node.", "When the HTTP-01 proxy is removed"),
        Step::assertion("every API node has the proxy's rules {int} time(s)", count_rules).on_cluster().means(
            "Counts the proxy's DNAT rule and its two accept rules in each node's kernel.",
            "Then every API node has the proxy's rules 1 time",
        ),
        Step::assertion("the [API|ingress] VIP [is|is not] held by the node {string}", is_held_by)
            .on_cluster()
            .means("A VIP is a virtual address that keepalived moves between nodes. The step looks at the nodes' addresses. \
                 `is held by` also means that no other node has the VIP.", r#"Then the API VIP is held by the node "control-plane""#),
        Step::assertion("the [API|ingress] VIP is held by {int} node(s)", is_held_by_so_many).on_cluster().means(
            "A VIP on more than one node is a split brain. The count must stay until keepalived could have \
                 noticed the last change.",
            "Then the ingress VIP is held by 2 nodes",
        ),
        Step::change("keepalived for the [API|ingress] VIP is [stopped|started] on the node {string}", keepalived)
            .on_cluster()
            .means(
                "Stopping keepalived on the node that holds the VIP makes the VIP fail over.",
                r#"When keepalived for the API VIP is stopped on the node "control-plane""#,
            ),
        Step::preparation("this Infrastructure object:", set_infrastructure)
            .with_doc_string()
            .linted(read_infrastructure)
            .means(
                "The Infrastructure object is OpenShift's description of the platform. Without this step, lblab \
                 makes one from the topology.",
                "Given this Infrastructure object:\n  \"\"\"\n  status: {platformStatus: {type: AWS}}\n  \"\"\"",
            ),
        Step::assertion("the HTTP-01 proxy would be [Ready|Degraded]( with {pattern})", would_be).means(
            "Runs the platform validation of the proxy's operator. Installing the proxy runs that validation \
                 too.",
            r#"Then the HTTP-01 proxy would be Degraded with "only BareMetal""#,
        ),
    ]
}

choice!(Design { Dnat = "DNAT and masquerade", DnatAlone = "DNAT alone", ReverseProxy = "a reverse proxy" });
choice!(Vip { Api = "API", Ingress = "ingress" });
choice!(DaemonChange { Stopped = "stopped", Started = "started" });
choice!(OperatorState { Ready = "Ready", Degraded = "Degraded" });

#[derive(Default)]
struct Infrastructure(Option<Value>);

async fn install(world: &mut World, (design, port, has_ipv6): (Design, Option<u16>, bool)) -> Result<()> {
    validate(&infrastructure(world)?).context("the HTTP-01 proxy is Degraded")?;
    let redirect = match (design, port) {
        (Design::ReverseProxy, Some(..1024)) => bail!("the port is from 1024 to 65535"),
        (Design::ReverseProxy, port) => Redirect::ReverseProxy { port: port.unwrap_or(8888) },
        (_, Some(_)) => bail!("only the reverse proxy has a port"),
        (Design::DnatAlone, None) => Redirect::DnatWithoutMasquerade,
        (Design::Dnat, None) => Redirect::Dnat,
    };
    let cluster = world.ground.cluster_mut()?;
    let (lab, vips) = (cluster.lab().clone(), cluster.vips.as_mut().context(NOT_BAREMETAL)?);
    let pairs: Vec<VipPair> = vips.addresses.pairs().filter(|pair| has_ipv6 || pair.api.is_ipv4()).collect();
    ensure!(!has_ipv6 || pairs.iter().any(|pair| pair.api.is_ipv6()), "the VIPs have no IPv6; see cluster.ipFamily");
    vips.install_redirect(&lab, &mut cluster.tenant.ledger, redirect, pairs).await
}

async fn remove(world: &mut World, (): ()) -> Result<()> {
    let cluster = world.ground.cluster_mut()?;
    let (lab, vips) = (cluster.lab().clone(), cluster.vips.as_mut().context(NOT_BAREMETAL)?);
    remove_redirect(&lab, &mut cluster.tenant.ledger).await?;
    vips.redirect = None;
    vips.run_daemons(&lab).await
}

async fn count_rules(world: &mut World, times: usize) -> Result<()> {
    let (cluster, vips) = (world.ground.cluster()?, vips(world)?);
    let (api, table) = (vips.addresses.api[0], table(cluster.tenant.namespace()));
    let (dnat, iptables) =
        (format!("daddr {api} tcp dport 80 dnat"), if api.is_ipv4() { "iptables" } else { "ip6tables" });
    let look = async || {
        ensure!(!vips.nodes.api_nodes.is_empty(), "there is no API node");
        for node in &vips.nodes.api_nodes {
            let dnats =
                cluster.lab().nodes.exec(node, &["nft", "list", "ruleset", "inet"]).await?.matches(&dnat).count();
            let accepts =
                cluster.lab().nodes.exec(node, &[iptables, "-w", "-S", "FORWARD"]).await?.matches(&table).count();
            ensure!((dnats, accepts) == (times, 2 * times), "{node} has {dnats} DNAT rules and {accepts} accepts");
        }
        Ok(())
    };
    eventually(&format!("every API node has the rules {times} times"), world.timeout, look).await
}

async fn is_held_by(world: &mut World, (vip, polarity, node): (Vip, Polarity, String)) -> Result<()> {
    world.ground.cluster()?.lab().nodes.container(&node)?;
    if polarity.is_negative() {
        return observe_holders(world, vip, &format!("no node, or another than {node}"), |all| !all.contains(&node))
            .await;
    }
    observe_holders(world, vip, &format!("{node} alone"), |holders| holders == [node.as_str()]).await
}

async fn is_held_by_so_many(world: &mut World, (vip, count): (Vip, usize)) -> Result<()> {
    observe_holders(world, vip, &format!("{count} nodes"), |holders| holders.len() == count).await
}

async fn observe_holders(world: &World, vip: Vip, by_whom: &str, is_so: impl Fn(&[String]) -> bool) -> Result<()> {
    let (lab, vips) = (&world.ground.cluster()?.lab(), vips(world)?);
    let look = async || {
        for address in if vip == Vip::Api { &vips.addresses.api } else { &vips.addresses.ingress } {
            let holders = vips.holders(lab, *address).await?;
            ensure!(is_so(&holders), "it is held by {holders:?}");
        }
        Ok(())
    };
    // While keepalived starts, a backup may hold it for a moment.
    let what = format!("the {vip} VIP is held by {by_whom}");
    // What was so before the last change stays so until keepalived has noticed.
    let checks = if vip == Vip::Api { &vips.nodes.api_vip.checks } else { &vips.nodes.ingress_vip.checks };
    let noticed = Duration::from_millis(settle::caught_up(world).await?) + longest_reaction(checks);
    let lasts = async || {
        let now = Duration::from_millis(lab.agent.call(command::Clock {}).await?);
        throughout(&what, noticed.saturating_sub(now).max(QUIET), &look).await
    };
    eventually(&what, world.timeout, lasts).await
}

async fn keepalived(world: &mut World, (vip, change, node): (Vip, DaemonChange, String)) -> Result<()> {
    let (lab, vips) = (world.ground.cluster()?.lab().clone(), vips_mut(world)?);
    let (nodes, stopped) = match vip {
        Vip::Api => (&vips.nodes.api_nodes, &mut vips.stopped_for_api),
        Vip::Ingress => (&vips.nodes.ingress_nodes, &mut vips.stopped_for_ingress),
    };
    ensure!(nodes.contains(&node), "the {vip} nodes are {}", nodes.join(", "));
    stopped.retain(|other| *other != node);
    if change == DaemonChange::Stopped {
        stopped.push(node);
    }
    vips.run_daemons(&lab).await
}

async fn set_infrastructure(world: &mut World, written: DocString) -> Result<()> {
    world.state::<Infrastructure>().0 = Some(read_infrastructure(&world.library, written)?);
    Ok(())
}

fn read_infrastructure(_: &Library, DocString(text): DocString) -> Result<Value> {
    Ok(yaml::parse(&text)?)
}

async fn would_be(world: &mut World, (wanted, reason): (OperatorState, Option<Pattern>)) -> Result<()> {
    let (state, seen) = match validate(&infrastructure(world)?) {
        Ok(()) => (OperatorState::Ready, "Ready".to_owned()),
        Err(why) => (OperatorState::Degraded, format!("Degraded: {why}")),
    };
    let what = reason.as_ref().map_or(wanted.to_string(), |reason| format!("{wanted} with {reason}"));
    let is_so = state == wanted && reason.is_none_or(|reason| reason.is_in(&seen));
    at_once(&what, require!(is_so, "{seen}"))
}

fn infrastructure(world: &World) -> Result<Value> {
    let of_the_lab = || {
        let vips = &vips(world)?.addresses;
        let baremetal = json!({"apiServerInternalIPs": vips.api, "ingressIPs": vips.ingress});
        Ok(json!({"status": {"platformStatus": {"type": "BareMetal", "baremetal": baremetal}}}))
    };
    world.existing_state::<Infrastructure>().and_then(|given| given.0.clone()).map_or_else(of_the_lab, Ok)
}

fn vips(world: &World) -> Result<&Vips> {
    world.ground.cluster()?.vips.as_ref().context(NOT_BAREMETAL)
}

fn vips_mut(world: &mut World) -> Result<&mut Vips> {
    world.ground.cluster_mut()?.vips.as_mut().context(NOT_BAREMETAL)
}

const NOT_BAREMETAL: &str = "the topology is not baremetal";
