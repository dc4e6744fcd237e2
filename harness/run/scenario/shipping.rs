//! What a lab does for a shipped change, beyond applying its objects.

use anyhow::Result;

use super::cluster::ClusterScenario;
use super::ground::Ground;
use super::undo::Undo;
use super::world::World;
use super::{settle, sources};
use crate::lab::Recipe;
use crate::lab::add_ons::cert_manager;
use crate::lab::topology::{CertManager, Cluster, Topology, Variables};

/// With the LoadBalancer Services that are held while only one side is shipped.
pub(super) async fn with_held_balancers(topology: &Topology, variables: &Variables) -> Result<Topology> {
    let mut topology = topology.clone();
    if let Some(shipment) = &mut topology.shipment
        && let Some(other) = &shipment.balancers_of
    {
        shipment.balancers = sources::with_rendered_charts(other, variables).await?.objects;
        shipment.balancers.retain(|one| one.kind() == "Service" && one.text("/spec/type") == Some("LoadBalancer"));
    }
    Ok(topology)
}

/// Upgrades the lab's cert-manager, if the change has another version or other values for it.
pub(super) async fn follow_cert_manager(cluster: &mut ClusterScenario, wanted: CertManager) -> Result<()> {
    let (lab, tenant) = (cluster.lab().clone(), &mut cluster.tenant);
    let Recipe { source, cluster: own, .. } = &*lab.recipe;
    let recipe = Recipe {
        cluster: source.complete(&Cluster { cert_manager: wanted, ..own.clone() }),
        ..Recipe::clone(&lab.recipe)
    };
    let (now, wanted) =
        (cluster.shipped_cert_manager.as_ref().unwrap_or(&own.cert_manager), &recipe.cluster.cert_manager);
    if now == wanted {
        return Ok(());
    }
    if now.version != wanted.version && cert_manager::is_pinned(&recipe) {
        let reason = "cert-manager's version cannot change, because --cert-manager-chart or an image in the values \
                      pins the version";
        return Err(tenant.notes.cannot_run(reason.to_owned()));
    }
    let before = crate::lab::chart_values::ignored_by_cert_manager(&lab.recipe)?;
    let ignored = crate::lab::chart_values::ignored_by_cert_manager(&recipe)?;
    let value = |one: &CertManager, path: &str| {
        serde_json::Value::Object(one.values.clone()).pointer(&format!("/{}", path.replace('.', "/"))).cloned()
    };
    if let Some(path) = ignored.iter().chain(&before).find(|path| value(now, path) != value(wanted, path)) {
        let reason = format!("the change sets cert-manager's value {path}, which the chart of --images packages lacks");
        return Err(tenant.notes.cannot_run(reason));
    }
    // A version that cannot be had says nothing about the change.
    if let Err(cause) = lab.cert_manager.load(&recipe).await {
        return Err(tenant.notes.cannot_run(format!("{cause:#}")));
    }
    tenant.will_undo(Undo::ReinstallCertManager)?;
    cluster.shipped_cert_manager = Some(wanted.clone());
    lab.cert_manager.change_to(&recipe, tenant.timeout).await
}

/// Leads each host to the balancer that now serves it. No DNS follows a change at once, so the change acts first.
pub(super) async fn move_hosts(world: &mut World) -> Result<()> {
    let Ground::Cluster(cluster) = &world.ground else { return Ok(()) };
    let Some(desired) = cluster.deployed() else { return Ok(()) };
    let mut moves = desired.leads(&cluster.variables);
    moves.retain(|host, _| {
        cluster.names.leads.get(host).is_none_or(|own| !desired.serves(host, own, &cluster.variables))
    });
    if moves.is_empty() {
        return Ok(());
    }
    settle::for_traffic(world).await?;
    let cluster = world.ground.cluster_mut()?;
    let note = |host| {
        format!(
            "the change moved {host} to another balancer. The lab moved the DNS record once the change had taken \
             effect"
        )
    };
    cluster.tenant.notes.extend(moves.keys().map(note));
    cluster.names.leads.extend(moves);
    cluster.update_names().await
}
