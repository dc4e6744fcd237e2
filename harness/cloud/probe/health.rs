//! Turns a row of verdicts into up or down.

use super::ProbeResult;
use crate::provider::plan::Probe;

/// A new backend is down until its probes say otherwise.
#[derive(Clone, Copy, Debug, Default)]
pub struct Health {
    pub is_up: bool,
    contrary_in_a_row: u32,
}

impl Health {
    pub fn observe(&mut self, probe: &Probe, outcome: ProbeResult) {
        let passed = outcome == ProbeResult::Passed;
        self.contrary_in_a_row = if passed == self.is_up { 0 } else { self.contrary_in_a_row + 1 };
        let needed = match outcome {
            ProbeResult::Passed | ProbeResult::Failed if probe.answers_act_at_once => 1,
            ProbeResult::Passed => probe.rise,
            ProbeResult::Failed | ProbeResult::TimedOut => probe.fall,
        };
        if self.contrary_in_a_row >= needed {
            *self = Self { is_up: passed, contrary_in_a_row: 0 };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::Provider;

    /// `+` passes, `-` fails and `t` times out. `U` is up and `d` is down.
    fn states(provider: Provider, outcomes: &str) -> String {
        let (probe, mut health) = (provider.http_probe("/", false).unwrap(), Health::default());
        let state = |outcome| {
            health.observe(
                &probe,
                match outcome {
                    '+' => ProbeResult::Passed,
                    '-' => ProbeResult::Failed,
                    _ => ProbeResult::TimedOut,
                },
            );
            if health.is_up { 'U' } else { 'd' }
        };
        outcomes.chars().map(state).collect()
    }

    #[test]
    fn thresholds_count_only_unbroken_rows() {
        assert_eq!(states(Provider::Digitalocean, "++++-+++++--+-t-"), "dddddddddUUUUUUd");
    }

    #[test]
    fn on_azure_an_answer_acts_at_once_and_timeouts_are_counted() {
        assert_eq!(states(Provider::Azure, "+-+t+tt+"), "UdUUUUdU");
    }
}
