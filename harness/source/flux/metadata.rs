//! The `commonMetadata` of a Kustomization or a HelmRelease.

use std::sync::Arc;

use serde_json::json;

use crate::objects::{Edit, Manifest};
use crate::source::fields::is_unset;

/// Only an object's own labels and annotations change, and not those of its pods.
pub fn with_common(object: Manifest, release: &Arc<Manifest>) -> Manifest {
    let common = &release.object["spec"]["commonMetadata"];
    if is_unset(common) || !object.object["metadata"].is_object() {
        return object;
    }
    let (mut changed, mut edits) = (object.object.clone(), Vec::new());
    for map in ["labels", "annotations"] {
        for (key, value) in common[map].as_object().into_iter().flatten() {
            json_patch::merge(&mut changed["metadata"], &json!({map: {key: value}}));
            edits.push(Edit::new(&["metadata", map, key], release, &["spec", "commonMetadata", map, key]));
        }
    }
    object.edited(changed, edits)
}
