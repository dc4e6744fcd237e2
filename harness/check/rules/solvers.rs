//! Follows each HTTP-01 solver, the temporary route by which cert-manager proves a name, from port 80.

use std::collections::HashMap;

use super::balancer::BalancedService;
use super::context::CheckContext;
use super::solver::{Solver, SolverFinding};
use super::{gateway_solver, ingress_solver};
use crate::check::ingress::Unknown;
use crate::check::report::{Located, Report};
use crate::objects::{Gap, Request, Subject};

/// Adds to the report each solver that is not served, and each that cannot be followed.
pub fn solvers<'a>(fronts: &[BalancedService<'a>], context: &CheckContext<'a, '_>, report: &mut Report) {
    let mut requests = HashMap::<_, Vec<Request<'a>>>::new();
    for request in context.index.requests() {
        let issuer = request.issuer.and_then(|named| context.index.issuer(named));
        requests.entry(issuer.map(std::ptr::from_ref)).or_default().push(request);
    }
    for issuer in context.index.issuers() {
        let requests = requests.get(&Some(std::ptr::from_ref(issuer))).map_or(&[][..], Vec::as_slice);
        for (at, solver) in issuer.solvers().iter().enumerate() {
            let Some(http01) = &solver.http01 else { continue };
            let hosts = requests.iter().flat_map(|request| request.hosts().into_iter().map(|host| (*request, host)));
            let mut proves: Vec<_> =
                hosts.filter(|(request, host)| request.solver_for(host, issuer.solvers()) == Some(at)).collect();
            let is_overridden = !proves.is_empty() && proves.iter().all(|(request, _)| request.overrides_solver());
            proves.retain(|(request, _)| !request.overrides_solver());
            let solver = Solver { issuer, proves };
            let verdict = match &http01.gateway_route {
                _ if is_overridden => {
                    Err(Unknown("all that use it choose their own route, by an annotation".to_owned()))
                }
                Some(route) => gateway_solver::judge(&solver, route, fronts, context),
                None => ingress_solver::judge(&solver, &http01.ingress, fronts, context),
            };
            match verdict {
                Ok(None) => {}
                Ok(Some(SolverFinding { service, finding })) => {
                    let findings = service.map_or(&mut report.findings, |at| &mut report.services[at].findings);
                    findings.push(Located::new(
                        finding,
                        issuer,
                        &["spec", "acme", "solvers", &at.to_string(), "http01"],
                    ));
                }
                Err(Unknown(why)) => {
                    let name = format!("{} of the {} {}", at + 1, issuer.kind(), issuer.name());
                    // A solver lies on no host's path if it proves no name, and nothing unread or apart can ask it to.
                    let is_idle = solver.proves.is_empty()
                        && !is_overridden
                        && context.everything.requests().next().is_none()
                        && !context.gaps.iter().any(|gap| gap.subject.hides_objects());
                    report.skipped.push(Gap { name, ..Gap::object(Subject::Solver, issuer, why).in_edge(!is_idle) });
                }
            }
        }
    }
}
