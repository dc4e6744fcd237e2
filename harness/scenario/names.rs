//! A scenario's host names, and their records in the lab's DNS.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::Ipv4Addr;

use anyhow::Result;

use super::desired::WILDCARD;
use super::tenant::Tenant;
use crate::agent::command::{self, DnsTarget, View};
use crate::topology::Variables;

#[derive(Default)]
pub struct Names {
    /// The topology's, under the scenario's domain.
    pub own: BTreeMap<String, DnsTarget>,
    /// The names of the ingress are kept out of DNS meanwhile, so that no self check can pass.
    pub is_held_back: bool,
    /// Names outside that domain, which one scenario has at a time. They lead where its wildcard does.
    literal: BTreeSet<String>,
    /// What steps have set for one view.
    pinned: HashMap<(String, View), DnsTarget>,
    published: Records,
}

type Records = HashMap<(String, Option<View>), DnsTarget>;

impl Names {
    /// Makes a literal name this scenario's. Its own names are that already.
    pub async fn claim(&mut self, tenant: &mut Tenant, variables: &Variables, host: &str) -> Result<()> {
        if is_literal(host, variables) && !self.literal.contains(host) {
            tenant.hold_shared_names().await?;
            self.literal.insert(host.to_owned());
            self.publish(tenant, variables).await?;
        }
        Ok(())
    }

    pub fn pin(&mut self, host: String, view: View, target: DnsTarget) {
        self.pinned.insert((host, view), target);
    }

    pub async fn publish(&mut self, tenant: &Tenant, variables: &Variables) -> Result<()> {
        let (agent, records) = (&tenant.lab.agent, self.records(variables));
        for (name, view) in self.published.keys().filter(|key| !records.contains_key(key)).cloned() {
            agent.call(command::RemoveRecord { name, view }).await?;
        }
        for (key, target) in records.iter().filter(|(key, target)| self.published.get(key) != Some(target)) {
            let (scope, (name, view)) = (tenant.namespace().to_owned(), key.clone());
            agent.call(command::SetRecord { scope, name, view, target: target.clone() }).await?;
        }
        self.published = records;
        Ok(())
    }

    fn records(&self, variables: &Variables) -> Records {
        let mut targets = self.own.clone();
        targets.retain(|name, _| !self.is_held_back || name != WILDCARD);
        let own = targets.iter().map(|(name, target)| ((variables.host(name), None), target.clone()));
        let literal =
            self.literal.iter().filter_map(|host| Some(((host.clone(), None), targets.get(WILDCARD)?.clone())));
        let pinned = self.pinned.iter().map(|((host, view), target)| ((host.clone(), Some(*view)), target.clone()));
        own.chain(literal).chain(pinned).collect()
    }
}

fn is_literal(host: &str, variables: &Variables) -> bool {
    !variables.owns_host(host) && host.parse::<Ipv4Addr>().is_err() && !host.ends_with(".cluster.local")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_literal_name_follows_the_wildcard_and_goes_with_it() {
        let (variables, mut names) = (Variables::sample(), Names::default());
        names.literal.insert("shop.example.com".to_owned());
        assert!(names.records(&variables).is_empty());
        let target = DnsTarget::Host("worker".to_owned());
        names.own.insert(WILDCARD.to_owned(), target.clone());
        let wanted =
            ["*.scenario.example.test", "shop.example.com"].map(|host| ((host.to_owned(), None), target.clone()));
        assert_eq!(names.records(&variables), wanted.into());
    }
}
