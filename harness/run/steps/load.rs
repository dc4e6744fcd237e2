//! Many requests: a sample sent once, and steady traffic during other steps.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::Step;
use super::client_address::{Owners, is_seen_as_itself};
use super::requests::fails_with;
use super::typed::choice;
use super::words::{BalancerWords, Pattern};
use crate::cloud::agent::command::Vantage;
use crate::cloud::balancer::record::{BackendHealth, Snapshot};
use crate::net::addresses::Family;
use crate::net::client::{Exchange, FailureKind};
use crate::run::scenario::traffic::Steady;
use crate::run::scenario::traffic_report::{Path, Way};
use crate::run::scenario::{Client, World, requests, settle};
use crate::support::wait::{at_once, eventually, hopeless, require, with_more};

pub fn steps() -> Vec<Step> {
    vec![
        Step::preparation("{client} sends {int} requests to {url}( over [IPv4|IPv6])( [one at a time])", send_sample)
            .on_balancer()
            .linted(|_, (_, count, ..): (Client, usize, String, Option<Family>, bool)| ensure_sample_size(count))
            .means(
                "Sends them once, each on a new connection, up to 50 at a time. They time out after 8 s.",
                r#"When an outside client sends 30 requests to "http://shop/""#,
            ),
        Step::assertion(
            "[all|some|none] of the requests [succeed|are seen with the client's own address]",
            have_quality,
        )
        .on_balancer()
        .means(
            "Some means at least one and not all. Success is a status below 400. For none to be seen so, each \
             answer must say whom the application saw.",
            "Then all of the requests succeed",
        ),
        Step::assertion("[all|some|none] of the requests fail with {failure}", fail)
            .on_balancer()
            .means("Counts that kind of failure in the sample.", "Then some of the requests fail with a timeout"),
        Step::assertion("[all|some|none] of the requests are answered with {pattern}", are_answered)
            .on_balancer()
            .means(
                "Counts the bodies that have it. For none, each request must have been answered.",
                r#"Then some of the requests are answered with "backend: a""#,
            ),
        Step::preparation("{client} starts steady traffic to {url}( over [IPv4|IPv6])", start_steady)
            .on_balancer()
            .means(
                "Opens ten connections a second until the scenario ends, for ten minutes at most. Counting starts \
             after twenty successes in a row.",
                r#"Given an outside client starts steady traffic to "http://shop/""#,
            ),
        Step::assertion("some steady requests fail with {pattern}", some_steady_fail).on_balancer().means(
            "Waits for such a failure since counting started. Its text is a `{failure}`, or `status 400`.",
            r#"Then some steady requests fail with "status 400""#,
        ),
        Step::assertion("a steady request failed while {balancer} held every backend healthy", failed_unnoticed)
            .on_balancer()
            .means(
                "Sets the failures' times beside the balancer's record of health: it had not noticed yet.",
                "Then a steady request failed while the load balancer held every backend healthy",
            ),
        Step::assertion("the steady traffic recovers", recovers).on_balancer().means(
            "Waits for twenty new successes in a row, and starts counting anew.",
            "Then the steady traffic recovers",
        ),
        Step::assertion("no steady request has failed", none_has_failed).on_balancer().means(
            "Waits for twenty more, then checks all since counting started.",
            "Then no steady request has failed",
        ),
    ]
}

choice!(Share { All = "all", Some = "some", None = "none" });
choice!(Quality { Succeed = "succeed", SeenAsItself = "are seen with the client's own address" });

async fn send_sample(
    world: &mut World,
    (client, count, url, family, one_at_a_time): (Client, usize, String, Option<Family>, bool),
) -> Result<()> {
    ensure_sample_size(count)?;
    let sending = requests::sending(world, client, &url).await?.over(family).patient();
    requests::send_sample(world, sending, count, if one_at_a_time { 1 } else { 50 }).await
}

fn ensure_sample_size(count: usize) -> Result<()> {
    require!((1..=1000).contains(&count), "a sample has 1 to 1000 requests")
}

async fn have_quality(world: &mut World, (wanted, quality): (Share, Quality)) -> Result<()> {
    match quality {
        Quality::Succeed => share(world, wanted, |exchange| Some(exchange.is_success())),
        Quality::SeenAsItself => {
            let owners = Owners::on(&world.ground).await?;
            let seen: BTreeSet<String> =
                world.traffic.sample.iter().filter_map(|one| owners.describe_seen(one)).collect();
            share(world, wanted, is_seen_as_itself)
                .map_err(|error| with_more(error, seen.into_iter().map(|seen| format!("seen as {seen}"))))
        }
    }
}

async fn fail(world: &mut World, (wanted, kind): (Share, FailureKind)) -> Result<()> {
    share(world, wanted, |exchange| Some(fails_with(exchange, kind)))
}

async fn are_answered(world: &mut World, (wanted, body): (Share, Pattern)) -> Result<()> {
    share(world, wanted, |exchange| Some(body.is_in(&exchange.result.as_ref().ok()?.body)))
}

/// `counts` gives `None` for a request that does not show either way.
fn share(world: &World, wanted: Share, counts: impl Fn(&Exchange) -> Option<bool>) -> Result<()> {
    let sample = &world.traffic.sample;
    ensure!(!sample.is_empty(), "no step has sent a sample yet");
    let [yes, unknown] = [Some(true), None].map(|verdict| sample.iter().filter(|one| counts(one) == verdict).count());
    let is_so = match wanted {
        Share::All => yes == sample.len(),
        Share::Some => yes > 0 && yes < sample.len(),
        Share::None => yes == 0 && unknown == 0,
    };
    let unread = if unknown > 0 { format!(" and {unknown} that do not show it") } else { String::new() };
    at_once(&format!("{wanted} of them"), require!(is_so, "{yes} of {}{unread}, among {}", sample.len(), tally(sample)))
}

async fn start_steady(world: &mut World, (client, url, family): (Client, String, Option<Family>)) -> Result<()> {
    let sending = requests::sending(world, client, &url).await?.over(family).patient();
    requests::start_steady(world, sending).await?;
    recovers(world, ()).await
}

async fn some_steady_fail(world: &mut World, wanted: Pattern) -> Result<()> {
    let look = async || {
        let results = steady(world)?;
        require!(results.iter().any(|one| !one.is_success() && wanted.is_in(&one.to_string())), "{}", tally(&results))
    };
    eventually(&format!("some steady requests fail with {wanted}"), world.timeout, look).await
}

async fn failed_unnoticed(world: &mut World, balancer: BalancerWords) -> Result<()> {
    let (results, snapshot) = (steady(world)?, world.ground.snapshot(balancer.name()).await?);
    let was_up = |health: &BackendHealth, at_ms: u64| {
        let mut changes = snapshot.changes.iter().filter(|change| change.at_ms <= at_ms);
        changes.rfind(|change| health.is_subject_of(change)).is_some_and(|change| change.is_up)
    };
    let was_unnoticed = |failed: &Exchange| {
        !snapshot.health.is_empty() && snapshot.health.iter().all(|health| was_up(health, failed.started_ms))
    };
    let is_so = results.iter().filter(|exchange| !exchange.is_success()).any(was_unnoticed);
    at_once("a failure while every backend was up", require!(is_so, "none among {}", tally(&results)))
}

async fn recovers(world: &mut World, (): ()) -> Result<()> {
    settle::caught_up(world).await?;
    let before = started(world)?.begun();
    let look = async || {
        let all = running(world)?;
        let results = all.get(before..).unwrap_or_default();
        ensure!(
            results.iter().rev().take_while(|exchange| exchange.is_success()).count() >= IN_A_ROW,
            "{}",
            tally(results)
        );
        Ok(before + results.len())
    };
    let judged = eventually("twenty steady requests in a row succeed", world.timeout, look).await?;
    started(world)?.results.lock().unwrap().drain(..judged);
    Ok(())
}

async fn none_has_failed(world: &mut World, (): ()) -> Result<()> {
    settle::caught_up(world).await?;
    let enough = started(world)?.begun() + IN_A_ROW;
    let look = async || {
        let results = running(world)?;
        if let Some(first) = results.iter().find(|exchange| !exchange.is_success()) {
            let fate = fate_of(first, &world.ground.snapshots().await.unwrap_or_default());
            return Err(hopeless(
                tally(&results) + &fate.map(|fate| format!("\nthe first failure {fate}")).unwrap_or_default(),
            ));
        }
        require!(results.len() >= enough, "only {} so far", tally(&results))
    };
    eventually("no steady request fails", world.change_timeout, look).await
}

/// Where a balancer sent the request, and how long it took to find that backend down. `None` if none has its record.
fn fate_of(failed: &Exchange, snapshots: &[Snapshot]) -> Option<String> {
    let Way::Through { balancer, backend, end } = Path::of(&Vantage::Outside, failed, snapshots).way else {
        return None;
    };
    let Some(backend) = backend else { return Some(format!("was ended by \"{balancer}\" as {end}")) };
    let changes = &snapshots.iter().find(|snapshot| snapshot.name == balancer)?.changes;
    let next = changes.iter().find(|change| change.backend == backend && change.at_ms > failed.started_ms);
    let noticed = next.filter(|change| !change.is_up).map(|change| {
        let delay = Duration::from_millis(change.at_ms - failed.started_ms);
        format!(", which it found down only {delay:.1?} later; a pod must go on serving until the probes have noticed")
    });
    Some(format!("was sent by \"{balancer}\" to {backend}{}", noticed.unwrap_or_default()))
}

fn started(world: &World) -> Result<&Steady> {
    world.traffic.steady.as_ref().ok_or_else(|| hopeless("no step has started steady traffic"))
}

fn steady(world: &World) -> Result<Vec<Exchange>> {
    Ok(started(world)?.results.lock().unwrap().clone())
}

fn running(world: &World) -> Result<Vec<Exchange>> {
    ensure!(!started(world)?.has_stopped(), hopeless("the steady traffic has stopped"));
    steady(world)
}

fn tally(exchanges: &[Exchange]) -> String {
    let mut counts = BTreeMap::<String, usize>::new();
    for exchange in exchanges {
        let seen_as = exchange.echoed("client").map(|client| format!(" as {client}")).unwrap_or_default();
        let outcome = exchange
            .result
            .as_ref()
            .map_or_else(ToString::to_string, |response| format!("status {}{seen_as}", response.status));
        *counts.entry(outcome).or_default() += 1;
    }
    counts.iter().map(|(outcome, count)| format!("{count} × {outcome}")).collect::<Vec<_>>().join(", ")
}

const IN_A_ROW: usize = 20;
