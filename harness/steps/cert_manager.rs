//! cert-manager's own installation.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use serde_json::json;

use super::typed::Table;
use super::{Needs, Step};
use crate::lab::resources::Known;
use crate::lab::{cert_manager, pods};
use crate::scenario::logs::PodLog;
use crate::scenario::undo::Undo;
use crate::scenario::{ClusterScenario, World};
use crate::wait::{QUIET, at_once, throughout};

pub fn steps() -> Vec<Step> {
    vec![
        Step::change("cert-manager runs with the flags:", set_flags).needs(Needs::Cluster).disruptive().means(
            "Restarts the controller with more flags, until the scenario ends. If it then dies, the scenario \
             fails.",
            "Given cert-manager runs with the flags:\n  | --acme-http01-solver-nameservers | ${lab.publicDns}:53 |",
        ),
        Step::change("cert-manager is reinstalled", reinstall).needs(Needs::Cluster).disruptive().means(
            "Uninstalls and installs it with Helm. Its CRDs, and so its objects, stay.",
            "When cert-manager is reinstalled",
        ),
    ]
}

async fn set_flags(world: &mut World, Table(flags): Table) -> Result<()> {
    let (cluster, controller) = (world.ground.cluster_mut()?, cert_manager::controller());
    let earlier = controller_pods(cluster).await?;
    let end_of_args = "/spec/template/spec/containers/0/args/-";
    let add = |(flag, value)| json!({"op": "add", "path": end_of_args, "value": format!("{flag}={value}")});
    cluster.objects.start_patch(&mut cluster.tenant, &controller, flags.into_iter().map(add).collect()).await?;

    // It has no readiness probe, so it is rolled out the moment that it starts.
    let (cluster, what) = (&*cluster, "cert-manager runs with these flags");
    let lives = async || ensure_it_lives(cluster, &earlier).await;
    tokio::select! {
        rollout = cluster.lab().kubernetes.rolled_out(&controller, cluster.tenant.timeout) => rollout?,
        death = async { loop {
            if let Err(death) = at_once(what, lives().await) { return death }
            tokio::time::sleep(Duration::from_secs(1)).await;
        } } => return Err(death),
    }
    throughout(what, QUIET, lives).await?;
    world.check_at_end(async move |world| at_once(what, ensure_it_lives(world.ground.cluster()?, &earlier).await));
    Ok(())
}

async fn reinstall(world: &mut World, (): ()) -> Result<()> {
    let tenant = &mut world.ground.cluster_mut()?.tenant;
    tenant.will_undo(Undo::ReinstallCertManager)?;
    tenant.undo_now(|undo| *undo == Undo::ReinstallCertManager).await
}

async fn ensure_it_lives(cluster: &ClusterScenario, earlier: &[Pod]) -> Result<()> {
    let lab = cluster.lab();
    let booted =
        lab.docker.running(&lab.container("control-plane")).await?.started.context("the node has no start time")?;
    for pod in controller_pods(cluster).await? {
        // With its node it died through no fault of its own.
        let was_rebooted =
            pod.metadata.creation_timestamp.as_ref().is_some_and(|at| at.0.as_second() < booted.unix_timestamp());
        let exit_code = |status: &ContainerStatus| {
            let states = [status.state.as_ref(), status.last_state.as_ref().filter(|_| !was_rebooted)];
            states.into_iter().flatten().find_map(|state| Some(state.terminated.as_ref()?.exit_code))
        };
        let is_new = !pod.is_terminating() && earlier.iter().all(|old| old.metadata.uid != pod.metadata.uid);
        if let Some(code) = pods::container_statuses(&pod).find_map(exit_code).filter(|_| is_new) {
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
