//! A lab that ignored a network policy would pass what a real cluster blocks. So a scenario that has a policy gets a
//! verdict only if the lab has been seen to enforce its kind.

use anyhow::Result;

use super::tenant::Tenant;
use crate::lab::kubernetes::unless_gone;
use crate::lab::policy_trial::{self, API_VERSION, KIND};
use crate::objects::Manifest;
use crate::objects::network_policy::is_policy;
use crate::objects::reference::{Query, Reference};
use crate::support::json::{items, text};

pub(super) async fn before_applying(tenant: &mut Tenant, manifest: &Manifest) -> Result<()> {
    let at = Reference::to(&manifest.object);
    if is_policy(&at.kind) { ensure_is_enforced(tenant, &at).await } else { Ok(()) }
}

/// Finds those that an operator, a user's own step or cert-manager's chart has made.
pub(super) async fn after_the_steps(tenant: &mut Tenant) -> Result<()> {
    let namespaces = [tenant.namespaces(), Tenant::labs_namespaces()].concat();
    for query in policy_kinds(tenant).await? {
        for policy in unless_gone(tenant.lab.kubernetes.list_metadata(&query).await)?.into_iter().flatten() {
            let applies = policy.namespace.as_ref().is_none_or(|its| namespaces.contains(its));
            if let Some(at) = (Query { name: policy.name, ..query.clone() }).one().filter(|_| applies) {
                ensure_is_enforced(tenant, &at).await?;
            }
        }
    }
    Ok(())
}

async fn ensure_is_enforced(tenant: &mut Tenant, at: &Reference) -> Result<()> {
    let api_version = at.api_version.as_deref().unwrap_or_default();
    let reason = if (api_version, at.kind.as_str()) == (API_VERSION, KIND) {
        match Box::pin(policy_trial::is_enforced(&tenant.lab)).await {
            Ok(true) => return Ok(()),
            Ok(false) => format!(
                "this lab's nodes would ignore the {at}: a test policy blocked nothing. To enforce policies, a lab \
                 needs --images upstream, and a kernel with nftables' queue"
            ),
            Err(cause) => format!("lblab could not test whether the nodes enforce the {at}: {cause:#}"),
        }
    } else {
        format!(
            "lblab cannot tell whether the lab enforces the {at} of {api_version}, because lblab has no test for that \
             kind"
        )
    };
    Err(tenant.notes.cannot_run(reason))
}

/// The built-in kind, and those of CRDs. Only a scenario that holds the shared names can have brought a CRD.
async fn policy_kinds(tenant: &Tenant) -> Result<Vec<Query>> {
    let query = |version: &str, kind: &str| Query { api_version: Some(version.to_owned()), ..Query::all(kind, None) };
    let (kubernetes, mut kinds) = (&tenant.lab.kubernetes, vec![query(API_VERSION, KIND)]);
    if !tenant.ledger.entries().holds_shared_names {
        return Ok(kinds);
    }
    let definitions = query("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    for name in kubernetes.list_metadata(&definitions).await?.into_iter().filter_map(|metadata| metadata.name) {
        // A CRD's name is its plural and its group.
        if !name.contains("policies.") && !name.contains("firewalls.") {
            continue;
        }
        let definition = kubernetes.get(&Reference::cluster_wide(&definitions.kind, &name)).await?;
        let (group, kind) = (text(&definition["spec"]["group"]), text(&definition["spec"]["names"]["kind"]));
        let served = items(&definition["spec"]["versions"]).find(|version| version["served"] == true);
        let served = served.filter(|_| is_policy(kind));
        kinds.extend(served.map(|version| query(&format!("{group}/{}", text(&version["name"])), kind)));
    }
    Ok(kinds)
}
