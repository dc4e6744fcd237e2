//! Backends on loopback. With one of these, a scenario runs its topology's balancer there, and needs no Docker.

use std::net::Ipv6Addr;

use anyhow::{Context, Result, ensure};

use super::typed::choice;
use super::{Needs, Step};
use crate::run::scenario::World;
use crate::run::scenario::backend::Backend;

pub fn steps() -> Vec<Step> {
    vec![
        Step::change("a backend {label} on loopback( running [nginx|HAProxy])( that [expects PROXY])", start_backend)
            .needs(Needs::Loopback)
            .running(&["nginx", "HAProxy"])
            .means(
                "Starts an echo server on this machine, in the place of a node, so the scenario needs no cluster. \
                 The server takes traffic and probes on one port. A URL with the backend's name leads straight to \
                 the backend.",
                r#"Given a backend "a" on loopback running nginx that expects PROXY"#,
            ),
        Step::change("loopback is IPv6", use_ipv6)
            .needs(Needs::Loopback)
            .means("The client, the balancer and the backends use ::1.", "Given loopback is IPv6"),
        Step::change(
            "HAProxy stands in for the load balancer, sending [v1|v2|v2 with a checksum and a unique id]",
            start_haproxy,
        )
        .needs(Needs::Loopback)
        .running(&["HAProxy"])
        .means(
            "Requests go through real HAProxy to the first backend.",
            "Given HAProxy stands in for the load balancer, sending v2",
        ),
    ]
}

choice!(Server { Nginx = "nginx", Haproxy = "HAProxy" });
choice!(Header { V1 = "v1", V2 = "v2", V2WithTlvs = "v2 with a checksum and a unique id" });

async fn start_backend(world: &mut World, (name, server, expects_proxy): (String, Option<Server>, bool)) -> Result<()> {
    let start = match server {
        Some(Server::Nginx) => Backend::nginx,
        Some(Server::Haproxy) => Backend::haproxy,
        None => Backend::ours,
    };
    let loopback = world.ground.loopback_mut()?;
    ensure!(loopback.backend(&name).is_err(), "there is a backend \"{name}\" already");
    loopback.backends.push(start(&name, loopback.address, expects_proxy)?);
    world.redeploy().await
}

async fn use_ipv6(world: &mut World, (): ()) -> Result<()> {
    let loopback = world.ground.loopback_mut()?;
    ensure!(loopback.backends.is_empty(), "this comes before the first backend");
    loopback.address = Ipv6Addr::LOCALHOST.into();
    Ok(())
}

async fn start_haproxy(world: &mut World, header: Header) -> Result<()> {
    let options = match header {
        Header::V1 => "send-proxy",
        Header::V2 => "send-proxy-v2",
        Header::V2WithTlvs => "send-proxy-v2 proxy-v2-options crc32c,unique-id",
    };
    let loopback = world.ground.loopback_mut()?;
    let backend = loopback.backends.first().context("the scenario has no backend yet")?;
    loopback.sender = Some(Backend::haproxy_sender(loopback.address, backend.address, options)?);
    world.redeploy().await
}
