//! Who gives a scenario's Services of the type LoadBalancer their addresses.

use crate::provider::Provider;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ServiceController {
    /// lblab's own controller, in the agent. On bare metal it follows the Services and builds no balancer.
    Simulated(Provider),
    /// The provider's own controller, against the simulated API.
    Real(Provider),
    /// It takes every Service of its lab, also before a topology is deployed. lblab then has no balancer to ask.
    MetalLb,
    /// No deployed topology names a provider.
    Nobody,
}
