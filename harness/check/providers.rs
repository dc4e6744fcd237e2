//! Which provider builds the balancer of each Service of a cluster.

use std::collections::BTreeSet;

use super::controllers;
use super::options::Options;
use crate::objects::{Gap, Index};
use crate::provider::Provider;
use crate::provider::service::Service;

pub struct Providers {
    /// The one that the user has named for this cluster, or for every cluster that names none.
    named: Option<Provider>,
    default: Option<Provider>,
    of_controller: Option<Provider>,
    /// The one that the annotations of the cluster's Services name, if they agree.
    of_services: Option<Provider>,
    /// The input has a pool of MetalLB's, its speakers or its chart.
    has_metallb: bool,
}

impl Providers {
    pub fn of(index: &Index<'_>, gaps: &[Gap], options: &Options) -> Self {
        let balanced = index.services().filter(|service| service.is_load_balancer());
        let of_services: BTreeSet<Provider> =
            balanced.filter_map(|one| Provider::owning(one.metadata.annotations.keys().map(String::as_str))).collect();
        // The gaps are those of all sets, so they speak for this set only if there is no other.
        let gaps = if index.apart().is_none() { gaps } else { &[] };
        Self {
            named: options.provider,
            default: options.default_provider,
            of_controller: controllers::provider_of(index, gaps),
            of_services: of_services.first().copied().filter(|_| of_services.len() == 1),
            has_metallb: has_metallb(index)
                || index.apart().is_some_and(has_metallb)
                || gaps.iter().any(|gap| gap.clues.is_chart("metallb")),
        }
    }

    pub fn for_service(&self, service: &Service) -> Option<Provider> {
        let own = Provider::inferred_from(service).or(self.has_metallb.then_some(Provider::Metallb));
        match self.named {
            None | Some(Provider::Baremetal) if own == Some(Provider::Metallb) => own,
            Some(Provider::Baremetal) if self.has_metallb => Some(Provider::Metallb),
            named => named.or(self.of_controller).or(own).or(self.of_services).or(self.default),
        }
    }
}

fn has_metallb(index: &Index<'_>) -> bool {
    index.has("IPAddressPool") || index.workloads().any(|one| one.has_image_with("metallb/speaker"))
}
