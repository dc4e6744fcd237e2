//! Finds the part of a lab that has died, and its last lines.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Pod;

use super::Lab;
use super::add_ons::metallb;
use super::crash::Crash;
use super::own_pods::{self, Disturbance, Trouble};
use crate::cloud::agent::command;
use crate::objects::pod_state;
use crate::support::Secrets;
use crate::support::wait::eventually;

impl Lab {
    /// Call it with all that a scenario is doing to the lab, before each such change and after its undo.
    pub fn set_disturbances(&self, disturbances: Vec<Disturbance>) {
        self.own_pods.lock().unwrap().set_disturbances(disturbances);
    }

    /// An error names the part that has died. While a part is not ready, this waits to see what becomes of it.
    pub async fn is_alive(&self) -> Result<()> {
        self.sound_pods().await.map(drop)
    }

    /// The same, and what a pass needs besides. Only a scenario that runs alone may have taken a part away.
    pub async fn ensure_it_is_whole(&self, may_lack_parts: bool) -> Result<()> {
        let Some(pods) = self.sound_pods().await? else { return Ok(()) };
        let crash = self.own_pods.lock().unwrap().crash_after_a_patch(&pods);
        if let Some(crash) = crash {
            return Err(self.death(&crash).await.context("a part of the lab has crashed since it was patched"));
        }
        match own_pods::missing(&pods, self.metallb.is_some()).filter(|_| !may_lack_parts) {
            Some(name) => bail!("the lab's {name} has no pod"),
            None => Ok(()),
        }
    }

    /// Ends a wait for the lab's pods as soon as one of them keeps crashing.
    pub(super) async fn unless_a_pod_keeps_crashing<T>(&self, wait: impl Future<Output = Result<T>>) -> Result<T> {
        let watch = async {
            loop {
                tokio::time::sleep(Duration::from_secs(2)).await;
                // What cannot be read is for the wait itself to report.
                let pods = self.list_own_pods().await.unwrap_or_default();
                if let Some(crash) = own_pods::crash_loop(&pods) {
                    return self.death(&crash).await.context("the lab cannot start");
                }
            }
        };
        tokio::select! {
            ended = wait => ended,
            death = watch => Err(death),
        }
    }

    pub(super) async fn ensure_containers_run(&self) -> Result<()> {
        for part in ["agent", "pebble", "lets-encrypt"].map(str::to_owned).into_iter().chain(self.nodes.names()) {
            let was_stopped = self.nodes.is_stopped(&part);
            let running = self.docker.running(&self.containers.name_of(&part)).await;
            let is_stopped = was_stopped || self.nodes.is_stopped(&part);
            if let (Err(cause), false) = (running, is_stopped) {
                self.docker.ensure_it_answers().await?;
                return Err(cause);
            }
        }
        Ok(())
    }

    /// `None` while a scenario keeps the API server away.
    async fn sound_pods(&self) -> Result<Option<Vec<Pod>>> {
        let wait = async {
            match eventually("the lab's components are ready", LONGEST_UNREADY, async || self.look().await).await {
                Ok(verdict) => verdict,
                Err(unready) => Err(anyhow!("{unready:#}{}", self.last_lines_of_the_unready().await)),
            }
        };
        let verdict = tokio::select! {
            verdict = wait => verdict,
            cause = self.docker.stops_answering() => Err(cause),
        };
        verdict.context("the lab has died")
    }

    /// The inner error is a death. The outer one may pass.
    async fn look(&self) -> Result<Result<Option<Vec<Pod>>>> {
        if let Err(death) = self.ensure_containers_run().await {
            return Ok(Err(death));
        }
        self.agent.call(command::Clock {}).await?;
        if self.own_pods.lock().unwrap().is_out_of_reach() {
            return Ok(Ok(None));
        }
        let listed = tokio::time::timeout(LONGEST_LIST, self.list_own_pods()).await;
        let pods = listed.unwrap_or_else(|late| Err(late.into())).context("the API server does not answer")?;
        let trouble = self.own_pods.lock().unwrap().judge(&pods);
        match trouble {
            Some(Trouble::Dead(crash)) => Ok(Err(self.death(&crash).await)),
            Some(Trouble::Unready(pod)) => bail!("{}", pod_state::describe(pod)),
            None => Ok(Ok(Some(pods))),
        }
    }

    async fn list_own_pods(&self) -> Result<Vec<Pod>> {
        let namespaces =
            own_pods::NAMESPACES.into_iter().filter(|name| *name != metallb::NAMESPACE || self.metallb.is_some());
        let lists = try_join_all(namespaces.map(|namespace| self.kubernetes.list_of::<Pod>(namespace))).await?;
        Ok(lists.into_iter().flatten().collect())
    }

    async fn death(&self, crash: &Crash<'_>) -> anyhow::Error {
        anyhow!(Secrets::default().redact(&crash.describe(&self.kubernetes).await))
    }

    /// Without the API server, its log and etcd's are read on their node.
    async fn last_lines_of_the_unready(&self) -> String {
        let lines = match self.list_own_pods().await {
            Ok(pods) => {
                let trouble = self.own_pods.lock().unwrap().judge(&pods);
                let Some(Trouble::Unready(pod)) = trouble else { return String::new() };
                let Some(status) = pod_state::container_statuses(pod).find(|status| !status.ready) else {
                    return String::new();
                };
                self.kubernetes.last_lines(pod, &status.name, false).await
            }
            Err(_) => {
                let tail =
                    "cd /var/log/pods && tail -n 5 kube-system_etcd-*/*/*.log kube-system_kube-apiserver-*/*/*.log";
                self.nodes.exec("control-plane", &["sh", "-c", tail]).await
            }
        };
        Secrets::default().redact(&lines.unwrap_or_default()).lines().map(|line| format!("\n  {line}")).collect()
    }
}

/// A reinstall of cert-manager on a busy machine fits into this.
const LONGEST_UNREADY: Duration = Duration::from_mins(3);
/// A request to a node that a scenario has just cut off would hang for longer.
const LONGEST_LIST: Duration = Duration::from_secs(20);
