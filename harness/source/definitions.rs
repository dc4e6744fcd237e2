//! The issuers and classes of a whole repository, for a check that is given only a part of it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::access::{Access, repository_of};
use super::files::{LIMIT_MIB, glance};
use super::paths::identity;
use super::walk::may_be_manifest;
use crate::objects::Manifest;
use crate::support::visible_under;

/// They tell an issuer that a cluster's folders leave out from one that the repository never mentions.
pub fn outside(paths: &[PathBuf], access: &Access) -> Vec<Arc<Manifest>> {
    let named: Vec<PathBuf> = paths.iter().map(|path| identity(path)).collect();
    let tops: BTreeSet<&Path> = named.iter().filter_map(|path| repository_of(path)).collect();
    let is_outside = |path: &Path| !named.iter().any(|own| path.starts_with(own));
    let of_file = |path: &Path| {
        let text = glance(path, LIMIT_MIB, access)?;
        KINDS.iter().any(|kind| text.body.contains(kind)).then(|| Manifest::parse(&text).ok())?
    };
    let mut objects = Vec::new();
    for top in tops.into_iter().filter(|top| is_outside(top)) {
        let mut entries = visible_under(top);
        while let Some(entry) = entries.next() {
            let Ok(entry) = entry else { continue };
            if entry.path_is_symlink() || !is_outside(entry.path()) {
                entry.file_type().is_dir().then(|| entries.skip_current_dir());
            } else if may_be_manifest(entry.path()) {
                objects.extend(of_file(entry.path()).into_iter().flatten().filter(|one| KINDS.contains(&one.kind())));
            }
        }
    }
    objects.into_iter().map(Arc::new).collect()
}

const KINDS: [&str; 4] = ["Issuer", "ClusterIssuer", "IngressClass", "GatewayClass"];
