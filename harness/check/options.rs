//! What is known of the cluster beyond its objects.

use ipnet::IpNet;

use crate::provider::Provider;
use crate::provider::settings::Settings;

#[derive(Default)]
pub struct Options {
    /// Without one, each Service's annotations decide.
    pub provider: Option<Provider>,
    pub settings: Settings,
    /// The addresses from which nodes pass traffic on. Empty if unknown.
    pub node_subnets: Vec<IpNet>,
}
