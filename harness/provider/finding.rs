//! Something about an object that its owner should know.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub cause: String,
    pub fix: String,
    /// The annotation that it is about, if one.
    pub annotation: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantNames,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Code {
    ProxyHairpin,
    ProxyNotExpected,
    ProxyNotSent,
    ProxyUnsupported,
    ProxyUntrusted,
    ProbeGetsProxy,
    ProbeWillFail,
    StopsBeforeProbe,
    PlainHttpToTlsPort,
    TlsBypassed,
    HostnameOnPassThrough,
    RejectedValue,
    IgnoredValue,
    UnquotedValue,
    MisspeltAnnotation,
    ForeignAnnotation,
    NotSimulated,
    UnknownProvider,
    UnknownIngress,
    ProbeNotJudged,
    ProxyOnPassthrough,
    ClientAddressLost,
    TlsToPlainPort,
    PinnedCertificate,
    SolverNotServed,
    MissingIssuer,
    MissingClass,
    MissingLocation,
    PortDropped,
    #[serde(rename = "tls-on-port-80")]
    #[strum(serialize = "tls-on-port-80")]
    TlsOnPort80,
    LockedOut,
    MisspeltKey,
    UnknownKey,
    RepeatedKey,
    InvalidObject,
    DnsMissing,
    DnsElsewhere,
    PrivateAddress,
    AddressPending,
    NotAnnounced,
    SyncFailed,
    NoTarget,
    BlockedByPolicy,
    PortNotServed,
    IngressWillNotStart,
    RouteNotServed,
    MissingBackend,
    MissingPort,
    NoPods,
    PodsNotReady,
    RequestFailed,
    WrongCertificate,
    MissingCertificate,
    MissingGrant,
    HostNotCovered,
    NotIssued,
    CannotRenew,
    IssuerNotReady,
    MisspeltServer,
    SolverUnreachable,
    SolverNotStarted,
    SelfCheckFailed,
    ChallengeFailed,
    IssuanceFailed,
    RateLimited,
    ProxyAtBothEnds,
    ProxyWrongOrder,
    ProxyStaysOn,
    LocalBeforeProbe,
    AddressChanges,
    NeedsNewBalancer,
    HostRemoved,
    CascadingDelete,
    MissingDependency,
}

impl Finding {
    pub fn error(code: Code, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { code, severity: Severity::Error, cause: cause.into(), fix: fix.into(), annotation: None }
    }

    pub fn warning(code: Code, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, cause, fix) }
    }

    pub fn into_error(self) -> Self {
        Self { severity: Severity::Error, ..self }
    }

    /// An error if the input confirms it, and otherwise a warning.
    pub fn sure_if(self, is_confirmed: bool) -> Self {
        Self { severity: if is_confirmed { self.severity } else { Severity::Warning }, ..self }
    }

    pub fn about(self, annotation: impl Into<String>) -> Self {
        Self { annotation: Some(annotation.into()), ..self }
    }
}

impl Code {
    /// Whether the manifests of one state can show it. The others need a running cluster, or two revisions.
    pub fn shows_in_manifests(self) -> bool {
        use Code::{
            AddressChanges, AddressPending, CannotRenew, ChallengeFailed, DnsElsewhere, DnsMissing, HostRemoved,
            IssuerNotReady, LocalBeforeProbe, NeedsNewBalancer, PodsNotReady, ProxyAtBothEnds, ProxyStaysOn,
            ProxyWrongOrder, RateLimited, RequestFailed, SelfCheckFailed, SolverNotStarted, SyncFailed,
        };
        let of_a_running_cluster = [
            AddressPending,
            CannotRenew,
            ChallengeFailed,
            DnsElsewhere,
            DnsMissing,
            IssuerNotReady,
            PodsNotReady,
            RateLimited,
            RequestFailed,
            SelfCheckFailed,
            SolverNotStarted,
            SyncFailed,
        ];
        let of_a_change = [
            AddressChanges,
            HostRemoved,
            LocalBeforeProbe,
            NeedsNewBalancer,
            ProxyAtBothEnds,
            ProxyStaysOn,
            ProxyWrongOrder,
        ];
        !of_a_running_cluster.contains(&self) && !of_a_change.contains(&self)
    }

    /// The built-in feature that shows the outage which this finding predicts.
    pub fn proof(self) -> Option<&'static str> {
        Some(match self {
            Self::ProxyHairpin => "features/digitalocean/hairpin.feature",
            Self::ProxyNotExpected | Self::ProxyNotSent => "features/hetzner/proxy-mismatch.feature",
            Self::ProxyUnsupported | Self::HostnameOnPassThrough => "features/digitalocean/network-type.feature",
            Self::ProxyUntrusted => "features/digitalocean/trusted-addresses.feature",
            Self::ProbeGetsProxy => "features/digitalocean/health-checks.feature",
            Self::ProbeWillFail => "features/azure/service-probes.feature",
            Self::StopsBeforeProbe => "features/azure/rollout.feature",
            Self::PlainHttpToTlsPort | Self::TlsBypassed => "features/digitalocean/tls-termination.feature",
            Self::RejectedValue => "features/digitalocean/controller.feature",
            Self::ClientAddressLost => "features/ingress/client-address.feature",
            Self::TlsToPlainPort => "features/ingress/plain-port.feature",
            Self::PinnedCertificate => "features/digitalocean/pinned-certificate.feature",
            Self::SolverNotServed => "features/ingress/default-entry-point.feature",
            Self::MissingIssuer => "features/cert-manager/missing-issuer.feature",
            Self::MissingClass => "features/ingress/old-class.feature",
            Self::TlsOnPort80 => "features/hetzner/https-on-port-80.feature",
            Self::LockedOut => "features/azure/source-ranges.feature",
            _ => return None,
        })
    }
}
