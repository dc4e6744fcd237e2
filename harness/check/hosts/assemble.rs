//! Joins each host's trace with the findings that lie on it. A symptom becomes the evidence of its cause.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::trace::{Noted, Role, Trace};
use super::walk::Traces;
use crate::check::hop::{Hop, is_advice};
use crate::check::host_path::{HopState, HopVerdict, HostPath, HostState};
use crate::check::located::{Anchor, Located, add_evidence};
use crate::objects::snapshot::Snapshot;
use crate::objects::{Gap, Subject};
use crate::provider::{Code, Finding, Severity};
use crate::support::{shorten_quotes, some_of};

pub struct Assembled {
    pub hosts: Vec<HostPath>,
    /// For each finding, whether it was a symptom that has become evidence on every path.
    pub are_explained: Vec<bool>,
    /// One for each certificate that works today and cannot be renewed.
    pub warnings: Vec<Located>,
}

pub fn assemble(traces: Traces, findings: &mut [&mut Located], gaps: &[Gap], snapshot: Option<&Snapshot>) -> Assembled {
    let mut by_anchor = HashMap::<Anchor, Vec<usize>>::new();
    for (at, finding) in findings.iter_mut().enumerate() {
        for anchor in std::mem::take(&mut finding.anchors) {
            let known = by_anchor.entry(anchor).or_default();
            known.extend((known.last() != Some(&at)).then_some(at));
        }
    }
    let shared: Vec<Arc<Located>> = findings.iter().map(|finding| Arc::new(Located::clone(finding))).collect();
    // A solver's gap has its hop in the trace already.
    let open = gaps.iter().filter(|gap| gap.subject != Subject::Solver && gap.is_in_edge);
    let gaps: HashMap<Anchor, &Gap> = open.filter_map(|gap| Some((Anchor::Object(gap.object.clone()?), gap))).collect();
    let (mut are_explained, mut hosts, mut warnings) = (vec![None; findings.len()], Vec::new(), Vec::new());
    for (host, mut trace) in traces {
        add_doubts(&mut trace, &gaps, snapshot);
        let mut placed = place(&trace, &by_anchor, &shared);
        fold(&mut placed, &shared);
        for one in &placed {
            are_explained[one.at] = Some(are_explained[one.at] != Some(false) && one.cause.is_some());
            one.cause.iter().for_each(|cause| {
                add_evidence(&mut findings[placed[*cause].at].evidence, shared[one.at].evidence.iter().cloned())
            });
        }
        let mut path = path(host, trace, &placed, &shared);
        if let Some((warning, hop)) =
            cannot_renew(&path).zip(path.hops.iter_mut().find(|one| one.hop == Hop::Certificate))
        {
            hop.findings.push(Arc::new(warning.clone()));
            warnings.push(warning);
        }
        hosts.push(path);
    }
    Assembled {
        hosts,
        are_explained: are_explained.into_iter().map(|verdict| verdict == Some(true)).collect(),
        warnings,
    }
}

/// A finding on one path.
struct Placed {
    /// Its position among the findings.
    at: usize,
    hop: Hop,
    /// For a symptom, the position on the path of its cause.
    cause: Option<usize>,
}

fn add_doubts(trace: &mut Trace, gaps: &HashMap<Anchor, &Gap>, snapshot: Option<&Snapshot>) {
    let hop_of = |role: &Role| match role {
        Role::OnThePath(hop) | Role::NeededBy(hop) => *hop,
    };
    let mut doubts: Vec<(Hop, String)> = trace
        .anchors
        .iter()
        .filter_map(|(anchor, role)| Some((hop_of(role), gaps.get(anchor)?.reason.clone())))
        .collect();
    trace.waiver =
        trace.waiver.take().or(trace.anchors.iter().find_map(|(anchor, _)| gaps.get(anchor)?.waiver.clone()));
    for (snapshot, (kind, hops)) in snapshot.into_iter().flat_map(|snapshot| NEEDED.map(|needed| (snapshot, needed))) {
        let is_read = |hop: Hop| match hop {
            Hop::Node | Hop::Address | Hop::Ingress => snapshot.has_all(kind, None),
            _ => trace.namespaces.iter().all(|name| snapshot.has_all(kind, Some(name))),
        };
        let unread = hops.iter().filter(|hop| trace.hops.contains_key(hop) && !is_read(**hop));
        doubts.extend(unread.map(|hop| (*hop, format!("the kind {kind} could not be read"))));
    }
    doubts.into_iter().for_each(|(hop, why)| trace.doubt(hop, why));
}

fn place(trace: &Trace, by_anchor: &HashMap<Anchor, Vec<usize>>, findings: &[Arc<Located>]) -> Vec<Placed> {
    let mut hops = BTreeMap::<usize, Hop>::new();
    let (own, needed): (Vec<_>, Vec<_>) =
        trace.anchors.iter().partition(|(_, role)| matches!(role, Role::OnThePath(_)));
    for (anchor, role) in own.into_iter().chain(needed) {
        for (at, finding) in by_anchor.get(anchor).into_iter().flatten().map(|at| (*at, &findings[*at])) {
            let hop = match role {
                _ if finding.code == Code::ProxyHairpin && trace.needs_self_check == Some(false) => continue,
                Role::OnThePath(hop) => finding.hop.unwrap_or(*hop),
                Role::NeededBy(_) if !bears_on_challenges(finding) => continue,
                Role::NeededBy(hop) => *hop,
            };
            hops.entry(at).or_insert(hop);
        }
    }
    hops.into_iter().map(|(at, hop)| Placed { at, hop, cause: None }).collect()
}

fn bears_on_challenges(finding: &Located) -> bool {
    let is_on_port_80 = finding.ports.is_empty() || finding.ports.contains(&80) || finding.hop == Some(Hop::Balancer);
    is_on_port_80 && !(finding.severity == Severity::Warning && is_advice(finding.code))
}

/// Gives each symptom the error on its path that explains it, and follows that error to its own cause.
fn fold(placed: &mut [Placed], findings: &[Arc<Located>]) {
    let root =
        |placed: &[Placed], at: usize| std::iter::successors(Some(at), |at| placed[*at].cause).last().unwrap_or(at);
    // The symptoms nearest to a cause go first.
    let mut symptoms: Vec<usize> =
        (0..placed.len()).filter(|at| !findings[placed[*at].at].symptom_of.is_empty()).collect();
    symptoms.sort_by_key(|at| (findings[placed[*at].at].symptom_of.len(), std::cmp::Reverse(placed[*at].hop)));
    for at in symptoms.iter().copied() {
        let symptom = &findings[placed[at].at];
        let explains = |other: &usize| {
            let cause = &findings[placed[*other].at];
            // These leave a request its answer.
            let is_harmless = cause.code == Code::ProxyUntrusted
                || (cause.code == Code::ProxyHairpin && symptom.hop < Some(Hop::Certificate));
            // A certificate that is not ready is the result of its Order, and not the cause.
            let is_result = cause.symptom_of == Hop::TO_ISSUE && symptom.hop > Some(Hop::Certificate);
            // A listener has no Secret until the first issuance has ended.
            let is_awaited = symptom.code == Code::MissingCertificate && cause.code == Code::NotIssued;
            (cause.breaks() || is_awaited)
                && !is_harmless
                && !is_result
                && symptom.symptom_of.contains(&placed[*other].hop)
                && root(placed, *other) != at
        };
        let nearest = |other: &usize| {
            (
                !findings[placed[*other].at].symptom_of.is_empty(),
                symptom.symptom_of.iter().position(|hop| *hop == placed[*other].hop),
            )
        };
        placed[at].cause = (0..placed.len()).filter(explains).min_by_key(nearest).filter(|_| symptom.waiver.is_none());
    }
    symptoms.into_iter().for_each(|at| placed[at].cause = Some(root(placed, at)).filter(|root| *root != at));
}

fn path(host: String, mut trace: Trace, placed: &[Placed], findings: &[Arc<Located>]) -> HostPath {
    placed.iter().for_each(|one| _ = trace.hops.entry(one.hop).or_default());
    let hops: Vec<HopVerdict> =
        trace.hops.into_iter().map(|(hop, noted)| verdict(hop, noted, placed, findings)).collect();
    let objects = trace
        .anchors
        .into_iter()
        .filter_map(|(anchor, _)| if let Anchor::Object(title) = anchor { Some(title) } else { None });
    let Trace { namespaces, days_left, waiver, has_tls, unjudged, .. } = trace;
    let needs_self_check = trace.needs_self_check == Some(true);
    let mut path = HostPath {
        host,
        state: HostState::Sound,
        namespaces,
        days_left,
        hops,
        waiver,
        has_tls,
        needs_self_check,
        objects: objects.collect(),
        unjudged,
    };
    let spares_requests = |(hop, error): (&HopVerdict, &Located)| {
        (hop.hop >= Hop::Certificate && error.code != Code::HostNotCovered) || error.code == Code::ProxyHairpin
    };
    path.state = match (path.errors().count(), path.unknown_hops().count()) {
        (1.., _) if trace.is_issued == Some(true) && path.errors().all(spares_requests) => HostState::CannotRenew,
        (1.., _) => HostState::Broken,
        (0, 1..) => HostState::Unknown,
        (0, 0) => HostState::Sound,
    };
    path
}

fn verdict(hop: Hop, noted: Noted, placed: &[Placed], all: &[Arc<Located>]) -> HopVerdict {
    let (symptoms, own): (Vec<&Placed>, Vec<&Placed>) =
        placed.iter().filter(|one| one.hop == hop).partition(|one| one.cause.is_some());
    let mut findings: Vec<Arc<Located>> = own.iter().map(|one| all[one.at].clone()).collect();
    findings.sort_by_key(|finding| (finding.waiver.is_some(), finding.severity));
    let mut evidence = Vec::new();
    let mut explained: Vec<&Placed> =
        placed.iter().filter(|one| one.cause.is_some_and(|cause| placed[cause].hop == hop)).collect();
    explained.sort_by_key(|one| all[one.at].symptom_of.len());
    add_evidence(&mut evidence, explained.iter().flat_map(|one| all[one.at].evidence.iter().cloned()));
    let because_of = symptoms.iter().find_map(|one| Some(placed[one.cause?].hop).filter(|cause| *cause != hop));
    // The finding of a Challenge that waits may lie at another hop, such as DNS.
    let obstacles =
        || placed.iter().filter(|one| noted.is_waiting && findings.is_empty() && Hop::TO_SOLVER.contains(&one.hop));
    let blocked_by =
        obstacles().filter(|one| all[one.at].breaks()).map(|one| one.cause.map_or(one.hop, |at| placed[at].hop));
    let because_of = because_of.or(blocked_by.min());
    let is_unexplained = noted.is_waiting && findings.is_empty() && obstacles().all(|one| all[one.at].waiver.is_none());
    let is_in_doubt = |finding: &&Arc<Located>| finding.waiver.is_none() && !is_advice(finding.code);
    let doubt =
        noted.doubt.or(findings.iter().find(is_in_doubt).map(|finding| format!("see the warning {}", finding.code)));
    let doubt = doubt.or(is_unexplained.then(|| "the CA has not validated the name yet".to_owned()));
    let details = some_of(&noted.details);
    let (state, detail) = match doubt {
        _ if because_of.is_some() || findings.iter().any(|finding| finding.breaks()) => (HopState::Broken, details),
        Some(why) if details.is_empty() => (HopState::Unknown, why),
        Some(why) => (HopState::Unknown, format!("{details}; {why}")),
        None => (HopState::Sound, details),
    };
    let has_evidence = noted.is_waiting
        || !symptoms.is_empty()
        || !evidence.is_empty()
        || findings.iter().any(|finding| !finding.evidence.is_empty());
    let is_observed = if state == HopState::Broken { has_evidence } else { noted.is_observed };
    HopVerdict { hop, state, is_observed, detail: shorten_quotes(&detail), because_of, findings, evidence }
}

fn cannot_renew(path: &HostPath) -> Option<Located> {
    let (hop, error) = path.errors().next().filter(|_| path.state == HostState::CannotRenew)?;
    let left = path.days_left.map(|days| format!(" It is valid for {days} more days.")).unwrap_or_default();
    let Finding { code, severity, cause, fix, .. } = Finding::warning(
        Code::CannotRenew,
        format!(
            "the certificate of {} works today, and cannot be renewed.{left} The {} hop has the error {}",
            path.host, hop.hop, error.code
        ),
        "fix that error before the certificate expires",
    );
    Some(Located {
        code,
        severity,
        cause,
        fix,
        evidence: Vec::new(),
        related: Vec::new(),
        ports: Vec::new(),
        proof: None,
        ..error.clone()
    })
}

/// The hops that cannot be called sound without the objects of a kind.
const NEEDED: [(&str, &[Hop]); 9] = [
    ("Node", &[Hop::Node]),
    ("NetworkPolicy", &[Hop::Ingress, Hop::Pods, Hop::Solver]),
    ("EndpointSlice", &[Hop::Ingress, Hop::Pods]),
    ("Pod", &[Hop::Ingress]),
    ("Event", &[Hop::Address]),
    ("Certificate", &[Hop::Secret, Hop::Certificate]),
    ("CertificateRequest", &[Hop::Order]),
    ("Order", &[Hop::Order]),
    ("Challenge", &[Hop::Challenge]),
];
