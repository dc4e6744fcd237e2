//! One HTTP-01 solver of an issuer, with the names that it would prove.

use std::collections::BTreeSet;

use super::port_80::RouteMismatch;
use crate::objects::Request;
use crate::objects::cert_manager::Issuer;
use crate::provider::{Code, Finding, Severity};

pub struct Solver<'a> {
    pub issuer: &'a Issuer,
    /// Each name that it would prove, with what asks for it.
    pub proves: Vec<(Request<'a>, &'a str)>,
}

/// The route that cert-manager would make for one challenge. `None` stands for what the input does not give.
#[derive(Clone, Copy)]
pub struct Route<'r> {
    pub namespace: Option<&'r str>,
    pub host: Option<&'r str>,
}

/// What keeps a solver from being served.
pub struct SolverFinding {
    /// The position in the report of the Service that should serve it.
    pub service: Option<usize>,
    pub finding: Finding,
}

impl Solver<'_> {
    /// Never none: a solver that nothing uses yet is judged all the same.
    pub fn routes(&self) -> Vec<Route<'_>> {
        let own = self.issuer.namespace().filter(|_| self.issuer.kind() == "Issuer");
        if self.proves.is_empty() {
            return vec![Route { namespace: own, host: None }];
        }
        self.proves
            .iter()
            .map(|(request, host)| Route { namespace: request.object.namespace().or(own), host: Some(host) })
            .collect()
    }

    pub fn namespaces(&self) -> BTreeSet<Option<&str>> {
        self.routes().into_iter().map(|route| route.namespace).collect()
    }

    pub fn unserved(&self, severity: Severity, RouteMismatch(why, fix): RouteMismatch) -> Finding {
        let cause = format!("nothing on port 80 serves {}: {why}", self.describe());
        Finding { severity, ..Finding::error(Code::SolverNotServed, cause, fix) }
    }

    pub fn describe(&self) -> String {
        format!("the solver of the {} {}", self.issuer.kind(), self.issuer.name())
    }
}
