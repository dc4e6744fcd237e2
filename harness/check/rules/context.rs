//! What the rules know of a set beyond one Service, worked out once.

use ipnet::IpNet;

use crate::check::cert_manager::CertManager;
use crate::check::controllers::Controllers;
use crate::check::observed::Observed;
use crate::check::options::Options;
use crate::check::providers::Providers;
use crate::objects::cert_manager::{Issuer, Solver};
use crate::objects::{Gap, Index, Object, Workload};

/// The issuers, the classes and Flux's objects in the input, whether or not this cluster gets them.
pub struct Elsewhere<'a> {
    /// Those that no cluster deploys, and that someone may apply by hand.
    pub unclaimed: Index<'a>,
    pub anywhere: Index<'a>,
}

pub struct CheckContext<'a, 's> {
    pub index: &'s Index<'a>,
    /// The objects of all sets. Empty where there is only one.
    pub everything: &'s Index<'a>,
    pub elsewhere: &'s Elsewhere<'a>,
    /// What the reader could not read of the cluster.
    pub gaps: &'s [Gap],
    /// The input describes a whole cluster, and not just some files of one.
    pub is_whole: bool,
    /// The set has a LoadBalancer Service or a Gateway, so another set that has one is another environment.
    pub has_balancer: bool,
    pub options: &'s Options,
    pub controllers: Controllers,
    pub providers: Providers,
    /// The self check does not depend on the balancer's address: challenges use DNS-01, or hairpin-proxy is there.
    pub self_check_is_safe: bool,
    pub cert_manager: Option<CertManager>,
    pub cert_manager_pods: Option<&'a Workload>,
    pub observed: Observed<'a>,
    /// The addresses and pod ranges of the Nodes of a running cluster.
    pub node_ranges: Vec<IpNet>,
}

impl<'a, 's> CheckContext<'a, 's> {
    pub fn new(
        index: &'s Index<'a>,
        everything: &'s Index<'a>,
        elsewhere: &'s Elsewhere<'a>,
        gaps: &'s [Gap],
        options: &'s Options,
        observed: Observed<'a>,
    ) -> Self {
        let is_http = |solver: &Solver| solver.http01.is_some();
        // The issuers are often in an overlay of their own.
        let with_issuers = if all_solvers(index).next().is_some() { index } else { everything };
        let only_dns01 = all_solvers(with_issuers).next().is_some() && !all_solvers(with_issuers).any(is_http);
        let has_hairpin_proxy =
            |index: &Index<'_>| index.workloads().any(|one| one.name().starts_with("hairpin-proxy"));
        Self {
            index,
            everything,
            elsewhere,
            gaps,
            is_whole: false,
            has_balancer: false,
            cert_manager: None,
            cert_manager_pods: index
                .workloads()
                .filter(|one| one.is_cert_manager())
                .min_by_key(|one| one.is_bare_pod()),
            node_ranges: observed.node_ranges(),
            observed,
            options,
            controllers: Controllers::of(index, &options.settings),
            providers: Providers::of(index, gaps, options),
            self_check_is_safe: only_dns01 || has_hairpin_proxy(index) || index.apart().is_some_and(has_hairpin_proxy),
        }
    }

    /// Whether the input would have an object of this kind in this namespace, if the cluster had it.
    pub fn has_all(&self, kind: &'a str, namespace: Option<&'a str>) -> bool {
        match &self.observed.snapshot {
            Some(snapshot) => snapshot.has_all(kind, namespace),
            None if self.is_whole => !self.gaps.iter().any(|gap| gap.subject.hides_objects()),
            // A dump that has one such object has listed them.
            None => self.index.in_namespace(namespace, kind).next().is_some_and(|one| self.observed.is_running(one)),
        }
    }

    /// What may make an object of this name while the cluster runs: an operator, or what installed the cluster.
    pub fn operator_for(&self, name: &str, namespace: Option<&'a str>) -> Option<String> {
        if ["argocd", "flux-system", "kube-system"].contains(&namespace.unwrap_or_default()) {
            return Some("the cluster's installer".to_owned());
        }
        let is_custom =
            |one: &&Object| one.group().contains('.') && !INERT_GROUPS.iter().any(|end| one.group().ends_with(end));
        let mut all =
            self.index.kinds().flat_map(|kind| self.index.in_namespace(namespace, kind).take(50)).filter(is_custom);
        let maker = all.find(|one| name.contains(one.name()) || name.contains(&one.kind().to_lowercase()))?;
        Some(format!("the operator of the {}", maker.title()))
    }

    /// The set's objects, and those that may join them.
    pub fn indexes(&self) -> impl Iterator<Item = &Index<'a>> {
        [self.index].into_iter().chain(self.index.apart())
    }
}

fn all_solvers<'a>(index: &Index<'a>) -> impl Iterator<Item = &'a Solver> {
    index.issuers().flat_map(Issuer::solvers)
}

/// Their objects make no Service and no pod that the reader does not show.
const INERT_GROUPS: [&str; 9] = [
    "k8s.io",
    "cert-manager.io",
    "fluxcd.io",
    "traefik.io",
    "traefik.containo.us",
    "external-secrets.io",
    "bitnami.com",
    "istio.io",
    "cilium.io",
];
