//! Follows each HTTP-01 solver, the temporary route by which cert-manager proves a name, from port 80.

use std::collections::HashMap;

use super::balancer::BalancedService;
use super::context::{CheckContext, issuers, solvers_of};
use super::solver::Solver;
use super::{gateway_solver, ingress_solver};
use crate::check::ingress::Unknown;
use crate::check::report::Located;
use crate::objects::{Request, Skipped, Subject};
use crate::support::json::items;

pub fn solvers<'a>(
    fronts: &[BalancedService<'a>],
    context: &CheckContext<'a, '_>,
) -> Vec<Result<(Option<usize>, Located), Skipped>> {
    let mut requests = HashMap::<_, Vec<Request<'a>>>::new();
    for request in Request::all(context.index) {
        let issuer = context.index.find(
            request.kind,
            request.object.namespace().filter(|_| request.kind == "Issuer"),
            request.name,
        );
        requests.entry(issuer.map(std::ptr::from_ref)).or_default().push(request);
    }
    let mut verdicts = Vec::new();
    for issuer in issuers(context.index) {
        let requests = requests.get(&Some(std::ptr::from_ref(issuer))).map_or(&[][..], Vec::as_slice);
        for (at, spec) in items(solvers_of(issuer)).enumerate().filter(|(_, spec)| spec["http01"].is_object()) {
            let hosts = requests.iter().flat_map(|request| request.hosts().into_iter().map(|host| (*request, host)));
            let mut proves: Vec<_> =
                hosts.filter(|(request, host)| request.solver_for(host, solvers_of(issuer)) == Some(at)).collect();
            let is_overridden = !proves.is_empty() && proves.iter().all(|(request, _)| request.overrides_solver());
            proves.retain(|(request, _)| !request.overrides_solver());
            let solver = Solver { issuer, proves };
            let verdict = match spec["http01"].get("gatewayHTTPRoute") {
                _ if is_overridden => {
                    Err(Unknown("all that use it choose their own route, by an annotation".to_owned()))
                }
                Some(route) => gateway_solver::judge(&solver, route, fronts, context),
                None => ingress_solver::judge(&solver, &spec["http01"]["ingress"], fronts, context),
            };
            let path = ["spec", "acme", "solvers", &at.to_string(), "http01"];
            match verdict {
                Ok(None) => {}
                Ok(Some((front, finding))) => verdicts.push(Ok((front, Located::new(finding, issuer, &path)))),
                Err(Unknown(why)) => {
                    let name = format!("{} of the {} {}", at + 1, issuer.kind(), issuer.name());
                    verdicts.push(Err(Skipped { name, ..Skipped::object(Subject::Solver, issuer, why) }));
                }
            }
        }
    }
    verdicts
}
