//! What is known of the cluster beyond its objects.

use ipnet::IpNet;

use crate::provider::Provider;
use crate::provider::settings::Settings;

#[derive(Clone, Default)]
pub struct Options {
    /// Without one, the cluster's controller or the annotations of its Services decide.
    pub provider: Option<Provider>,
    /// For a cluster in which neither names a provider.
    pub default_provider: Option<Provider>,
    pub settings: Settings,
    /// The addresses from which nodes pass traffic on. Empty if unknown.
    pub node_subnets: Vec<IpNet>,
    /// Each balancer is made for these manifests, as in a lab.
    pub are_balancers_new: bool,
    /// Hosts to follow also where only a wildcard names them.
    pub hosts: Vec<String>,
}
