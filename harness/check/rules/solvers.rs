//! Follows each HTTP-01 solver, the temporary route by which cert-manager proves a name, from port 80.

use std::collections::HashMap;

use super::balancer::BalancedService;
use super::context::CheckContext;
use super::solver::{Solver, SolverFinding};
use super::{gateway_solver, ingress_solver};
use crate::check::cert_manager::CertManager;
use crate::check::ingress::Unknown;
use crate::check::report::{Located, Report};
use crate::objects::cert_manager::Issuer;
use crate::objects::{Gap, Request, Subject};
use crate::provider::{Code, Finding};
use crate::support::json::is_variable;
use crate::support::shortened;

/// Adds to the report each solver that is not served, and each that cannot be followed.
pub fn solvers<'a>(fronts: &[BalancedService<'a>], context: &CheckContext<'a, '_>, report: &mut Report) {
    let default_issuer = report.cert_manager.as_ref().and_then(CertManager::default_issuer);
    let mut requests = HashMap::<_, Vec<Request<'a>>>::new();
    for request in context.index.requests() {
        let by_default = || {
            let (kind, name) = default_issuer.as_ref().filter(|_| request.asks_for_the_default())?;
            context.index.object(kind, request.object.namespace().filter(|_| kind == "Issuer"), name)?.issuer()
        };
        let issuer = request.issuer.and_then(|named| context.index.issuer(named)).or_else(by_default);
        requests.entry(issuer.map(std::ptr::from_ref)).or_default().push(request);
    }
    for issuer in context.index.issuers().filter(|issuer| !issuer.solvers().is_empty()) {
        let mut names = HashMap::<Option<usize>, Vec<(Request<'a>, &'a str)>>::new();
        for request in requests.get(&Some(std::ptr::from_ref(issuer))).into_iter().flatten() {
            for host in request.hosts() {
                names.entry(request.solver_for(host, issuer.solvers())).or_default().push((*request, host));
            }
        }
        names
            .remove(&None)
            .into_iter()
            .flatten()
            .for_each(|(request, host)| without_solver(issuer, request, host, report));
        for (at, solver) in issuer.solvers().iter().enumerate() {
            let Some(http01) = &solver.http01 else { continue };
            let (own_way, proves): (Vec<_>, Vec<_>) =
                names.remove(&Some(at)).into_iter().flatten().partition(|(request, _)| request.overrides_solver());
            if own_way.is_empty() || !proves.is_empty() {
                let solver = Solver { issuer, proves };
                let verdict = match &http01.gateway_route {
                    Some(route) => gateway_solver::judge(&solver, route, fronts, context),
                    None => ingress_solver::judge(&solver, &http01.ingress, fronts, context),
                };
                add(verdict, &solver, at, context, report);
            }
            for (request, host) in own_way {
                let solver = Solver { issuer, proves: vec![(request, host)] };
                let verdict = match &http01.gateway_route {
                    Some(_) => {
                        Err(Unknown(format!("{} chooses its own route, by an annotation", request.object.name())))
                    }
                    None => ingress_solver::judge_overridden(&solver, request, &http01.ingress, fronts, context),
                };
                add(verdict, &solver, at, context, report);
            }
        }
    }
}

/// `at` is the solver's position in its issuer.
fn add(
    verdict: Result<Option<SolverFinding>, Unknown>,
    Solver { issuer, proves }: &Solver<'_>,
    at: usize,
    context: &CheckContext<'_, '_>,
    report: &mut Report,
) {
    match verdict {
        Ok(None) => {}
        Ok(Some(SolverFinding { service, finding })) => {
            let findings = service.map_or(&mut report.findings, |at| &mut report.services[at].findings);
            let located = Located::new(finding, issuer, &["spec", "acme", "solvers", &at.to_string(), "http01"]);
            findings.extend((findings.last() != Some(&located)).then_some(located));
        }
        Err(Unknown(why)) => {
            let name = format!("{} of the {} {}", at + 1, issuer.kind(), issuer.name());
            // A solver lies on no host's path if it proves no name, and nothing unread or apart can ask it to.
            let is_idle = proves.is_empty()
                && context.everything.requests().next().is_none()
                && !context.gaps.iter().any(|gap| gap.subject.hides_objects());
            report.skipped.push(Gap { name, ..Gap::object(Subject::Solver, issuer, why).in_edge(!is_idle) });
        }
    }
}

/// A variable in the name or in a selector may make them fit.
fn without_solver(issuer: &Issuer, request: Request<'_>, host: &str, report: &mut Report) {
    let selectors = issuer.solvers().iter().map(|solver| &solver.selector);
    let has_variable =
        selectors.flat_map(|one| one.dns_names.iter().chain(&one.dns_zones)).any(|name| is_variable(name));
    let is_wildcard = host.starts_with("*.") && issuer.solvers().iter().all(|solver| solver.dns01.is_none());
    let (named, host) = (format!("the {} {}", issuer.kind(), issuer.name()), shortened(host));
    if !is_wildcard && (has_variable || is_variable(&host)) {
        let reason = format!("which solver of {named} takes {host} depends on a variable");
        report.skipped.push(Gap::object(Subject::Reference, request.object, reason).in_edge(true));
        return;
    }
    let fix = if is_wildcard {
        "a wildcard needs a DNS-01 solver"
    } else {
        "correct the name, or widen the selector of a solver"
    };
    let finding = Finding::error(Code::SolverNotServed, format!("no solver of {named} takes the name {host}"), fix);
    report.findings.push(Located::new(finding, request.object, request.issuer.map_or(&[], |named| named.path)));
}
