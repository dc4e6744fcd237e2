//! Many requests: a sample sent once, and steady traffic during other steps.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt};

use super::requests::{fails_with, is_seen_as_itself};
use super::{Args, Step};
use crate::client::Exchange;
use crate::scenario::World;
use crate::wait::{eventually, require};

pub fn steps() -> Vec<Step> {
    vec![
        Step::new("{client} sends {int} requests to {url}( [one at a time])", async |world, args| {
            let count: usize = args.number(1)?;
            ensure!((1..=1000).contains(&count), "a sample has 1 to 1000 requests");
            let sending = world.sending(&super::typed::Word::parse(args.text(0))?, args.text(2)).await?.patient();
            let requests = futures::stream::iter(0..count).map(|_| sending.send());
            world.traffic.sample = requests.buffered(if args.has(3) { 1 } else { 50 }).try_collect().await?;
            Ok(())
        })
        .on_balancer()
        .means("Sends them once, each on a new connection, up to 50 at a time. They time out after 8 s.", r#"When an outside client sends 30 requests to "http://shop/""#),
        Step::new("[all|some|none] of the requests [succeed|are seen with the client's own address]", async |world, args| {
            share(world, args, if args.text(1) == "succeed" { Exchange::is_success } else { is_seen_as_itself })
        })
        .on_balancer()
        .means("Some means at least one and not all. Success is a status below 400.", "Then all of the requests succeed"),
        Step::new("[all|some|none] of the requests fail with {failure}", async |world, args| {
            let kind = args.text(1).parse()?;
            share(world, args, |exchange| fails_with(exchange, kind))
        })
        .on_balancer()
        .means("Counts that kind of failure in the sample.", "Then some of the requests fail with a timeout"),
        Step::new("[all|some|none] of the requests are answered with {pattern}", async |world, args| {
            let wanted = args.pattern(1)?;
            share(world, args, |exchange| exchange.result.as_ref().is_ok_and(|response| wanted.is_in(&response.body)))
        })
        .on_balancer()
        .means("Counts the bodies that have it.", r#"Then some of the requests are answered with "backend: a""#),
        Step::new("{client} starts steady traffic to {url}", async |world, args| {
            world.traffic.steady = Some(world.sending(&super::typed::Word::parse(args.text(0))?, args.text(1)).await?.patient().steadily());
            recovers(world).await
        })
        .on_balancer()
        .means(
            "Opens ten connections a second until the scenario ends, for ten minutes at most. Counting starts after twenty successes in a row.",
            r#"Given an outside client starts steady traffic to "http://shop/""#,
        ),
        Step::new("some steady requests fail with {pattern}", async |world, args| {
            let wanted = args.pattern(0)?;
            let look = async || {
                let results = steady(world)?;
                require!(results.iter().any(|exchange| !exchange.is_success() && wanted.is_in(&exchange.to_string())), "{}", tally(&results))
            };
            eventually(&format!("some steady requests fail with {wanted}"), world.timeout, look).await
        })
        .on_balancer()
        .means("Waits for such a failure since counting started. Its text is a `{failure}`, or `status 400`.", r#"Then some steady requests fail with "status 400""#),
        Step::new("a steady request failed while {balancer} held every backend healthy", failed_unnoticed)
            .on_balancer()
            .means(
                "Sets the failures' times beside the balancer's record of health: it had not noticed yet.",
                "Then a steady request failed while the load balancer held every backend healthy",
            ),
        Step::new("the steady traffic recovers", async |world, _| recovers(world).await)
            .on_balancer()
            .means("Waits for twenty new successes in a row, and starts counting anew.", "Then the steady traffic recovers"),
        Step::new("no steady request has failed", async |world, _| {
            let enough = steady(world)?.len() + IN_A_ROW;
            let more = async || steady(world).and_then(|results| if results.len() >= enough { Ok(results) } else { anyhow::bail!("{}", tally(&results)) });
            let results = eventually("twenty more steady requests", world.timeout.max(std::time::Duration::from_secs(30)), more).await?;
            require!(results.iter().all(Exchange::is_success), "expected: no steady request fails\nlast seen: {}", tally(&results))
        })
        .on_balancer()
        .means("Waits for twenty more, then checks all since counting started.", "Then no steady request has failed"),
    ]
}

fn share(world: &World, args: &Args, counts: impl Fn(&Exchange) -> bool) -> Result<()> {
    let sample = &world.traffic.sample;
    ensure!(!sample.is_empty(), "no step has sent a sample yet");
    let count = sample.iter().filter(|exchange| counts(exchange)).count();
    let found = if count == 0 {
        "none"
    } else if count == sample.len() {
        "all"
    } else {
        "some"
    };
    require!(
        found == args.text(0),
        "expected: {} of them\nlast seen: {count} of {}, among {}",
        args.text(0),
        sample.len(),
        tally(sample)
    )
}

async fn failed_unnoticed(world: &mut World, args: &Args) -> Result<()> {
    let (results, snapshot) = (steady(world)?, world.snapshot(&args.name_within(0)).await?);
    let was_unnoticed = |failed: &Exchange| {
        snapshot.health.iter().all(|health| {
            let mut changes = snapshot.changes.iter().filter(|change| change.at_ms <= failed.started_ms);
            let last = changes.rfind(|change| change.backend == health.backend && change.ports.contains(&health.port));
            last.is_some_and(|change| change.is_up)
        })
    };
    let is_so = results.iter().filter(|exchange| !exchange.is_success()).any(was_unnoticed);
    require!(is_so, "expected: a failure while every backend was up\nlast seen: none among {}", tally(&results))
}

async fn recovers(world: &World) -> Result<()> {
    let before = steady(world)?.len();
    let look = async || {
        let results = &steady(world)?[before..];
        ensure!(
            results.iter().rev().take_while(|exchange| exchange.is_success()).count() >= IN_A_ROW,
            "{}",
            tally(results)
        );
        Ok(before + results.len())
    };
    let judged = eventually("twenty steady requests in a row succeed", world.timeout, look).await?;
    world.traffic.steady.iter().for_each(|steady| drop(steady.results.lock().unwrap().drain(..judged)));
    Ok(())
}

fn steady(world: &World) -> Result<Vec<Exchange>> {
    Ok(world.traffic.steady.as_ref().context("no step has started steady traffic")?.results.lock().unwrap().clone())
}

fn tally(exchanges: &[Exchange]) -> String {
    let mut counts = BTreeMap::<String, usize>::new();
    for exchange in exchanges {
        let seen_as = exchange.echoed("client").map(|client| format!(" as {client}")).unwrap_or_default();
        *counts
            .entry(
                exchange
                    .result
                    .as_ref()
                    .map_or_else(ToString::to_string, |response| format!("status {}{seen_as}", response.status)),
            )
            .or_default() += 1;
    }
    counts.iter().map(|(outcome, count)| format!("{count} × {outcome}")).collect::<Vec<_>>().join(", ")
}

const IN_A_ROW: usize = 20;
