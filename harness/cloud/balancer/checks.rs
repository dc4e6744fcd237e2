//! Probes one backend for as long as a plan asks for it.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::sync::watch;
use tokio::time::MissedTickBehavior;
use tokio_util::task::AbortOnDropHandle;

use super::record::{HealthChange, ProbeSent};
use super::shared::Shared;
use crate::cloud::probe::{self, Health, ProbeResult, Verdict};
use crate::net::addresses::Family;
use crate::net::client::now_ms;
use crate::provider::plan::Probe;

/// Listeners with the same probe of the same backend share one.
#[derive(Clone, PartialEq)]
pub struct Subject {
    pub probe: Probe,
    pub backend: String,
    pub socket: SocketAddr,
    pub ports: Vec<u16>,
}

pub struct Check {
    pub subject: Subject,
    pub state: watch::Receiver<State>,
    pub task: AbortOnDropHandle<()>,
}

#[derive(Clone, Default)]
pub struct State {
    pub health: Health,
    pub last: Option<Verdict>,
    pub probed_at_ms: Option<u64>,
}

impl Check {
    pub fn start(subject: Subject, health: Health, shared: Arc<Shared>) -> Self {
        let (publish, state) = watch::channel(State { health, ..State::default() });
        let task = AbortOnDropHandle::new(tokio::spawn(keep_probing(subject.clone(), health, publish, shared)));
        Self { subject, state, task }
    }
}

async fn keep_probing(subject: Subject, mut health: Health, publish: watch::Sender<State>, shared: Arc<Shared>) {
    let Subject { probe, backend, socket, ports } = subject;
    let mut ticks = tokio::time::interval(probe.interval);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut announced = None;
    loop {
        ticks.tick().await;
        let began_ms = now_ms();
        let is_forced = shared.faults.borrow().failing_probes.contains(&backend);
        let verdict = if is_forced {
            Verdict::new(ProbeResult::Failed, "made to fail")
        } else {
            probe::send(&probe, socket).await
        };
        health.observe(&probe, verdict.outcome);
        shared.recorder.probe(ProbeSent {
            at_ms: began_ms,
            ports: ports.clone(),
            was_delivered: verdict.was_delivered,
            backend: backend.clone(),
            preamble: probe.preamble,
            verdict: verdict.clone(),
        });
        let reason = verdict.reason.clone();
        publish.send_replace(State { health, last: Some(verdict), probed_at_ms: Some(began_ms) });
        if announced.replace(health.is_up) != Some(health.is_up) {
            shared.recorder.change(HealthChange {
                at_ms: now_ms(),
                ports: ports.clone(),
                family: Family::of(socket.ip()),
                backend: backend.clone(),
                is_up: health.is_up,
                reason,
            });
            shared.health_changed.notify_one();
        }
    }
}
