//! Makes a forced renewal prove its names again.
//!
//! For one name in a hundred, Pebble puts a valid authorization of the account into a new order, however it is set up.
//! cert-manager then solves no challenge for that name, and the renewal would hide an outage.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use serde_json::Value;

use super::issuance::issuer_of;
use crate::cloud::agent::command::Vantage;
use crate::lab::add_ons::acme_account::AcmeAccount;
use crate::lab::add_ons::cert_manager;
use crate::objects::reference::{Query, Reference};
use crate::objects::resources::{Certificate, Known, Order};
use crate::run::scenario::{ClusterScenario, World};
use crate::support::json::{items, text};

/// Call it before the renewal begins. It leaves the issuer and its account as they are.
pub(super) async fn prevent_reuse(world: &mut World, certificate: &Certificate) -> Result<()> {
    let cluster = world.ground.cluster_mut()?;
    let Some(at) = issuer_of(certificate) else { return Ok(()) };
    let issuer = cluster.lab().kubernetes.find(&at).await?;
    let Some(issuer) = issuer.filter(|issuer| issuer["status"]["acme"]["uri"].is_string()) else { return Ok(()) };

    let name = certificate.name().to_owned();
    // A scenario may have stopped Pebble, or changed the account's key.
    let note = match deactivate(cluster, &issuer).await {
        Ok(0) => None,
        Ok(1) => Some(format!("deactivated 1 earlier authorization, so that \"{name}\" is validated again")),
        Ok(count) => Some(format!("deactivated {count} earlier authorizations, so that \"{name}\" is validated again")),
        Err(cause) => Some(format!("the earlier authorizations of \"{name}\" could not be deactivated: {cause:#}")),
    };
    cluster.tenant.notes.extend(note);

    let (namespace, revision) = (certificate.namespace().to_owned(), certificate.status.revision + 1);
    world.check_at_end(async move |world| {
        let cluster = world.ground.cluster_mut()?;
        let orders = orders_in(cluster, &namespace).await?;
        let reused = orders.iter().find_map(|order| reused_name(order, &name, revision)).filter(|_| revision > 1);
        reused.map_or(Ok(()), |host| {
            let reason = format!("the CA reused an authorization of {host}, so the renewal did not prove that name");
            Err(cluster.tenant.notes.cannot_run(reason))
        })
    });
    Ok(())
}

/// Answers with how many there were.
async fn deactivate(cluster: &ClusterScenario, issuer: &Value) -> Result<usize> {
    let (lab, acme) = (cluster.lab(), &issuer["spec"]["acme"]);
    let namespace = issuer["metadata"]["namespace"].as_str().unwrap_or(cert_manager::NAMESPACE);
    let at = Reference::new("Secret", namespace, text(&acme["privateKeySecretRef"]["name"]));
    let field = acme["privateKeySecretRef"]["key"].as_str().filter(|key| !key.is_empty()).unwrap_or("tls.key");
    let key = lab.kubernetes.get_as::<Secret>(&at).await?.data.unwrap_or_default().remove(field);
    let key = key.with_context(|| format!("{at} has no {field}"))?;

    let fetch = async |request| Ok(lab.agent.fetch(Vantage::Outside, request).await?.result?);
    let url = text(&issuer["status"]["acme"]["uri"]);
    let mut account = AcmeAccount::open(fetch, text(&acme["server"]), url, &key.0).await?;
    let mut valid = account.valid_orders().await?;
    // cert-manager may have yet to fetch the certificate of such an order.
    for namespace in cluster.tenant.namespaces() {
        for order in orders_in(cluster, &namespace).await?.iter().filter(|order| !is_finished(order)) {
            valid.retain(|one| order["status"]["url"] != one.url.as_str());
        }
    }
    let authorizations: Vec<String> = valid.into_iter().flat_map(|order| order.authorizations).collect();
    for authorization in &authorizations {
        account.deactivate(authorization).await?;
    }
    Ok(authorizations.len())
}

async fn orders_in(cluster: &ClusterScenario, namespace: &str) -> Result<Vec<Value>> {
    let query = Query { api_version: Some(Order::API_VERSION.to_owned()), ..Query::all(Order::KIND, Some(namespace)) };
    cluster.lab().kubernetes.list(&query).await
}

fn is_finished(order: &Value) -> bool {
    let status = &order["status"];
    status["certificate"].is_string() || ["invalid", "expired", "errored"].contains(&text(&status["state"]))
}

/// A name that was valid from the start, if the Order is for that revision of the Certificate.
fn reused_name(order: &Value, certificate: &str, revision: u64) -> Option<String> {
    let annotations = &order["metadata"]["annotations"];
    let is_the_renewals = annotations["cert-manager.io/certificate-name"] == certificate
        && annotations["cert-manager.io/certificate-revision"] == revision.to_string().as_str();
    let reused = items(&order["status"]["authorizations"]).find(|one| one["initialState"] == "valid")?;
    is_the_renewals.then(|| text(&reused["identifier"]).to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_name_that_was_valid_from_the_start_of_that_renewal_is_reused() {
        let reused = |state: &str, certificate, revision| {
            let annotations =
                json!({"cert-manager.io/certificate-name": "shop", "cert-manager.io/certificate-revision": "2"});
            let all =
                json!([{"identifier": "a", "initialState": "pending"}, {"identifier": "b", "initialState": state}]);
            let order = json!({"metadata": {"annotations": annotations}, "status": {"authorizations": all}});
            reused_name(&order, certificate, revision)
        };
        assert_eq!(reused("valid", "shop", 2).as_deref(), Some("b"));
        assert_eq!(
            [reused("pending", "shop", 2), reused("valid", "blog", 2), reused("valid", "shop", 3)],
            [None, None, None]
        );
    }
}
