//! Follows each host from DNS to its certificate. A hop's rules raise findings, and note in the host's trace what
//! stands there. `assemble` then joins the traces with all findings, whichever rule has raised them.

mod acme;
mod address;
mod assemble;
mod backend;
mod entry;
mod extensions;
mod fitness;
mod front;
mod gateway_entry;
mod gateway_rules;
mod gateway_status;
mod issuance;
mod issuer;
mod metallb;
mod nginx_annotations;
mod nginx_route;
mod other_annotations;
mod pods;
mod probe;
mod routes;
mod secret;
mod supply;
mod trace;
mod traefik;
mod unfollowed;
mod unissuable;
mod values;
mod verdict;
mod walk;

pub use assemble::assemble;
pub use routes::READY_LABEL;
pub use trace::Raised;
pub use walk::walk;
