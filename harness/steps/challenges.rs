//! ACME challenges: where they stand, and which way their requests went.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Args, Step};
use crate::input::json::text;
use crate::provider::plan::Mode;
use crate::scenario::World;
use crate::scenario::traffic_report::{ACME_SERVER, INSIDE, kind_of_client};
use crate::wait::{eventually, require, throughout};

pub fn steps() -> Vec<Step> {
    vec![
        Step::new("the Challenge for {name} is stuck with {pattern}", stuck).on_cluster().means(
            "Waits for that reason, sees the Challenge stay pending for 12 s, which is longer than a passing self check takes, and then finds the reason again.",
            r#"Then the Challenge for "shop" is stuck with "EOF""#,
        ),
        Step::new("{client} requests the challenge URL of {name}", async |world, args| {
            let challenge = eventually("there is a Challenge", world.timeout, async || find(world, args.text(1)).await).await?;
            let url = format!("http://{}{PREFIX}{}", text(&challenge["spec"]["dnsName"]), text(&challenge["spec"]["token"]));
            world.sending(&super::typed::Word::parse(args.text(0))?, &url).await.map(|sending| world.set_request(sending))
        })
        .on_cluster()
        .means("Makes the request that the self check makes.", r#"When an outside client requests the challenge URL of "shop""#),
        Step::new("[the self check|the ACME server's validation] went through {balancer}", async |world, args| {
            let client = if args.text(0) == "the self check" { INSIDE } else { ACME_SERVER };
            let seen = challenge_requests(world, &args.name_within(1), client).await?;
            require!(seen > 0, "expected: {} went through the load balancer\nlast seen: it has no record of one", args.text(0))
        })
        .on_cluster()
        .means("The balancer has a record of a challenge request from that side.", "Then the self check went through the load balancer"),
        Step::new("{balancer} never saw the self check", async |world, args| {
            let seen = challenge_requests(world, &args.name_within(0), INSIDE).await?;
            require!(seen == 0, "expected: the load balancer never saw the self check\nlast seen: it has {seen} records of it")
        })
        .on_cluster()
        .means("It has no record of a challenge request from inside the cluster.", "Then the load balancer never saw the self check"),
        Step::new("certbot on the machine {label} asks for {name} on port {int}", async |world, args| {
            let cluster = world.cluster_mut()?;
            let (container, host) = (cluster.new_container(&format!("certbot{}", fastrand::u16(..))), cluster.variables.host(args.text(1)));
            world.certbot = Some(cluster.lab.run_certbot(container, cluster.container(args.text(0)), &host, args.number(2)?).await?);
            Ok(())
        })
        .on_cluster()
        .means("Runs real certbot, standalone, against Pebble.", r#"When certbot on the machine "web" asks for "shop" on port 80"#),
        Step::new("certbot [succeeds|fails] with {pattern}", async |world, args| {
            let (succeeded, said) = world.certbot.as_ref().context("no step has run certbot")?;
            let is_so = *succeeded == (args.text(0) == "succeeds") && args.pattern(1)?.is_in(said);
            require!(is_so, "expected: certbot {} with {}\nlast seen: {said}", args.text(0), args.text(1))
        })
        .on_cluster()
        .means("Checks its exit status and its output.", r#"Then certbot succeeds with "Successfully received certificate""#),
    ]
}

async fn stuck(world: &mut World, args: &Args) -> Result<()> {
    let (name, reason) = (args.text(0), args.pattern(1)?);
    let is_pending = async |with_reason: bool| {
        let status = &find(world, name).await?["status"];
        let (state, why) = (text(&status["state"]), text(&status["reason"]));
        require!(state == "pending" && (!with_reason || reason.is_in(why)), "it is {state}: {why}")
    };
    let what = format!("the Challenge for \"{name}\" is stuck with {reason}");
    eventually(&what, world.timeout, async || is_pending(true).await).await?;
    // In between, a busy cert-manager may report that it made its solver twice and has cleaned up.
    throughout(&what, Duration::from_secs(12), async || is_pending(false).await).await?;
    eventually(&what, world.timeout, async || is_pending(true).await).await
}

async fn find(world: &World, name: &str) -> Result<Value> {
    let cluster = world.cluster()?;
    let host = cluster.variables.host(name);
    let mut challenges = Vec::new();
    for namespace in cluster.namespaces() {
        challenges.extend(cluster.lab.kubernetes.list("Challenge", &namespace, "").await?);
    }
    // After a renewal, the first issuance's may still be on its way out.
    let current = challenges.into_iter().filter(|challenge| {
        challenge["spec"]["dnsName"] == *host && challenge["metadata"]["deletionTimestamp"].is_null()
    });
    current
        .max_by_key(|challenge| text(&challenge["metadata"]["creationTimestamp"]).to_owned())
        .with_context(|| format!("there is no Challenge for {host}"))
}

async fn challenge_requests(world: &World, balancer: &str, client: &str) -> Result<usize> {
    let snapshot = world.snapshot(balancer).await?;
    let reads_requests = snapshot
        .plan
        .listeners
        .iter()
        .any(|listener| listener.port == 80 && !matches!(listener.mode, Mode::Packets(_)));
    ensure!(reads_requests, "this load balancer does not proxy port 80, so it cannot tell which requests it saw");
    let from_there = snapshot.connections.iter().filter(|connection| kind_of_client(connection.client.ip()) == client);
    Ok(from_there.filter(|connection| connection.request_line.contains(PREFIX)).count())
}

const PREFIX: &str = "/.well-known/acme-challenge/";
