//! From a certificate to its issuer, and to the solver of each name.

use super::pods;
use super::supply::Supply;
use super::trace::{Raised, Role, Trace};
use crate::check::hop::Hop;
use crate::check::ingress::Unknown;
use crate::check::located::{Anchor, Located};
use crate::check::rules::{CheckContext, Proofs, Way, issuer_of, misspelt_server};
use crate::objects::Workload;
use crate::objects::cert_manager::Issuer;
use crate::objects::names::is_misspelling;
use crate::provider::{Code, Finding};

/// Raises what is wrong with cert-manager and its issuers, whether or not a certificate uses them.
pub fn judge_all(context: &CheckContext<'_, '_>, raised: &mut Raised) {
    for issuer in context.index.issuers() {
        raised.findings.extend(misspelt_server(issuer).into_iter().chain(not_ready(issuer, context)));
    }
    raised.findings.extend(context.cert_manager_pods.and_then(|workload| is_down(workload, context)));
}

/// Notes the hops that all names of the certificate share.
pub fn judge<'a>(supply: &Supply<'a>, context: &CheckContext<'a, '_>, trace: &mut Trace, raised: &mut Raised) {
    let request = supply.request;
    context.cert_manager_pods.iter().for_each(|workload| trace.pass(Hop::Issuer, workload));
    let has_gateway_api = context.cert_manager.as_ref().and_then(|it| it.has_gateway_api());
    if request.object.with_listeners().is_some() && supply.certificate.is_none() && has_gateway_api == Some(false) {
        let cause = format!(
            "Gateway API is off in cert-manager, so it makes no Certificate for the {}",
            request.object.title()
        );
        let finding =
            Finding::error(Code::NotIssued, cause, "set config.enableGatewayAPI: true in cert-manager's values");
        raised.findings.add(Located::about(finding, request.object));
    }
    let Some(issuer) = issuer_of(request, context) else {
        let (group, kind) = request.foreign_issuer().unwrap_or_default();
        if is_misspelling(group, "cert-manager.io") {
            let cause = format!(
                "its issuer has the group {group}, which no program serves, so the certificate is never issued"
            );
            let finding = Finding::error(Code::MissingIssuer, cause, "did you mean cert-manager.io?");
            raised.findings.add(Located::new(finding, request.object, &["spec", "issuerRef", "group"]));
        }
        let why = if group.is_empty() {
            "its issuer was not seen".to_owned()
        } else {
            format!("lblab does not know the kind {kind} of {group}")
        };
        return trace.doubt(Hop::Issuer, why);
    };
    trace.pass(Hop::Issuer, issuer);
    let is_staging = issuer.spec.acme.as_ref().is_some_and(|acme| acme.server.contains("acme-staging"));
    let detail = issuer.title() + if is_staging { ", a staging CA that clients do not trust" } else { "" };
    match context.observed.condition(issuer, &issuer.object["status"]["conditions"], "Ready") {
        Some(_) => trace.observe(Hop::Issuer, detail),
        None if context.observed.is_running(issuer) => {
            trace.doubt(Hop::Issuer, format!("cert-manager has not taken up the {detail}"))
        }
        None => trace.note(Hop::Issuer, detail),
    }
    if context.observed.snapshot.is_some() && context.cert_manager_pods.is_none() {
        trace.doubt(Hop::Issuer, "no controller of cert-manager was seen");
    }
}

/// Notes how the certificate's name for this host is proved. Answers with the way that a challenge takes.
pub fn prove<'a, 'f>(
    supply: &Supply<'a>,
    own: Option<&str>,
    proofs: &Proofs<'a, 'f>,
    context: &CheckContext<'a, '_>,
    trace: &mut Trace,
) -> Option<Way<'a, 'f>> {
    trace.needs_self_check.get_or_insert(false);
    let issuer = issuer_of(supply.request, context).filter(|issuer| issuer.spec.acme.is_some());
    // One name that cannot be proved holds up the others.
    for name in supply.names.iter().copied() {
        let role = if Some(name) == own { Role::OnThePath(Hop::Solver) } else { Role::NeededBy(Hop::Certificate) };
        let anchor = Anchor::name(supply.request, name);
        let solver =
            issuer.zip(proofs.get(&anchor)).map(|(issuer, proof)| Anchor::Solver(issuer.title(), proof.solver));
        trace.anchors.extend([anchor].into_iter().chain(solver).map(|anchor| (anchor, role)));
    }
    let Some(proof) = issuer.and(own).and_then(|name| proofs.get(&Anchor::name(supply.request, name))) else {
        issuer.iter().for_each(|_| trace.doubt(Hop::Solver, "no solver was found for this host"));
        return None;
    };
    trace.needs_self_check = trace.needs_self_check.max(Some(proof.over_http.is_some()));
    match &proof.over_http {
        None => trace.note(Hop::Solver, "DNS-01, with credentials that lblab does not read"),
        Some(Err(Unknown(why))) => trace.doubt(Hop::Solver, why),
        Some(Ok(None)) => trace.doubt(Hop::Solver, "no Service that was judged leads to it"),
        Some(Ok(Some(way))) => {
            trace.note(Hop::Solver, format!("HTTP-01, through the {}", way.front.service.title()));
            trace
                .anchors
                .extend(way.objects().map(|object| (Anchor::Object(object.title()), Role::NeededBy(Hop::Solver))));
            return Some(*way);
        }
    }
    None
}

fn not_ready(issuer: &Issuer, context: &CheckContext<'_, '_>) -> Option<Located> {
    let ready = context
        .observed
        .condition(issuer, &issuer.object["status"]["conditions"], "Ready")
        .filter(|it| it.status != "True")?;
    let cause = format!("the {} is not ready, so it issues nothing", issuer.title());
    let finding =
        Located::about(Finding::error(Code::IssuerNotReady, cause, "correct what its condition says"), issuer);
    Some(finding.shown_by([format!("the {} has {ready}", issuer.title())]).symptom_of(&[Hop::Issuer]))
}

fn is_down<'a>(workload: &'a Workload, context: &CheckContext<'a, '_>) -> Option<Located> {
    let is_down = context.observed.is_running(workload)
        && !workload.is_bare_pod()
        && workload.at(&["status", "readyReplicas"]).is_none_or(|count| count == 0);
    let own_pods = context.index.workloads().filter(|one| is_down && one.is_bare_pod() && one.is_cert_manager());
    let evidence = own_pods
        .flat_map(|pod| pods::trouble(pod, context))
        .chain([format!("the {} has no ready replica", workload.title())]);
    let finding = Finding::error(
        Code::NoPods,
        "no controller of cert-manager is ready, so nothing is issued or renewed",
        "bring its pods back",
    );
    is_down.then(|| Located::about(finding, workload).shown_by(evidence))
}
