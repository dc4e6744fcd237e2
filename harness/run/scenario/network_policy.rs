//! A lab that ignored a NetworkPolicy would pass what a real cluster blocks, so it gives no verdict.

use anyhow::Result;

use super::tenant::Tenant;
use crate::lab::add_ons::cert_manager;
use crate::objects::Manifest;
use crate::objects::reference::Query;

pub(super) fn before_applying(tenant: &mut Tenant, manifest: &Manifest) -> Result<()> {
    let is_policy = manifest.kind() == KIND && manifest.text("/apiVersion") == Some(API_VERSION);
    if is_policy && !tenant.lab.recipe.source.enforces_network_policy() {
        return Err(refuse(tenant, manifest.name()));
    }
    Ok(())
}

/// Finds those that an operator, a user's own step or cert-manager's chart has made.
pub(super) async fn after_the_steps(tenant: &mut Tenant) -> Result<()> {
    if tenant.lab.recipe.source.enforces_network_policy() {
        return Ok(());
    }
    let query = Query { api_version: Some(API_VERSION.to_owned()), ..Query::all(KIND, None) };
    let mut namespaces = tenant.namespaces();
    namespaces.extend([cert_manager::NAMESPACE, "kube-system"].map(str::to_owned));
    let policies = tenant.lab.kubernetes.list_metadata(&query).await?;
    match policies.into_iter().find(|policy| policy.namespace.as_ref().is_some_and(|its| namespaces.contains(its))) {
        Some(policy) => Err(refuse(tenant, &policy.name.unwrap_or_default())),
        None => Ok(()),
    }
}

fn refuse(tenant: &mut Tenant, name: &str) -> anyhow::Error {
    tenant
        .notes
        .cannot_run(format!("nodes from packages would ignore the {KIND} \"{name}\", so it needs --images upstream"))
}

const API_VERSION: &str = "networking.k8s.io/v1";
const KIND: &str = "NetworkPolicy";
