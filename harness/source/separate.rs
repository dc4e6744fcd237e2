//! Keeps manifests together, except where siblings define the same object.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::objects::{Manifest, Set};

/// The sets that plain files make, folder by folder.
pub fn files(files: Vec<(PathBuf, Vec<Arc<Manifest>>)>) -> Vec<Set<Manifest>> {
    below(files, 0)
}

/// Each sibling is one set, or several that exclude each other. Those that clash are each joined with all the rest.
pub fn siblings(siblings: Vec<(String, Vec<Set<Manifest>>)>) -> Vec<Set<Manifest>> {
    let clashing = clashing(&siblings);
    let (mut common, mut apart) = (Vec::new(), Vec::new());
    for (at, (name, sets)) in siblings.into_iter().enumerate() {
        if sets.len() > 1 || clashing.contains(&at) {
            apart.extend(sets.into_iter().map(|set| Set { name: set.name.or(Some(name.clone())), ..set }));
        } else {
            common.extend(sets.into_iter().flat_map(|set| set.members));
        }
    }
    if apart.is_empty() {
        return vec![Set { name: None, members: common }];
    }
    apart.into_iter().map(|set| Set { members: [common.clone(), set.members].concat(), ..set }).collect()
}

fn below(files: Vec<(PathBuf, Vec<Arc<Manifest>>)>, depth: usize) -> Vec<Set<Manifest>> {
    let mut children = BTreeMap::<PathBuf, Vec<_>>::new();
    for file in files {
        children.entry(file.0.components().take(depth + 1).collect()).or_default().push(file);
    }
    let sets_of =
        |path: &Path, mut files: Vec<(PathBuf, Vec<Arc<Manifest>>)>| match files.iter().position(|file| file.0 == path)
        {
            Some(at) => vec![Set { name: None, members: files.swap_remove(at).1 }],
            None => below(files, depth + 1),
        };
    siblings(children.into_iter().map(|(path, files)| (path.display().to_string(), sets_of(&path, files))).collect())
}

fn clashing(siblings: &[(String, Vec<Set<Manifest>>)]) -> HashSet<usize> {
    let (mut first_in, mut clashing) = (HashMap::new(), HashSet::new());
    for (at, (_, sets)) in siblings.iter().enumerate().filter(|_| siblings.len() > 1) {
        let objects = sets.iter().flat_map(|set| &set.members);
        for object in objects.filter(|one| !one.name().is_empty() && !REPEATED.contains(&one.kind())) {
            let first = *first_in.entry((object.kind(), object.namespace(), object.name())).or_insert(at);
            if first != at {
                clashing.extend([first, at]);
            }
        }
    }
    clashing
}

/// The parts of one installation often each bring these.
const REPEATED: [&str; 4] = ["Namespace", "CustomResourceDefinition", "HelmRepository", "GitRepository"];

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_file_is_lost_and_no_set_has_an_object_twice(
            tree in proptest::collection::btree_map("([ab]/){0,3}[xyz]\\.yaml", proptest::collection::btree_set("[a-h]", 1..3), 1..10),
        ) {
            let object = |file: &str, name: &String| Arc::new(Manifest::rendered(file, json!({"kind": "A", "metadata": {"name": name}})));
            let read = tree.iter().map(|(file, names)| (file.into(), names.iter().map(|name| object(file, name)).collect()));
            let sets = files(read.collect());
            for set in &sets {
                let names: HashSet<&str> = set.members.iter().map(|one| one.name()).collect();
                prop_assert_eq!(names.len(), set.members.len());
            }
            let kept: HashSet<&str> = sets.iter().flat_map(|set| &set.members).map(|one| &*one.file).collect();
            prop_assert_eq!(kept.len(), tree.len());
            let all: Vec<&String> = tree.values().flatten().collect();
            prop_assert_eq!(sets.len() == 1, all.iter().collect::<HashSet<_>>().len() == all.len());
        }
    }
}
