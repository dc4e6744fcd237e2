//! Steady traffic during other steps. Each step speaks of all the streams that the scenario has started.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};

use super::load::{ensure_few_fail, tally};
use super::request_parts::{RequestParts, with_request_parts};
use super::timing::Negation;
use super::typed::Polarity;
use super::words::{BalancerWords, Pattern, Percent};
use super::{Step, Subject};
use crate::cloud::balancer::record::BackendHealth;
use crate::net::client::Request;
use crate::run::scenario::losses::{self, Gap, Losses};
use crate::run::scenario::real_client::Outcome;
use crate::run::scenario::steady::{IN_A_ROW, Stream, places_once_settled, running, started, until_enough_follow};
use crate::run::scenario::{Client, World, requests, settle};
use crate::support::wait::{at_once, eventually, require};

pub fn steps() -> Vec<Step> {
    let of_streams = |step: Step| step.about(Subject::SteadyTraffic).on_balancer();
    vec![
        Step::preparation(with_request_parts!("{client} starts steady traffic to {url}"), start)
            .starting(Subject::SteadyTraffic)
            .on_balancer()
            .means(
                "Starts a stream of ten requests a second, each on a new connection. The stream runs until the \
                 scenario ends, for ten minutes at most. The requests follow redirects, and their time limit is 8 s \
                 by default. The other parts mean the same as for a single request. Counting starts after twenty \
                 equal answers in a row that can be the usual answer. Repeat the step to run several streams.",
                r#"Given an outside client starts steady traffic to "http://shop/""#,
            ),
        of_streams(Step::assertion("some steady requests fail with {pattern}", some_fail)).means(
            "Waits until a request has failed in this way since counting started. The text of a failure is a \
             `{failure}`, a status such as `status 400`, `a refused certificate` or `a redirect to the other host`.",
            r#"Then some steady requests fail with "status 400""#,
        ),
        of_streams(Step::assertion(
            "a steady request failed while {balancer} held every backend healthy",
            failed_unnoticed,
        ))
        .means(
            "Compares the times of the failed requests with the balancer's record of its backends' health. The step \
             passes if a request failed before the balancer had noticed a fault.",
            "Then a steady request failed while the load balancer held every backend healthy",
        ),
        of_streams(Step::assertion("the steady traffic [recovers|does not recover]", recovers).negating(Negation::Action)).held().means(
            "Waits until the last change has acted, and then for twenty new successes in a row in each stream. \
             Counting then starts anew. `does not recover` needs each stream to go on losing requests: at least one \
             of every twenty.",
            "Then the steady traffic recovers",
        ),
        of_streams(Step::assertion("no steady request has failed", none_has_failed)).negating(Negation::Event).means(
            "Waits until the last change has acted, and then for twenty more requests of each stream. Every request \
             since counting started must have succeeded.",
            "Then no steady request has failed",
        ),
        of_streams(Step::assertion("at most {percent} of the steady requests fail", few_fail)).means(
            "Waits until the last change has acted, and then for 20 to 100 more requests of each stream: more for a \
             smaller share. Each stream must keep to the share since counting started. It must also keep to the share \
             in those last requests alone, so an outage that is still going on fails the step. The last change's outage \
             counts even after `the steady traffic recovers`.",
            "Then at most 5% of the steady requests fail",
        ),
        of_streams(Step::assertion("the steady traffic has no gap longer than {duration}", has_no_long_gap))
            .negating(Negation::Event)
            .means(
                "A gap runs from the last success before some failed requests to the first success after them. The \
                 step waits until the last change has acted, for twenty more requests of each stream, and for the \
                 end of any gap. It judges each stream since counting started. A time in which no answer came is a gap too, \
                 even if the answers came later. The last change's outage counts even after a recovery.",
                "Then the steady traffic has no gap longer than 5s",
            ),
    ]
}

async fn start(world: &mut World, (client, url, parts): (Client, String, RequestParts)) -> Result<()> {
    let sending =
        parts.applied_to(requests::sending(world, client.clone(), &url).await?.patient().following_redirects());
    settle::for_certificates(world).await?;
    let Request { method, url, .. } = &sending.request;
    let has_usual = world.traffic.real_client.borrow().usual(&client, method, url).is_some();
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
    requests::note_dropped_method(world, &usual.exchange);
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

async fn recovers(world: &mut World, polarity: Polarity) -> Result<()> {
    if polarity.is_negative() {
        return does_not_recover(world).await;
    }
    until_recovered(world).await?;
    world.traffic.streams.iter().for_each(|stream| stream.count_anew_after(world.change_began_ms));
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

async fn does_not_recover(world: &World) -> Result<()> {
    const WHAT: &str = "each stream goes on losing requests";
    let places = places_once_settled(world).await?;
    until_enough_follow(world, &places, WHAT).await?;
    for (stream, place) in world.traffic.streams.iter().zip(places) {
        let outcomes = stream.since(place);
        let is_failure = |outcome: &Outcome| outcome.verdict().is_ok_and(|is_success| !is_success);
        let goes_on = outcomes.windows(IN_A_ROW).all(|twenty| twenty.iter().any(is_failure));
        at_once(WHAT, require!(goes_on, "{}: {}", stream.name(), tally(&outcomes)))?;
        // Starvation makes timeouts, so those must not show an outage.
        if outcomes.iter().all(|outcome| outcome.is_success || outcome.exchange.was_late()) {
            world.ensure_not_lost_to_starvation(outcomes.iter())?;
        }
    }
    Ok(())
}

async fn none_has_failed(world: &mut World, (): ()) -> Result<()> {
    let losses = Losses::once_settled(world).await?;
    at_once(losses::EXPECTED, require!(losses.is_empty(), "{losses}"))
}

async fn few_fail(world: &mut World, limit: Percent) -> Result<()> {
    let places = places_once_settled(world).await?;
    let look = |stream: &Stream, place: usize| {
        share_verdict(&stream.since(0), stream.outage_counted_from(world.change_began_ms), place, limit)
    };
    let what = format!("at most {}% of the steady requests fail", limit.0);
    judge_each_stream(world, &places, &what, world.change_timeout, look).await
}

async fn has_no_long_gap(world: &mut World, limit: Duration) -> Result<()> {
    let places = places_once_settled(world).await?;
    let look = |stream: &Stream, place: usize| {
        gap_verdict(&stream.since(0), stream.outage_counted_from(world.change_began_ms), place, limit)
    };
    let what = format!("the steady traffic has no gap longer than {}", humantime::format_duration(limit));
    judge_each_stream(world, &places, &what, world.change_timeout + limit, look).await
}

/// `look` gives `None` while a stream needs more requests. The first verdict on a stream stands, since later successes
/// would thin its failures out.
async fn judge_each_stream(
    world: &World,
    places: &[usize],
    what: &str,
    timeout: Duration,
    look: impl Fn(&Stream, usize) -> Option<Result<()>>,
) -> Result<()> {
    let mut undecided: Vec<usize> = (0..places.len()).collect();
    let first_broken = async || {
        let streams = started(world).await?;
        for index in undecided.clone() {
            match look(&streams[index], places[index]) {
                Some(Err(seen)) => return Ok(Some((&streams[index], seen))),
                Some(Ok(())) => undecided.retain(|other| *other != index),
                None => {}
            }
        }
        let Some(&waiting) = undecided.first() else { return Ok(None) };
        running(world).await?;
        bail!(
            "{}: too few requests have ended since the change took effect ({})",
            streams[waiting].name(),
            streams[waiting].since(places[waiting]).len()
        )
    };
    let Some((stream, seen)) = eventually(what, timeout, first_broken).await? else { return Ok(()) };
    at_once(what, world.ensure_not_lost_to_starvation(stream.counted().iter()))?;
    at_once(what, Err(anyhow!("{}: {seen}\n{}", stream.name(), Losses::of(world).await)))
}

/// `all` has a stream's outcomes. The last change had acted when the request at the place `settled` began.
fn share_verdict(all: &[Outcome], counted_from: usize, settled: usize, limit: Percent) -> Option<Result<()>> {
    // Enough for the share to allow three failures, within bounds that keep the step short.
    let needed = (300.0 / limit.0).ceil().clamp(IN_A_ROW as f64, 100.0) as usize;
    let recent = all.get(settled..).filter(|recent| recent.len() >= needed)?;
    // An outage may begin with the last requests, so the verdict runs on to the next success.
    let end = recent.iter().skip(needed - 1).position(|outcome| outcome.is_success).map(|more| needed + more);
    let length = end.unwrap_or(recent.len());
    let verdict = ensure_few_fail(&all[counted_from..settled + length], limit).and_then(|()| {
        ensure_few_fail(&recent[..length], limit).map_err(|seen| anyhow!("it is still losing requests: lately {seen}"))
    });
    (verdict.is_err() || end.is_some()).then_some(verdict)
}

/// The arguments are as for [`share_verdict`].
fn gap_verdict(all: &[Outcome], counted_from: usize, settled: usize, limit: Duration) -> Option<Result<()>> {
    let too_long = losses::longest_gap(all, counted_from).filter(|gap| Duration::from_millis(gap.duration_ms) > limit);
    if let Some(Gap { duration_ms, has_ended }) = too_long {
        let ending = if has_ended { "" } else { " so far" };
        return Some(Err(anyhow!("a gap of {}{ending}", losses::seconds(duration_ms))));
    }
    let answered = all[counted_from.saturating_sub(1)..].iter().filter(|outcome| outcome.is_success);
    let mut ends: Vec<u64> = answered.map(|outcome| outcome.exchange.ended_ms).collect();
    ends.sort_unstable();
    let silence = ends.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0);
    if Duration::from_millis(silence) > limit {
        return Some(Err(anyhow!("a gap of {} in which no answer came", losses::seconds(silence))));
    }
    (all.len() >= settled + IN_A_ROW && all.last()?.is_success).then_some(Ok(()))
}

fn describe(streams: &[Stream]) -> String {
    match streams {
        [only] => tally(&only.counted()),
        _ => {
            let named = |stream: &Stream| format!("{}: {}", stream.sending.target(), tally(&stream.counted()));
            streams.iter().map(named).collect::<Vec<_>>().join("; ")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs of successes and of failures in turn, which start with successes.
    fn stream(runs: &[usize]) -> Vec<Outcome> {
        let marks = runs.iter().zip([".", "2"].iter().cycle()).map(|(length, mark)| mark.repeat(*length));
        losses::outcomes_of(&marks.collect::<String>())
    }

    #[test]
    fn an_outage_that_goes_on_is_not_thinned_out_by_earlier_or_later_successes() {
        for (runs, settled, passes) in [
            (&[95, 5, 60][..], 100, Some(true)),
            (&[95, 5, 59], 100, None),
            (&[90, 10, 600], 100, Some(false)),
            (&[5000, 60], 5000, Some(false)),
            (&[5058, 2], 5000, None),
            (&[5058, 2, 1], 5000, Some(true)),
            (&[5058, 9], 5000, Some(false)),
        ] {
            let verdict = share_verdict(&stream(runs), 0, settled, Percent(5.0));
            assert_eq!(verdict.map(|it| it.is_ok()), passes, "{runs:?}");
        }
    }

    #[test]
    fn a_gap_passes_only_once_it_has_ended() {
        for (runs, counted_from, passes) in [
            (&[10, 9, 11][..], 0, Some(true)),
            (&[10, 10, 11], 0, Some(false)),
            (&[10, 10, 11], 20, Some(true)),
            (&[29], 0, None),
            (&[40, 5], 0, None),
            (&[40, 11], 0, Some(false)),
        ] {
            let verdict = gap_verdict(&stream(runs), counted_from, 10, Duration::from_secs(1));
            assert_eq!(verdict.map(|it| it.is_ok()), passes, "{runs:?}");
        }
    }
}
