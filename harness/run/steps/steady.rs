//! Steady traffic during other steps. Each step speaks of all the streams that the scenario has started.

use anyhow::{Result, bail, ensure};

use super::load::tally;
use super::words::{BalancerWords, Pattern};
use super::{Step, Subject};
use crate::cloud::balancer::record::BackendHealth;
use crate::net::addresses::Family;
use crate::run::scenario::losses::{self, Losses};
use crate::run::scenario::real_client::Outcome;
use crate::run::scenario::steady::{IN_A_ROW, Stream, places_once_settled, running, started};
use crate::run::scenario::{Client, World, requests, settle};
use crate::support::wait::{at_once, eventually, require};

pub fn steps() -> Vec<Step> {
    vec![
        Step::preparation("{client} starts steady traffic to {url}( over [IPv4|IPv6])", start).starting(Subject::SteadyTraffic).on_balancer().means(
            "Opens ten connections a second until the scenario ends, for ten minutes at most. Counting starts after \
             twenty successes in a row, whose answer is then the usual one. A second stream runs beside the first.",
            r#"Given an outside client starts steady traffic to "http://shop/""#,
        ),
        Step::assertion("some steady requests fail with {pattern}", some_fail).about(Subject::SteadyTraffic).on_balancer().means(
            "Waits for such a failure since counting started. Its text is a `{failure}`, `status 400`, `a refused \
             certificate` or `a redirect to the other host`.",
            r#"Then some steady requests fail with "status 400""#,
        ),
        Step::assertion("a steady request failed while {balancer} held every backend healthy", failed_unnoticed).about(Subject::SteadyTraffic)
            .on_balancer()
            .means(
                "Sets the failures' times beside the balancer's record of health: it had not noticed yet.",
                "Then a steady request failed while the load balancer held every backend healthy",
            ),
        Step::assertion("the steady traffic recovers", recovers).about(Subject::SteadyTraffic).on_balancer().means(
            "Waits until the last change has acted, then for twenty new successes in a row in each stream, and starts \
             counting anew.",
            "Then the steady traffic recovers",
        ),
        Step::assertion("no steady request has failed", none_has_failed).about(Subject::SteadyTraffic).cumulative().on_balancer().means(
            "Waits until the last change has acted, and then for twenty more requests of each stream. It checks all \
             since counting started.",
            "Then no steady request has failed",
        ),
    ]
}

async fn start(world: &mut World, (client, url, family): (Client, String, Option<Family>)) -> Result<()> {
    let sending = requests::sending(world, client.clone(), &url).await?.over(family).patient().following_redirects();
    settle::for_certificates(world).await?;
    let has_usual = world.traffic.real_client.borrow().usual(&client, &sending.request.url).is_some();
    world.history.watch_pods(&world.ground).await;
    requests::start_steady(world, sending).await?;
    let world = &*world;
    let look = async || {
        let stream = running(world).await?.last().expect("one was just started");
        let outcomes = stream.counted();
        let last = outcomes.last().filter(|last| last.is_success || (!has_usual && last.answer.may_be_usual()));
        let streak = |last: &&Outcome| outcomes.iter().rev().take_while(|one| one.answer == last.answer).count();
        match last.filter(|last| streak(last) >= IN_A_ROW) {
            Some(last) => Ok((stream, last.clone())),
            None => bail!("{}", tally(&outcomes)),
        }
    };
    let (stream, usual) = eventually("twenty steady requests in a row succeed", world.timeout, look).await?;
    requests::take_as_usual(world, &client, &usual);
    stream.count_anew();
    Ok(())
}

async fn some_fail(world: &mut World, wanted: Pattern) -> Result<()> {
    let is_it = |outcome: &Outcome| {
        let is_starved = || outcome.exchange.has_timed_out() && world.starvation_behind(&outcome.exchange).is_some();
        !outcome.is_success && wanted.is_in(&outcome.to_string()) && !is_starved()
    };
    let look = async || {
        let streams = started(world).await?;
        require!(streams.iter().any(|stream| stream.counted().iter().any(is_it)), "{}", describe(streams))
    };
    eventually(&format!("some steady requests fail with {wanted}"), world.timeout, look).await
}

async fn failed_unnoticed(world: &mut World, balancer: BalancerWords) -> Result<()> {
    let (streams, snapshot) = (started(world).await?, world.ground.snapshot(balancer.name()).await?);
    let was_up = |health: &BackendHealth, at_ms: u64| {
        let mut changes = snapshot.changes.iter().filter(|change| change.at_ms <= at_ms);
        changes.rfind(|change| health.is_subject_of(change)).is_some_and(|change| change.is_up)
    };
    let was_unnoticed = |outcome: &Outcome| {
        let were_all_up = snapshot.health.iter().all(|health| was_up(health, outcome.exchange.started_ms));
        !outcome.is_success && !snapshot.health.is_empty() && were_all_up
    };
    let is_so = streams.iter().any(|stream| stream.counted().iter().any(was_unnoticed));
    at_once("a failure while every backend was up", require!(is_so, "none among {}", describe(streams)))
}

async fn recovers(world: &mut World, (): ()) -> Result<()> {
    until_recovered(world).await?;
    world.traffic.streams.iter().for_each(Stream::count_anew);
    Ok(())
}

pub(super) async fn until_recovered(world: &World) -> Result<()> {
    let places = places_once_settled(world).await?;
    let look = async || {
        for (stream, place) in running(world).await?.iter().zip(&places) {
            let outcomes = stream.since(*place);
            ensure!(outcomes.iter().rev().take_while(|one| one.is_success).count() >= IN_A_ROW, "{}", tally(&outcomes));
        }
        Ok(())
    };
    eventually("twenty steady requests in a row succeed", world.timeout, look).await
}

async fn none_has_failed(world: &mut World, (): ()) -> Result<()> {
    let losses = Losses::once_settled(world).await?;
    at_once(losses::EXPECTED, require!(losses.is_empty(), "{losses}"))
}

fn describe(streams: &[Stream]) -> String {
    match streams {
        [only] => tally(&only.counted()),
        _ => {
            let named = |stream: &Stream| format!("{}: {}", stream.sending.request.url, tally(&stream.counted()));
            streams.iter().map(named).collect::<Vec<_>>().join("; ")
        }
    }
}
