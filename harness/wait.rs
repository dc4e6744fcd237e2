//! Every wait has a deadline, and remembers what it last saw.

use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::time::{Instant, sleep, timeout_at};

/// Like `ensure!`, but a value: `Ok` if the condition holds, and otherwise an error with this message.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if $condition { anyhow::Ok(()) } else { Err(anyhow::anyhow!($($message)+)) }
    };
}
pub(crate) use require;

/// Polls until `look` succeeds. Its error is what it saw instead.
pub async fn eventually<T>(what: &str, timeout: Duration, mut look: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + timeout;
    let (mut last, mut pause) = (anyhow!("nothing yet"), Duration::from_millis(40));
    // The first look is always finished, so that even a short wait has something to report.
    let mut cutoff = deadline + Duration::from_secs(20);
    while let Ok(seen) = timeout_at(cutoff, look()).await {
        match seen {
            Ok(found) => return Ok(found),
            Err(error) => last = error,
        }
        if Instant::now() + pause >= deadline {
            break;
        }
        sleep(pause).await;
        (cutoff, pause) = (deadline, (pause * 3 / 2).min(SLOWEST_POLL));
    }
    Err(gave_up(what, format!("{last:#}"), timeout))
}

pub fn gave_up(what: &str, last_seen: String, timeout: Duration) -> anyhow::Error {
    anyhow!("expected: {what}\nlast seen: {last_seen}\ngave up after {}", humantime::format_duration(timeout))
}

/// Polls for the whole window, and fails as soon as `look` does.
pub async fn throughout(what: &str, window: Duration, mut look: impl AsyncFnMut() -> Result<()>) -> Result<()> {
    let started = Instant::now();
    loop {
        let is_last = started.elapsed() >= window;
        look().await.map_err(|seen| {
            anyhow!(
                "expected: {what}, for {}\nlast seen: {seen:#}, after {:.1?}",
                humantime::format_duration(window),
                started.elapsed()
            )
        })?;
        if is_last {
            return Ok(());
        }
        sleep(SLOWEST_POLL.min(window.saturating_sub(started.elapsed()))).await;
    }
}

const SLOWEST_POLL: Duration = Duration::from_secs(1);

#[cfg(test)]
mod tests {
    use anyhow::bail;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_wait_that_gives_up_says_what_it_last_saw() {
        let error =
            eventually::<()>("it is ready", Duration::from_secs(90), async || bail!("pending")).await.unwrap_err();
        assert_eq!(error.to_string(), "expected: it is ready\nlast seen: pending\ngave up after 1m 30s");
    }

    #[tokio::test(start_paused = true)]
    async fn a_window_is_watched_to_its_end() {
        let started = Instant::now();
        let calm_for = async |seconds| {
            throughout("calm", Duration::from_secs(5), async || {
                require!(started.elapsed().as_secs() < seconds, "storm")
            })
            .await
        };
        assert!(calm_for(5).await.unwrap_err().to_string().contains("storm"));
        assert!(calm_for(60).await.is_ok());
    }
}
