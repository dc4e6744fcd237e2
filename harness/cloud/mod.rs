//! The simulated cloud: the agent, and the balancers and probes that it runs.

pub mod agent;
pub mod balancer;
mod frontend;
pub mod probe;
pub mod stand_in;

pub use frontend::Frontend;
