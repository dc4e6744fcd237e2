//! The kinds that the API server serves, and the objects of a kind in all the groups that have it.

use std::time::Duration;

use anyhow::{Result, ensure};
use kube::api::ApiResource;
use kube::discovery::{ApiCapabilities, Discovery, Scope, verbs};
use serde_json::Value;
use tokio::sync::{Mutex, watch};

use super::kubernetes::{Kubernetes, unless_gone};
use super::schemas::Schemas;
use crate::objects::reference::{Query, Search};
use crate::support::nearest;
use crate::support::wait::Timer;

#[derive(Default)]
pub struct Kinds {
    /// What the last discovery found.
    known: watch::Sender<Vec<Kind>>,
    next_discovery: Mutex<Option<Timer>>,
    pub(super) schemas: Schemas,
}

pub(super) type Kind = (ApiResource, ApiCapabilities);

#[derive(Debug, thiserror::Error)]
#[error("the cluster has no kind {0}")]
pub struct UnknownKind(String);

/// Helm and operators add CRDs without lblab's knowing, so a search repeats a discovery that is older than this.
pub(super) const DISCOVERY_LASTS: Duration = Duration::from_secs(1);

impl Kubernetes {
    pub async fn is_namespaced(&self, query: &Query) -> Result<bool> {
        Ok(self.kind(query).await?.1 == Scope::Namespaced)
    }

    /// A query for each kind that a namespace can hold.
    pub async fn kinds_in(&self, namespace: &str) -> Result<Vec<Query>> {
        self.discover().await?;
        let kinds = self.kinds.known.borrow();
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
        let mut groups = discovery.groups_alphabetical();
        groups.sort_by_key(|group| rank(group.name()));
        let resources =
            groups.iter().flat_map(|group| group.versions().flat_map(|version| group.versioned_resources(version)));
        self.kinds.known.send_replace(resources.collect());
        Ok(())
    }

    /// The objects in every group that the search allows. It is an error if no such group has the kind.
    pub async fn search(&self, search: &Search) -> Result<Vec<Value>> {
        let mut lists = Vec::new();
        for query in self.queries(search).await? {
            lists.extend(unless_gone(self.list(&query).await)?);
        }
        ensure!(!lists.is_empty(), self.unknown(&search.kind, search.group.as_deref()));
        Ok(lists.concat())
    }

    /// One for each group that has the kind and that the search allows, with Kubernetes' own groups first.
    pub async fn queries(&self, search: &Search) -> Result<Vec<Query>> {
        let mut next_discovery = self.kinds.next_discovery.lock().await;
        if next_discovery.is_none_or(|timer| timer.has_elapsed()) {
            self.discover().await?;
            *next_discovery = Some(Timer::started(DISCOVERY_LASTS));
        }
        let kinds = self.kinds.known.borrow();
        let listable = kinds.iter().filter(|(_, can)| can.supports_operation(verbs::LIST));
        Ok(one_for_each_group(listable.map(|(resource, _)| resource), search))
    }

    /// It changes with each discovery.
    pub(super) fn discoveries(&self) -> watch::Receiver<Vec<Kind>> {
        self.kinds.known.subscribe()
    }

    pub(super) async fn kind(&self, query: &Query) -> Result<(ApiResource, Scope)> {
        let known = || {
            let fits = |resource: &ApiResource| {
                resource.kind == query.kind
                    && query.api_version.as_ref().is_none_or(|version| *version == resource.api_version)
            };
            let kinds = self.kinds.known.borrow();
            kinds
                .iter()
                .find(|(resource, _)| fits(resource))
                .map(|(resource, can)| (resource.clone(), can.scope.clone()))
        };
        if let Some(found) = known() {
            return Ok(found);
        }
        self.discover().await?;
        known().ok_or_else(|| self.unknown(&query.kind, query.api_version.as_deref()))
    }

    pub fn unknown(&self, kind: &str, group: Option<&str>) -> anyhow::Error {
        let kinds = self.kinds.known.borrow();
        let meant = nearest(kind, kinds.iter().map(|(resource, _)| resource.kind.as_str()));
        let hint = meant.filter(|meant| *meant != kind).map(|meant| format!("; did you mean {meant}?"));
        let group = group.map(|group| format!(" in {group}"));
        UnknownKind(format!("{kind}{}{}", group.unwrap_or_default(), hint.unwrap_or_default())).into()
    }
}

/// Where lblab's own code names a kind with no group, it means that of Kubernetes or of cert-manager.
fn rank(group: &str) -> u8 {
    match group {
        _ if !group.contains('.') => 0,
        _ if group.ends_with(".k8s.io") => 1,
        "cert-manager.io" | "acme.cert-manager.io" => 2,
        _ => 3,
    }
}

/// The resources come with each group's preferred version first.
fn one_for_each_group<'a>(resources: impl Iterator<Item = &'a ApiResource>, search: &Search) -> Vec<Query> {
    // That group serves the core group's Events a second time.
    let is_copy = |resource: &ApiResource| search.group.is_none() && resource.group == "events.k8s.io";
    let mut found: Vec<&ApiResource> =
        resources.filter(|one| one.kind == search.kind && search.allows(&one.api_version) && !is_copy(one)).collect();
    found.dedup_by(|later, first| later.group == first.group);
    found.into_iter().map(|resource| search.query(Some(&resource.api_version))).collect()
}

#[cfg(test)]
mod tests {
    use kube::api::GroupVersionKind;

    use super::*;

    #[test]
    fn a_bare_kind_is_of_every_group_and_a_group_can_be_named_as_for_kubectl() {
        let resources = [
            ("", "v1", "Event"),
            ("events.k8s.io", "v1", "Event"),
            ("gateway.networking.k8s.io", "v1", "Gateway"),
            ("mesh.test", "v2", "Gateway"),
            ("mesh.test", "v1", "Gateway"),
        ]
        .map(|(group, version, kind)| ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind)));
        for (kind, group, wanted) in [
            ("Gateway", None, &["gateway.networking.k8s.io/v1", "mesh.test/v2"][..]),
            ("Gateway", Some("mesh.test"), &["mesh.test/v2"]),
            ("Gateway", Some("v1.mesh.test"), &["mesh.test/v1"]),
            ("Gateway", Some("mesh"), &[]),
            ("Event", None, &["v1"]),
            ("Event", Some("core"), &["v1"]),
            ("Event", Some("events.k8s.io"), &["events.k8s.io/v1"]),
        ] {
            let search = Search { kind: kind.to_owned(), group: group.map(str::to_owned), namespace: None, name: None };
            let found = one_for_each_group(resources.iter(), &search).into_iter().filter_map(|one| one.api_version);
            assert_eq!(found.collect::<Vec<_>>(), wanted, "{kind} {group:?}");
        }
    }
}
