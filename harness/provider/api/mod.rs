//! The APIs of DigitalOcean, Hetzner and Azure, as far as their controllers use them for load balancers. A request and
//! what the cluster has go in, and a reply comes out. No I/O. What they refuse is in `provider`, with the resources.

mod azure;
mod azure_view;
mod cluster;
mod digitalocean;
mod hetzner;
mod hetzner_actions;
mod message;

use std::collections::BTreeMap;

pub use cluster::{Cluster, KnownService, balancer_id, provider_id};
pub use message::{Reply, Request};

use crate::provider::{Provider, Resource};

/// One account's share of an API.
pub trait Api: Send {
    /// `None` for a route that is not simulated.
    fn answer(&mut self, request: &Request, cluster: &Cluster<'_>) -> Option<Reply>;

    /// By the name of the Service that each is for.
    fn resources(&self, cluster: &Cluster<'_>) -> BTreeMap<String, Resource>;

    /// Drops what a controller has left of a Service that is gone.
    fn forget(&mut self, service: &str);
}

/// An empty account, if the provider's API is simulated.
pub fn open(provider: Provider) -> Option<Box<dyn Api>> {
    match provider {
        Provider::Digitalocean => Some(Box::<digitalocean::Account>::default()),
        Provider::Hetzner => Some(Box::<hetzner::Account>::default()),
        Provider::Azure => Some(Box::<azure::Account>::default()),
        _ => None,
    }
}

/// Where a controller finds the API, in its own network namespace.
pub const PORT: u16 = 7443;
pub const DIGITALOCEAN_REGION: &str = "fra1";
pub const AZURE_SUBSCRIPTION: &str = "00000000-0000-4000-8000-000000000001";
/// The name of the resource group, and of the network, subnet and security group in it.
pub const AZURE_NAME: &str = "lab";

#[cfg(test)]
mod tests;
