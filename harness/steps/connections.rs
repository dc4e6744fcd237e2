//! One connection that stays open while other things happen.

use super::Step;
use super::requests::fails_with;
use crate::wait::{eventually, require, throughout};

pub fn steps() -> Vec<Step> {
    vec![
        Step::new(
            "{client} keeps a connection to {url} open( with TCP keepalives every {duration})",
            async |world, args| {
                let sending = world.sending(args.text(0), args.text(1)).await?;
                world.hold(sending, args.optional_duration(2)?).await
            },
        )
        .on_balancer()
        .means(
            "Sends one request, which must succeed, and then nothing.",
            r#"Given an outside client keeps a connection to "http://shop/" open"#,
        ),
        Step::new("the open connection hears nothing for {duration}", async |world, args| {
            let quiet = async || require!(!world.held_has_ended().await?, "it was closed or reset");
            throughout("the open connection hears nothing", args.duration(0)?, quiet).await
        })
        .on_balancer()
        .means(
            "It idles for that long, and is neither closed nor reset.",
            "When the open connection hears nothing for 8s",
        ),
        Step::new("the open connection is ended by the other side", async |world, _| {
            let ended = async || require!(world.held_has_ended().await?, "it is still open");
            eventually("the open connection is closed or reset", world.timeout, ended).await
        })
        .on_balancer()
        .means(
            "Waits for a close or a reset, without sending anything.",
            "Then the open connection is ended by the other side",
        ),
        Step::new("a request on the open connection succeeds", async |world, _| {
            let exchange = world.reuse().await?;
            require!(
                exchange.is_success(),
                "expected: a request on the open connection succeeds\nlast seen: {exchange}"
            )
        })
        .on_balancer()
        .means("Sends the first request again, once.", "Then a request on the open connection succeeds"),
        Step::new("a request on the open connection fails with {failure}", async |world, args| {
            let exchange = world.reuse().await?;
            require!(fails_with(&exchange, args.text(0).parse()?), "expected: {}\nlast seen: {exchange}", args.text(0))
        })
        .on_balancer()
        .means("The same, expecting that failure.", "Then a request on the open connection fails with a timeout"),
    ]
}
