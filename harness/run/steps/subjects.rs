//! The objects that a step's `{object}` stands for.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::words::ObjectWords;
use crate::objects::reference::{Query, Reference, Search, group_and_version};
use crate::run::scenario::{ClusterScenario, World};
use crate::support::json::text;
use crate::support::wait::hopeless;

/// Where a step looks if its words name no namespace.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    OwnNamespace,
    /// All of the scenario's namespaces, in every API group. An absence must hold there.
    Everywhere,
}

pub(super) async fn search(world: &mut World, object: &ObjectWords, reach: Reach) -> Result<Search> {
    let (ObjectWords { kind, group, name, namespace }, cluster) = (object.clone(), world.ground.cluster_mut()?);
    let own = (reach == Reach::OwnNamespace).then(|| cluster.tenant.namespace().to_owned());
    cluster.search(Search { kind, group, name, namespace: namespace.or(own) }).await
}

/// For a step that needs one API group. Of several, it is the one that has such an object.
pub(super) async fn query(world: &mut World, object: &ObjectWords) -> Result<Query> {
    let search = search(world, object, Reach::OwnNamespace).await?;
    let cluster = world.ground.cluster()?;
    let kubernetes = &cluster.lab().kubernetes;
    let queries = kubernetes.queries(&search).await?;
    let found = if queries.len() > 1 { find(cluster, &search).await? } else { Vec::new() };
    ensure_one_group(&found)?;
    let mut query = match (found.first(), queries.into_iter().next()) {
        (Some(object), _) => search.query(object["apiVersion"].as_str()),
        (None, Some(first)) => first,
        (None, None) => return Err(kubernetes.unknown(&search.kind, search.group.as_deref())),
    };
    if !kubernetes.is_namespaced(&query).await? {
        query.namespace = None;
    }
    Ok(query)
}

pub(super) async fn find(cluster: &ClusterScenario, search: &Search) -> Result<Vec<Value>> {
    Ok(among(cluster, search, &cluster.lab().kubernetes.search(search).await?))
}

/// Leaves out what belongs to other scenarios.
pub(super) fn among(cluster: &ClusterScenario, search: &Search, found: &[Value]) -> Vec<Value> {
    found.iter().filter(|object| cluster.is_subject(search, &Reference::to(object), Instant::now())).cloned().collect()
}

pub(super) fn ensure_one_group(objects: &[Value]) -> Result<()> {
    let name = |one: &Value| format!("{}.{}", text(&one["kind"]), group_and_version(text(&one["apiVersion"])).0);
    let kinds = Vec::from_iter(objects.iter().map(name).collect::<BTreeSet<_>>());
    ensure!(kinds.len() <= 1, hopeless(format!("several API groups have one, so write {}", kinds.join(" or "))));
    Ok(())
}

/// A misspelt namespace holds nothing, which shows nothing.
pub(super) async fn ensure_namespace_is_known(cluster: &ClusterScenario, search: &Search) -> Result<()> {
    let Some(name) = search.namespace.as_ref().filter(|name| !cluster.tenant.namespaces().contains(name)) else {
        return Ok(());
    };
    let namespace = cluster.lab().kubernetes.find(&Reference::cluster_wide("Namespace", name)).await?;
    namespace.map(drop).ok_or_else(|| hopeless(format!("there is no namespace \"{name}\"")))
}

/// An object's name, and its namespace unless that is the scenario's own.
pub(super) fn describe(cluster: &ClusterScenario, at: &Reference) -> String {
    match at.namespace.as_ref().filter(|name| *name != cluster.tenant.namespace()) {
        Some(namespace) => format!("{} in the namespace {namespace}", at.name),
        None => at.name.clone(),
    }
}
