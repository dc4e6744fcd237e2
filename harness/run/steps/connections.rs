//! One connection that stays open while other things happen.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::claim::Seen;
use super::requests::look_for_failure;
use super::timing::Negation;
use super::typed::Polarity;
use super::{Step, Subject};
use crate::net::addresses::Family;
use crate::net::client::FailureKind;
use crate::run::scenario::{Client, World, requests, settle};
use crate::support::wait::{QUIET, at_once, eventually, hopeless, require, throughout};

pub fn steps() -> Vec<Step> {
    let of_connection = |step: Step| step.about(Subject::OpenConnection).on_balancer();
    vec![
        Step::preparation(
            "{client} keeps a connection to {url} open( over [IPv4|IPv6])( with TCP keepalives every {duration})",
            open,
        )
        .starting(Subject::OpenConnection)
        .on_balancer()
        .means(
            "Sends one request, which must succeed. The client then keeps the connection open and sends nothing more.",
            r#"Given an outside client keeps a connection to "http://shop/" open"#,
        ),
        of_connection(Step::assertion("the open connection hears nothing( for {duration})", hears_nothing))
            .negating(Negation::Event)
            .means(
                "The connection stays idle for 3 s or the duration, and is neither closed nor reset.",
                "When the open connection hears nothing for 8s",
            ),
        of_connection(Step::assertion("the open connection [is|is not] ended by the other side", is_ended))
            .negating(Negation::Event)
            .held()
            .means(
                "Waits until the connection is closed or reset. The client sends nothing. `is not` first waits until \
                 the last change has acted. It also passes if a balancer has dropped the connection in silence, which \
                 only a request on the connection can show.",
                "Then the open connection is ended by the other side",
            ),
        of_connection(
            Step::assertion("a request on the open connection [succeeds|does not succeed]", succeeds)
                .negating(Negation::Action),
        )
        .held()
        .means(
            "Sends the connection's first request again. `succeeds` sends it once.",
            "Then a request on the open connection succeeds",
        ),
        of_connection(
            Step::assertion("a request on the open connection [fails|does not fail] with {failure}", fails)
                .negating(Negation::Action),
        )
        .held()
        .means(
            "Sends the connection's first request again. `fails` sends it once. `does not fail` needs an answer, \
                 with any status.",
            "Then a request on the open connection fails with a timeout",
        ),
    ]
}

async fn open(
    world: &mut World,
    (client, url, family, keepalive): (Client, String, Option<Family>, Option<Duration>),
) -> Result<()> {
    let sending = requests::sending(world, client, &url).await?.over(family).following_redirects();
    requests::hold(world, sending, keepalive).await
}

async fn hears_nothing(world: &mut World, window: Option<Duration>) -> Result<()> {
    let quiet = async || require!(!requests::held_has_ended(world).await?, "it was closed or reset");
    throughout("the open connection hears nothing", window.unwrap_or(QUIET), quiet).await
}

async fn is_ended(world: &mut World, polarity: Polarity) -> Result<()> {
    if polarity.is_negative() {
        ensure!(
            !requests::held_is_a_flow(world),
            hopeless("a client cannot see the end of a UDP flow; send a request on it")
        );
        settle::for_certificates(world).await?;
        let is_open = require!(!requests::held_has_ended(world).await?, "it was closed or reset");
        return at_once("the open connection is neither closed nor reset", is_open);
    }
    let ended = async || require!(requests::held_has_ended(world).await?, "it is still open");
    eventually("the open connection is closed or reset", world.timeout, ended).await
}

async fn succeeds(world: &mut World, polarity: Polarity) -> Result<()> {
    let outcome = if polarity.is_negative() {
        requests::reuse_expecting_failure(world).await?
    } else {
        let outcome = requests::reuse(world).await?;
        world.ensure_not_lost_to_starvation([&outcome])?;
        outcome
    };
    let verdict =
        outcome.verdict().and_then(|is_success| Seen::new(is_success, &outcome).ensure_agrees_with(&polarity));
    at_once(&format!("a request on the open connection {polarity}"), verdict)
}

async fn fails(world: &mut World, (polarity, kind): (Polarity, FailureKind)) -> Result<()> {
    let outcome = if kind == FailureKind::Timeout && !polarity.is_negative() {
        requests::reuse_expecting_failure(world).await?
    } else {
        let outcome = requests::reuse(world).await?;
        world.ensure_not_lost_to_starvation([&outcome].into_iter().filter(|one| one.exchange.has_timed_out()))?;
        outcome
    };
    let verdict = look_for_failure(&outcome, kind).and_then(|seen| seen.ensure_agrees_with(&polarity));
    at_once(&format!("a request on the open connection {polarity} with {kind}"), verdict)
}
