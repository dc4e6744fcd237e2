//! A sample: many requests that are sent once.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use super::client_address::{Owners, is_seen_as_itself};
use super::request_parts::{RequestParts, with_request_parts};
use super::requests::fails_with;
use super::typed::choice;
use super::words::{Pattern, Percent};
use super::{Step, Subject};
use crate::net::client::FailureKind;
use crate::run::scenario::real_client::{Answer, Outcome};
use crate::run::scenario::{Client, World, requests};
use crate::support::wait::{at_once, require, with_more};

pub fn steps() -> Vec<Step> {
    let of_sample = |step: Step| step.about(Subject::Sample).on_balancer();
    vec![
        Step::request(with_request_parts!("{client} sends {int} request(s) to {url}( [one at a time])"), send_sample)
            .starting(Subject::Sample)
            .on_balancer()
            .linted(|_, (_, count, ..): Sample| ensure_sample_size(count))
            .means(
                "Sends a sample: each request is sent only once, on a new connection, and up to 50 run at a time. The \
                 requests follow redirects, and their time limit is 8 s by default. The other parts mean the same as \
                 for a single request. Steps can judge the sample until the scenario's next change.",
                r#"When an outside client sends 30 requests to "http://shop/""#,
            ),
        of_sample(Step::assertion(
            "[all|some|none] of the requests [succeed|are seen with the client's own address]",
            have_quality,
        ))
        .means(
            "Judges the sample. `some` means at least one request and not all. A request succeeds as it does for `the \
             request succeeds`. `none … are seen` needs each answer to say which address the application saw.",
            "Then all of the requests succeed",
        ),
        of_sample(Step::assertion("[all|some|none] of the requests fail with {failure}", fail)).means(
            "Counts the requests of the sample that have this kind of failure.",
            "Then some of the requests fail with a timeout",
        ),
        of_sample(Step::assertion("at most {percent} of the requests fail", few_fail)).means(
            "Counts the requests of the sample that do not succeed. The sample must be large enough for one request \
             to fit into the share, so 5% needs 20 requests.",
            "Then at most 5% of the requests fail",
        ),
        of_sample(Step::assertion("[all|some|none] of the requests are answered with {pattern}", are_answered)).means(
            "Counts the response bodies of the sample that have the pattern. `none` needs a whole body for each \
             request.",
            r#"Then some of the requests are answered with "backend: a""#,
        ),
    ]
}

type Sample = (Client, usize, String, bool, RequestParts);

choice!(Share { All = "all", Some = "some", None = "none" });
choice!(Quality { Succeed = "succeed", SeenAsItself = "are seen with the client's own address" });

async fn send_sample(world: &mut World, (client, count, url, one_at_a_time, parts): Sample) -> Result<()> {
    ensure_sample_size(count)?;
    let sending = parts.applied_to(requests::sending(world, client, &url).await?.patient().following_redirects());
    requests::send_sample(world, sending, count, if one_at_a_time { 1 } else { 50 }).await
}

fn ensure_sample_size(count: usize) -> Result<()> {
    require!((1..=1000).contains(&count), "a sample has 1 to 1000 requests")
}

async fn have_quality(world: &mut World, (wanted, quality): (Share, Quality)) -> Result<()> {
    match quality {
        Quality::Succeed => share(world, wanted, |outcome| outcome.verdict().ok()),
        Quality::SeenAsItself => {
            let owners = Owners::on(&world.ground).await?;
            let seen: BTreeSet<String> =
                world.traffic.sample.iter().filter_map(|one| owners.describe_seen(&one.exchange)).collect();
            note_refused_certificates(world);
            share(world, wanted, |outcome| is_seen_as_itself(&outcome.exchange))
                .map_err(|error| with_more(error, seen.into_iter().map(|seen| format!("seen as {seen}"))))
        }
    }
}

async fn fail(world: &mut World, (wanted, kind): (Share, FailureKind)) -> Result<()> {
    share(world, wanted, |outcome| match outcome.answer {
        // A real client would have ended the handshake, and lblab's went on.
        Answer::RefusedCertificate(_) if kind == FailureKind::Tls && !fails_with(&outcome.exchange, kind) => None,
        _ => Some(fails_with(&outcome.exchange, kind)),
    })
}

async fn are_answered(world: &mut World, (wanted, body): (Share, Pattern)) -> Result<()> {
    note_refused_certificates(world);
    share(world, wanted, |Outcome { exchange, .. }| {
        let has_it = body.is_in(&exchange.result.as_ref().ok()?.body);
        (has_it || exchange.whole_body().is_ok()).then_some(has_it)
    })
}

async fn few_fail(world: &mut World, limit: Percent) -> Result<()> {
    let sample = sample_of(world)?;
    let is_so = ensure_few_fail(sample, limit);
    if is_so.is_err() {
        world.ensure_not_lost_to_starvation(sample)?;
    }
    let is_large_enough = require!(
        limit.0 <= 0.0 || is_within(1, sample.len(), limit),
        "a sample of {} requests, which is too small for that share; send at least {}",
        sample.len(),
        (100.0 / limit.0).ceil()
    );
    at_once(&format!("at most {}% of the requests fail", limit.0), is_so.and(is_large_enough))
}

pub(super) fn ensure_few_fail(outcomes: &[Outcome], limit: Percent) -> Result<()> {
    let (failed, all) = (outcomes.iter().filter(|outcome| !outcome.is_success).count(), outcomes.len());
    let percent = || 100.0 * failed as f64 / all as f64;
    require!(is_within(failed, all, limit), "{failed} of {all} failed ({:.1}%), among {}", percent(), tally(outcomes))
}

fn is_within(part: usize, all: usize, Percent(limit): Percent) -> bool {
    // One division rounds as the parser of the limit did, so 7 of 1000 are within 0.7%.
    (100 * part) as f64 / all as f64 <= limit
}

fn sample_of(world: &World) -> Result<&[Outcome]> {
    ensure!(!world.traffic.sample.is_empty(), "no step has sent a sample since the last change");
    Ok(&world.traffic.sample)
}

fn note_refused_certificates(world: &World) {
    world.traffic.sample.iter().for_each(|outcome| requests::note_refused_certificate(world, &outcome.answer));
}

/// `counts` gives `None` for a request that does not show either way.
fn share(world: &World, wanted: Share, counts: impl Fn(&Outcome) -> Option<bool>) -> Result<()> {
    let sample = sample_of(world)?;
    let [yes, unknown] = [Some(true), None].map(|verdict| sample.iter().filter(|one| counts(one) == verdict).count());
    let is_so = match wanted {
        Share::All => yes == sample.len(),
        Share::Some => yes > 0 && yes < sample.len(),
        Share::None => yes == 0 && unknown == 0,
    };
    // Starvation makes timeouts, so it must not show an outage either.
    if !is_so || sample.iter().all(|outcome| outcome.is_success || outcome.exchange.has_timed_out()) {
        world.ensure_not_lost_to_starvation(sample)?;
    }
    let unread = if unknown > 0 { format!(" and {unknown} that do not show it") } else { String::new() };
    at_once(&format!("{wanted} of them"), require!(is_so, "{yes} of {}{unread}, among {}", sample.len(), tally(sample)))
}

pub(super) fn tally(outcomes: &[Outcome]) -> String {
    let mut counts = BTreeMap::<String, usize>::new();
    for outcome in outcomes {
        let seen_as = outcome.exchange.echoed("client").map(|client| format!(" as {client}")).unwrap_or_default();
        *counts.entry(outcome.summary() + &seen_as).or_default() += 1;
    }
    counts.iter().map(|(outcome, count)| format!("{count} × {outcome}")).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::super::typed::Word;
    use super::*;

    #[test]
    fn a_share_at_the_limit_is_within_it_and_one_more_is_not() {
        for failed in 0..1000 {
            let limit = Percent::parse(&format!("{}.{}%", failed / 10, failed % 10)).unwrap();
            assert!(is_within(failed, 1000, limit) && !is_within(failed + 1, 1000, limit), "{failed}");
        }
        assert!(!is_within(0, 0, Percent(100.0)));
    }
}
