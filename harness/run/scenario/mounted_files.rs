//! Waits until a running pod sees its ConfigMaps and Secrets as they now are. The kubelet takes up to 90 s for that,
//! unless the pod changes.

use std::time::Duration;

use anyhow::Result;
use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::{KeyToPath, Pod, Volume};
use serde_json::{Value, json};

use crate::lab::Lab;
use crate::lab::kubernetes::unless_gone;
use crate::net::client::now_ms;
use crate::objects::reference::Reference;
use crate::objects::resources::Known;
use crate::support::json::{items, text};
use crate::support::wait::{eventually, require};

/// One ConfigMap or Secret in one volume.
struct Source<'a> {
    /// Below the kubelet's folder for the pod's volumes.
    folder: String,
    kind: &'static str,
    name: &'a str,
    /// Without these, each key is a file.
    paths: Option<&'a Vec<KeyToPath>>,
}

pub(super) async fn until_current(lab: &Lab, pod: &Pod, node: &str, timeout: Duration) -> Result<()> {
    let volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
    for source in volumes.flat_map(sources) {
        let at = Reference {
            api_version: Some("v1".to_owned()),
            ..Reference::new(source.kind, pod.namespace(), source.name)
        };
        let mut is_nudged = false;
        let look = async || {
            let object = lab.kubernetes.find(&at).await?.filter(|object| was_written_since_start(object, pod));
            let wanted = object.map(|object| source.checksums(&object)).unwrap_or_default();
            let folder = format!(
                "/var/lib/kubelet/pods/{}/volumes/{}",
                pod.metadata.uid.clone().unwrap_or_default(),
                source.folder
            );
            if wanted.is_empty()
                || lab.nodes.exec(node, &["sh", "-c", COMPARE, "sh", &folder, &wanted]).await?.is_empty()
            {
                return Ok(());
            }
            if !std::mem::replace(&mut is_nudged, true) {
                let patch = json!({"metadata": {"annotations": {"lblab.test/files-changed": now_ms().to_string()}}});
                unless_gone(lab.kubernetes.patch(&pod.reference(), patch).await)?;
            }
            require!(false, "it has the old files")
        };
        eventually(&format!("the pod {} sees {at} as it is now", pod.name()), timeout, look).await?;
    }
    Ok(())
}

fn sources(volume: &Volume) -> Vec<Source<'_>> {
    let source = |plugin: &str, kind, name, paths| Source {
        folder: format!("kubernetes.io~{plugin}/{}", volume.name),
        kind,
        name,
        paths,
    };
    let mut all = Vec::new();
    all.extend(
        volume.config_map.as_ref().map(|it| source("configmap", "ConfigMap", it.name.as_str(), it.items.as_ref())),
    );
    all.extend(
        volume
            .secret
            .as_ref()
            .and_then(|it| Some(source("secret", "Secret", it.secret_name.as_deref()?, it.items.as_ref()))),
    );
    // Every pod has such a volume for its token.
    let projected = volume.projected.iter().filter(|_| !volume.name.starts_with("kube-api-access-"));
    for part in projected.flat_map(|it| it.sources.iter().flatten()) {
        all.extend(
            part.config_map.as_ref().map(|it| source("projected", "ConfigMap", it.name.as_str(), it.items.as_ref())),
        );
        all.extend(part.secret.as_ref().map(|it| source("projected", "Secret", it.name.as_str(), it.items.as_ref())));
    }
    all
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
                let path = self.paths.map_or(Some(key), |paths| Some(&paths.iter().find(|it| it.key == *key)?.path));
                lines.extend(path.map(|path| format!("{}  {path}\n", hex::encode(digest(&SHA256, &content)))));
            }
        }
        lines
    }
}

/// Prints something if a file differs. The folder is gone if the pod is, and is missing if no container mounts it.
const COMPARE: &str =
    r#"cd "$1" 2>/dev/null || exit 0; printf %s "$2" | sha256sum --check --status 2>/dev/null || echo old"#;
