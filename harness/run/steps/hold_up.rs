//! Tells an issuance that is held up from one that is merely slow.
//!
//! Words such as "Issuing" stand in a sound issuance from start to end. So a cause counts only while the issuance gets
//! no further.

use super::self_check::Streak;
use crate::objects::resources::AcmeState;

/// How far an issuance has come. Messages are left out, since a retry may put the same failure in other words.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Progress {
    pub revision: u64,
    /// The requests that are not signed yet, by name.
    pub requests: Vec<String>,
    /// The Orders that are not valid yet.
    pub orders: Vec<(String, AcmeState)>,
    /// The Challenges that are not valid yet.
    pub challenges: Vec<(String, AcmeState)>,
}

#[derive(Default)]
pub(super) struct HoldUp {
    at: Progress,
    streak: Streak,
}

impl HoldUp {
    /// Takes in one look, and says whether the looks so far show a hold-up.
    pub fn observe(&mut self, progress: &Progress, has_cause: bool, has_failed_self_check: bool) -> bool {
        if *progress != self.at {
            *self = Self { at: progress.clone(), streak: Streak::default() };
        }
        self.streak.observe(has_cause, has_failed_self_check);
        if progress.challenges.iter().any(|(_, state)| *state == AcmeState::Pending) {
            has_failed_self_check && self.streak.has_kept_failing()
        } else {
            self.streak.has_lasted()
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn with_challenge(state: Option<AcmeState>) -> Progress {
        Progress {
            requests: vec!["shop-1".to_owned()],
            orders: vec![("shop-1-1".to_owned(), AcmeState::Pending)],
            challenges: state.map(|state| ("shop-1-1-1".to_owned(), state)).into_iter().collect(),
            ..Progress::default()
        }
    }

    /// Looks once a second with the cause in sight, and gives the first second at which it is a hold-up.
    async fn first_verdict(stretches: &[(Progress, usize)], self_check_fails: bool) -> Option<usize> {
        let mut hold_up = HoldUp::default();
        let looks = stretches.iter().flat_map(|(progress, seconds)| std::iter::repeat_n(progress, *seconds));
        for (second, progress) in looks.enumerate() {
            if hold_up.observe(progress, true, self_check_fails) {
                return Some(second);
            }
            tokio::time::advance(Duration::from_secs(1)).await;
        }
        None
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_issuance_is_not_held_up_in_the_moment_after_its_challenge() {
        let slow = [(with_challenge(Some(AcmeState::Pending)), 20), (with_challenge(None), 2)];
        assert_eq!(first_verdict(&slow, false).await, None);
    }

    #[tokio::test(start_paused = true)]
    async fn the_time_counts_from_the_last_progress() {
        let refused = [(with_challenge(Some(AcmeState::Pending)), 20), (with_challenge(Some(AcmeState::Invalid)), 20)];
        assert_eq!(first_verdict(&refused, false).await, Some(30));
    }

    #[tokio::test(start_paused = true)]
    async fn a_pending_challenge_holds_up_only_if_its_self_check_keeps_failing() {
        let pending = [(with_challenge(Some(AcmeState::Pending)), 60)];
        assert_eq!(first_verdict(&pending, true).await, Some(10));
        assert_eq!(first_verdict(&pending, false).await, None);
    }
}
