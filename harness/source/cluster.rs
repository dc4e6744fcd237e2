//! Joins what the releases have delivered into the objects of each cluster.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::context::Notes;
use super::deployment::Delivery;
use super::release::Release;
use super::separate::{self, Clash, Part};
use crate::objects::{Inventory, Manifest, Set, Standing};

/// An inventory whose objects are not parsed yet.
#[derive(Default)]
pub struct Cluster {
    pub name: Option<String>,
    pub sets: Vec<Set<Manifest>>,
    pub notes: Notes,
}

impl Cluster {
    /// The cluster that the first delivery is in comes first, and then each that its releases deploy to.
    pub fn all_of(mut deliveries: Vec<Delivery>, name: Option<&str>) -> Vec<Self> {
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
            Self::of(deliveries, name)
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

    fn of(deliveries: Vec<Delivery>, name: Option<String>) -> Self {
        let parts = Vec::from_iter(
            deliveries.iter().map(|one| Part { path: one.position.chain.clone(), objects: &one.objects }),
        );
        let set = |group: separate::Group| {
            let mut first_in = HashMap::new();
            let objects = group.parts.iter().flat_map(|at| parts[*at].objects.iter().map(move |object| (at, object)));
            // Two releases may deploy the same object. What one file has twice is for the rules to see.
            let members = objects.filter(|(at, object)| {
                let (first, earlier) = *first_in.entry(separate::key(object)).or_insert((*at, *object));
                first == *at || !separate::is_alike(earlier, object)
            });
            Set { name: group.name, members: members.map(|(_, object)| object.clone()).collect() }
        };
        let (sets, mut notes) =
            (separate::groups(&parts, Clash::Differing).into_iter().map(set).collect(), Notes::default());
        deliveries.into_iter().for_each(|delivery| notes.add(delivery.notes));
        Self { name, sets, notes }
    }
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
