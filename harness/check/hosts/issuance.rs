//! What cert-manager says of one certificate, from its conditions down to its request and its Order.

use super::acme::{self, Challenges};
use super::supply::Supply;
use super::trace::{Raised, Trace};
use crate::check::hop::Hop;
use crate::check::located::{Anchor, Located};
use crate::check::rules::{CheckContext, Proofs, issuer_of};
use crate::objects::Object;
use crate::objects::resources::{AcmeState, Certificate, CertificateRequest, Order};
use crate::provider::{Code, Finding};

pub fn judge<'a>(
    supply: &Supply<'a>,
    proofs: &Proofs<'a, '_>,
    context: &CheckContext<'a, '_>,
    trace: &mut Trace,
    raised: &mut Raised,
) {
    let (object, observed) = (supply.object(), &context.observed);
    [object, supply.request.object].into_iter().for_each(|object| trace.pass(Hop::Certificate, object));
    let mut findings = Vec::new();
    let state = supply.certificate.and_then(|object| observed.state::<Certificate>(object));
    let is_settled =
        state.as_ref().is_some_and(|it| it.is_ready() && it.status.conditions.current("Issuing", None).is_none());
    match (&state, supply.certificate) {
        (Some(state), _) => findings.extend(conditions(supply, state, context, trace)),
        (None, Some(_)) => trace.note(Hop::Certificate, object.title()),
        (None, None) => {
            trace.note(Hop::Certificate, format!("made from the annotation of the {}", object.title()));
            findings.extend(unmade(supply, context));
        }
    }
    let next = state.as_ref().map(|state| (state.status.revision + 1).to_string());
    let is_next =
        |one: &&Object| !is_settled && one.annotation("cert-manager.io/certificate-revision") == next.as_deref();
    let request = observed
        .owned_by(object, "CertificateRequest")
        .filter(is_next)
        .max_by_key(|one| one.text("/metadata/creationTimestamp"));
    let order = request.and_then(|request| observed.owned_by(request, "Order").next());
    findings.extend(request.and_then(|request| of_request(request, order.is_some(), context)));
    findings.extend(order.and_then(|order| of_order(order, context)));
    raised.findings.extend(findings.into_iter().map(|finding| finding.on(Anchor::Object(object.title()))));
    if state.is_some() && issuer_of(supply.request, context).is_some_and(|issuer| issuer.spec.acme.is_some()) {
        let under_way =
            order.map(|order| format!("{}, {}", order.title(), order.text("/status/state").unwrap_or("new")));
        trace.observe(Hop::Order, under_way.unwrap_or("none under way".to_owned()));
    }
    if !is_settled {
        Challenges { supply, order, has_state: state.is_some(), proofs, context }.judge(trace, raised);
    } else if trace.hops.contains_key(&Hop::Order) {
        trace.observe(Hop::Challenge, "none under way");
    }
}

fn conditions<'a>(
    supply: &Supply<'a>,
    state: &Certificate,
    context: &CheckContext<'a, '_>,
    trace: &mut Trace,
) -> Option<Located> {
    let (object, observed, conditions) = (supply.object(), &context.observed, &state.status.conditions);
    let has_dns01 =
        issuer_of(supply.request, context).is_some_and(|it| it.solvers().iter().any(|one| one.dns01.is_some()));
    let limit = if has_dns01 { acme::TIME_TO_PROPAGATE } else { TIME_TO_ISSUE };
    let due =
        state.status.renewal_time.filter(|time| observed.snapshot.is_some() && !observed.is_within(limit, Some(*time)));
    let left = observed
        .snapshot
        .as_ref()
        .zip(state.status.not_after)
        .map(|(snapshot, end)| end.duration_since(snapshot.read_at));
    // Only a running cert-manager takes Ready back.
    let is_expired = left.is_some_and(|left| left.is_negative());
    let (is_valid, issuing) = (state.is_ready() && !is_expired, conditions.current("Issuing", None));
    (trace.is_issued, trace.days_left) = (Some(is_valid), left.map(|left| left.as_hours() / 24).filter(|_| is_valid));
    let validity = trace.days_left.map(|days| format!(", valid for {days} more days")).unwrap_or_default();
    trace.observe(Hop::Certificate, object.title() + &validity);
    let ready = conditions.current("Ready", state.metadata.generation);
    let (cause, hop) = match (is_valid, issuing) {
        (true, None) => due.map(|_| ("is due for renewal, and cert-manager has not begun the renewal", Hop::Order))?,
        (true, Some(_)) => ("is being renewed, and the renewal has not ended", Hop::Order),
        (false, _) if is_expired => ("has expired", Hop::Certificate),
        (false, _) if ready.is_none() && issuing.is_none() => {
            ("has not been processed by cert-manager", Hop::Certificate)
        }
        (false, _) => ("is not ready", Hop::Certificate),
    };
    let is_fresh = match issuing {
        Some(issuing) => issuing.status == "True" && observed.is_within(limit, issuing.last_transition_time),
        None => observed.is_younger_than(TIME_TO_ISSUE, object),
    };
    let shown = issuing
        .filter(|it| it.status == "False" || is_valid)
        .or(ready)
        .map(|condition| format!("the {} has {condition}", object.title()));
    let shown = due
        .filter(|_| is_valid && issuing.is_none())
        .map(|time| format!("the {} has the renewalTime {time}", object.title()))
        .or(shown);
    let warning = observed.warnings(object, "Issuing").into_iter().next();
    let fix = if warning.is_some() {
        "correct what the event in the evidence reports"
    } else {
        "read cert-manager's log, which says what it waits for"
    };
    let finding = Finding::error(Code::NotIssued, format!("the {} {cause}", object.title()), fix)
        .sure_if(!is_fresh || is_expired || warning.is_some());
    Some(Located::about(finding, object).at(hop).shown_by(warning.into_iter().chain(shown)).symptom_of(Hop::TO_ISSUE))
}

fn unmade<'a>(supply: &Supply<'a>, context: &CheckContext<'a, '_>) -> Option<Located> {
    let (object, observed) = (supply.request.object, &context.observed);
    observed.snapshot.as_ref().filter(|snapshot| snapshot.has_all("Certificate", object.namespace()))?;
    let cause =
        format!("cert-manager has made no Certificate {} from the annotation of the {}", supply.secret, object.title());
    let finding = Finding::error(
        Code::NotIssued,
        cause,
        "correct what the events report. If there are no events, make sure that cert-manager runs",
    );
    let finding = Located::about(finding.sure_if(!observed.is_younger_than(TIME_TO_ISSUE, object)), object);
    Some(finding.shown_by(observed.warnings(object, "CreateCertificate")).symptom_of(&[Hop::Issuer, Hop::Certificate]))
}

/// A request with an Order only repeats what the Order says.
fn of_request<'a>(object: &'a Object, has_order: bool, context: &CheckContext<'a, '_>) -> Option<Located> {
    let conditions = context.observed.state::<CertificateRequest>(object)?.status.conditions;
    let refusal = ["Denied", "InvalidRequest"]
        .into_iter()
        .filter_map(|kind| conditions.current(kind, None))
        .find(|it| it.status == "True");
    let condition =
        refusal.or(conditions.current("Ready", None).filter(|ready| ready.status == "False" && !has_order))?;
    let (code, verb) = match refusal.is_some() || condition.reason.as_deref() == Some("Failed") {
        true => (Code::IssuanceFailed, "has failed"),
        false => (Code::NotIssued, "waits for its issuer"),
    };
    let finding = Finding::error(
        code,
        format!("the {} {verb}", object.title()),
        "correct what the condition in the evidence reports",
    );
    let is_sure = code == Code::IssuanceFailed || !context.observed.is_younger_than(acme::TIME_TO_ANSWER, object);
    let finding = Located::about(finding.sure_if(is_sure), object).at(Hop::Order).symptom_of(&[Hop::Issuer]);
    Some(finding.shown_by([format!("the {} has {condition}", object.title())]))
}

fn of_order<'a>(object: &'a Object, context: &CheckContext<'a, '_>) -> Option<Located> {
    let status = context.observed.state::<Order>(object)?.status;
    let (reason, warnings) =
        (status.reason.as_deref().unwrap_or_default(), context.observed.warnings(object, "Created"));
    let has_failed = [AcmeState::Invalid, AcmeState::Errored, AcmeState::Expired].contains(&status.state);
    let finding = match acme::rate_limit(reason) {
        Some(finding) => finding,
        None if has_failed => {
            let fix = "correct the cause that the evidence shows. cert-manager tries again after an hour or more. To \
                       try again at once, run `cmctl renew`";
            Finding::error(Code::IssuanceFailed, format!("the {} has failed", object.title()), fix)
        }
        None => Finding::error(
            Code::NotIssued,
            format!("the {} cannot go on", object.title()),
            "correct what the event in the evidence reports",
        ),
    };
    let explained_by: &[Hop] = if finding.code == Code::RateLimited {
        &[]
    } else {
        &[Hop::Issuer, Hop::Solver, Hop::Challenge, Hop::Dns, Hop::Certificate]
    };
    let shown = (has_failed || !reason.is_empty()).then(|| format!("the {} is {status}", object.title()));
    let finding = Located::about(finding, object)
        .at(Hop::Order)
        .shown_by(shown.into_iter().chain(warnings))
        .symptom_of(explained_by);
    Some(finding).filter(|finding| status.state != AcmeState::Valid && !finding.evidence.is_empty())
}

/// In seconds, for any issuer but one with DNS-01.
const TIME_TO_ISSUE: i64 = 180;
