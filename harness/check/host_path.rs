//! The verdict on one host: each hop that must work for it to answer today, and after its next renewal.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;

use super::hop::Hop;
use super::located::Located;
use crate::objects::Gap;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HostPath {
    /// `*` for the routes that take any host.
    pub host: String,
    pub state: HostState,
    /// Those of its routes and Certificates.
    pub namespaces: BTreeSet<String>,
    /// Until its certificate expires, where a cluster tells.
    pub days_left: Option<i64>,
    pub hops: Vec<HopVerdict>,
    /// The reason given for accepting its unknown hops.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiver: Option<String>,
    /// Whether a route or the balancer has TLS for it.
    #[serde(skip)]
    pub has_tls: bool,
    /// Whether a certificate of it is proved over HTTP-01.
    #[serde(skip)]
    pub needs_self_check: bool,
    /// The titles of the objects that lie on it.
    #[serde(skip)]
    pub objects: Vec<String>,
    /// The objects on it that the rules have read, and cannot judge.
    #[serde(skip)]
    pub unjudged: Vec<Gap>,
}

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum HostState {
    Broken,
    /// It has a valid certificate, and only the way to the next one is broken.
    #[strum(serialize = "cannot renew")]
    CannotRenew,
    Unknown,
    Sound,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HopVerdict {
    pub hop: Hop,
    pub state: HopState,
    /// A status, an event, a log or a request shows the state. Otherwise it is predicted from specs.
    #[serde(rename = "observed")]
    pub is_observed: bool,
    /// What stands at this hop, or why it is unknown.
    pub detail: String,
    /// The hop whose error has broken this one too.
    pub because_of: Option<Hop>,
    pub findings: Vec<Arc<Located>>,
    /// What this host shows of the hop's first error, beyond that error's own evidence.
    pub evidence: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum HopState {
    Sound,
    Broken,
    Unknown,
}

impl HostPath {
    pub fn findings(&self) -> impl Iterator<Item = (&HopVerdict, &Located)> {
        self.hops.iter().flat_map(|hop| hop.findings.iter().map(move |finding| (hop, &**finding)))
    }

    pub fn errors(&self) -> impl Iterator<Item = (&HopVerdict, &Located)> {
        self.findings().filter(|(_, finding)| finding.breaks())
    }

    /// Without DNS where nobody has asked it.
    pub fn unknown_hops(&self) -> impl Iterator<Item = &HopVerdict> {
        self.hops
            .iter()
            .filter(|one| one.state == HopState::Unknown && (one.hop != Hop::Dns || !one.findings.is_empty()))
    }

    pub fn has(&self, hop: Hop) -> bool {
        self.hops.iter().any(|one| one.hop == hop)
    }
}
