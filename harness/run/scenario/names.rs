//! A scenario's host names, and their records in the lab's DNS.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::IpAddr;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::adapt;
use super::desired::WILDCARD;
use super::tenant::Tenant;
use crate::cloud::agent::command::{self, DnsTarget, RecordKey, View};
use crate::lab::topology::Variables;
use crate::objects::Manifest;
use crate::objects::workload_kind::is_workload;
use crate::provider::plan::Entrance;
use crate::support::json::{items, strings, text};

#[derive(Default)]
pub struct Names {
    /// The topology's, under the scenario's domain.
    pub own: BTreeMap<String, DnsTarget>,
    /// The balancer that a host of a repository leads to, in the place of the wildcard's.
    pub leads: BTreeMap<String, DnsTarget>,
    /// The names of the ingress are kept out of DNS meanwhile, so that no self check can pass.
    pub is_held_back: bool,
    /// The names that its objects have, each with the balancer of the Service that it is published for. The others are
    /// outside that domain, and lead where its wildcard does. One scenario has such names at a time.
    of_objects: BTreeMap<String, Option<DnsTarget>>,
    /// Each host that an object of the scenario has or had.
    ever_named: HashSet<String>,
    /// What steps have set for one view.
    pinned: Records,
    published: Records,
}

type Records = HashMap<RecordKey, DnsTarget>;

impl Names {
    /// Takes the scenario's turn at a literal name, so that no other scenario's record answers for it.
    pub async fn claim(&self, tenant: &mut Tenant, variables: &Variables, host: &str) -> Result<()> {
        if is_literal(host, variables) { tenant.hold_shared_names().await } else { Ok(()) }
    }

    /// Leads the literal names that an object serves to the ingress. The scenario's own names lead there already.
    pub async fn add_hosts_of(
        &mut self,
        tenant: &mut Tenant,
        variables: &Variables,
        manifest: &Manifest,
    ) -> Result<()> {
        self.take_hosts_of(tenant, variables, manifest).await?;
        self.publish(tenant, variables).await
    }

    /// The same for all the objects that the scenario has now. Other names lose their records.
    pub async fn follow(&mut self, tenant: &mut Tenant, variables: &Variables, manifests: &[Manifest]) -> Result<()> {
        self.of_objects.clear();
        for manifest in manifests {
            self.take_hosts_of(tenant, variables, manifest).await?;
        }
        self.publish(tenant, variables).await
    }

    async fn take_hosts_of(&mut self, tenant: &mut Tenant, variables: &Variables, manifest: &Manifest) -> Result<()> {
        if is_workload(manifest.kind()) {
            return Ok(());
        }
        let mut namespaces = tenant.namespaces();
        namespaces.extend(manifest.namespace().map(str::to_owned));
        let is_balanced = manifest.kind() == "Service" && manifest.text("/spec/type") == Some("LoadBalancer");
        let balancer = is_balanced.then(|| DnsTarget::Balancer {
            scope: adapt::namespace(manifest.namespace(), tenant.namespace()).to_owned(),
            name: manifest.name().to_owned(),
            entrance: Entrance::Frontend,
        });
        for host in hosts_of(manifest).into_iter().filter(|host| !is_short_name(host, &namespaces)) {
            self.ever_named.insert(host.clone());
            if is_literal(&host, variables) || (is_balanced && variables.owns_host(&host)) {
                self.claim(tenant, variables, &host).await?;
                let target = self.of_objects.entry(host).or_default();
                *target = balancer.clone().or(target.take());
            }
        }
        Ok(())
    }

    pub fn has_named(&self, host: &str) -> bool {
        self.ever_named.contains(host)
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
        let of_objects = self.of_objects.iter().filter(|_| !self.is_held_back).filter_map(|(host, balancer)| {
            Some((
                RecordKey::everywhere(host),
                balancer.as_ref().or(self.leads.get(host)).or(targets.get(WILDCARD))?.clone(),
            ))
        });
        // The cluster asks public DNS for a name that it has no record of.
        let is_only_public = |key: &RecordKey| {
            let is_in_cluster = |other: &RecordKey| {
                other.name == key.name && other.view == Some(View::Cluster) && other.family.is_none()
            };
            key.view == Some(View::Public)
                && !variables.owns_host(&key.name)
                && !self.of_objects.contains_key(&key.name)
                && !self.pinned.keys().any(is_in_cluster)
        };
        let forwarded = self.pinned.iter().filter(|(key, _)| is_only_public(key));
        let forwarded =
            forwarded.map(|(key, target)| (RecordKey { view: Some(View::Cluster), ..key.clone() }, target.clone()));
        own.chain(of_objects).chain(forwarded).chain(self.pinned.clone()).collect()
    }
}

/// Whether it is a name that is neither the scenario's own nor the cluster's.
fn is_literal(host: &str, variables: &Variables) -> bool {
    !variables.owns_host(host)
        && host.trim_matches(['[', ']']).parse::<IpAddr>().is_err()
        && ![".svc", ".cluster.local"].iter().any(|end| host.trim_end_matches('.').ends_with(end))
}

/// Whether it is a Service's `NAME` or `NAME.NAMESPACE`, as Certificates for the inside of a cluster have them.
fn is_short_name(host: &str, namespaces: &[String]) -> bool {
    host.split_once('.').is_none_or(|(_, rest)| namespaces.iter().any(|namespace| namespace == rest))
}

/// Those of the kinds that lblab parses, of the ingresses' own kinds of route, and those that external-dns publishes.
fn hosts_of(manifest: &Manifest) -> Vec<String> {
    static HOST_RULE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\bHost(?:SNI)?\(([^)]*)\)").expect("it is a constant"));
    let (object, spec) = (&manifest.object, &manifest.object["spec"]);
    let lists: Vec<&str> = match manifest.kind() {
        "IngressRoute" | "IngressRouteTCP" => {
            let rules = items(&spec["routes"]).flat_map(|route| HOST_RULE.captures_iter(text(&route["match"])));
            rules.filter_map(|rule| Some(rule.get(1)?.as_str())).collect()
        }
        "VirtualService" => strings(&spec["hosts"]).collect(),
        "HTTPProxy" => vec![text(&spec["virtualhost"]["fqdn"])],
        "VirtualServer" | "Route" => vec![text(&spec["host"])],
        "DNSEndpoint" => items(&spec["endpoints"]).map(|endpoint| text(&endpoint["dnsName"])).collect(),
        _ => Vec::new(),
    };
    let published = text(&object["metadata"]["annotations"]["external-dns.alpha.kubernetes.io/hostname"]);
    let written = lists.into_iter().chain([published]).flat_map(|list| list.split(','));
    let others =
        written.map(|host| host.trim_matches([' ', '`', '"', '.']).to_lowercase()).filter(|host| host.contains('.'));
    adapt::hosts(manifest).into_iter().chain(others).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_literal_name_follows_the_wildcard_and_goes_with_it() {
        let (variables, mut names) = (Variables::sample(), Names::default());
        names.of_objects.insert("shop.example.com".to_owned(), None);
        assert!(names.records(&variables).is_empty());
        let target = DnsTarget::Host("worker".to_owned());
        names.own.insert(WILDCARD.to_owned(), target.clone());
        let wanted =
            ["*.scenario.example.test", "shop.example.com"].map(|host| (RecordKey::everywhere(host), target.clone()));
        assert_eq!(names.records(&variables), wanted.into());
    }

    #[test]
    fn a_steps_public_record_is_seen_in_the_cluster_and_not_the_other_way_round() {
        let views = |view| {
            let mut names = Names::default();
            names.own.insert(WILDCARD.to_owned(), DnsTarget::Host("worker".to_owned()));
            names.pin(
                RecordKey { name: "db.example.com".to_owned(), view: Some(view), family: None },
                DnsTarget::Host("db".to_owned()),
            );
            let records = names.records(&Variables::sample());
            let has =
                |view| records.keys().any(|key| key.name == "db.example.com" && key.view.is_none_or(|its| its == view));
            (has(View::Public), has(View::Cluster))
        };
        assert_eq!([views(View::Public), views(View::Cluster)], [(true, true), (false, true)]);
    }

    #[test]
    fn a_name_of_the_cluster_gets_no_record() {
        let gets_one =
            |host: &str| is_literal(host, &Variables::sample()) && !is_short_name(host, &["shop".to_owned()]);
        for host in ["api", "api.shop", "api.other.svc", "api.shop.svc.cluster.local", "api.shop.svc.cluster.local."] {
            assert!(!gets_one(host), "{host}");
        }
        assert!(["api.shop.example.com", "example.com", "api.internal"].into_iter().all(gets_one));
    }

    #[test]
    fn the_routes_of_other_ingresses_have_hosts_too() {
        for object in [
            "kind: IngressRoute\nspec: {routes: [{match: 'Host(`A.test`) && Path(`/c.html`) || Host(`b.test`)'}]}",
            "kind: IngressRouteTCP\nspec: {routes: [{match: 'HostSNI(`a.test`, `b.test`)'}, {match: 'HostSNI(`*`)'}]}",
            "kind: VirtualService\nspec: {hosts: [a.test, b.test, '*']}",
            "kind: Service\nmetadata: {annotations: {external-dns.alpha.kubernetes.io/hostname: 'a.test., b.test'}}",
        ] {
            let text = crate::support::Text::new("own.yaml", &format!("apiVersion: example.test/v1\n{object}"));
            assert_eq!(hosts_of(&Manifest::parse(&text).unwrap()[0]), ["a.test", "b.test"], "{object}");
        }
    }
}
