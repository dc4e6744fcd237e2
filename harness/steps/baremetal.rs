//! The VIPs of a baremetal topology, and the HTTP-01 proxy between them.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::{Args, Step};
use crate::input::yaml;
use crate::provider::baremetal::{Redirect, validate};
use crate::scenario::World;
use crate::scenario::baremetal::Vips;
use crate::wait::{eventually, require};

pub fn steps() -> Vec<Step> {
    vec![
        Step::new("the HTTP-01 proxy is installed as [DNAT and masquerade|DNAT alone|a reverse proxy]( on port {int})", install).on_cluster().means(
            "Loads the rules on every API node through a systemd unit, or reloads them. The reverse proxy's port is 8888 unless given.",
            "When the HTTP-01 proxy is installed as DNAT and masquerade",
        ),
        Step::new("the HTTP-01 proxy is removed", async |world, _| {
            let (lab, vips) = (world.cluster()?.lab.clone(), vips_mut(world)?);
            vips.remove_redirect(&lab).await?;
            vips.redirect = None;
            vips.run_daemons(&lab).await
        })
        .on_cluster()
        .means("Stops the unit, and deletes it.", "When the HTTP-01 proxy is removed"),
        Step::new("every API node has the proxy's rules {int} time(s)", count_rules).on_cluster().means(
            "Counts the DNAT rule, and each of the two accepts, in the node's kernel.",
            "Then every API node has the proxy's rules 1 time",
        ),
        Step::new("the [API|ingress] VIP is held by the node {string}", async |world, args| {
            let (lab, vips) = (&world.cluster()?.lab, vips(world)?);
            let vip = if args.text(0) == "API" { vips.addresses.api } else { vips.addresses.ingress };
            let look = async || vips.holders(lab, vip).await.and_then(|holders| require!(holders == [args.text(1)], "it is held by {holders:?}"));
            eventually(&format!("the {} VIP is held by {} alone", args.text(0), args.text(1)), world.timeout, look).await
        })
        .on_cluster()
        .means("Looks at the nodes' addresses.", r#"Then the API VIP is held by the node "control-plane""#),
        Step::new("keepalived for the API VIP is [stopped|started] on the node {string}", async |world, args| {
            let (lab, vips, node) = (world.cluster()?.lab.clone(), vips_mut(world)?, args.text(1).to_owned());
            ensure!(vips.nodes.api_nodes.contains(&node), "the API nodes are {}", vips.nodes.api_nodes.join(", "));
            vips.retired.retain(|retired| *retired != node);
            vips.retired.extend((args.text(0) == "stopped").then_some(node));
            vips.run_daemons(&lab).await
        })
        .on_cluster()
        .means("Stopping it on the holder makes the VIP fail over.", r#"When keepalived for the API VIP is stopped on the node "control-plane""#),
        Step::new("this Infrastructure object:", async |world, args| Ok(yaml::parse(args.document()?).map(|object| world.infrastructure = Some(object))?))
            .with_doc_string()
            .linted(|args, _| Ok(yaml::parse::<serde_json::Value>(args.document()?).map(drop)?))
            .means(
                "OpenShift's description of the platform. Without this step it is that of the topology.",
                "Given this Infrastructure object:\n  \"\"\"\n  status: {platformStatus: {type: AWS}}\n  \"\"\"",
            ),
        Step::new("the HTTP-01 proxy would be [Ready|Degraded]( with {pattern})", async |world, args| {
            let state = validate(&infrastructure(world)?).map_or_else(|why| format!("Degraded: {why}"), |()| "Ready".to_owned());
            let is_so = state.starts_with(args.text(0)) && (!args.has(1) || args.pattern(1)?.is_in(&state));
            require!(is_so, "expected: {} {}\nlast seen: {state}", args.text(0), args.text(1))
        })
        .means("Runs the operator's platform validation, which installing does too.", r#"Then the HTTP-01 proxy would be Degraded with "only BareMetal""#),
    ]
}

async fn install(world: &mut World, args: &Args) -> Result<()> {
    validate(&infrastructure(world)?).context("the HTTP-01 proxy is Degraded")?;
    let redirect = match args.text(0) {
        "a reverse proxy" => Redirect::ReverseProxy { port: if args.has(1) { args.number(1)? } else { 8888 } },
        _ if args.has(1) => anyhow::bail!("only the reverse proxy has a port"),
        "DNAT alone" => Redirect::DnatWithoutMasquerade,
        _ => Redirect::Dnat,
    };
    ensure!(!matches!(redirect, Redirect::ReverseProxy { port: ..1024 }), "the port is from 1024 to 65535");
    let lab = world.cluster()?.lab.clone();
    vips_mut(world)?.install_redirect(&lab, redirect).await
}

async fn count_rules(world: &mut World, args: &Args) -> Result<()> {
    let (lab, vips, times) = (&world.cluster()?.lab, vips(world)?, args.number::<usize>(0)?);
    for node in &vips.nodes.api_nodes {
        let dnats = lab
            .on_node(node, &["nft", "list", "ruleset", "inet"])
            .await?
            .matches(&format!("ip daddr {} tcp dport 80 dnat", vips.addresses.api))
            .count();
        let accepts = lab.on_node(node, &["iptables", "-w", "-S", "FORWARD"]).await?.matches(&vips.table()).count();
        ensure!(
            (dnats, accepts) == (times, 2 * times),
            "expected: the rules {times} times\nlast seen: {node} has {dnats} DNAT rules and {accepts} accepts"
        );
    }
    Ok(())
}

fn infrastructure(world: &World) -> Result<serde_json::Value> {
    let of_the_lab = || {
        let vips = vips(world)?.addresses;
        Ok(
            json!({"status": {"platformStatus": {"type": "BareMetal", "baremetal": {"apiServerInternalIPs": [vips.api], "ingressIPs": [vips.ingress]}}}}),
        )
    };
    world.infrastructure.clone().map_or_else(of_the_lab, Ok)
}

fn vips(world: &World) -> Result<&Vips> {
    world.cluster()?.vips.as_ref().context(NOT_BAREMETAL)
}

fn vips_mut(world: &mut World) -> Result<&mut Vips> {
    world.cluster_mut()?.vips.as_mut().context(NOT_BAREMETAL)
}

const NOT_BAREMETAL: &str = "the topology is not baremetal";
