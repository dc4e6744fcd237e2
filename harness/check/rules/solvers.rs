//! Follows each HTTP-01 solver, the temporary route by which cert-manager proves a name, from port 80.

use std::collections::HashMap;

use super::balancer::BalancedService;
use super::context::CheckContext;
use super::solver::{Followed, Proof, Solver};
use super::{gateway_solver, ingress_solver};
use crate::check::ingress::Unknown;
use crate::check::located::{Anchor, Findings, Located};
use crate::objects::cert_manager::Issuer;
use crate::objects::{Gap, Request, Subject};
use crate::provider::{Code, Finding};
use crate::support::json::is_variable;
use crate::support::shortened;

/// For each name that a solver takes.
pub type Proofs<'a, 'f> = HashMap<Anchor, Proof<'a, 'f>>;

/// Adds a finding for each solver that is not served, and a gap for each that cannot be followed.
pub fn solvers<'a, 'f>(
    fronts: &'f [BalancedService<'a>],
    context: &CheckContext<'a, '_>,
    findings: &mut Findings,
    gaps: &mut Vec<Gap>,
) -> Proofs<'a, 'f> {
    let mut requests = HashMap::<_, Vec<Request<'a>>>::new();
    for request in context.index.requests() {
        requests.entry(issuer_of(request, context).map(std::ptr::from_ref)).or_default().push(request);
    }
    let mut proofs = Proofs::new();
    for issuer in context.index.issuers().filter(|issuer| issuer.spec.acme.is_some()) {
        let mut names = vec![Vec::new(); issuer.solvers().len()];
        for request in requests.get(&Some(std::ptr::from_ref(issuer))).into_iter().flatten().copied() {
            for host in request.hosts() {
                match request.solver_for(host, issuer.solvers()) {
                    Some(at) => names[at].push(Some((request, host))),
                    None => match without_solver(issuer, request, host) {
                        Ok(finding) => findings.add(finding.on(Anchor::name(request, host))),
                        Err(gap) => gaps.push(*gap),
                    },
                }
            }
        }
        for (at, (solver, names)) in issuer.solvers().iter().zip(names).enumerate() {
            for proves in if names.is_empty() { vec![None] } else { names } {
                let solver = solver.http01.as_ref().map(|http01| Solver { issuer, at, http01, proves });
                let anchor =
                    proves.map_or(Anchor::Solver(issuer.title(), at), |(request, host)| Anchor::name(request, host));
                let over_http = solver.map(|solver| {
                    let followed =
                        follow(&solver, fronts, context).inspect_err(|why| gaps.push(gap(&solver, why, context)))?;
                    let service = followed.way.and_then(|way| way.front.at);
                    followed
                        .findings
                        .into_iter()
                        .for_each(|finding| findings.add_to(service, finding.on(anchor.clone())));
                    Ok(followed.way)
                });
                proofs.insert(anchor, Proof { solver: at, over_http });
            }
        }
    }
    proofs
}

/// The one that it names, or else cert-manager's default.
pub fn issuer_of<'a>(request: Request<'a>, context: &CheckContext<'a, '_>) -> Option<&'a Issuer> {
    let by_default = || {
        let (kind, name) =
            context.cert_manager.as_ref().filter(|_| request.asks_for_the_default())?.default_issuer()?;
        context.index.object(&kind, request.object.namespace().filter(|_| kind == "Issuer"), &name)?.issuer()
    };
    request.issuer.and_then(|named| context.index.issuer(named)).or_else(by_default)
}

fn follow<'a, 'f>(
    solver: &Solver<'a>,
    fronts: &'f [BalancedService<'a>],
    context: &CheckContext<'a, '_>,
) -> Result<Followed<'a, 'f>, Unknown> {
    match &solver.http01.gateway_route {
        Some(route) => gateway_solver::follow_challenge(solver, route, fronts, context),
        None => ingress_solver::follow_challenge(solver, fronts, context),
    }
}

fn gap(solver: &Solver<'_>, Unknown(why): &Unknown, context: &CheckContext<'_, '_>) -> Gap {
    let name = format!("{} of the {} {}", solver.at + 1, solver.issuer.kind(), solver.issuer.name());
    // A solver lies on no host's path if it proves no name, and nothing unread or apart can ask it to.
    let is_idle = solver.proves.is_none()
        && context.everything.requests().next().is_none()
        && !context.gaps.iter().any(|gap| gap.subject.hides_objects());
    Gap { name, ..Gap::object(Subject::Solver, solver.issuer, why).in_edge(!is_idle) }
}

/// It is a gap where a variable in the name or in a selector may make them fit.
fn without_solver(issuer: &Issuer, request: Request<'_>, host: &str) -> Result<Located, Box<Gap>> {
    let selectors = issuer.solvers().iter().map(|solver| &solver.selector);
    let has_variable =
        selectors.flat_map(|one| one.dns_names.iter().chain(&one.dns_zones)).any(|name| is_variable(name));
    let is_wildcard = host.starts_with("*.") && issuer.solvers().iter().all(|solver| solver.dns01.is_none());
    let (named, host) = (format!("the {} {}", issuer.kind(), issuer.name()), shortened(host));
    let fix = match () {
        () if issuer.solvers().is_empty() => "give the issuer a solver",
        () if is_wildcard => "a wildcard needs a DNS-01 solver",
        () if has_variable || is_variable(&host) => {
            let reason = format!("a variable decides which solver of {named} takes {host}");
            return Err(Gap::object(Subject::Reference, request.object, reason).in_edge(true).into());
        }
        () => "correct the name, or widen the selector of a solver",
    };
    let finding = Finding::error(Code::SolverNotServed, format!("no solver of {named} takes the name {host}"), fix);
    Ok(Located::new(finding, request.object, request.issuer.map_or(&[][..], |named| named.path))
        .related_to([&**issuer]))
}
