//! The hops of a host's path, and what each finding means for them.

use serde::Serialize;

use crate::provider::Code;

/// In their order. Those up to `Pods` carry a request, and the rest keep the certificate valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum Hop {
    #[strum(serialize = "DNS")]
    Dns,
    #[strum(serialize = "address")]
    Address,
    #[strum(serialize = "balancer")]
    Balancer,
    #[strum(serialize = "node")]
    Node,
    #[strum(serialize = "ingress")]
    Ingress,
    #[strum(serialize = "route")]
    Route,
    Service,
    #[strum(serialize = "pods")]
    Pods,
    Secret,
    Certificate,
    #[strum(serialize = "issuer")]
    Issuer,
    #[strum(serialize = "solver")]
    Solver,
    Order,
    Challenge,
}

impl Hop {
    /// From a client to the ingress.
    pub const WAY_IN: &[Self] = &[Self::Dns, Self::Address, Self::Balancer, Self::Node, Self::Ingress];
    /// Those that a challenge's request needs.
    pub const TO_SOLVER: &[Self] =
        &[Self::Dns, Self::Address, Self::Balancer, Self::Node, Self::Ingress, Self::Issuer, Self::Solver];
    /// Those that can hold up an issuance. The way in does so through a Challenge.
    pub const TO_ISSUE: &[Self] =
        &[Self::Issuer, Self::Solver, Self::Order, Self::Challenge, Self::Certificate, Self::Dns];
    /// Those that an answer needs.
    pub const TO_ANSWER: &[Self] = &[
        Self::Address,
        Self::Balancer,
        Self::Node,
        Self::Ingress,
        Self::Route,
        Self::Service,
        Self::Pods,
        Self::Secret,
        Self::Certificate,
    ];

    /// `None` for a finding that belongs to the hop of its object, whichever that is.
    pub fn of(code: Code) -> Option<Self> {
        use Code::*;
        Some(match code {
            DnsMissing | DnsElsewhere | PrivateAddress => Self::Dns,
            AddressPending | NotAnnounced | MissingLocation | AddressChanges | NeedsNewBalancer => Self::Address,
            ProxyUnsupported | ProbeGetsProxy | ProbeWillFail | ProbeNotJudged | TlsOnPort80 | RejectedValue
            | IgnoredValue | MisspeltAnnotation | ForeignAnnotation | NotSimulated | UnknownProvider
            | PinnedCertificate | PortDropped | LockedOut | SyncFailed | ProxyStaysOn => Self::Balancer,
            ProxyHairpin | TlsBypassed | HostnameOnPassThrough | NoTarget | LocalBeforeProbe => Self::Node,
            ProxyNotExpected | ProxyNotSent | ProxyUntrusted | ProxyOnPassthrough | StopsBeforeProbe
            | PlainHttpToTlsPort | TlsToPlainPort | UnknownIngress | ClientAddressLost | PortNotServed
            | IngressWillNotStart | RequestFailed | ProxyAtBothEnds | ProxyWrongOrder => Self::Ingress,
            RouteNotServed | HostRemoved => Self::Route,
            MissingBackend | MissingPort => Self::Service,
            MissingCertificate | WrongCertificate => Self::Secret,
            HostNotCovered | NotIssued | CannotRenew => Self::Certificate,
            MissingIssuer | IssuerNotReady | MisspeltServer => Self::Issuer,
            SolverNotServed | SolverUnreachable | SolverNotStarted => Self::Solver,
            IssuanceFailed | RateLimited => Self::Order,
            SelfCheckFailed | ChallengeFailed => Self::Challenge,
            UnquotedValue | MissingClass | MisspeltKey | UnknownKey | RepeatedKey | InvalidObject | BlockedByPolicy
            | NoPods | PodsNotReady | MissingGrant | CascadingDelete | MissingDependency => return None,
        })
    }
}

/// Whether a warning with this code is about a hop that works. Any other warning says that its hop may be broken.
pub fn is_advice(code: Code) -> bool {
    use Code::*;
    [
        CannotRenew,
        ClientAddressLost,
        ForeignAnnotation,
        IgnoredValue,
        MissingLocation,
        MisspeltAnnotation,
        PinnedCertificate,
        PodsNotReady,
        PortDropped,
        RepeatedKey,
        StopsBeforeProbe,
        TlsBypassed,
        UnknownKey,
    ]
    .contains(&code)
}

/// Whether a controller may end this error by itself within minutes.
pub fn may_recover(code: Code) -> bool {
    use Code::*;
    [
        AddressPending,
        IssuerNotReady,
        NoPods,
        NoTarget,
        NotIssued,
        PodsNotReady,
        RequestFailed,
        SelfCheckFailed,
        SyncFailed,
        WrongCertificate,
    ]
    .contains(&code)
}
