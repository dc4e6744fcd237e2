//! The objects of one cluster.

use std::sync::Arc;

use super::Manifest;

/// Objects that go into one cluster together.
pub struct Set {
    /// The chart, overlay or folder that tells it from other sets.
    pub name: Option<String>,
    pub manifests: Vec<Arc<Manifest>>,
}

impl Set {
    pub fn of(manifests: Vec<Manifest>) -> Self {
        Self { name: None, manifests: manifests.into_iter().map(Arc::new).collect() }
    }

    pub fn objects(&self) -> impl Iterator<Item = &Manifest> {
        self.manifests.iter().map(|manifest| &**manifest)
    }
}
