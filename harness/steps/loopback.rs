//! Backends on loopback. With one of these, a scenario runs its topology's balancer there, and needs no Docker.

use std::net::Ipv6Addr;

use anyhow::{Context, ensure};

use super::{Needs, Step};
use crate::scenario::backend::Backend;

pub fn steps() -> Vec<Step> {
    vec![
        Step::new("a backend {label} on loopback( running [nginx|HAProxy])( that [expects PROXY])", async |world, args| {
            let start = match args.text(1) {
                "nginx" => Backend::nginx,
                "HAProxy" => Backend::haproxy,
                _ => Backend::ours,
            };
            world.loopback.backends.push(start(args.text(0), world.loopback.address, args.has(2))?);
            if world.is_deployed() { world.deploy().await } else { Ok(()) }
        })
        .needs(Needs::Loopback)
        .running(&["nginx", "HAProxy"])
        .means(
            "Starts an echo server that stands where a node would, and takes traffic and probes on one port. The name in a URL leads straight to it.",
            r#"Given a backend "a" on loopback running nginx that expects PROXY"#,
        ),
        Step::new("loopback is IPv6", async |world, _| {
            ensure!(world.loopback.backends.is_empty(), "this comes before the first backend");
            world.loopback.address = Ipv6Addr::LOCALHOST.into();
            Ok(())
        })
        .needs(Needs::Loopback)
        .means("The client, the balancer and the backends use ::1.", "Given loopback is IPv6"),
        Step::new("HAProxy stands in for the load balancer, sending [v1|v2|v2 with a checksum and a unique id]", async |world, args| {
            let options = match args.text(0) {
                "v1" => "send-proxy",
                "v2" => "send-proxy-v2",
                _ => "send-proxy-v2 proxy-v2-options crc32c,unique-id",
            };
            let backend = world.loopback.backends.first().context("the scenario has no backend yet")?;
            world.loopback.sender = Some(Backend::haproxy_sender(world.loopback.address, backend.address, options)?);
            Ok(())
        })
        .needs(Needs::Loopback)
        .running(&["HAProxy"])
        .means("Requests go through real HAProxy to the first backend.", "Given HAProxy stands in for the load balancer, sending v2"),
    ]
}
