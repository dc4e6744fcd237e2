//! What the rules know of a set beyond one Service, worked out once.

use crate::check::controllers::Controllers;
use crate::check::options::Options;
use crate::objects::Index;
use crate::objects::cert_manager::{Issuer, Solver};

pub struct CheckContext<'a, 's> {
    pub index: &'s Index<'a>,
    /// The objects of all sets. Empty where there is only one.
    pub everything: &'s Index<'a>,
    /// No chart, release or file of the input went unread.
    pub is_whole: bool,
    pub options: &'s Options,
    pub controllers: Controllers,
    pub has_http_solver: bool,
    /// The input has a pool of MetalLB's, or its speakers.
    pub has_metallb: bool,
    /// The self check does not depend on the balancer's address: challenges use DNS-01, or hairpin-proxy is there.
    pub self_check_is_safe: bool,
}

impl<'a, 's> CheckContext<'a, 's> {
    pub fn new(index: &'s Index<'a>, everything: &'s Index<'a>, is_whole: bool, options: &'s Options) -> Self {
        let is_http = |solver: &Solver| solver.http01.is_some();
        // The issuers are often in an overlay of their own.
        let with_issuers = if all_solvers(index).next().is_some() { index } else { everything };
        let only_dns01 = all_solvers(with_issuers).next().is_some() && !all_solvers(with_issuers).any(is_http);
        let has_hairpin_proxy =
            |index: &Index<'_>| index.workloads().any(|one| one.name().starts_with("hairpin-proxy"));
        Self {
            index,
            everything,
            is_whole,
            options,
            controllers: Controllers::of(index, &options.settings),
            has_metallb: has_metallb(index) || index.apart().is_some_and(has_metallb),
            has_http_solver: all_solvers(index).any(is_http),
            self_check_is_safe: only_dns01 || has_hairpin_proxy(index) || index.apart().is_some_and(has_hairpin_proxy),
        }
    }
}

fn has_metallb(index: &Index<'_>) -> bool {
    index.has("IPAddressPool") || index.workloads().any(|one| one.has_image_with("metallb/speaker"))
}

fn all_solvers<'a>(index: &Index<'a>) -> impl Iterator<Item = &'a Solver> {
    index.issuers().flat_map(Issuer::solvers)
}
