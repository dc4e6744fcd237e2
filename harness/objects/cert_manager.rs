//! cert-manager's Certificates, issuers and solvers, with the fields that lblab reads.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::gateway::ParentRef;
use super::parsed::{Labels, Metadata, Parsed};

pub type Certificate = Parsed<CertificateSpec>;
/// A ClusterIssuer reads as one too.
pub type Issuer = Parsed<IssuerSpec>;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CertificateSpec {
    pub secret_name: String,
    pub common_name: Option<String>,
    pub dns_names: Vec<String>,
    pub issuer_ref: IssuerRef,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct IssuerRef {
    pub name: String,
    pub kind: String,
    pub group: String,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::IntoStaticStr)]
pub enum IssuerKind {
    Issuer,
    ClusterIssuer,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct IssuerSpec {
    pub acme: Option<Acme>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Acme {
    pub server: String,
    #[serde(rename = "caBundle")]
    pub ca_bundle: Option<IgnoredAny>,
    #[serde(rename = "skipTLSVerify")]
    pub skips_verification: bool,
    pub solvers: Vec<Solver>,
}

/// How cert-manager proves a name to an ACME server.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Solver {
    pub selector: SolverSelector,
    pub http01: Option<Http01>,
    pub dns01: Option<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SolverSelector {
    pub dns_names: Vec<String>,
    pub dns_zones: Vec<String>,
    pub match_labels: Labels,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Http01 {
    pub ingress: IngressSolver,
    /// With this, `ingress` does not count.
    #[serde(rename = "gatewayHTTPRoute")]
    pub gateway_route: Option<GatewaySolver>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IngressSolver {
    pub ingress_class_name: Option<String>,
    pub class: Option<String>,
    /// An Ingress that cert-manager edits, in place of making one.
    pub name: Option<String>,
    pub ingress_template: Template,
    pub pod_template: Template,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Template {
    pub metadata: Metadata,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GatewaySolver {
    pub parent_refs: Vec<ParentRef>,
    pub pod_template: Template,
}

/// On the pod, the Service and the route that cert-manager makes for an HTTP-01 challenge.
pub const SOLVER_LABEL: &str = "acme.cert-manager.io/http01-solver";

impl Http01 {
    pub fn pod_labels(&self) -> Labels {
        let template = self.gateway_route.as_ref().map_or(&self.ingress.pod_template, |route| &route.pod_template);
        template.metadata.labels.clone().into_iter().chain([(SOLVER_LABEL.to_owned(), "true".to_owned())]).collect()
    }
}

impl Issuer {
    /// None unless it is an ACME issuer.
    pub fn solvers(&self) -> &[Solver] {
        self.spec.acme.as_ref().map_or(&[], |acme| &acme.solvers)
    }

    /// Whether it signs or proves with a key or a token that the user supplies.
    pub fn needs_secrets(&self) -> bool {
        let is_own_ca = self.spec.acme.is_none() && self.at(&["spec", "selfSigned"]).is_none();
        is_own_ca || self.solvers().iter().any(|solver| solver.dns01.is_some())
    }
}

impl IssuerRef {
    /// `None` for an issuer of another program than cert-manager.
    pub fn kind(&self) -> Option<IssuerKind> {
        IssuerKind::named(&self.kind, &self.group)
    }
}

impl IssuerKind {
    /// An empty kind means Issuer, and an empty group means cert-manager's.
    pub fn named(kind: &str, group: &str) -> Option<Self> {
        match (kind, group) {
            ("" | "Issuer", "" | "cert-manager.io") => Some(Self::Issuer),
            ("ClusterIssuer", "" | "cert-manager.io") => Some(Self::ClusterIssuer),
            _ => None,
        }
    }
}
