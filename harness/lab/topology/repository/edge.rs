//! What a lab deploys for a cluster of a repository, and what the report says of that.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::members::{self, Fate};
use super::secrets::{self, MadeUpSecrets};
use super::stand_in::StandIn;
use super::{RESULTS, Release, Repository, cert_manager};
use crate::check::{self, Controllers, Options, Sites};
use crate::lab::topology::cluster::CertManager;
use crate::net::addresses::Families;
use crate::objects::edge::is_for_deployment;
use crate::objects::names::qualified;
use crate::objects::{Index, Inventory, Manifest, Object};
use crate::provider::Provider;
use crate::provider::settings::Settings;
use crate::support::json::{items, text};
use crate::support::{Problem, nearest, some_of};

pub struct Edge {
    /// Those that no release of the edge makes.
    pub objects: Vec<Manifest>,
    /// Each comes after those that it depends on.
    pub releases: Vec<Arc<Release>>,
    /// The network policies, of any kind.
    pub policies: Vec<Manifest>,
    pub provider: Option<Provider>,
    pub cloud: Settings,
    /// `None` if the repository does not install it.
    pub cert_manager: Option<CertManager>,
    pub sites: Sites,
    /// What keeps a lab from standing for this cluster, a line each.
    pub gaps: Vec<String>,
    /// What runs as it is, what is replaced and what is left out.
    pub notes: Vec<String>,
    secrets: MadeUpSecrets,
    dropped_values: cert_manager::Dropped,
    /// For each application that declares no port.
    guessed_ports: BTreeMap<String, BTreeSet<i32>>,
}

impl Edge {
    pub fn read(repository: &Repository, options: &Options, families: Families) -> Result<Self> {
        Self::of(&repository.inventory(repository.access()?)?, repository, options, families)
    }

    pub(super) fn of(
        inventory: &Inventory,
        repository: &Repository,
        options: &Options,
        families: Families,
    ) -> Result<Self> {
        let (report, index) = (check::check(inventory, options)?, Index::of(inventory.objects()));
        let all: Vec<&Object> = inventory.objects().collect();
        ensure_it_has_what_is_kept(repository, &all)?;
        let mut fates = members::fates(&all, &repository.keep);
        all.iter()
            .zip(&mut fates)
            .filter(|(one, _)| secrets::is_unreadable(one))
            .for_each(|(_, it)| *it = Fate::LeftOut);
        let those =
            |wanted: Fate| all.iter().zip(&fates).filter(move |(_, fate)| **fate == wanted).map(|(one, _)| *one);

        let (mut wanted, mut guessed_ports) = (Vec::new(), BTreeMap::new());
        for (object, fate) in all.iter().zip(&fates) {
            let written = Manifest::clone(object);
            match (fate, object.workload()) {
                (Fate::Replaced, Some(workload)) => {
                    let stand_in = StandIn::of(workload, &index, families);
                    guessed_ports.extend(stand_in.guessed_ports.map(|ports| (object.title(), ports)));
                    wanted.push((written.clone(), written.edited(stand_in.deployment, Vec::new())));
                }
                (Fate::Controller | Fate::AsItIs, _) => wanted.push((written.clone(), written)),
                _ => {}
            }
        }
        let (sites, mut notes) = (Sites::of(inventory, &report), Vec::new());
        let (cert_manager, dropped_values) = cert_manager::of(inventory, &report, &mut notes).unzip();
        let set = cert_manager.as_ref().and_then(|it| it.values.get("clusterResourceNamespace")?.as_str());
        let members: Vec<Manifest> = wanted.iter().map(|(_, member)| member.clone()).collect();
        let secrets = MadeUpSecrets::for_members(&members, &index, &sites, set.unwrap_or("cert-manager"));

        let mut releases: Vec<Arc<Release>> = Vec::new();
        for rendered in those(Fate::Controller).filter_map(|object| RESULTS.release_of(object)) {
            if releases.iter().all(|known| !Arc::ptr_eq(&known.rendered, &rendered)) {
                releases.push(Arc::new(Release::new(rendered, &mut wanted)?));
            }
        }
        releases.sort_by_cached_key(|release| depth(flux_object_of(release, &index), &index, 0));
        let made_up = secrets.objects().into_iter().map(|object| Manifest::rendered("(made up)", object));
        let provider = options.provider.or(report.providers().first().copied());
        let controllers = Controllers::of(&index, &options.settings);
        let cloud = provider.and_then(|provider| controllers.settings(provider, &options.settings).ok());
        let mut edge = Self {
            objects: wanted.into_iter().map(|(_, member)| member).chain(made_up).collect(),
            releases,
            policies: those(Fate::Policy).map(|policy| Manifest::clone(policy)).collect(),
            provider,
            cloud: cloud.unwrap_or(&options.settings).clone(),
            cert_manager,
            sites,
            gaps: report.edge_gaps().map(ToString::to_string).collect(),
            notes,
            secrets,
            dropped_values: dropped_values.unwrap_or_default(),
            guessed_ports,
        };
        edge.add_gaps(repository);
        edge.add_notes(
            Vec::from_iter(those(Fate::Replaced)),
            those(Fate::LeftOut).filter(|one| !is_for_deployment(one) && !secrets::is_unreadable(one)).collect(),
        );
        Ok(edge)
    }

    /// What a lab cannot show of the change from `earlier` to this, a line each.
    pub fn gaps_since(&self, earlier: &Self, repository: &Repository) -> Vec<String> {
        let mut gaps = Vec::new();
        if earlier.cert_manager.is_some() && self.cert_manager.is_none() {
            gaps.push("the change removes cert-manager, and a lab cannot run without cert-manager".to_owned());
        }
        for (title, ports) in &self.guessed_ports {
            if earlier.guessed_ports.get(title).is_some_and(|before| !ports.is_subset(before)) {
                gaps.push(format!(
                    "the change leads a Service to another port of the {title}, which declares no ports. Declare the \
                     ports on which it listens"
                ));
            }
        }
        let had: BTreeSet<String> = earlier.members().map(Manifest::title).collect();
        for (name, secret) in self.secrets.iter() {
            let is_known = secret.is_promised
                || repository.secrets.contains(&name)
                || earlier
                    .secrets
                    .iter()
                    .any(|(its, old)| its == name && !old.is_promised && secret.keys.is_subset(&old.keys));
            if let Some(user) = secret.users.iter().find(|user| !is_known && had.contains(*user)) {
                gaps.push(format!(
                    "after the change, the {user} needs the Secret {name} or a new key in that Secret, and nothing in \
                     Git provides it. If the cluster has the Secret, list it under repository.secrets in a topology"
                ));
            }
        }
        let lacking = self.secrets.lacking_keys.difference(&earlier.secrets.lacking_keys);
        gaps.extend(lacking.map(|(name, key)| {
            format!("after the change, the Secret {name} lacks the key {key}, which the edge needs")
        }));
        let has = |edge: &Self, policy: &Manifest| edge.policies.iter().any(|one| one.object == policy.object);
        let changed = self.policies.iter().chain(&earlier.policies).filter(|one| !has(self, one) || !has(earlier, one));
        let foreign = changed.filter(|policy| policy.group() != "networking.k8s.io").map(Manifest::title);
        gaps.extend(BTreeSet::from_iter(foreign).iter().map(|title| {
            format!("the change touches the {title}, and neither a lab nor lblab check understands that kind")
        }));
        gaps
    }

    /// The paths of cert-manager's values that differ, that the lab goes without, and that can stop renewals.
    pub fn unfollowed_values_since<'e>(&'e self, earlier: &'e Self) -> BTreeSet<&'e String> {
        let (old, new) = (&earlier.dropped_values, &self.dropped_values);
        old.keys()
            .chain(new.keys())
            .filter(|path| old.get(*path) != new.get(*path) && !cert_manager::is_harmless(path))
            .collect()
    }

    /// All that the lab deploys, but for the policies.
    pub fn members(&self) -> impl Iterator<Item = &Manifest> {
        self.objects.iter().chain(self.releases.iter().flat_map(|release| &release.objects))
    }

    fn add_gaps(&mut self, repository: &Repository) {
        let path = repository.path.display();
        if self.gaps.is_empty() && self.sites.fronts.is_empty() {
            self.gaps.push(format!("{path}: no LoadBalancer Service leads to an ingress"));
        } else if self.gaps.is_empty() && self.provider.is_none() {
            self.gaps.push(format!(
                "{path}: nothing names the cluster's provider. Pass --provider, or set `provider` in the topology"
            ));
        }
        let mut names = BTreeSet::new();
        for name in self.releases.iter().map(|release| release.rendered.name()).filter(|name| !names.insert(*name)) {
            self.gaps.push(format!("{path}: two releases of the edge are named {name}, and a lab can have only one"));
        }
    }

    fn add_notes(&mut self, replaced: Vec<&Object>, left_out: Vec<&Object>) {
        let releases = self.releases.iter().map(|release| format!("the Helm release {}", release.rendered.name()));
        let is_own = |one: &&Manifest| {
            &*one.file != "(made up)" && replaced.iter().all(|it| it.name() != one.name() || one.kind() != "Deployment")
        };
        let lists = [
            ("ran as it is", releases.chain(by_kind(self.objects.iter().filter(is_own))).collect()),
            ("replaced by the echo application", by_kind(replaced.iter().map(|one| &***one))),
            (
                "made up, since Git lacks it or has it encrypted",
                self.secrets.iter().map(|(it, _)| format!("Secret {it}")).collect(),
            ),
            ("left out", by_kind(left_out.iter().map(|one| &***one))),
        ];
        let lists = lists.into_iter().filter(|(_, list): &(_, Vec<String>)| !list.is_empty());
        self.notes.extend(lists.map(|(what, list)| format!("{what}: {}", list.join("; "))));
        let guess = |title| {
            format!(
                "the {title} declares no port, so the echo application that replaced it listened on the target ports \
                 of its Services"
            )
        };
        self.notes.extend(self.guessed_ports.keys().map(guess));
    }
}

/// Two readings are the same edge only if they are the same reading. What a lab does goes by the objects.
impl PartialEq for Edge {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl fmt::Debug for Edge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.members().map(Manifest::title)).finish()
    }
}

/// With a misspelt name, the echo application would answer for the application that was to be tested.
fn ensure_it_has_what_is_kept(repository: &Repository, all: &[&Object]) -> Result<()> {
    let workloads = all.iter().filter(|one| one.workload().is_some());
    let names: Vec<String> = workloads.map(|one| qualified(one.namespace(), one.name())).collect();
    if let Some(name) = repository.keep.iter().find(|name| !names.contains(name)) {
        let meant = nearest(name, names.iter().map(String::as_str)).map(|meant| format!("did you mean {meant}?"));
        bail!(Problem::new(repository.path.display(), format!("has no workload {name} to keep")).hint(meant));
    }
    Ok(())
}

/// A phrase for each kind, with the first few names.
fn by_kind<'m>(objects: impl Iterator<Item = &'m Manifest>) -> Vec<String> {
    let mut kinds = BTreeMap::<&str, Vec<String>>::new();
    for object in objects {
        let namespace = object.scope().filter(|_| object.kind() != "Namespace");
        kinds.entry(object.kind()).or_default().push(qualified(namespace, object.name()));
    }
    kinds.iter().map(|(kind, names)| format!("{kind} {}", some_of(names))).collect()
}

fn flux_object_of<'a>(release: &Release, index: &Index<'a>) -> Option<&'a Manifest> {
    index.all("HelmRelease").find(|one| one.place_of(&["metadata", "name"]) == *release.rendered.asked_at())
}

/// The length of the longest chain of `dependsOn` that starts at a HelmRelease. A circle ends at a limit.
fn depth(release: Option<&Manifest>, index: &Index<'_>, so_far: usize) -> usize {
    let Some(release) = release.filter(|_| so_far < 8) else { return so_far };
    let find = |at: &serde_json::Value| {
        index.find("HelmRelease", at["namespace"].as_str().or(release.namespace()), text(&at["name"]))
    };
    items(&release.object["spec"]["dependsOn"]).map(|at| depth(find(at), index, so_far + 1)).max().unwrap_or(so_far)
}
