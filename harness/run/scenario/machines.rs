//! A scenario's machines: hosts beside the nodes.

use std::collections::BTreeMap;

use anyhow::Result;
use futures::future::try_join_all;

use super::changes::Named;
use super::desired::machine_host;
use super::tenant::Tenant;
use crate::cloud::agent::command;
use crate::lab::docker;
use crate::lab::topology::{Machine, Variables};
use crate::net::pki::mint::{Flaw, Identity, KeyType, mint};
use crate::support::wait::hopeless;

#[derive(Default)]
pub struct Machines {
    containers: BTreeMap<String, String>,
    /// What each logged before an edit replaced it.
    earlier_logs: BTreeMap<String, String>,
    /// What an `https-server` serves until a step gives it a chain.
    identity: Option<Identity>,
}

impl Machines {
    pub fn container(&self, name: &str) -> Result<&str> {
        let known = || self.containers.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        self.containers.get(name).map(String::as_str).ok_or_else(|| match self.containers.is_empty() {
            true => hopeless(format!("there is no machine \"{name}\": the topology has no machines")),
            false => hopeless(format!("there is no machine \"{name}\"; the machines are {}", known())),
        })
    }

    pub async fn log(&self, name: &str) -> Result<String> {
        let now = docker::logs(self.container(name)?, "all").await?;
        Ok(self.earlier_logs.get(name).cloned().unwrap_or_default() + &now)
    }

    pub(super) fn default_chain(&self) -> Option<&str> {
        self.identity.as_ref().map(|identity| identity.chain_pem.as_str())
    }

    /// A machine that has changed is replaced.
    pub(super) async fn follow(
        &mut self,
        tenant: &mut Tenant,
        changes: &Named,
        wanted: &BTreeMap<String, Machine>,
        variables: &Variables,
    ) -> Result<()> {
        let (lab, namespace, timeout) = (tenant.lab.clone(), tenant.namespace().to_owned(), tenant.timeout);
        for name in changes.removed.iter().chain(&changes.changed) {
            if self.containers.contains_key(name) {
                self.earlier_logs.insert(name.clone(), self.log(name).await?);
                lab.agent.call(command::Detach { host: machine_host(name, &namespace) }).await?;
                lab.docker.remove_container(self.container(name)?).await?;
                self.containers.remove(name);
            }
        }
        for name in &changes.changed {
            self.containers.insert(name.clone(), tenant.new_container(name)?);
        }
        if changes.changed.is_empty() {
            return Ok(());
        }
        let identity = match self.identity.take() {
            Some(known) => known,
            None => mint(Flaw::None, KeyType::Ecdsa, &["machine.test".to_owned(), variables.host("*")])?,
        };
        let identity = &*self.identity.insert(identity);
        let start = |name: &String| {
            lab.machines.start(
                &namespace,
                machine_host(name, &namespace),
                self.containers[name].clone(),
                &wanted[name],
                identity,
                timeout,
            )
        };
        try_join_all(changes.changed.iter().map(start)).await.map(drop)
    }
}
