//! One connection that stays open while other things happen.

use std::time::Duration;

use anyhow::Result;

use super::requests::fails_with;
use super::{Step, Subject};
use crate::net::addresses::Family;
use crate::net::client::FailureKind;
use crate::run::scenario::{Client, World, requests};
use crate::support::wait::{at_once, eventually, require, throughout};

pub fn steps() -> Vec<Step> {
    vec![
        Step::preparation(
            "{client} keeps a connection to {url} open( over [IPv4|IPv6])( with TCP keepalives every {duration})",
            open,
        )
        .starting(Subject::OpenConnection)
        .on_balancer()
        .means(
            "Sends one request, which must succeed, and then nothing.",
            r#"Given an outside client keeps a connection to "http://shop/" open"#,
        ),
        Step::assertion("the open connection hears nothing for {duration}", hears_nothing)
            .about(Subject::OpenConnection)
            .cumulative()
            .on_balancer()
            .means(
                "It idles for that long, and is neither closed nor reset.",
                "When the open connection hears nothing for 8s",
            ),
        Step::assertion("the open connection is ended by the other side", is_ended)
            .about(Subject::OpenConnection)
            .on_balancer()
            .means(
                "Waits for a close or a reset, without sending anything.",
                "Then the open connection is ended by the other side",
            ),
        Step::assertion("a request on the open connection succeeds", succeeds)
            .about(Subject::OpenConnection)
            .on_balancer()
            .means("Sends the first request again, once.", "Then a request on the open connection succeeds"),
        Step::assertion("a request on the open connection fails with {failure}", fails)
            .about(Subject::OpenConnection)
            .on_balancer()
            .means("The same, expecting that failure.", "Then a request on the open connection fails with a timeout"),
    ]
}

async fn open(
    world: &mut World,
    (client, url, family, keepalive): (Client, String, Option<Family>, Option<Duration>),
) -> Result<()> {
    let sending = requests::sending(world, client, &url).await?.over(family).following_redirects();
    requests::hold(world, sending, keepalive).await
}

async fn hears_nothing(world: &mut World, window: Duration) -> Result<()> {
    let quiet = async || require!(!requests::held_has_ended(world).await?, "it was closed or reset");
    throughout("the open connection hears nothing", window, quiet).await
}

async fn is_ended(world: &mut World, (): ()) -> Result<()> {
    let ended = async || require!(requests::held_has_ended(world).await?, "it is still open");
    eventually("the open connection is closed or reset", world.timeout, ended).await
}

async fn succeeds(world: &mut World, (): ()) -> Result<()> {
    let outcome = requests::reuse(world).await?;
    world.ensure_not_lost_to_starvation([&outcome])?;
    at_once("a request on the open connection succeeds", require!(outcome.is_success, "{outcome}"))
}

async fn fails(world: &mut World, kind: FailureKind) -> Result<()> {
    let outcome = requests::reuse(world).await?;
    if outcome.exchange.has_timed_out() {
        world.ensure_not_lost_to_starvation([&outcome])?;
    }
    at_once(&format!("{kind}"), require!(fails_with(&outcome.exchange, kind), "{outcome}"))
}
