//! One HTTP-01 solver of an issuer, with one name that it would prove.

use super::balancer::Way;
use super::port_80::RouteMismatch;
use crate::check::ingress::Unknown;
use crate::check::located::Located;
use crate::objects::cert_manager::{Http01, Issuer};
use crate::objects::{Manifest, Request};
use crate::provider::{Code, Finding};

pub struct Solver<'a> {
    pub issuer: &'a Issuer,
    /// Its position in the issuer.
    pub at: usize,
    pub http01: &'a Http01,
    /// The name, with what asks for it. A solver that nothing uses yet is judged all the same.
    pub proves: Option<(Request<'a>, &'a str)>,
}

/// Where a challenge's request goes, and what keeps it from the solver.
#[derive(Default)]
pub struct Followed<'a, 'f> {
    pub way: Option<Way<'a, 'f>>,
    pub findings: Vec<Located>,
}

/// How one name of a certificate is proved.
pub struct Proof<'a, 'f> {
    /// The solver's position in its issuer.
    pub solver: usize,
    /// `None` for DNS-01.
    pub over_http: Option<Result<Option<Way<'a, 'f>>, Unknown>>,
}

impl<'a> Solver<'a> {
    /// That of the route and the pod that cert-manager would make. `None` where the input does not give it.
    pub fn namespace(&self) -> Option<&'a str> {
        let own = self.issuer.namespace().filter(|_| self.issuer.kind() == "Issuer");
        self.proves.and_then(|(request, _)| request.object.namespace()).or(own)
    }

    pub fn host(&self) -> Option<&'a str> {
        self.proves.map(|(_, host)| host)
    }

    pub fn unserved(&self, is_sure: bool, RouteMismatch(why, fix): RouteMismatch) -> Located {
        let cause = format!("nothing on port 80 serves {}: {why}", self.describe());
        self.locate(Finding::error(Code::SolverNotServed, cause, fix).sure_if(is_sure))
    }

    pub fn locate(&self, finding: Finding) -> Located {
        Located::new(finding, self.issuer, &["spec", "acme", "solvers", &self.at.to_string(), "http01"])
    }

    pub fn describe(&self) -> String {
        format!("the solver of the {} {}", self.issuer.kind(), self.issuer.name())
    }
}

impl<'a, 'f> Followed<'a, 'f> {
    /// `other` is the object that the solver does not fit, where that is not on the way.
    pub fn missed(way: Option<Way<'a, 'f>>, finding: Located, other: Option<&Manifest>) -> Self {
        Self { way, findings: vec![finding.related_to(other).related_to(way.into_iter().flat_map(Way::objects))] }
    }
}
