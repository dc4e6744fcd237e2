//! Steps about the scenario itself.

use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::time::Instant;

use super::Step;
use super::words::Pattern;
use crate::run::Attachment;
use crate::run::scenario::World;
use crate::support::wait::{at_once, gave_up, seen_by};

pub fn steps() -> Vec<Step> {
    vec![
        Step::preparation("every wait gives up after {duration}", set_timeout).means(
            "Sets how long the following assertions wait. The default is `--wait`. A longer time also applies \
                 to rollouts, and a shorter time does not.",
            "Given every wait gives up after 30s",
        ),
        Step::assertion("the step {string} fails with {pattern}( after a wait of {duration})(:)", expect_failure)
            .wrapping()
            .means(
                "Runs another step, and passes only if that step fails. The pattern is looked for in what the step \
                 saw, and not in what it expected. A step that waits has failed only when its whole wait is over, \
                 and `after a wait of` shortens that wait. End the line with a colon to give the step its table or \
                 doc string.",
                r#"Then the step 'the response status is 500' fails with "status 200" after a wait of 3s"#,
            ),
    ]
}

async fn set_timeout(world: &mut World, timeout: Duration) -> Result<()> {
    world.set_timeout(timeout);
    Ok(())
}

/// Passing even once fails at once. Failing for another reason is a state to wait out, like any other.
async fn expect_failure(world: &mut World, args: (String, Pattern, Option<Duration>, Attachment)) -> Result<()> {
    let (line, reason, wait, attachment) = args;
    let (what, timeout) = (format!("`{line}` fails with {reason}"), world.timeout);
    world.timeout = wait.unwrap_or(timeout);
    // Not `eventually`, which would cut short a step that watches a long window or waits for its turn.
    let deadline = Instant::now() + timeout;
    let verdict = loop {
        match world.run_with(&line, attachment.clone()).await.map_err(|error| seen_by(&error)) {
            Ok(()) => break at_once(&what, Err(anyhow!("it passed"))),
            Err(seen) if reason.is_in(&seen) => break Ok(()),
            Err(seen) if Instant::now() >= deadline => {
                break Err(gave_up(&what, &anyhow!("another failure: {seen}"), timeout));
            }
            Err(_) => tokio::time::sleep(Duration::from_millis(250)).await,
        }
    };
    world.timeout = timeout;
    verdict
}
