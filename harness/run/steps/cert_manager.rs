//! cert-manager's own installation.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use serde_json::json;

use super::typed::{Table, choice};
use super::{Needs, Step};
use crate::lab::add_ons::cert_manager;
use crate::lab::pods;
use crate::objects::pod_state;
use crate::objects::resources::Known;
use crate::provider::settings::Version;
use crate::run::scenario::logs::PodLog;
use crate::run::scenario::undo::Undo;
use crate::run::scenario::{ClusterScenario, World};
use crate::support::wait::{QUIET, at_once, throughout};

pub fn steps() -> Vec<Step> {
    vec![
        Step::change("cert-manager runs with the flags:", set_flags).needs(Needs::Cluster).disruptive().means(
            "Restarts cert-manager's controller with more flags, until the scenario ends. If the controller \
                 then dies, the scenario fails.",
            "Given cert-manager runs with the flags:\n  | --acme-http01-solver-nameservers | ${lab.publicDns}:53 |",
        ),
        Step::change("cert-manager is reinstalled", reinstall).needs(Needs::Cluster).disruptive().means(
            "Uninstalls and installs cert-manager with Helm. Its CRDs stay, and so do its objects.",
            "When cert-manager is reinstalled",
        ),
        Step::change("cert-manager is [upgraded|downgraded] to {version}", change_version)
            .needs(Needs::Cluster)
            .disruptive()
            .means(
                "Runs `helm upgrade` with that version's chart, CRDs and images, and waits until its webhooks answer. \
                 The lab's own version is back when the scenario ends.",
                "When cert-manager is upgraded to 1.18.5",
            ),
    ]
}

choice!(Direction { Up = "upgraded", Down = "downgraded" });

/// The version that a step has changed to.
#[derive(Default)]
struct Changed(Option<Version>);

async fn set_flags(world: &mut World, Table(flags): Table) -> Result<()> {
    let (cluster, controller) = (world.ground.cluster_mut()?, cert_manager::controller());
    let earlier = controller_pods(cluster).await?;
    let end_of_args = "/spec/template/spec/containers/0/args/-";
    let add = |(flag, value)| json!({"op": "add", "path": end_of_args, "value": format!("{flag}={value}")});
    cluster.objects.start_patch(&mut cluster.tenant, &controller, flags.into_iter().map(add).collect()).await?;

    if let Err(death) = wait_until_it_runs(cluster, &earlier).await {
        // A scenario that expects this failure goes on, and cannot pass without cert-manager.
        cluster.tenant.undo_now(|undo| undo.restores(&controller)).await?;
        return Err(death);
    }
    world.check_at_end(async move |world| at_once(RUNS, ensure_it_lives(world.ground.cluster()?, &earlier).await));
    Ok(())
}

/// It has no readiness probe, so it is rolled out the moment that it starts.
async fn wait_until_it_runs(cluster: &ClusterScenario, earlier: &[Pod]) -> Result<()> {
    let (controller, lives) = (cert_manager::controller(), async || ensure_it_lives(cluster, earlier).await);
    tokio::select! {
        rollout = cluster.lab().kubernetes.rolled_out(&controller, cluster.tenant.timeout) => rollout?,
        death = async { loop {
            if let Err(death) = at_once(RUNS, lives().await) { return death }
            tokio::time::sleep(Duration::from_secs(1)).await;
        } } => return Err(death),
    }
    throughout(RUNS, QUIET, lives).await
}

async fn reinstall(world: &mut World, (): ()) -> Result<()> {
    let changed = world.state::<Changed>().0;
    let tenant = &mut world.ground.cluster_mut()?.tenant;
    tenant.will_undo(Undo::ReinstallCertManager)?;
    match changed {
        Some(_) => tenant.lab.cert_manager.reinstall(changed, tenant.timeout).await,
        None => tenant.undo_now(|undo| *undo == Undo::ReinstallCertManager).await,
    }
}

async fn change_version(world: &mut World, (direction, wanted): (Direction, Version)) -> Result<()> {
    let changed = world.state::<Changed>().0.replace(wanted);
    let tenant = &mut world.ground.cluster_mut()?.tenant;
    let lab = tenant.lab.clone();
    let now = changed.unwrap_or(lab.recipe.source.cert_manager_of(&lab.recipe.cluster));
    let is_that_way = if direction == Direction::Up { wanted > now } else { wanted < now };
    ensure!(is_that_way, "cert-manager is at {now}, so it cannot be {direction} to {wanted}");
    ensure!(
        !tenant.ledger.entries().undos.iter().any(|undo| undo.restores(&cert_manager::controller())),
        "Helm would drop what an earlier step changed in cert-manager's Deployment; make that change afterwards"
    );
    if cert_manager::is_pinned(&lab.recipe) {
        let reason = "--cert-manager-chart or an image in the topology's values fixes cert-manager's version";
        return Err(tenant.notes.cannot_run(reason.to_owned()));
    }
    // A version that cannot be had says nothing about the scenario.
    if let Err(cause) = lab.cert_manager.load(&lab.recipe.with_cert_manager(wanted)).await {
        return Err(tenant.notes.cannot_run(format!("{cause:#}")));
    }
    tenant.will_undo(Undo::ReinstallCertManager)?;
    lab.cert_manager.change_to(&lab.recipe.with_cert_manager(wanted), tenant.timeout).await
}

async fn ensure_it_lives(cluster: &ClusterScenario, earlier: &[Pod]) -> Result<()> {
    let lab = cluster.lab();
    let booted = lab
        .docker
        .running(&lab.containers.name_of("control-plane"))
        .await?
        .started
        .context("the node has no start time")?;
    for pod in controller_pods(cluster).await? {
        // With its node it died through no fault of its own.
        let was_rebooted =
            pod.metadata.creation_timestamp.as_ref().is_some_and(|at| at.0.as_second() < booted.unix_timestamp());
        let exit_code = |status: &ContainerStatus| {
            let states = [status.state.as_ref(), status.last_state.as_ref().filter(|_| !was_rebooted)];
            states.into_iter().flatten().find_map(|state| Some(state.terminated.as_ref()?.exit_code))
        };
        let is_new = !pod.is_terminating() && earlier.iter().all(|old| old.metadata.uid != pod.metadata.uid);
        if let Some(code) = pod_state::container_statuses(&pod).find_map(exit_code).filter(|_| is_new) {
            let mut last = String::new();
            PodLog::new(cluster, (&pod.reference()).into())?.read(|line, _| line.clone_into(&mut last)).await?;
            bail!("the controller died with exit code {code}, and its last line was {last:?}");
        }
    }
    Ok(())
}

async fn controller_pods(cluster: &ClusterScenario) -> Result<Vec<Pod>> {
    let kubernetes = &cluster.lab().kubernetes;
    pods::of(kubernetes, &kubernetes.get(&cert_manager::controller()).await?).await
}

const RUNS: &str = "cert-manager runs with these flags";
