//! A scenario's host names, and their records in the lab's DNS.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::IpAddr;

use anyhow::Result;

use super::desired::WILDCARD;
use super::tenant::Tenant;
use crate::cloud::agent::command::{self, DnsTarget, RecordKey};
use crate::lab::topology::Variables;

#[derive(Default)]
pub struct Names {
    /// The topology's, under the scenario's domain.
    pub own: BTreeMap<String, DnsTarget>,
    /// The names of the ingress are kept out of DNS meanwhile, so that no self check can pass.
    pub is_held_back: bool,
    /// Names outside that domain, which one scenario has at a time. They lead where its wildcard does.
    literal: BTreeSet<String>,
    /// What steps have set for one view.
    pinned: Records,
    published: Records,
}

type Records = HashMap<RecordKey, DnsTarget>;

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

    pub fn published_hosts(&self) -> impl Iterator<Item = String> {
        self.published.keys().map(|key| key.name.to_lowercase())
    }

    /// One for both families replaces those for each.
    pub fn pin(&mut self, key: RecordKey, target: DnsTarget) {
        self.pinned.retain(|known, _| key.family.is_some() || (&known.name, known.view) != (&key.name, key.view));
        self.pinned.insert(key, target);
    }

    pub async fn publish(&mut self, tenant: &Tenant, variables: &Variables) -> Result<()> {
        let (agent, records) = (&tenant.lab.agent, self.records(variables));
        for key in self.published.keys().filter(|key| !records.contains_key(key)).cloned() {
            agent.call(command::RemoveRecord { key }).await?;
        }
        for (key, target) in records.iter().filter(|(key, target)| self.published.get(key) != Some(target)) {
            let (scope, key) = (tenant.namespace().to_owned(), key.clone());
            agent.call(command::SetRecord { scope, key, target: target.clone() }).await?;
        }
        self.published = records;
        Ok(())
    }

    fn records(&self, variables: &Variables) -> Records {
        let mut targets = self.own.clone();
        targets.retain(|name, _| !self.is_held_back || name != WILDCARD);
        let own = targets.iter().map(|(name, target)| (RecordKey::everywhere(variables.host(name)), target.clone()));
        let literal =
            self.literal.iter().filter_map(|host| Some((RecordKey::everywhere(host), targets.get(WILDCARD)?.clone())));
        own.chain(literal).chain(self.pinned.clone()).collect()
    }
}

fn is_literal(host: &str, variables: &Variables) -> bool {
    !variables.owns_host(host)
        && host.trim_matches(['[', ']']).parse::<IpAddr>().is_err()
        && !host.ends_with(".cluster.local")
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
            ["*.scenario.example.test", "shop.example.com"].map(|host| (RecordKey::everywhere(host), target.clone()));
        assert_eq!(names.records(&variables), wanted.into());
    }
}
