//! Joins what the releases have delivered into the objects of each cluster.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::context::Notes;
use super::deployment::Delivery;
use super::release::Release;
use super::separate::{self, Clash, Part};
use crate::objects::{Clues, Gap, Inventory, Manifest, Set, Standing, Subject};

/// An inventory whose objects are not parsed yet.
#[derive(Default)]
pub struct Cluster {
    pub name: Option<String>,
    pub sets: Vec<Set<Manifest>>,
    pub notes: Notes,
}

/// Whether the releases that a reading starts from may be meant for different clusters.
#[derive(Clone, Copy, PartialEq)]
pub enum Rivals {
    Possible,
    /// They are in the folder of one cluster.
    None,
}

impl Cluster {
    /// The cluster that the first delivery is in comes first, and then each that its releases deploy to.
    pub fn all_of(mut deliveries: Vec<Delivery>, name: Option<&str>, rivals: Rivals) -> Vec<Self> {
        drop_redelivered(&mut deliveries);
        let mut by_destination = BTreeMap::<Option<String>, Vec<Delivery>>::new();
        for delivery in deliveries {
            by_destination.entry(delivery.position.destination.clone()).or_default().push(delivery);
        }
        let cluster = |(destination, deliveries): (Option<String>, Vec<Delivery>)| {
            let name = match (destination, name) {
                (Some(destination), Some(name)) => Some(format!("{destination} (from {name})")),
                (destination, name) => destination.or(name.map(str::to_owned)),
            };
            Self::of(deliveries, name, rivals)
        };
        by_destination.into_iter().map(cluster).collect()
    }

    /// Adds the sets of another, whose name each of them then has.
    pub fn add(&mut self, other: Self) {
        let named = |set: Set<Manifest>| {
            let name = [other.name.clone(), set.name]
                .into_iter()
                .flatten()
                .reduce(|outer, inner| format!("{outer} ({inner})"));
            Set { name, ..set }
        };
        self.sets.extend(other.sets.into_iter().map(named));
        self.notes.add(other.notes);
    }

    /// Whether it only deploys to other clusters.
    pub fn is_only_a_hub(&self) -> bool {
        let is_for_others =
            |one: &Arc<Manifest>| Release::of(one).is_some() || ["AppProject", "Secret"].contains(&one.kind());
        self.notes.gaps.is_empty() && self.sets.iter().flat_map(|set| &set.members).all(is_for_others)
    }

    pub fn into_inventory(self, standing: Standing) -> Inventory {
        Inventory {
            name: self.name,
            standing,
            assumed: self.notes.assumed,
            ..Inventory::new(self.sets, self.notes.gaps)
        }
    }

    /// All that one release deploys is in one cluster. So only the releases that the reading started from can be
    /// rivals.
    fn of(deliveries: Vec<Delivery>, name: Option<String>, rivals: Rivals) -> Self {
        let root = |delivery: &Delivery| {
            delivery.position.chain.iter().next().filter(|_| rivals == Rivals::Possible).map(PathBuf::from)
        };
        let mut by_root = BTreeMap::<Option<PathBuf>, Vec<&Delivery>>::new();
        deliveries.iter().for_each(|delivery| by_root.entry(root(delivery)).or_default().push(delivery));
        let common = by_root.remove(&None).unwrap_or_default();
        let roots = Vec::from_iter(by_root.into_iter().map(|(path, all)| {
            (path.unwrap_or_default(), Vec::from_iter(all.iter().flat_map(|one| &one.objects).cloned()), all)
        }));
        let parts = Vec::from_iter(roots.iter().map(|(path, objects, _)| Part { path: path.clone(), objects }));
        let mut cluster = Self { name, ..Self::default() };
        for group in separate::groups(&parts, Clash::Differing) {
            let own = common.iter().chain(group.parts.iter().flat_map(|at| &roots[*at].2));
            let members = joined(own.copied(), &mut cluster.notes.gaps);
            cluster.sets.push(Set { name: group.name, members });
        }
        deliveries.into_iter().for_each(|delivery| cluster.notes.add(delivery.notes));
        cluster
    }
}

/// Two releases may deploy the same object. Where they disagree about a part of the edge, that is a gap.
fn joined<'d>(deliveries: impl Iterator<Item = &'d Delivery>, gaps: &mut Vec<Gap>) -> Vec<Arc<Manifest>> {
    let (mut first_in, mut members) = (HashMap::new(), Vec::new());
    for (at, object) in deliveries.enumerate().flat_map(|(at, one)| one.objects.iter().map(move |object| (at, object)))
    {
        let (first, earlier) = *first_in.entry(separate::key(object)).or_insert((at, object));
        // What one release or one file has twice is for the rules to see.
        if first != at && separate::is_alike(earlier, object) {
            continue;
        }
        // What each of two such releases deploys is read, and compared in its turn.
        let is_followed = || Release::of(object).is_some_and(|release| release.may_be_entry_point());
        let clues = (first != at && !is_followed())
            .then(|| Clues::objects([&**earlier, object]))
            .filter(|clues| clues.has_edge);
        gaps.extend(clues.map(|clues| {
            let reason =
                format!("{} deploys this {} too, with other contents", earlier.place_of(&[]).file, object.kind());
            Gap::object(Subject::Object, object, reason)
                .with_clues(clues)
                .with_advice("deploy the object from only one place")
        }));
        members.push(object.clone());
    }
    members
}

/// An entry point often deploys its own folder. Its objects then count as they are deployed, and not as written.
fn drop_redelivered(deliveries: &mut [Delivery]) {
    let Some((start, rest)) = deliveries.split_first_mut() else { return };
    let identity = |object: &Manifest| (object.kind().to_owned(), object.name().to_owned(), object.place_of(&[]).file);
    let written: HashSet<(&str, &str)> = start.objects.iter().map(|one| (one.kind(), one.name())).collect();
    let delivered = rest.iter().flat_map(|delivery| &delivery.objects);
    let again: HashSet<_> =
        delivered.filter(|one| written.contains(&(one.kind(), one.name()))).map(|one| identity(one)).collect();
    start.objects.retain(|object| again.is_empty() || !again.contains(&identity(object)));
}
