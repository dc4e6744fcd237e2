//! A baremetal scenario's two VIPs, and what carries port 80 from the one to the other.

use std::net::IpAddr;

use anyhow::Result;
use futures::future::try_join_all;

use super::ledger::Ledger;
use crate::cloud::agent::command;
use crate::lab::topology::Baremetal;
use crate::lab::{Lab, docker};
use crate::provider::baremetal::{Redirect, VipAddresses, VipPair, unit};

pub struct Vips {
    pub addresses: VipAddresses,
    pub nodes: Baremetal,
    /// For each VIP, the nodes on which a step has stopped keepalived.
    pub stopped_for_api: Vec<String>,
    pub stopped_for_ingress: Vec<String>,
    /// With the addresses that it has rules for.
    pub redirect: Option<(Redirect, Vec<VipPair>)>,
    scope: String,
}

impl Vips {
    pub(super) fn new(scope: String, nodes: Baremetal, addresses: VipAddresses) -> Self {
        Self { addresses, nodes, stopped_for_api: Vec::new(), stopped_for_ingress: Vec::new(), redirect: None, scope }
    }

    /// What a real node would start at boot by itself, apart from the unit.
    pub async fn run_daemons(&self, lab: &Lab) -> Result<()> {
        let Baremetal { api_nodes, ingress_nodes, api_vip, ingress_vip } = &self.nodes;
        for (vip, mut nodes, stopped, checks) in [
            (&self.addresses.api, api_vip.ranked(api_nodes), &self.stopped_for_api, &api_vip.checks),
            (
                &self.addresses.ingress,
                ingress_vip.ranked(ingress_nodes),
                &self.stopped_for_ingress,
                &ingress_vip.checks,
            ),
        ] {
            nodes.retain(|(node, _)| !stopped.contains(node));
            lab.agent.call(command::HoldVip { vip: vip.clone(), nodes, checks: checks.clone() }).await?;
        }
        let (pairs, port) = match &self.redirect {
            Some((Redirect::ReverseProxy { port }, pairs)) => (pairs.clone(), *port),
            _ => (Vec::new(), 0),
        };
        let (scope, nodes) = (self.scope.clone(), api_nodes.clone());
        lab.agent.call(command::ProxyChallenges { scope, nodes, pairs, port }).await
    }

    pub async fn holders(&self, lab: &Lab, vip: IpAddr) -> Result<Vec<String>> {
        lab.agent.call(command::VipHolders { vip, nodes: lab.nodes.names() }).await
    }

    pub async fn install_redirect(
        &mut self,
        lab: &Lab,
        ledger: &mut Ledger,
        redirect: Redirect,
        pairs: Vec<VipPair>,
    ) -> Result<()> {
        ledger.write(|entries| entries.redirect_nodes = self.nodes.api_nodes.clone())?;
        self.redirect = Some((redirect, pairs.clone()));
        let (table, [rules, unit_file]) = (table(&self.scope), files(&self.scope));
        let install = async |node: &String| {
            docker::write_file(&lab.containers.name_of(node), &rules, &redirect.ruleset(&table, &pairs)).await?;
            docker::write_file(&lab.containers.name_of(node), &unit_file, &unit(&table, &rules, &pairs)).await?;
            lab.nodes.exec(node, &["systemctl", "enable", "--now", &table]).await?;
            lab.nodes.exec(node, &["systemctl", "reload", &table]).await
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
    let remove =
        async |node: &String| lab.nodes.exec(node, &["sh", "-c", script, "sh", &table, &rules, &unit_file]).await;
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
