//! Decides whether stopping or starting pods explain lost requests, and which setting they lack.
//!
//! A pod that lacks a setting is a *suspect* for a window of time and for some kinds of failure. Lost requests that
//! follow one another form a *burst*. Suspects are named only for a burst that has ended, and that they explain whole.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::losses::seconds;
use super::pod_watch::{Phase, PodLife};

/// A setting whose lack has lost requests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PodCause {
    pub setting: Setting,
    /// How many lost requests it explains.
    pub lost: usize,
    /// What the pod did, and what it lacks.
    pub cause: String,
    pub fix: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Setting {
    PreStop,
    TerminationGracePeriodSeconds,
    Replicas,
    ReadinessProbe,
    InitialDelaySeconds,
    MinReadySeconds,
}

/// A pod that takes traffic.
#[derive(Clone)]
pub(super) struct ServingPod {
    pub life: PodLife,
    pub is_ingress: bool,
    /// Whether clients connect to it, and not to an ingress in front of it.
    pub is_dialled: bool,
    pub sender: Sender,
    /// Its preStop sleep and its program's own delay. `None` where that cannot be told.
    pub shutdown_delay_ms: Option<u64>,
    pub grace_period_ms: u64,
    /// `None` if it has neither a readiness probe nor a startup probe.
    pub readiness_delay_ms: Option<u64>,
    /// Of its workload. `None` if that has none or cannot be read.
    pub min_ready_ms: Option<u64>,
}

/// What sends traffic to a pod, and has to learn of its coming and going.
#[derive(Clone, Copy)]
pub(super) enum Sender {
    /// How long its probes take to find a backend down, and up. The provider's own are up to `speed` times as slow.
    Balancer {
        fall_ms: u64,
        rise_ms: u64,
        speed: u64,
    },
    KubeProxy,
    Ingress,
}

/// One stream's lost requests, in the order of their starts.
pub(super) struct LostRequests {
    pub lost: Vec<Loss>,
    /// When the stream's last request began, lost or not.
    pub last_ms: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Loss {
    pub at_ms: u64,
    pub symptom: Symptom,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Symptom {
    /// A refused or closed connection.
    NoConnection,
    /// A timeout, or a proxy's 502, 503 or 504.
    NoBackend,
    /// A 404 or a refused certificate.
    NotConfigured,
    Other,
}

struct Suspect<'a> {
    pod: &'a ServingPod,
    setting: Setting,
    /// When the pod began to stop, or became ready.
    event_ms: u64,
    window: RangeInclusive<u64>,
    symptoms: &'static [Symptom],
}

/// One cause for each workload and setting, the earliest first.
pub(super) fn find(streams: &[LostRequests], pods: &[ServingPod]) -> Vec<PodCause> {
    let of_pod = |pod| [stops_early(pod), stops_alone(pod, pods), starts_early(pod), is_hurried(pod, pods)];
    let mut suspects: Vec<Suspect<'_>> = pods.iter().flat_map(of_pod).flatten().collect();
    suspects.retain(|suspect| streams.iter().flat_map(|stream| &stream.lost).any(|loss| suspect.may_begin_with(loss)));
    suspects.sort_by_key(|suspect| (suspect.setting, Reverse(suspect.event_ms)));
    let mut blamed: Vec<(u64, &Suspect<'_>)> = Vec::new();
    for loss in streams.iter().flat_map(|stream| explained(stream, &suspects)) {
        // A workload with no pod left loses requests whatever else it lacks.
        let first = suspects.iter().find(|one| one.setting != Setting::Replicas && one.explains(loss));
        let alone = suspects.iter().find(|one| one.setting == Setting::Replicas && one.explains(loss));
        let first = first.filter(|first| alone.is_none() || first.setting < Setting::Replicas);
        blamed.extend(first.into_iter().chain(alone).map(|suspect| (loss.at_ms, suspect)));
    }
    blamed.sort_by_key(|(at_ms, _)| *at_ms);
    let mut causes = Vec::new();
    while let Some(&(first_ms, first)) = blamed.first() {
        let is_same = |other: &Suspect<'_>| other.setting == first.setting && other.pod.is_kin_of(first.pod);
        let same: Vec<_> = blamed.extract_if(.., |(_, other)| is_same(other)).collect();
        let pods: BTreeSet<&str> = same.iter().map(|(_, suspect)| &*suspect.pod.life.name).collect();
        causes.push(first.describe(first_ms, same.len(), pods.len()));
    }
    causes
}

/// The lost requests of each burst that has ended, and in which some suspect explains every one.
fn explained<'a>(stream: &'a LostRequests, suspects: &[Suspect<'_>]) -> impl Iterator<Item = &'a Loss> {
    let bursts = stream.lost.chunk_by(|one, next| next.at_ms <= one.at_ms + LONGEST_PAUSE);
    let is_explained = |burst: &&[Loss]| {
        burst.iter().all(|loss| loss.at_ms + CALM <= stream.last_ms && suspects.iter().any(|one| one.explains(loss)))
    };
    bursts.filter(is_explained).flatten()
}

/// The pod stopped serving before its sender could notice.
fn stops_early(pod: &ServingPod) -> Option<Suspect<'_>> {
    let (event_ms, served, notice) = (pod.stopped_ms()?, pod.serves_on_ms()?, pod.sender.notice_ms());
    let is_cut_short = pod.shutdown_delay_ms? > pod.grace_period_ms;
    let setting = if is_cut_short { Setting::TerminationGracePeriodSeconds } else { Setting::PreStop };
    let window = (event_ms + served).saturating_sub(EARLY)..=event_ms + notice + LATE;
    (served < notice).then(|| Suspect { pod, setting, event_ms, window, symptoms: pod.symptoms_of_absence() })
}

/// The pod stopped serving while no other pod of its workload was ready, and one was ready later.
fn stops_alone<'a>(pod: &'a ServingPod, pods: &[ServingPod]) -> Option<Suspect<'a>> {
    let event_ms = pod.stopped_ms()?;
    let end = event_ms + pod.serves_on_ms()?;
    if pod.siblings(pods).any(|other| other.ready_since(end).is_some()) {
        return None;
    }
    let next = pod.siblings(pods).filter_map(ServingPod::became_ready_ms).filter(|ready| *ready > end).min()?;
    let window = end.saturating_sub(EARLY)..=next + pod.sender.welcome_ms() + LATE;
    Some(Suspect { pod, setting: Setting::Replicas, event_ms, window, symptoms: pod.symptoms_of_absence() })
}

/// The pod was ready before it could answer.
fn starts_early(pod: &ServingPod) -> Option<Suspect<'_>> {
    let event_ms = pod.became_ready_ms()?;
    let (setting, symptoms): (_, &[Symptom]) = match pod.readiness_delay_ms {
        None if pod.is_ingress => {
            (Setting::ReadinessProbe, &[Symptom::NoConnection, Symptom::NoBackend, Symptom::NotConfigured])
        }
        None => (Setting::ReadinessProbe, pod.symptoms_of_absence()),
        Some(delay) if pod.is_ingress && delay < AMPLE_DELAY => {
            (Setting::InitialDelaySeconds, &[Symptom::NotConfigured])
        }
        Some(_) => return None,
    };
    Some(Suspect { pod, setting, event_ms, window: event_ms.saturating_sub(EARLY)..=event_ms + WARM_UP, symptoms })
}

/// The rollout stopped the last proven pod before the balancer had found this new one up.
fn is_hurried<'a>(pod: &'a ServingPod, pods: &[ServingPod]) -> Option<Suspect<'a>> {
    let Sender::Balancer { rise_ms, .. } = pod.sender else { return None };
    let event_ms = pod.became_ready_ms()?;
    let unproven = event_ms.saturating_sub(EARLY)..event_ms + rise_ms;
    let stop = pod.siblings(pods).filter_map(ServingPod::stopped_ms).filter(|stop| unproven.contains(stop)).max()?;
    let has_proven_pod = pod.siblings(pods).any(|other| other.ready_since(stop).is_some_and(|at| at + rise_ms <= stop));
    let (setting, window) = (Setting::MinReadySeconds, stop..=event_ms + rise_ms + LATE);
    let suspect = Suspect { pod, setting, event_ms, window, symptoms: pod.symptoms_of_absence() };
    (pod.min_ready_ms? < rise_ms && !has_proven_pod).then_some(suspect)
}

impl Suspect<'_> {
    fn explains(&self, loss: &Loss) -> bool {
        self.window.contains(&loss.at_ms) && self.symptoms.contains(&loss.symptom)
    }

    /// A pod that stops or starts too early loses requests at once.
    fn may_begin_with(&self, loss: &Loss) -> bool {
        let may_be_late = matches!(self.setting, Setting::Replicas | Setting::MinReadySeconds);
        self.explains(loss) && (may_be_late || loss.at_ms <= self.window.start() + EARLY + LONGEST_PAUSE)
    }

    fn describe(&self, first_ms: u64, lost: usize, pods: usize) -> PodCause {
        let life = &self.pod.life;
        let node = life.node.as_ref().map(|node| format!(" on {node}")).unwrap_or_default();
        let event = if self.setting <= Setting::Replicas { "began to stop" } else { "became ready" };
        let when = match first_ms.saturating_sub(self.event_ms) {
            ..50 => "at about the same time as".to_owned(),
            lead => format!("{} before", seconds(lead)),
        };
        let requests =
            if lost == 1 { "a lost request".to_owned() } else { format!("the first of {lost} lost requests") };
        let others = if pods > 1 { format!(" ({pods} pods did so in all)") } else { String::new() };
        let workload = match &life.owner {
            Some(owner) => format!("the {} {}", owner.kind, owner.name),
            None => format!("the pod {}", life.name),
        };
        let (lack, remedy) = self.lack_and_remedy();
        PodCause {
            setting: self.setting,
            lost,
            cause: format!("the pod {}{node} {event} {when} {requests}{others}; {lack}", life.name),
            fix: format!("give {workload} {remedy}"),
        }
    }

    fn lack_and_remedy(&self) -> (String, String) {
        let pod = self.pod;
        // Advice is for production, where the probes may be slower than in the lab.
        let real = pod.sender.at_real_speed();
        let notice = format!("{} needs up to {} to notice", real.name(), seconds(real.notice_ms()));
        let (sleep, delay) = (real.notice_ms().div_ceil(1000) + MARGIN_S, pod.shutdown_delay_ms.unwrap_or_default());
        let initial_delay = format!("initialDelaySeconds of {} or more", AMPLE_DELAY / 1000);
        match self.setting {
            Setting::PreStop => (
                match delay {
                    0 => format!("it has no preStop sleep, and {notice}"),
                    _ => format!("its preStop sleep or shutdown delay is only {}, and {notice}", seconds(delay)),
                },
                match pod.grace_period_ms > sleep * 1000 {
                    true => format!("a preStop sleep of {sleep} s"),
                    false => format!("a preStop sleep of {sleep} s, and a longer terminationGracePeriodSeconds"),
                },
            ),
            Setting::TerminationGracePeriodSeconds => (
                format!(
                    "its terminationGracePeriodSeconds ends it after {}, and {notice}",
                    seconds(pod.grace_period_ms)
                ),
                match delay < real.notice_ms() {
                    true => format!("a preStop sleep of {sleep} s, and a longer terminationGracePeriodSeconds"),
                    false => format!("terminationGracePeriodSeconds above {}", delay.div_ceil(1000)),
                },
            ),
            Setting::Replicas => (
                "no other pod of its workload was ready".to_owned(),
                "more replicas, and a maxUnavailable or a PodDisruptionBudget that keeps a pod ready".to_owned(),
            ),
            Setting::ReadinessProbe => (
                "it has no readinessProbe, so it got traffic before it could answer".to_owned(),
                if pod.is_ingress {
                    format!("a readinessProbe with {initial_delay}")
                } else {
                    "a readinessProbe".into()
                },
            ),
            Setting::InitialDelaySeconds => (
                match pod.readiness_delay_ms.unwrap_or_default() {
                    0 => format!("it has no readiness delay, and {READY_TOO_SOON}"),
                    delay => format!("its readiness delay is only {}, and {READY_TOO_SOON}", seconds(delay)),
                },
                format!("a readinessProbe with {initial_delay}"),
            ),
            Setting::MinReadySeconds => (
                format!(
                    "its minReadySeconds is {}, so the next pod stopped within the {} that the load balancer needs to \
                     mark a new pod healthy",
                    pod.min_ready_ms.unwrap_or_default() / 1000,
                    seconds(real.welcome_ms())
                ),
                format!("minReadySeconds of {} or more", real.welcome_ms().div_ceil(1000) + MARGIN_S),
            ),
        }
    }
}

impl ServingPod {
    fn stopped_ms(&self) -> Option<u64> {
        self.life.went(Phase::Ready, Phase::Stopping)
    }

    fn became_ready_ms(&self) -> Option<u64> {
        self.life.went(Phase::Starting, Phase::Ready)
    }

    /// `None` if it was not ready at that time.
    fn ready_since(&self, at_ms: u64) -> Option<u64> {
        let start = self.life.phase_at(at_ms).filter(|start| start.phase == Phase::Ready)?;
        let was_found_so = self.life.phases[0].at_ms == start.at_ms;
        Some(if was_found_so { 0 } else { start.at_ms })
    }

    /// How long it goes on serving once it is told to stop.
    fn serves_on_ms(&self) -> Option<u64> {
        Some(self.shutdown_delay_ms?.min(self.grace_period_ms))
    }

    fn symptoms_of_absence(&self) -> &'static [Symptom] {
        if self.is_dialled { &[Symptom::NoConnection, Symptom::NoBackend] } else { &[Symptom::NoBackend] }
    }

    fn is_kin_of(&self, other: &Self) -> bool {
        let (own, other) = (&self.life, &other.life);
        (&own.namespace, &own.owner) == (&other.namespace, &other.owner)
            && (own.owner.is_some() || own.name == other.name)
    }

    fn siblings<'a>(&self, pods: &'a [Self]) -> impl Iterator<Item = &'a Self> {
        pods.iter().filter(move |other| other.is_kin_of(self) && !std::ptr::eq(*other, self))
    }
}

impl Sender {
    fn at_real_speed(self) -> Self {
        let Self::Balancer { fall_ms, rise_ms, speed } = self else { return self };
        Self::Balancer { fall_ms: fall_ms * speed, rise_ms: rise_ms * speed, speed: 1 }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Balancer { .. } => "the load balancer",
            Self::KubeProxy => "kube-proxy",
            Self::Ingress => "the ingress",
        }
    }

    /// How long it may go on sending to a pod that is stopping.
    fn notice_ms(self) -> u64 {
        match self {
            Self::Balancer { fall_ms, .. } => fall_ms.max(Self::KubeProxy.notice_ms()),
            Self::KubeProxy => 2000,
            Self::Ingress => 5000,
        }
    }

    /// How long it may take to begin sending to a pod that is ready.
    fn welcome_ms(self) -> u64 {
        match self {
            Self::Balancer { rise_ms, .. } => rise_ms,
            other => other.notice_ms(),
        }
    }
}

const READY_TOO_SOON: &str = "an ingress is ready before it has loaded its routes and certificates";
/// In seconds, on top of the time that a sender needs. `lblab check` advises the same.
const MARGIN_S: u64 = 10;

// The rest are in milliseconds.
/// News of a pod may come after its effect, and a request may be under way when its pod stops.
const EARLY: u64 = 700;
/// For kube-proxy to act, and for the last probe to end.
const LATE: u64 = 2000;
/// The longest time for which a pod that is ready counts as new.
const WARM_UP: u64 = 5000;
/// With a readiness delay of this length, an ingress has had its time to load.
const AMPLE_DELAY: u64 = 10_000;
/// Between two lost requests of one burst.
const LONGEST_PAUSE: u64 = 3000;
/// A burst has ended once requests have succeeded for this long.
const CALM: u64 = 1500;

#[cfg(test)]
mod tests {
    use super::super::pod_watch::{Owner, PhaseStart};
    use super::Phase::{Ready, Starting, Stopping};
    use super::Symptom::{NoBackend, NoConnection, NotConfigured, Other};
    use super::*;

    /// An ingress's pod with a probe and no delays, under traffic policy Local. Times are in seconds.
    fn pod(name: &str, phases: &[(u64, Phase)]) -> ServingPod {
        let life = PodLife {
            namespace: "edge".into(),
            name: name.into(),
            node: Some("worker".into()),
            owner: Some(Owner { kind: "Deployment".into(), name: "edge".into() }),
            phases: phases.iter().map(|&(at, phase)| PhaseStart { at_ms: at * 1000, phase }).collect(),
        };
        ServingPod {
            life,
            is_ingress: true,
            is_dialled: true,
            sender: Sender::Balancer { fall_ms: 9000, rise_ms: 15_000, speed: 1 },
            shutdown_delay_ms: Some(0),
            grace_period_ms: 30_000,
            readiness_delay_ms: Some(0),
            min_ready_ms: Some(0),
        }
    }

    fn stopping() -> ServingPod {
        pod("old", &[(0, Ready), (20, Stopping)])
    }

    fn starting() -> ServingPod {
        pod("new", &[(15, Starting), (20, Ready)])
    }

    /// Each burst has a loss every 200 ms between its two times. The stream's last request is at 60 s.
    fn causes(bursts: &[(u64, u64, Symptom)], pods: &[ServingPod]) -> Vec<PodCause> {
        let burst = |&(from, to, symptom): &(u64, u64, Symptom)| {
            (from * 1000 + 200..=to * 1000).step_by(200).map(move |at_ms| Loss { at_ms, symptom })
        };
        find(&[LostRequests { lost: bursts.iter().flat_map(burst).collect(), last_ms: 60_000 }], pods)
    }

    /// Beside a pod that stays ready.
    fn settings(bursts: &[(u64, u64, Symptom)], suspect: ServingPod) -> Vec<Setting> {
        causes(bursts, &[suspect, pod("other", &[(0, Ready)])]).iter().map(|cause| cause.setting).collect()
    }

    #[test]
    fn a_pod_that_stops_at_once_lacks_a_pre_stop_sleep() {
        let found = causes(&[(20, 28, NoConnection)], &[stopping()]);
        assert_eq!(
            [&*found[0].cause, &*found[0].fix],
            [
                "the pod old on worker began to stop 0.2 s before the first of 40 lost requests; it has no preStop \
                 sleep, and the load balancer needs up to 9.0 s to notice",
                "give the Deployment edge a preStop sleep of 19 s"
            ]
        );
    }

    #[test]
    fn the_fix_is_for_the_providers_own_timers() {
        let sender = Sender::Balancer { fall_ms: 3000, rise_ms: 5000, speed: 10 };
        let found = causes(&[(20, 23, NoConnection)], &[ServingPod { sender, ..stopping() }]);
        assert!(found[0].fix.ends_with("sleep of 40 s, and a longer terminationGracePeriodSeconds"), "{found:?}");
    }

    #[test]
    fn a_short_sleep_or_grace_period_is_named_if_the_losses_begin_at_its_end() {
        let short = ServingPod { shutdown_delay_ms: Some(5000), ..stopping() };
        assert_eq!(settings(&[(25, 28, NoConnection)], short.clone()), [Setting::PreStop]);
        assert_eq!(settings(&[(20, 28, NoConnection)], short), []);
        let killed = ServingPod { shutdown_delay_ms: Some(15_000), grace_period_ms: 2000, ..stopping() };
        assert_eq!(settings(&[(22, 28, NoBackend)], killed), [Setting::TerminationGracePeriodSeconds]);
    }

    #[test]
    fn a_setting_that_the_pod_has_or_may_have_is_not_named() {
        for shutdown_delay_ms in [Some(9000), None] {
            for burst in [(20, 28, NoConnection), (29, 30, NoConnection)] {
                assert_eq!(settings(&[burst], ServingPod { shutdown_delay_ms, ..stopping() }), []);
            }
        }
        let patient = ServingPod { readiness_delay_ms: Some(10_000), ..starting() };
        assert_eq!(settings(&[(20, 21, NotConfigured)], patient), []);
    }

    #[test]
    fn losses_that_begin_earlier_or_later_or_go_on_or_look_different_have_another_cause() {
        for bursts in [
            &[(17, 25, NoConnection)][..],
            &[(26, 28, NoConnection)],
            &[(20, 40, NoConnection)],
            &[(20, 25, Other)],
            &[(20, 25, NotConfigured)],
            &[(20, 22, NoConnection), (22, 25, Other)],
        ] {
            assert_eq!(settings(bursts, stopping()), []);
        }
        assert_eq!(settings(&[(20, 40, NotConfigured)], starting()), []);
    }

    #[test]
    fn losses_that_have_not_ended_get_no_cause() {
        assert_eq!(settings(&[(57, 60, NoConnection)], pod("old", &[(0, Ready), (57, Stopping)])), []);
    }

    #[test]
    fn a_new_ingress_that_answers_404_lacks_a_readiness_delay() {
        assert_eq!(settings(&[(20, 21, NotConfigured)], starting()), [Setting::InitialDelaySeconds]);
        assert_eq!(settings(&[(20, 21, NoConnection)], starting()), []);
        assert_eq!(settings(&[(20, 21, NotConfigured)], pod("found", &[(20, Ready)])), []);
        let unprobed = ServingPod { readiness_delay_ms: None, ..starting() };
        assert_eq!(settings(&[(20, 21, NoConnection)], unprobed), [Setting::ReadinessProbe]);
    }

    #[test]
    fn an_application_behind_an_ingress_explains_only_the_ingresss_errors() {
        let application = |pod| ServingPod { is_ingress: false, is_dialled: false, sender: Sender::Ingress, ..pod };
        assert_eq!(settings(&[(20, 22, NoBackend)], application(stopping())), [Setting::PreStop]);
        assert_eq!(settings(&[(20, 22, NoConnection)], application(stopping())), []);
        assert_eq!(settings(&[(20, 21, NotConfigured)], application(starting())), []);
    }

    #[test]
    fn a_rollouts_pods_share_one_cause_and_other_bursts_are_left_out() {
        let pods = [stopping(), pod("next", &[(0, Ready), (27, Stopping)]), pod("other", &[(0, Ready)])];
        let found = causes(&[(20, 35, NoConnection), (45, 50, Other)], &pods);
        assert!(found.len() == 1 && found[0].lost == 75 && found[0].cause.contains("(2 pods"), "{found:?}");
    }

    #[test]
    fn the_only_pod_needs_another() {
        let pods = [stopping(), pod("new", &[(21, Starting), (35, Ready)])];
        let found: Vec<Setting> = causes(&[(20, 45, NoConnection)], &pods).iter().map(|one| one.setting).collect();
        assert_eq!(found, [Setting::PreStop, Setting::Replicas]);
        assert_eq!(causes(&[(20, 60, NoConnection)], &pods), []);
    }

    #[test]
    fn a_rollout_that_outruns_the_balancer_lacks_min_ready_seconds() {
        let old = ServingPod { shutdown_delay_ms: Some(12_000), ..stopping() };
        let burst = [(29, 35, NoConnection)];
        assert_eq!(causes(&burst, &[old.clone(), starting()])[0].setting, Setting::MinReadySeconds);
        assert_eq!(causes(&burst, &[old.clone(), starting(), pod("other", &[(0, Ready)])]), []);
        assert_eq!(causes(&burst, &[old, ServingPod { min_ready_ms: Some(20_000), ..starting() }]), []);
    }
}
