//! Why Traefik drops a route that it has taken.

mod middleware;
mod references;
mod route;
mod rule;

pub use references::{Leads, Reference, follow};
pub use route::TraefikRoute;
