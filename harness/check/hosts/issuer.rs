//! From a certificate to its issuer, and to the solver of each name.

use super::supply::{Supplies, Supply};
use super::trace::{Raised, Role, Trace};
use super::{pods, unissuable};
use crate::check::hop::Hop;
use crate::check::ingress::Unknown;
use crate::check::located::{Anchor, Located};
use crate::check::rules::{CheckContext, Proofs, Way, cut_off_from_ca, issuer_of, misspelt_server};
use crate::objects::cert_manager::Issuer;
use crate::objects::names::is_misspelling;
use crate::objects::{Manifest, Workload};
use crate::provider::{Code, Finding};
use crate::support::json::text;
use crate::support::shortened;

const UNSEEN: &str = "its issuer was not seen";

/// Raises what is wrong with cert-manager and its issuers, whether or not a certificate uses them.
pub fn judge_all(context: &CheckContext<'_, '_>, raised: &mut Raised) {
    for issuer in context.index.issuers() {
        raised.findings.extend(misspelt_server(issuer).into_iter().chain(not_ready(issuer, context)));
        raised.findings.extend(cut_off_from_ca(issuer, context));
    }
    raised.findings.extend(context.cert_manager_pods.and_then(|workload| is_down(workload, context)));
    for webhook in stopped_webhooks(context).filter(|one| is_cert_managers_own(one)) {
        let cause = "cert-manager's webhook has no ready pod, so the API server refuses each new CertificateRequest";
        let finding =
            Located::about(Finding::error(Code::NoPods, cause, "get the webhook's pods running again"), webhook);
        raised.findings.add(finding.shown_by([format!("the {} has no ready replica", webhook.title())]));
    }
}

/// Notes the hops that all names of the certificate share.
pub fn judge<'a>(
    supply: &Supply<'a>,
    supplies: &Supplies<'a>,
    context: &CheckContext<'a, '_>,
    trace: &mut Trace,
    raised: &mut Raised,
) {
    let request = supply.request;
    context.cert_manager_pods.iter().for_each(|workload| trace.pass(Hop::Issuer, workload));
    stopped_webhooks(context).filter(|one| is_cert_managers_own(one)).for_each(|one| trace.pass(Hop::Issuer, one));
    raised.findings.extend(unwatched(supply, context).into_iter().chain(unissuable::wrong_lifetime(supply)));
    if supply.certificate.is_some() && supplies.writing(request.object.namespace(), supply.secret).len() > 1 {
        let why = format!("several certificates ask for the Secret {}", supply.secret);
        trace.give_up(Hop::Certificate, supply.object(), why);
    }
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
        return match (group, request.issuer) {
            // An issuer that is named and missing has its own finding or gap.
            ("", Some(_)) => trace.doubt(Hop::Issuer, UNSEEN),
            ("", None) => trace.give_up(Hop::Issuer, request.object, UNSEEN),
            _ => trace.give_up(Hop::Issuer, request.object, format!("lblab does not know the kind {kind} of {group}")),
        };
    };
    trace.pass(Hop::Issuer, issuer);
    raised.findings.extend(unissuable::refused(supply, issuer));
    // A CA's own certificate may be cert-manager's too.
    let of_ca = issuer.text("/spec/ca/secretName").map(|secret| supplies.writing(issuer.scope(), secret));
    for at in of_ca.into_iter().flatten() {
        trace.anchors.push((Anchor::Object(supplies.all[at].object().title()), Role::NeededBy(Hop::Issuer)));
    }
    let detail = issuer.title();
    match context.observed.condition(issuer, &issuer.object["status"]["conditions"], "Ready") {
        Some(_) => trace.observe(Hop::Issuer, detail),
        None if context.observed.is_running(issuer) => {
            trace.give_up(Hop::Issuer, issuer, format!("cert-manager has not processed the {detail}"))
        }
        None => trace.note(Hop::Issuer, detail),
    }
    if context.observed.snapshot.is_some() && context.cert_manager_pods.is_none() {
        trace.give_up(Hop::Issuer, issuer, "no controller of cert-manager was seen");
    }
}

fn is_served(group: &str, context: &CheckContext<'_, '_>) -> bool {
    context.indexes().flat_map(|index| index.all("APIService")).any(|one| one.text("/spec/group") == Some(group))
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
        None => {
            trace.note(Hop::Solver, "DNS-01, with credentials that lblab does not read");
            let pointer = format!("/spec/acme/solvers/{}/dns01/webhook", proof.solver);
            let group = issuer.and_then(|issuer| issuer.object.pointer(&pointer)).map(|it| text(&it["groupName"]));
            let has_webhook = group.is_some();
            if let Some((issuer, group)) =
                issuer.zip(group).filter(|(it, group)| !it.is_live() && !is_served(group, context))
            {
                let why = format!("no APIService was seen for the DNS-01 webhook of the group {}", shortened(group));
                trace.give_up(Hop::Solver, issuer, why);
            }
            for webhook in stopped_webhooks(context).filter(|one| has_webhook && !is_cert_managers_own(one)) {
                trace.give_up(
                    Hop::Solver,
                    webhook,
                    format!("the {}, which may serve this solver, has no ready pod", webhook.title()),
                );
            }
        }
        Some(Err(Unknown(why))) => trace.doubt(Hop::Solver, why),
        Some(Ok(None)) => trace.doubt(Hop::Solver, "no Service that lblab checked leads to the solver"),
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

/// cert-manager's own webhook, and those of DNS-01 solvers.
fn stopped_webhooks<'a>(context: &CheckContext<'a, '_>) -> impl Iterator<Item = &'a Manifest> {
    let is_webhook = |one: &Manifest| {
        let words = [one.name(), one.text(IMAGE).unwrap_or_default()].join(" ");
        words.contains("webhook") && (words.contains("cert-manager") || one.namespace() == Some("cert-manager"))
    };
    let webhooks = context.index.those("Deployment", "of cert-manager's webhooks", is_webhook);
    webhooks.into_iter().filter(|one| pods::has_none_ready(one, context))
}

fn is_cert_managers_own(webhook: &Manifest) -> bool {
    let image = webhook.text(IMAGE).and_then(|image| image.rsplit('/').next()?.split([':', '@']).next());
    [image, webhook.text("/spec/template/spec/containers/0/name")].contains(&Some("cert-manager-webhook"))
}

/// With `--namespace`, cert-manager works in one namespace, and has no ClusterIssuers.
fn unwatched<'a>(supply: &Supply<'a>, context: &CheckContext<'a, '_>) -> Option<Located> {
    let only = context.cert_manager.as_ref()?.only_namespace()?;
    let why = match (supply.object().namespace(), issuer_of(supply.request, context)) {
        (Some(own), _) if own != only => format!("works only in the namespace {only}"),
        (_, Some(issuer)) if issuer.kind() == "ClusterIssuer" => "then has no ClusterIssuers".to_owned(),
        _ => return None,
    };
    let controllers = context.index.workloads().filter(|one| one.is_cert_manager() && !one.is_replica());
    let cause = format!(
        "cert-manager has the flag --namespace, and {why}, so it issues nothing for the {}",
        supply.object().title()
    );
    let finding = Finding::error(Code::NotIssued, cause, "remove the flag --namespace from cert-manager")
        .sure_if(controllers.count() < 2);
    Some(Located::about(finding, supply.object()).at(Hop::Issuer).related_to(context.cert_manager_pods.map(|it| &**it)))
}

fn not_ready(issuer: &Issuer, context: &CheckContext<'_, '_>) -> Option<Located> {
    let ready = context
        .observed
        .condition(issuer, &issuer.object["status"]["conditions"], "Ready")
        .filter(|it| it.status != "True")?;
    let cause = format!("the {} is not ready, so it issues nothing", issuer.title());
    let finding = Located::about(
        Finding::error(Code::IssuerNotReady, cause, "correct what the issuer's condition reports"),
        issuer,
    );
    Some(finding.shown_by([format!("the {} has {ready}", issuer.title())]).symptom_of(&[Hop::Issuer]))
}

fn is_down<'a>(workload: &'a Workload, context: &CheckContext<'a, '_>) -> Option<Located> {
    let is_down = !workload.is_bare_pod() && pods::has_none_ready(workload, context);
    let own_pods = context.index.workloads().filter(|one| is_down && one.is_bare_pod() && one.is_cert_manager());
    let evidence = own_pods
        .flat_map(|pod| pods::trouble(pod, context))
        .chain([format!("the {} has no ready replica", workload.title())]);
    let finding = Finding::error(
        Code::NoPods,
        "no controller of cert-manager is ready, so nothing is issued or renewed",
        "get cert-manager's pods running again",
    );
    is_down.then(|| Located::about(finding, workload).shown_by(evidence))
}

const IMAGE: &str = "/spec/template/spec/containers/0/image";
