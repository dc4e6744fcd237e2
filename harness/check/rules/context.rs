//! What the rules know of a set beyond one Service, worked out once.

use crate::check::controllers::Controllers;
use crate::check::options::Options;
use crate::check::providers::Providers;
use crate::objects::cert_manager::{Issuer, Solver};
use crate::objects::{Gap, Index};

/// The issuers and classes of the input, whether or not this cluster gets them.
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
    pub has_http_solver: bool,
    pub providers: Providers,
    /// The self check does not depend on the balancer's address: challenges use DNS-01, or hairpin-proxy is there.
    pub self_check_is_safe: bool,
}

impl<'a, 's> CheckContext<'a, 's> {
    pub fn new(
        index: &'s Index<'a>,
        everything: &'s Index<'a>,
        elsewhere: &'s Elsewhere<'a>,
        gaps: &'s [Gap],
        options: &'s Options,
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
            options,
            controllers: Controllers::of(index, &options.settings),
            providers: Providers::of(index, gaps, options),
            has_http_solver: all_solvers(index).any(is_http),
            self_check_is_safe: only_dns01 || has_hairpin_proxy(index) || index.apart().is_some_and(has_hairpin_proxy),
        }
    }
}

fn all_solvers<'a>(index: &Index<'a>) -> impl Iterator<Item = &'a Solver> {
    index.issuers().flat_map(Issuer::solvers)
}
