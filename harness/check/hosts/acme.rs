//! Leads from a Challenge that is pending or has failed to the object that is at fault.

use super::pods;
use super::supply::Supply;
use super::trace::{Raised, Trace};
use crate::check::hop::Hop;
use crate::check::located::{Anchor, Located};
use crate::check::rules::{CheckContext, Proofs};
use crate::objects::Object;
use crate::objects::names::qualified;
use crate::objects::resources::{AcmeState, Challenge};
use crate::provider::{Code, Finding};
use crate::support::json::items;

/// In seconds. The self check of a sound issuance fails until the solver's pod runs, and is repeated every 10 s.
pub const TIME_TO_ANSWER: i64 = 15;

pub struct Challenges<'r, 'a, 'f> {
    pub supply: &'r Supply<'a>,
    /// The Order under way.
    pub order: Option<&'a Object>,
    /// Whether the Certificate has a status, so that an Order would be known.
    pub has_state: bool,
    pub proofs: &'r Proofs<'a, 'f>,
    pub context: &'r CheckContext<'a, 'r>,
}

pub fn rate_limit(reason: &str) -> Option<Finding> {
    let fix = "wait until the time that the CA names. Until then, test with the CA's staging server";
    reason
        .contains("rateLimited")
        .then(|| Finding::error(Code::RateLimited, "the CA refuses, since a rate limit is reached", fix))
}

impl<'a> Challenges<'_, 'a, '_> {
    pub fn judge(&self, trace: &mut Trace, raised: &mut Raised) {
        let (observed, namespace) = (&self.context.observed, self.supply.object().namespace());
        // A dump may have the Challenges without the objects that own them.
        let has_owners = self.has_state
            && self.context.has_all("Order", namespace)
            && self.context.has_all("CertificateRequest", namespace);
        let is_current =
            |one: &&Object| !has_owners || one.owner().map(|(_, name)| name) == self.order.map(|order| order.name());
        for name in self.supply.names.iter().copied() {
            for object in observed.challenges(namespace, name).filter(is_current) {
                let Some(challenge) = observed.state::<Challenge>(object) else { continue };
                trace.observe(Hop::Challenge, format!("{name} is {}", challenge.status.state));
                if challenge.status.state != AcmeState::Valid {
                    trace.wait_at(Hop::Challenge);
                }
                raised.findings.extend(
                    self.cause(object, &challenge, name).map(|it| it.on(Anchor::name(self.supply.request, name))),
                );
            }
        }
        if trace.hops.contains_key(&Hop::Order) && !trace.hops.contains_key(&Hop::Challenge) {
            trace.observe(Hop::Challenge, "none under way");
        }
    }

    fn cause(&self, object: &'a Object, challenge: &Challenge, name: &str) -> Option<Located> {
        let (status, observed) = (&challenge.status, &self.context.observed);
        let (reason, is_fresh) =
            (status.reason.as_deref().unwrap_or_default(), observed.is_younger_than(TIME_TO_ANSWER, object));
        let has = |words: &[&str]| words.iter().any(|word| reason.contains(word));
        let locate = |finding: Finding| {
            Located::about(finding, object).shown_by([format!("the Challenge for {name} is {status}")])
        };
        if status.state == AcmeState::Valid {
            return None;
        }
        if let Some(finding) = self.stuck_pod(object).or_else(|| self.refused_route(object)) {
            return Some(finding);
        }
        Some(if let Some(finding) = rate_limit(reason) {
            locate(finding)
        } else if let Some(quota) = reason.split_once(" quota: ").and_then(|(_, rest)| rest.split([',', ':']).next()) {
            let cause =
                format!("the ResourceQuota {quota} refuses the solver that cert-manager makes to validate {name}");
            let fix = "raise the quota, or fit the solver's podTemplate and serviceType to the quota";
            Located {
                object: format!("ResourceQuota {}", qualified(object.namespace(), quota)),
                ..locate(Finding::error(Code::SolverNotStarted, cause, fix))
            }
        } else if has(&["gateway api is not enabled"]) {
            let fix = "set config.enableGatewayAPI: true in cert-manager's values";
            locate(Finding::error(
                Code::SolverNotServed,
                "the solver needs an HTTPRoute, and Gateway API is off in cert-manager",
                fix,
            ))
            .symptom_of(&[Hop::Solver])
        } else if has(&["is forbidden", "denied the request", "is invalid:", "failed calling webhook"]) {
            let cause = format!("the API server refuses the solver that cert-manager makes to validate {name}");
            locate(Finding::error(
                Code::SolverNotStarted,
                cause,
                "change the policy that the evidence names, or change the solver's templates",
            ))
            .symptom_of(&[Hop::Solver])
        } else if has(&[&format!("lookup {name}")]) && has(&["no such host"])
            || has(&["NXDOMAIN looking up A", "no valid A records"])
        {
            let cause =
                format!("{name} has no address in DNS, so its certificate cannot be issued for any of its names");
            let finding =
                Finding::error(Code::DnsMissing, cause, "add the DNS record, or take the name out of the certificate");
            locate(finding).symptom_of(&[Hop::Address, Hop::Balancer])
        } else if [AcmeState::Invalid, AcmeState::Errored, AcmeState::Expired].contains(&status.state) {
            let fix = "correct what the CA reports in the evidence. The CA connects from outside the cluster and \
                       prefers IPv6, unlike cert-manager's self check";
            locate(Finding::error(Code::ChallengeFailed, format!("the CA has refused the challenge for {name}"), fix))
                .symptom_of(Hop::TO_SOLVER)
        } else if has(&["HTTP-01 challenge propagation"]) {
            let finding = locate(self_check(challenge, name, reason).sure_if(!is_fresh)).symptom_of(Hop::TO_SOLVER);
            finding
                .shown_by(self.refused_headers(name).into_iter().filter(|_| has(&["EOF", "connection reset"])).take(1))
        } else if reason.is_empty() && challenge.spec.solver.http01.is_some() {
            let cause = format!("cert-manager has not yet finished a self check for {name}");
            locate(Finding::warning(Code::SelfCheckFailed, cause, "look again in a minute")).symptom_of(Hop::TO_SOLVER)
        } else if has(&["DNS-01 challenge propagation"]) || reason.is_empty() {
            let finding = Finding::error(
                Code::SelfCheckFailed,
                format!("cert-manager does not yet find the DNS-01 record for {name}"),
                "make sure that the solver writes to the zone that cert-manager's name servers read",
            );
            locate(finding.sure_if(!reason.is_empty() && !observed.is_younger_than(TIME_TO_PROPAGATE, object)))
                .symptom_of(&[Hop::Issuer, Hop::Solver])
        } else {
            let finding = Finding::error(
                Code::ChallengeFailed,
                format!("cert-manager cannot present the challenge for {name}"),
                "correct the cause that the evidence shows",
            );
            locate(finding.sure_if(!is_fresh)).symptom_of(&[Hop::Issuer, Hop::Solver])
        })
    }

    fn stuck_pod(&self, challenge: &'a Object) -> Option<Located> {
        let troubled =
            |pod: &'a Object| Some((pod, pods::trouble(pod, self.context))).filter(|(_, lines)| !lines.is_empty());
        let (pod, evidence) = self.context.observed.owned_by(challenge, "Pod").find_map(troubled)?;
        let fix = "fix what keeps the pod from running. The solver's podTemplate can set tolerations and a node \
                   selector";
        Some(
            Located::about(Finding::error(Code::SolverNotStarted, "the solver's pod does not start", fix), pod)
                .shown_by(evidence),
        )
    }

    fn refused_route(&self, challenge: &'a Object) -> Option<Located> {
        let observed = &self.context.observed;
        let route = observed.owned_by(challenge, "HTTPRoute").next()?;
        let parents = items(&route.object["status"]["parents"]);
        let verdicts: Vec<_> =
            parents.filter_map(|one| observed.condition(route, &one["conditions"], "Accepted")).collect();
        let refusal = verdicts.first().filter(|_| verdicts.iter().all(|one| one.status == "False"))?;
        let finding = Finding::error(
            Code::SolverNotServed,
            "no listener takes the solver's HTTPRoute",
            "correct the solver's parentRefs, or the listener",
        );
        let shown = format!("the {} is refused as {}", route.title(), refusal.reason.as_deref().unwrap_or("invalid"));
        Some(Located::about(finding, challenge).shown_by([shown]).symptom_of(&[Hop::Solver]))
    }

    /// The lines in which the ingress says that a challenge's request came without a PROXY header.
    fn refused_headers(&self, name: &str) -> Vec<String> {
        let proof = self.proofs.get(&Anchor::name(self.supply.request, name));
        let way = proof.and_then(|proof| *proof.over_http.as_ref()?.as_ref().ok()?);
        way.map(|way| way.log(self.context, |line| line.contains("broken header") && line.contains("acme-challenge")))
            .unwrap_or_default()
    }
}

fn self_check(challenge: &Challenge, name: &str, reason: &str) -> Finding {
    let (what, fix) = if challenge.got_another_answer() {
        (
            "gets an answer that is not the solver's",
            "make sure that the cluster's DNS leads the name to the ingress that serves the solver's class",
        )
    } else if reason.contains(&format!("lookup {name}")) {
        (
            "gets no answer from DNS",
            "make sure that cert-manager can reach the cluster's DNS, and that the cluster's DNS resolves public \
             names",
        )
    } else if reason.contains("EOF") || reason.contains("connection reset") {
        (
            "is cut off without an answer",
            "check whether the ingress demands a PROXY header, which requests from pods lack",
        )
    } else {
        ("gets no answer", "make sure that pods can reach the name on port 80")
    };
    Finding::error(Code::SelfCheckFailed, format!("cert-manager's own request for the challenge of {name} {what}"), fix)
}

/// In seconds.
pub const TIME_TO_PROPAGATE: i64 = 600;
