//! What each ingress does, as far as its manifests show. What they do not show is never guessed.

mod answer;
mod cilium;
mod classes;
mod container;
mod contour;
mod envoy_gateway;
mod f5_nginx;
mod gateway;
mod gateways;
mod haproxy_ingress;
mod haproxytech;
mod ingress_nginx;
mod istio;
mod model;
mod nginx_gateway_fabric;
mod recognise;
mod reload;
mod traefik;
mod traefik_annotations;
mod traefik_routes;
mod traefik_settings;
mod traefik_start;
mod watch;

pub use answer::{Answer, answer};
pub use cilium::dedicated;
pub use classes::Class;
pub use container::{Container, first_document};
pub use gateway::controller_of;
pub use gateways::{Gateways, makes_no_service};
pub use ingress_nginx::CONFIG_MAP_ANNOTATION;
pub use model::{
    Expects, Ingress, NginxChecks, Numbering, Program, RouteChecks, Routing, Socket, Speaks, TraefikChecks, Trusted,
    Unknown, Wants,
};
pub use recognise::{ServiceBackend, backends_of, runs_an_ingress, shutdown_delay, start_failures};
pub use reload::{UNKNOWN_RELOAD_DELAY, reload_delay};
pub use traefik_annotations::TraefikAnnotations;
pub use traefik_routes::{RouteOptions, allow_list};
