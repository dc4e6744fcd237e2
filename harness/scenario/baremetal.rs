//! A baremetal scenario's two VIPs, and what carries port 80 from the one to the other.

use std::net::Ipv4Addr;

use anyhow::Result;
use futures::future::try_join_all;

use super::ledger::Ledger;
use crate::agent::command;
use crate::lab::{Lab, docker};
use crate::provider::baremetal::{Redirect, VipAddresses, unit};
use crate::topology::Baremetal;

pub struct Vips {
    pub addresses: VipAddresses,
    pub nodes: Baremetal,
    /// API nodes on which a step has stopped keepalived.
    pub retired: Vec<String>,
    pub redirect: Option<Redirect>,
    scope: String,
}

impl Vips {
    pub(super) async fn start(lab: &Lab, scope: String, nodes: Baremetal) -> Result<Self> {
        let addresses = lab.agent.call(command::ReserveVips { scope: scope.clone() }).await?;
        let vips = Self { addresses, nodes, retired: Vec::new(), redirect: None, scope };
        vips.run_daemons(lab).await?;
        Ok(vips)
    }

    /// What a real node would start at boot by itself, apart from the unit.
    pub async fn run_daemons(&self, lab: &Lab) -> Result<()> {
        let VipAddresses { api, ingress } = self.addresses;
        let serving = self.nodes.api_nodes.iter().filter(|node| !self.retired.contains(node)).cloned().collect();
        lab.agent.call(command::HoldVip { vip: api, nodes: serving }).await?;
        lab.agent.call(command::HoldVip { vip: ingress, nodes: self.nodes.ingress_nodes.clone() }).await?;
        let (nodes, port) = match self.redirect {
            Some(Redirect::ReverseProxy { port }) => (self.nodes.api_nodes.clone(), port),
            _ => (Vec::new(), 0),
        };
        lab.agent.call(command::ProxyChallenges { scope: self.scope.clone(), nodes, api, ingress, port }).await
    }

    pub async fn holders(&self, lab: &Lab, vip: Ipv4Addr) -> Result<Vec<String>> {
        lab.agent.call(command::VipHolders { vip, nodes: lab.node_names() }).await
    }

    pub async fn install_redirect(&mut self, lab: &Lab, ledger: &mut Ledger, redirect: Redirect) -> Result<()> {
        ledger.write(|entries| entries.redirect_nodes = self.nodes.api_nodes.clone())?;
        self.redirect = Some(redirect);
        let (table, [rules, unit_file]) = (table(&self.scope), files(&self.scope));
        let install = async |node: &String| {
            docker::write_file(&lab.container(node), &rules, &redirect.ruleset(&table, self.addresses)).await?;
            docker::write_file(&lab.container(node), &unit_file, &unit(&table, &rules, self.addresses.ingress)).await?;
            lab.on_node(node, &["systemctl", "enable", "--now", &table]).await?;
            lab.on_node(node, &["systemctl", "reload", &table]).await
        };
        try_join_all(self.nodes.api_nodes.iter().map(install)).await?;
        self.run_daemons(lab).await
    }
}

pub async fn remove_redirect(lab: &Lab, ledger: &mut Ledger) -> Result<()> {
    let scope = &ledger.entries().namespace;
    let (table, [rules, unit_file]) = (table(scope), files(scope));
    // The installation may have been cut short before the unit was written.
    let script = r#"if [ -e "$3" ]; then systemctl disable --now "$1" || exit; fi; rm -f "$2" "$3""#;
    let remove = async |node: &String| lab.on_node(node, &["sh", "-c", script, "sh", &table, &rules, &unit_file]).await;
    try_join_all(ledger.entries().redirect_nodes.iter().map(remove)).await?;
    ledger.write(|entries| entries.redirect_nodes.clear())
}

/// The operator's table, named for the scenario so that several can share a node.
pub fn table(scope: &str) -> String {
    format!("crtmgr_http01_{scope}")
}

fn files(scope: &str) -> [String; 2] {
    [format!("/etc/{}.nft", table(scope)), format!("/etc/systemd/system/{}.service", table(scope))]
}
