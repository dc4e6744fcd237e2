//! The Traefik that has taken a route.

use crate::check::hosts::routes::Dropped;
use crate::check::hosts::verdict::doubt;
use crate::check::ingress::TraefikChecks;
use crate::check::rules::CheckContext;
use crate::provider::settings::Version;

/// One Traefik, and the objects around it.
#[derive(Clone, Copy)]
pub struct Traefik<'r, 'a> {
    pub checks: &'r TraefikChecks,
    pub context: &'r CheckContext<'a, 'r>,
}

impl Traefik<'_, '_> {
    /// False for a version that is not known.
    pub fn is_before(self, other: Version) -> bool {
        self.checks.version.is_some_and(|version| version < other)
    }

    /// A tag such as `v3` does not give the whole version, so an older one raises only a doubt.
    pub fn needs(self, version: Version, feature: &str) -> Result<(), Dropped> {
        if self.is_before(version) { doubt(format!("{feature} needs Traefik {version}")) } else { Ok(()) }
    }
}
