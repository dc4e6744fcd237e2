//! Objects as an API server has them, with their status. Only the fields that lblab reads are here.

use std::fmt;

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Event, Node, Pod, Secret, Service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::cert_manager::{CertificateSpec, IssuerSpec, Solver};
use super::gateway::RouteSpec;
use super::reference::Reference;

pub trait Known: DeserializeOwned {
    const API_VERSION: &str;
    const KIND: &str;

    fn metadata(&self) -> &ObjectMeta;

    fn name(&self) -> &str {
        self.metadata().name.as_deref().unwrap_or_default()
    }

    fn namespace(&self) -> &str {
        self.metadata().namespace.as_deref().unwrap_or_default()
    }

    fn reference(&self) -> Reference {
        let (api_version, namespace) = (Some(Self::API_VERSION.to_owned()), self.metadata().namespace.clone());
        Reference { api_version, namespace, ..Reference::cluster_wide(Self::KIND, self.name()) }
    }

    fn is_owned_by(&self, owner: &impl Known) -> bool {
        self.metadata().owner_references.iter().flatten().any(|one| Some(&one.uid) == owner.metadata().uid.as_ref())
    }

    fn has_owner_of_kind<Owner: Known>(&self) -> bool {
        self.metadata().owner_references.iter().flatten().any(|one| one.kind == Owner::KIND)
    }

    fn is_terminating(&self) -> bool {
        self.metadata().deletion_timestamp.is_some()
    }
}

#[derive(Deserialize)]
pub struct Resource<Spec, Status: Default> {
    pub metadata: ObjectMeta,
    pub spec: Spec,
    #[serde(default)]
    pub status: Status,
}

pub type Certificate = Resource<CertificateSpec, CertificateStatus>;
pub type CertificateRequest = Resource<RequestSpec, ConditionStatus>;
/// A ClusterIssuer reads as one too.
pub type Issuer = Resource<IssuerSpec, ConditionStatus>;
pub type Order = Resource<OrderSpec, AcmeStatus>;
pub type Challenge = Resource<ChallengeSpec, AcmeStatus>;
pub type HttpRoute = Resource<RouteSpec, RouteStatus>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CertificateStatus {
    pub conditions: Conditions,
    /// 0 until it is first issued.
    pub revision: u64,
    #[serde(rename = "notAfter")]
    pub not_after: Option<Timestamp>,
    #[serde(rename = "renewalTime")]
    pub renewal_time: Option<Timestamp>,
}

#[derive(Deserialize)]
pub struct RequestSpec {}

#[derive(Deserialize)]
pub struct OrderSpec {}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChallengeSpec {
    pub dns_name: String,
    #[serde(default)]
    pub token: String,
    #[serde(default)]
    pub wildcard: bool,
    #[serde(default)]
    pub solver: Solver,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ConditionStatus {
    pub conditions: Conditions,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RouteStatus {
    pub parents: Vec<ConditionStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct AcmeStatus {
    pub state: AcmeState,
    pub reason: Option<String>,
    pub url: String,
    /// An Order's chain once it is issued, as base64 of PEM.
    pub certificate: Option<String>,
    /// An Order's, one for each name.
    pub authorizations: Vec<Authorization>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Authorization {
    identifier: String,
    /// It is `valid` where the ACME server has reused an earlier proof.
    initial_state: AcmeState,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum AcmeState {
    Pending,
    Processing,
    Ready,
    Valid,
    Invalid,
    Expired,
    Errored,
    #[default]
    #[serde(other)]
    New,
}

#[derive(Default, Deserialize)]
pub struct Conditions(pub Vec<Condition>);

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub observed_generation: Option<i64>,
    pub last_transition_time: Option<Timestamp>,
}

impl Authorization {
    /// Whether a Challenge had to prove this host.
    pub fn proves(&self, host: &str) -> bool {
        self.identifier == host && self.initial_state == AcmeState::Pending
    }
}

impl Certificate {
    /// Ready, for the spec as it is now.
    pub fn is_ready(&self) -> bool {
        self.status.conditions.is_true("Ready", self.metadata.generation)
    }

    /// Issued, or failed with nothing more to come before its back-off ends.
    pub fn is_done(&self) -> bool {
        self.status.conditions.current("Issuing", None).map_or(self.is_ready(), |issuing| issuing.status == "False")
    }

    pub fn is_issuing(&self) -> bool {
        self.status.conditions.is_true("Issuing", None)
    }

    /// After a reinstall or a restore, cert-manager takes the Secret that it finds, and counts no revision for it.
    pub fn has_kept_secret(&self) -> bool {
        self.status.revision == 0 && self.is_ready() && !self.is_issuing()
    }
}

impl Challenge {
    /// As the Certificate names it.
    pub fn host(&self) -> String {
        if self.spec.wildcard { format!("*.{}", self.spec.dns_name) } else { self.spec.dns_name.clone() }
    }

    /// Whether the self check got an answer, and not from the solver.
    pub fn got_another_answer(&self) -> bool {
        let reason = self.status.reason.as_deref().unwrap_or_default();
        reason.contains("wrong status code") || reason.contains("did not get expected response")
    }

    /// cert-manager at times replaces a request that it has just made. The first one's Challenge then runs on until
    /// the garbage collector finds it, which in a new lab takes up to 30 s.
    pub fn is_abandoned(&self, orders: &[Order], requests: &[CertificateRequest]) -> bool {
        match orders.iter().find(|order| self.is_owned_by(*order)) {
            Some(order) => {
                order.has_owner_of_kind::<CertificateRequest>()
                    && !requests.iter().any(|request| order.is_owned_by(request))
            }
            None => self.has_owner_of_kind::<Order>(),
        }
    }
}

impl Conditions {
    /// The condition, unless it speaks of an older generation than this.
    pub fn current(&self, kind: &str, generation: Option<i64>) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.kind == kind && !condition.is_older_than(generation))
    }

    pub fn is_true(&self, kind: &str, generation: Option<i64>) -> bool {
        self.current(kind, generation).is_some_and(|condition| condition.status == "True")
    }
}

impl Condition {
    pub fn is_older_than(&self, generation: Option<i64>) -> bool {
        self.observed_generation.zip(generation).is_some_and(|(observed, now)| observed < now)
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.kind, self.status)?;
        let mut words = self.reason.iter().chain(&self.message).filter(|text| !text.is_empty());
        words.try_for_each(|text| write!(f, ": {text}"))
    }
}

impl fmt::Display for Conditions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe =
            |one: &Condition| format!("{}={} ({})", one.kind, one.status, one.message.as_deref().unwrap_or_default());
        match &self.0[..] {
            [] => f.write_str("no conditions"),
            all => f.write_str(&all.iter().map(describe).collect::<Vec<_>>().join(", ")),
        }
    }
}

impl fmt::Display for AcmeStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.state, self.reason.as_deref().unwrap_or_default())
    }
}

macro_rules! known {
    ($api_version:literal: $($kind:ident),+) => {$(
        impl Known for $kind {
            const API_VERSION: &str = $api_version;
            const KIND: &str = stringify!($kind);

            fn metadata(&self) -> &ObjectMeta {
                &self.metadata
            }
        }
    )+};
}
known!("v1": Event, Node, Pod, Secret, Service);
known!("apps/v1": DaemonSet, Deployment, ReplicaSet, StatefulSet);
known!("batch/v1": Job);
known!("discovery.k8s.io/v1": EndpointSlice);
known!("cert-manager.io/v1": Certificate, CertificateRequest, Issuer);
known!("acme.cert-manager.io/v1": Challenge, Order);

impl Known for HttpRoute {
    const API_VERSION: &str = "gateway.networking.k8s.io/v1";
    const KIND: &str = "HTTPRoute";

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// All have one name, as a request and its replacement do.
    fn object<K: Known>(uid: &str, owner: Option<(&str, &str)>) -> K {
        let owners = owner.map(|(kind, uid)| [json!({"apiVersion": "v1", "kind": kind, "name": "shop", "uid": uid})]);
        let metadata = json!({"name": "shop", "uid": uid, "ownerReferences": owners});
        serde_json::from_value(json!({"metadata": metadata, "spec": {"dnsName": "shop", "token": "t"}})).unwrap()
    }

    #[test]
    fn a_challenge_is_abandoned_once_its_order_or_request_has_gone() {
        let challenge: Challenge = object("c", Some(("Order", "o")));
        let orders = [object("o", Some(("CertificateRequest", "first")))];
        assert!(!challenge.is_abandoned(&orders, &[object("first", None)]));
        assert!(challenge.is_abandoned(&orders, &[object("second", None)]));
        assert!(challenge.is_abandoned(&[], &[object("first", None)]));
        // Made by hand.
        assert!(!challenge.is_abandoned(&[object("o", None)], &[]));
        assert!(!object::<Challenge>("c", None).is_abandoned(&[], &[]));
    }
}
