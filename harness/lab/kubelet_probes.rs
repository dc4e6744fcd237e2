//! The results of the kubelet's probes. A pod's status shows a failing probe only once it has failed often enough.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::kubernetes::{Kubernetes, plainly};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ProbeId {
    pub pod_uid: String,
    pub container: String,
    /// `Liveness` or `Readiness`.
    pub kind: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub passed: u64,
    pub failed: u64,
}

impl Kubernetes {
    /// Of every pod on the Node. A probe that has not run yet may be missing.
    pub async fn probe_tallies(&self, node: &str) -> Result<HashMap<ProbeId, Tally>> {
        let request = http::Request::get(format!("/api/v1/nodes/{node}/proxy/metrics/probes")).body(Vec::new())?;
        Ok(tallies(&self.client.request_text(request).await.map_err(plainly)?))
    }
}

fn tallies(metrics: &str) -> HashMap<ProbeId, Tally> {
    static COUNTER: LazyLock<Regex> = LazyLock::new(|| {
        let labels = r#"container="([^"]*)",.*pod_uid="([^"]*)",probe_type="([^"]*)",result="([^"]*)""#;
        Regex::new(&format!(r"^prober_probe_total\{{{labels}\}} ([0-9]+)$")).expect("it is a constant")
    });
    let mut all = HashMap::<ProbeId, Tally>::new();
    let counters = metrics.lines().filter(|line| line.starts_with("prober_probe_total"));
    for (_, [container, uid, kind, result, count]) in
        counters.filter_map(|line| Some(COUNTER.captures(line)?.extract()))
    {
        let id = ProbeId { pod_uid: uid.to_owned(), container: container.to_owned(), kind: kind.to_owned() };
        let (tally, count) = (all.entry(id).or_default(), count.parse().unwrap_or(u64::MAX));
        match result {
            "successful" => tally.passed = count,
            _ => tally.failed = tally.failed.saturating_add(count),
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_probe_has_its_passes_and_its_other_results() {
        let line = |result: &str, count: u8| {
            let labels = r#"container="a",namespace="n",pod="p",pod_uid="u",probe_type="Liveness""#;
            format!("prober_probe_total{{{labels},result=\"{result}\"}} {count}\n")
        };
        let metrics = ["# HELP\n".to_owned(), line("failed", 2), line("successful", 7), line("unknown", 1)].concat();
        let id = ProbeId { pod_uid: "u".into(), container: "a".into(), kind: "Liveness".into() };
        assert_eq!(tallies(&metrics), [(id, Tally { passed: 7, failed: 3 })].into());
    }
}
