//! What a lab is made from.

use serde::{Deserialize, Serialize};

use super::source::{Component, Source};
use crate::lab::topology::Cluster;
use crate::provider::Provider;
use crate::provider::settings::Version;

/// All that makes one lab differ from another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub source: Source,
    pub cluster: Cluster,
    /// For namespaces that name no provider.
    pub default_provider: Option<Provider>,
}

impl Recipe {
    pub fn image(&self, component: Component) -> String {
        self.source.image(component, &self.cluster)
    }

    pub fn with_cert_manager(&self, version: Version) -> Self {
        let mut recipe = self.clone();
        recipe.cluster.cert_manager.version = Some(version);
        recipe
    }
}
