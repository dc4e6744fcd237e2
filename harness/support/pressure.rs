//! The pressure on the CPU: the share of time in which some task waited for a core, as Linux counts it.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use tokio_util::task::AbortOnDropHandle;

/// Takes a sample every second. Where the kernel does not count, the pressure is never high.
pub struct CpuPressure {
    /// In percent. Above it, the machine is starved.
    limit: u8,
    samples: Arc<Mutex<Vec<Sample>>>,
    sampler: AbortOnDropHandle<()>,
}

#[derive(Debug, PartialEq)]
pub struct Starvation {
    percent: u8,
    seconds: u64,
    limit: u8,
}

#[derive(Clone, Copy)]
struct Sample {
    at: SystemTime,
    /// Since the machine started.
    waited: Duration,
}

impl CpuPressure {
    pub fn watch(limit: u8) -> Self {
        let samples = Arc::<Mutex<Vec<Sample>>>::default();
        let taken = samples.clone();
        let sampler = tokio::spawn(async move {
            while let Some(sample) = Sample::now() {
                taken.lock().unwrap().push(sample);
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        });
        Self { limit, samples, sampler: AbortOnDropHandle::new(sampler) }
    }

    /// False for the first second, which has one sample.
    pub fn is_known(&self) -> bool {
        self.samples.lock().unwrap().len() > 1 || self.sampler.is_finished()
    }

    /// The percentage of the last seconds, if it is close to the limit or above it.
    pub fn high(&self) -> Option<u8> {
        let now = SystemTime::now();
        let (percent, _) = average(&self.samples.lock().unwrap(), now - RECENT, now)?;
        (percent > self.limit.saturating_sub(HEADROOM)).then_some(percent)
    }

    /// Whether the machine was starved during that time. A short time is taken together with what came before it.
    pub fn starvation(&self, from: SystemTime, to: SystemTime) -> Option<Starvation> {
        let (percent, length) = average(&self.samples.lock().unwrap(), from.min(to - SHORTEST_STARVATION), to)?;
        (percent > self.limit).then_some(Starvation { percent, seconds: length.as_secs(), limit: self.limit })
    }
}

impl fmt::Display for Starvation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { percent, seconds, limit } = self;
        write!(
            f,
            "the machine was starved: the CPU pressure was {percent}% over {seconds} s, and the limit is {limit}%"
        )
    }
}

impl Sample {
    fn now() -> Option<Self> {
        Some(Self { at: SystemTime::now(), waited: waited(&std::fs::read_to_string("/proc/pressure/cpu").ok()?)? })
    }
}

fn waited(report: &str) -> Option<Duration> {
    let total = report.lines().find(|line| line.starts_with("some "))?.split_once("total=")?.1;
    Some(Duration::from_micros(total.trim().parse().ok()?))
}

/// Between the nearest samples around that time, with how far apart those are.
fn average(samples: &[Sample], from: SystemTime, to: SystemTime) -> Option<(u8, Duration)> {
    let first = samples.iter().rfind(|sample| sample.at <= from).or(samples.first())?;
    let last = samples.iter().find(|sample| sample.at >= to).or(samples.last())?;
    let length = last.at.duration_since(first.at).ok().filter(|length| !length.is_zero())?;
    let share = last.waited.saturating_sub(first.waited).div_duration_f64(length);
    Some(((100.0 * share).round().min(100.0) as u8, length))
}

const RECENT: Duration = Duration::from_secs(5);
/// In percent. Fewer scenarios start from so far below the limit, so that a run does not starve itself.
const HEADROOM: u8 = 10;
/// A lab keeps every core busy for some seconds whenever several pods start.
const SHORTEST_STARVATION: Duration = Duration::from_secs(30);

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(1000 + second)
    }

    #[test]
    fn the_kernels_report_is_read() {
        let report =
            "some avg10=5.00 avg60=3.00 avg300=1.00 total=2500000\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=0\n";
        assert_eq!(waited(report), Some(Duration::from_millis(2500)));
    }

    #[tokio::test]
    async fn a_burst_is_no_starvation_and_a_calm_end_gives_a_verdict() {
        // Tasks wait all the time from the second 60 to the second 120, and never otherwise.
        let sample = |second: u64| Sample { at: at(second), waited: Duration::from_secs(second.clamp(60, 120)) };
        let samples = Arc::new(Mutex::new((0..300).map(sample).collect()));
        let pressure = CpuPressure { limit: 90, samples, sampler: AbortOnDropHandle::new(tokio::spawn(async {})) };
        assert_eq!(pressure.starvation(at(97), at(100)), Some(Starvation { percent: 100, seconds: 30, limit: 90 }));
        assert_eq!(pressure.starvation(at(62), at(65)), None);
        assert_eq!(pressure.starvation(at(60), at(240)), None);
    }
}
