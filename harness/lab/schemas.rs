//! A kind's OpenAPI schema, as the API server has it.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::Mutex;

use super::kubernetes::{Kubernetes, plainly};
use crate::objects::reference::{Query, Reference, group_and_version};
use crate::support::json::items;

pub struct Schema {
    pub root: Value,
    /// What a `$ref` can name.
    pub definitions: Arc<Map<String, Value>>,
}

/// The definitions of each built-in API version. They do not change in a lab's life, and the core group's are large.
#[derive(Default)]
pub(super) struct Schemas(Mutex<HashMap<String, Arc<Map<String, Value>>>>);

#[derive(Deserialize)]
struct Document {
    components: Components,
}

#[derive(Deserialize)]
struct Components {
    schemas: Map<String, Value>,
}

impl Kubernetes {
    /// A custom kind's comes from its CRD, since the server publishes a changed CRD only some time later.
    pub async fn schema(&self, query: &Query) -> Result<Schema> {
        let (resource, _) = self.kind(query).await?;
        let missing = || format!("the API server has no schema of {}", resource.kind);
        let at =
            Reference::cluster_wide("CustomResourceDefinition", &format!("{}.{}", resource.plural, resource.group));
        let Some(definition) = self.find(&at).await? else {
            let definitions = self.definitions(&resource.api_version).await?;
            let name = json!({"group": resource.group, "version": resource.version, "kind": resource.kind});
            let is_it = |schema: &&Value| items(&schema["x-kubernetes-group-version-kind"]).any(|one| *one == name);
            let root = definitions.values().find(is_it).with_context(missing)?.clone();
            return Ok(Schema { root, definitions });
        };
        let version = items(&definition["spec"]["versions"]).find(|version| version["name"] == resource.version);
        let mut root = version.with_context(missing)?["schema"]["openAPIV3Schema"].clone();
        // A CRD leaves these to the API server.
        root["properties"]["apiVersion"] = json!({"type": "string"});
        root["properties"]["kind"] = json!({"type": "string"});
        root["properties"]["metadata"] = json!({"$ref": OBJECT_META});
        Ok(Schema { root, definitions: self.definitions(SMALL_API).await? })
    }

    async fn definitions(&self, api_version: &str) -> Result<Arc<Map<String, Value>>> {
        let mut known = self.kinds.schemas.0.lock().await;
        if let Some(definitions) = known.get(api_version) {
            return Ok(definitions.clone());
        }
        let prefix = if group_and_version(api_version).0 == "core" { "api" } else { "apis" };
        let request = http::Request::get(format!("/openapi/v3/{prefix}/{api_version}"));
        let request = request.header(http::header::ACCEPT, "application/json").body(Vec::new())?;
        let text = self.client.request_text(request).await.map_err(plainly)?;
        let document: Document = tokio::task::spawn_blocking(move || serde_json::from_str(&text)).await??;
        Ok(known.entry(api_version.to_owned()).or_insert(Arc::new(document.components.schemas)).clone())
    }
}

const OBJECT_META: &str = "#/components/schemas/io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta";
/// Every built-in API version defines `ObjectMeta`, and this one little else.
const SMALL_API: &str = "coordination.k8s.io/v1";
