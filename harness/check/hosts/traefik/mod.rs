//! Why Traefik drops a route that it has taken. Source: its `pkg/provider/kubernetes/`, and the builders in `pkg/`.

mod annotations;
mod lookup;
mod middleware;
mod references;
mod route;
mod rule;
mod service;
mod tls_option;
mod values;

pub use references::{Leads, Reference, follow};
pub use route::TraefikRoute;
pub use service::may_lack_pods;

use super::routes::Dropped;
use crate::check::ingress::TraefikChecks;
use crate::check::rules::{CheckContext, RouteMismatch};
use crate::provider::settings::Version;

/// One Traefik, and the objects around it.
#[derive(Clone, Copy)]
pub struct Traefik<'r, 'a> {
    pub checks: &'r TraefikChecks,
    pub context: &'r CheckContext<'a, 'r>,
}

impl Traefik<'_, '_> {
    /// False for a version that is not known.
    fn is_before(self, other: Version) -> bool {
        self.checks.version.is_some_and(|version| version < other)
    }

    /// A tag such as `v3` does not give the whole version, so an older one raises only a doubt.
    fn needs(self, version: Version, feature: &str) -> Result<(), Dropped> {
        if self.is_before(version) { doubt(format!("{feature} needs Traefik {version}")) } else { Ok(()) }
    }
}

fn dropped<T>(why: impl Into<String>, fix: impl Into<String>) -> Result<T, Dropped> {
    Err(Dropped::Surely(RouteMismatch(why.into(), fix.into())))
}

fn doubt<T>(why: impl Into<String>) -> Result<T, Dropped> {
    Err(Dropped::Perhaps(why.into()))
}

/// A doubt about one part must not hide that another is broken.
fn worst(verdicts: impl IntoIterator<Item = Result<(), Dropped>>) -> Result<(), Dropped> {
    verdicts
        .into_iter()
        .filter_map(Result::err)
        .min_by_key(|one| matches!(one, Dropped::Perhaps(_)))
        .map_or(Ok(()), Err)
}
