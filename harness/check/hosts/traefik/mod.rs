//! Why Traefik drops a route that it has taken. Source: its `pkg/provider/kubernetes/`, and the builders in `pkg/`.

mod annotations;
mod controller;
mod lookup;
mod middleware;
mod references;
mod route;
mod rule;
mod service;
mod tls_option;

pub use controller::Traefik;
pub use references::{Leads, Reference, follow};
pub use route::TraefikRoute;
pub use service::{is_traefiks_own, may_lack_pods};
