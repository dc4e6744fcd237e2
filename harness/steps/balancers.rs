//! What a balancer holds and has seen.

use anyhow::Result;

use super::{Args, Step};
use crate::agent::command;
use crate::balancer::record::Snapshot;
use crate::pki::mint::{Flaw, KeyType, mint};
use crate::probe::ProbeResult;
use crate::scenario::World;
use crate::wait::{eventually, require};

pub fn steps() -> Vec<Step> {
    vec![
        Step::new("{balancer} has {int} healthy backend(s)", async |world, args| {
            let count: usize = args.number(1)?;
            // A backend that has just started is down too, which is not what a scenario means.
            let is_decided = |snapshot: &Snapshot| {
                let mut down = snapshot
                    .plan
                    .backends
                    .iter()
                    .filter(|backend| !snapshot.healthy_backends().contains(&backend.name.as_str()));
                down.all(|backend| failing(snapshot, &backend.name).next().is_some())
            };
            look(world, args, format!("has {count} healthy backends"), |snapshot| {
                require!(
                    snapshot.healthy_backends().len() == count && is_decided(snapshot),
                    "{}",
                    snapshot.describe_health()
                )
            })
            .await
        })
        .on_balancer()
        .means(
            "A backend is healthy if it is up behind every port. The others must have failed their last probe.",
            "Then the load balancer has 2 healthy backends",
        ),
        Step::new(
            "{balancer} finds( the backend {string})( [every backend]) down with {pattern}",
            async |world, args| {
                let (name, reason) = (args.text(1), args.pattern(3)?);
                look(
                    world,
                    args,
                    format!("finds {} down with {reason}", if name.is_empty() { "every backend" } else { name }),
                    |snapshot| {
                        let meant: Vec<_> = snapshot
                            .plan
                            .backends
                            .iter()
                            .filter(|backend| name.is_empty() || backend.name == name)
                            .collect();
                        let is_so = !meant.is_empty()
                            && meant
                                .iter()
                                .all(|backend| failing(snapshot, &backend.name).any(|why| reason.is_in(why)));
                        require!(is_so, "{}", snapshot.describe_health())
                    },
                )
                .await
            },
        )
        .on_balancer()
        .means(
            "Names the reason of the last probe of one backend, or of every one.",
            r#"Then the load balancer finds every backend down with "status 404""#,
        ),
        Step::new(
            "{balancer} sends [no PROXY header|PROXY v1|PROXY v2] on its [connections|probes]",
            async |world, args| {
                look(world, args, format!("sends {} on its {}", args.text(1), args.text(2)), |snapshot| {
                    let last = match args.text(2) {
                        "probes" => snapshot.probes.last().map(|probe| probe.preamble),
                        _ => snapshot
                            .connections
                            .iter()
                            .rfind(|connection| connection.backend.is_some())
                            .map(|connection| connection.preamble),
                    };
                    let sent = last.map_or("nothing yet".to_owned(), |preamble| preamble.to_string());
                    require!(sent == args.text(1), "{sent}")
                })
                .await
            },
        )
        .on_balancer()
        .means("Looks at the newest record of that kind.", "Then the load balancer sends PROXY v1 on its connections"),
        Step::new(
            "{balancer} has ended a connection as [denied|idle|no-backend|backend-unreachable|fault]",
            async |world, args| {
                look(world, args, format!("has ended a connection as {}", args.text(1)), |snapshot| {
                    let ends: std::collections::BTreeSet<String> =
                        snapshot.connections.iter().map(|connection| connection.end.to_string()).collect();
                    require!(ends.contains(args.text(1)), "only {ends:?}")
                })
                .await
            },
        )
        .on_balancer()
        .means("Names the cause from the balancer's side.", "Then the load balancer has ended a connection as denied"),
        Step::new("{balancer} does not exist", async |world, args| {
            let name = world.balancer_name(&args.name_within(0))?;
            let gone =
                async || require!(world.snapshots().await?.iter().all(|snapshot| snapshot.name != name), "it exists");
            eventually(&format!("there is no load balancer \"{name}\""), world.timeout, gone).await
        })
        .on_cluster()
        .means("The cloud has deleted it, or never made it.", "Then the load balancer does not exist"),
        Step::new("the certificate store holds {string}", async |world, args| {
            let (id, identity) =
                (args.text(0).to_owned(), mint(Flaw::None, KeyType::Ecdsa, &["stored.example.test".to_owned()])?);
            world.stored.insert(id.clone(), identity.clone());
            if world.setting.lab.is_none() {
                return Ok(());
            }
            world.open().await?;
            world
                .cluster()?
                .lab
                .agent
                .call(command::StoreCertificate { scope: world.cluster()?.scope(), id, identity })
                .await
        })
        .means(
            "Uploads a new certificate to the cloud under that id, for a balancer that ends TLS.",
            r#"Given the certificate store holds "cert-0001""#,
        ),
    ]
}

/// The reasons for which a backend is down.
fn failing<'a>(snapshot: &'a Snapshot, backend: &'a str) -> impl Iterator<Item = &'a str> {
    let down = snapshot.health.iter().filter(move |health| health.backend == backend && !health.is_up);
    down.filter_map(|health| health.last.as_ref())
        .filter(|verdict| verdict.outcome != ProbeResult::Passed)
        .map(|verdict| verdict.reason.as_str())
}

async fn look(world: &World, args: &Args, what: String, judge: impl Fn(&Snapshot) -> Result<()>) -> Result<()> {
    let name = args.name_within(0);
    eventually(&format!("{} {what}", args.text(0)), world.timeout, async || judge(&world.snapshot(&name).await?)).await
}
