//! The kinds that the API server serves.

use std::sync::Mutex;

use anyhow::Result;
use kube::api::ApiResource;
use kube::discovery::{ApiCapabilities, Discovery, Scope, verbs};

use super::kubernetes::Kubernetes;
use crate::objects::reference::Query;
use crate::support::nearest;

/// What the last discovery found.
pub type Kinds = Mutex<Vec<Kind>>;

pub type Kind = (ApiResource, ApiCapabilities);

#[derive(Debug, thiserror::Error)]
#[error("the cluster has no kind {0}")]
pub struct UnknownKind(String);

impl Kubernetes {
    pub async fn is_namespaced(&self, query: &Query) -> Result<bool> {
        Ok(self.kind(query).await?.1 == Scope::Namespaced)
    }

    /// A query for each kind that a namespace can hold.
    pub async fn kinds_in(&self, namespace: &str) -> Result<Vec<Query>> {
        self.discover().await?;
        let kinds = self.kinds.lock().unwrap();
        let held =
            kinds.iter().filter(|(_, can)| can.scope == Scope::Namespaced && can.supports_operation(verbs::LIST));
        let query = |resource: &ApiResource| Query {
            api_version: Some(resource.api_version.clone()),
            ..Query::all(&resource.kind, Some(namespace))
        };
        Ok(held.map(|(resource, _)| query(resource)).collect())
    }

    /// Call it when a CRD has changed or gone.
    pub async fn discover(&self) -> Result<()> {
        let discovery = Discovery::new(self.client.clone()).run_aggregated().await?;
        let groups = discovery.groups_alphabetical();
        let resources =
            groups.iter().flat_map(|group| group.versions().flat_map(|version| group.versioned_resources(version)));
        *self.kinds.lock().unwrap() = resources.collect();
        Ok(())
    }

    pub(super) async fn kind(&self, query: &Query) -> Result<(ApiResource, Scope)> {
        let known = || {
            let fits = |resource: &ApiResource| {
                resource.kind == query.kind
                    && query.api_version.as_ref().is_none_or(|version| *version == resource.api_version)
            };
            let kinds = self.kinds.lock().unwrap();
            kinds
                .iter()
                .find(|(resource, _)| fits(resource))
                .map(|(resource, can)| (resource.clone(), can.scope.clone()))
        };
        if let Some(found) = known() {
            return Ok(found);
        }
        self.discover().await?;
        known().ok_or_else(|| {
            let kinds = self.kinds.lock().unwrap();
            let meant = nearest(&query.kind, kinds.iter().map(|(resource, _)| resource.kind.as_str()));
            let hint = meant.filter(|meant| *meant != query.kind).map(|meant| format!("; did you mean {meant}?"));
            let version = query.api_version.as_ref().map(|version| format!(" in {version}"));
            UnknownKind(format!("{}{}{}", query.kind, version.unwrap_or_default(), hint.unwrap_or_default())).into()
        })
    }
}
