//! A sample: many requests that are sent once.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use super::client_address::{Owners, is_seen_as_itself};
use super::requests::fails_with;
use super::typed::choice;
use super::words::Pattern;
use super::{Step, Subject};
use crate::net::addresses::Family;
use crate::net::client::FailureKind;
use crate::run::scenario::real_client::{Answer, Outcome};
use crate::run::scenario::{Client, World, requests};
use crate::support::wait::{at_once, require, with_more};

pub fn steps() -> Vec<Step> {
    vec![
        Step::request("{client} sends {int} requests to {url}( over [IPv4|IPv6])( [one at a time])", send_sample)
            .starting(Subject::Sample)
            .on_balancer()
            .linted(|_, (_, count, ..): (Client, usize, String, Option<Family>, bool)| ensure_sample_size(count))
            .means(
                "Sends them once, each on a new connection, up to 50 at a time. They follow redirects, and time out \
                 after 8 s. Steps can judge this sample until the scenario's next change.",
                r#"When an outside client sends 30 requests to "http://shop/""#,
            ),
        Step::assertion(
            "[all|some|none] of the requests [succeed|are seen with the client's own address]",
            have_quality,
        )
        .about(Subject::Sample)
        .on_balancer()
        .means(
            "Some means at least one and not all. Success is as for `the request succeeds`. For none to be seen so, \
             each answer must say whom the application saw.",
            "Then all of the requests succeed",
        ),
        Step::assertion("[all|some|none] of the requests fail with {failure}", fail)
            .about(Subject::Sample)
            .on_balancer()
            .means("Counts that kind of failure in the sample.", "Then some of the requests fail with a timeout"),
        Step::assertion("[all|some|none] of the requests are answered with {pattern}", are_answered)
            .about(Subject::Sample)
            .on_balancer()
            .means(
                "Counts the bodies that have it. For none, each request must have been answered.",
                r#"Then some of the requests are answered with "backend: a""#,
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
    let sending = requests::sending(world, client, &url).await?.over(family).patient().following_redirects();
    requests::send_sample(world, sending, count, if one_at_a_time { 1 } else { 50 }).await
}

fn ensure_sample_size(count: usize) -> Result<()> {
    require!((1..=1000).contains(&count), "a sample has 1 to 1000 requests")
}

async fn have_quality(world: &mut World, (wanted, quality): (Share, Quality)) -> Result<()> {
    match quality {
        Quality::Succeed => share(world, wanted, |outcome| Some(outcome.is_success)),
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
    share(world, wanted, |outcome| Some(body.is_in(&outcome.exchange.result.as_ref().ok()?.body)))
}

fn note_refused_certificates(world: &World) {
    world.traffic.sample.iter().for_each(|outcome| requests::note_refused_certificate(world, &outcome.answer));
}

/// `counts` gives `None` for a request that does not show either way.
fn share(world: &World, wanted: Share, counts: impl Fn(&Outcome) -> Option<bool>) -> Result<()> {
    let sample = &world.traffic.sample;
    ensure!(!sample.is_empty(), "no step has sent a sample since the last change");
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
