//! The filters by which a controller leaves routes out.

use crate::objects::{Labels, selector};

#[derive(Clone, Default)]
pub struct Watch {
    /// `None` for all.
    pub namespaces: Option<Vec<String>>,
    /// A label selector, as a flag has it.
    pub labels: Option<String>,
}

impl Watch {
    pub fn in_namespaces(namespaces: Option<Vec<String>>) -> Self {
        Self { namespaces, labels: None }
    }

    /// Says which filter leaves an object out. An object whose namespace is not written may be in any.
    pub fn leaves_out(&self, namespace: Option<&str>, labels: Option<&Labels>) -> Option<String> {
        let is_outside = |watched: &&Vec<String>| namespace.is_some_and(|name| watched.iter().all(|one| one != name));
        if let Some(watched) = self.namespaces.as_ref().filter(is_outside) {
            return Some(format!("watches only the namespace {}", watched.join(", ")));
        }
        let wanted = self.labels.as_ref()?;
        let is_selected = selector::selects(&selector::parse(wanted)?, labels?)?;
        (!is_selected).then(|| format!("takes only objects with the labels {wanted}"))
    }
}
