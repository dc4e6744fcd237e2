//! Waits until a running pod sees its ConfigMaps and Secrets as they now are. The kubelet takes up to 90 s for that,
//! unless the pod changes.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::{KeyToPath, Pod, Volume};
use serde_json::{Value, json};

use super::last_change::Version;
use crate::lab::Lab;
use crate::lab::kubernetes::unless_gone;
use crate::net::client::now_ms;
use crate::objects::reference::Reference;
use crate::objects::resources::Known;
use crate::support::json::{items, text};
use crate::support::wait::{eventually, require};

/// One ConfigMap or Secret in a volume.
struct Source<'a> {
    kind: &'static str,
    name: &'a str,
    /// Without these, each key is a file.
    paths: Option<&'a Vec<KeyToPath>>,
    is_optional: bool,
}

/// `first_change` is that of the scenario. A write that only removes a key leaves no time in the object.
pub(super) async fn until_current(
    lab: &Lab,
    pod: &Pod,
    node: &str,
    first_change: Option<Version>,
    timeout: Duration,
) -> Result<()> {
    let may_have_changed = |object: &Value| {
        let version = object["metadata"]["resourceVersion"].as_str();
        was_written_since_start(object, pod) || first_change.is_some_and(|first| first.is_before(version))
    };
    for volume in pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten()) {
        let Some((plugin, sources)) = sources(volume) else { continue };
        let uid = pod.metadata.uid.as_deref().unwrap_or_default();
        let folder = format!("/var/lib/kubelet/pods/{uid}/volumes/kubernetes.io~{plugin}/{}", volume.name);
        let mut is_nudged = false;
        let look = async || {
            let (mut checksums, mut is_in_doubt) = (String::new(), false);
            for source in &sources {
                let at = Reference::new(source.kind, pod.namespace(), source.name);
                match lab.kubernetes.find(&Reference { api_version: Some("v1".to_owned()), ..at }).await? {
                    Some(object) => {
                        checksums += &source.checksums(&object);
                        is_in_doubt |= may_have_changed(&object);
                    }
                    None if source.is_optional => is_in_doubt |= first_change.is_some(),
                    // The kubelet leaves the volume as it is.
                    None => return Ok(()),
                }
            }
            let count = if has_other_files(volume) { String::new() } else { distinct_paths(&checksums).to_string() };
            let compare = ["sh", "-c", COMPARE, "sh", &folder, &checksums, &count];
            if !is_in_doubt || lab.nodes.exec(node, &compare).await?.is_empty() {
                return Ok(());
            }
            if !std::mem::replace(&mut is_nudged, true) {
                let patch = json!({"metadata": {"annotations": {"lblab.test/files-changed": now_ms().to_string()}}});
                unless_gone(lab.kubernetes.patch(&pod.reference(), patch).await)?;
            }
            require!(false, "the pod still has the old files")
        };
        eventually(&format!("the pod {} sees its volume {} as it is now", pod.name(), volume.name), timeout, look)
            .await?;
    }
    Ok(())
}

/// With the name of the kubelet's plugin for the volume. `None` if it has no ConfigMap and no Secret.
fn sources(volume: &Volume) -> Option<(&'static str, Vec<Source<'_>>)> {
    let source =
        |kind, name, paths, optional: Option<bool>| Source { kind, name, paths, is_optional: optional == Some(true) };
    if let Some(it) = &volume.config_map {
        return Some(("configmap", vec![source("ConfigMap", it.name.as_str(), it.items.as_ref(), it.optional)]));
    }
    if let Some(it) = &volume.secret {
        return Some(("secret", vec![source("Secret", it.secret_name.as_deref()?, it.items.as_ref(), it.optional)]));
    }
    // Every pod has such a volume for its token.
    let projected = volume.projected.as_ref().filter(|_| !volume.name.starts_with("kube-api-access-"))?;
    let mut all = Vec::new();
    for part in projected.sources.iter().flatten() {
        all.extend(
            part.config_map.as_ref().map(|it| source("ConfigMap", it.name.as_str(), it.items.as_ref(), it.optional)),
        );
        all.extend(part.secret.as_ref().map(|it| source("Secret", it.name.as_str(), it.items.as_ref(), it.optional)));
    }
    Some(("projected", all))
}

fn has_other_files(volume: &Volume) -> bool {
    let mut parts = volume.projected.iter().flat_map(|projected| projected.sources.iter().flatten());
    parts.any(|part| part.config_map.is_none() && part.secret.is_none())
}

fn distinct_paths(checksums: &str) -> usize {
    checksums.lines().filter_map(|line| Some(line.split_once("  ")?.1)).collect::<BTreeSet<_>>().len()
}

/// The times have whole seconds, so a write in the second of the pod's creation counts.
fn was_written_since_start(object: &Value, pod: &Pod) -> bool {
    let second = |time: &Value| text(time).parse().ok().map(|at: k8s_openapi::jiff::Timestamp| at.as_second());
    let written = items(&object["metadata"]["managedFields"]).filter_map(|entry| second(&entry["time"])).max();
    let started = pod.metadata.creation_timestamp.as_ref().map(|at| at.0.as_second());
    written > started || (written == started && written > second(&object["metadata"]["creationTimestamp"]))
}

impl Source<'_> {
    /// Of the files that the object makes, as `sha256sum --check` reads them.
    fn checksums(&self, object: &Value) -> String {
        let mut lines = String::new();
        for field in ["data", "binaryData"] {
            for (key, value) in object[field].as_object().into_iter().flatten() {
                let content = match (self.kind, field) {
                    ("ConfigMap", "data") => text(value).into(),
                    _ => BASE64_STANDARD.decode(text(value)).unwrap_or_default(),
                };
                let paths: Vec<&String> = match self.paths.filter(|paths| !paths.is_empty()) {
                    Some(paths) => paths.iter().filter(|it| it.key == *key).map(|it| &it.path).collect(),
                    None => vec![key],
                };
                let checksum = hex::encode(digest(&SHA256, &content));
                lines.extend(paths.iter().map(|path| format!("{checksum}  {path}\n")));
            }
        }
        lines
    }
}

/// Prints something if a file differs, or if their number does. The folder is gone if the pod is, and is missing if no
/// container mounts it.
const COMPARE: &str = r#"cd "$1/..data" 2>/dev/null || exit 0
[ -z "$2" ] || printf %s "$2" | sha256sum --check --status 2>/dev/null || echo old
[ -z "$3" ] || [ "$(find . -type f | wc -l)" -eq "$3" ] || echo old"#;
