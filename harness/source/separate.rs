//! Keeps parts of the input together, except where siblings define the same object.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::objects::{Manifest, edge};

/// A file, or what one release deploys. The path places it among the others.
pub struct Part<'a> {
    pub path: PathBuf,
    pub objects: &'a [Arc<Manifest>],
}

/// Parts that go into one cluster together.
#[derive(Clone, Default)]
pub struct Group {
    /// What tells it from the other groups. `None` if there are no others.
    pub name: Option<String>,
    /// Their positions in the list of parts.
    pub parts: Vec<usize>,
    /// The words of its name that its rival's name lacks, such as `prod`.
    environment: String,
}

/// Which objects two siblings cannot both have.
#[derive(Clone, Copy)]
pub enum Clash {
    /// Any object of the same name.
    Repeated,
    /// One that the rules read, with different contents. Two charts may well both bring the same account or role.
    Differing,
}

type Key<'a> = (&'a str, Option<&'a str>, &'a str);

struct Separation<'p, 'a> {
    parts: &'p [Part<'a>],
    clash: Clash,
}

/// Siblings that clash are each joined with all that do not, and with those that are for the same environment.
pub fn groups(parts: &[Part<'_>], clash: Clash) -> Vec<Group> {
    let mut groups = Separation { parts, clash }.below((0..parts.len()).collect(), 0);
    groups.iter_mut().for_each(|group| group.parts.sort_unstable());
    groups
}

impl<'a> Separation<'_, 'a> {
    fn below(&self, parts: Vec<usize>, depth: usize) -> Vec<Group> {
        let mut children = BTreeMap::<PathBuf, Vec<usize>>::new();
        let (own, deeper): (Vec<usize>, Vec<usize>) =
            parts.into_iter().partition(|at| self.parts[*at].path.iter().count() <= depth);
        for at in deeper {
            children.entry(self.parts[at].path.iter().take(depth + 1).collect()).or_default().push(at);
        }
        let own = own
            .into_iter()
            .map(|at| (self.parts[at].path.clone(), vec![Group { parts: vec![at], ..Group::default() }]));
        self.siblings(
            own.chain(children.into_iter().map(|(path, parts)| (path, self.below(parts, depth + 1)))).collect(),
        )
    }

    /// Each sibling is one group, or several that exclude each other.
    fn siblings(&self, siblings: Vec<(PathBuf, Vec<Group>)>) -> Vec<Group> {
        let (rivals, named) = (self.rivals(&siblings), self.named_environments(&siblings));
        let paths: Vec<PathBuf> = siblings.iter().map(|(path, _)| path.clone()).collect();
        let (mut common, mut apart) = (Vec::new(), Vec::new());
        for (at, (path, groups)) in siblings.into_iter().enumerate() {
            let environment = named.get(&at).map(|word| (*word).to_owned());
            match (environment.or_else(|| Some(words_beyond(&path, &paths[*rivals.get(&at)?]))), groups.len()) {
                (None, 1) => common.extend(groups.into_iter().flat_map(|group| group.parts)),
                (Some(environment), 1) => {
                    let name = Some(path.display().to_string());
                    apart.extend(groups.into_iter().map(|group| Group {
                        name: name.clone(),
                        environment: environment.clone(),
                        ..group
                    }));
                }
                _ => apart.extend(groups),
            }
        }
        if apart.is_empty() {
            return vec![Group { parts: common, ..Group::default() }];
        }
        let with_common = |group: Group| Group { parts: [common.clone(), group.parts].concat(), ..group };
        self.by_environment(apart).into_iter().map(with_common).collect()
    }

    /// For each sibling that clashes, one that it clashes with.
    fn rivals(&self, siblings: &[(PathBuf, Vec<Group>)]) -> HashMap<usize, usize> {
        let (mut first_in, mut rivals) = (HashMap::new(), HashMap::new());
        for (at, (_, groups)) in siblings.iter().enumerate().filter(|_| siblings.len() > 1) {
            for (key, object) in groups.iter().flat_map(|group| self.objects(group)) {
                let (first, earlier) = *first_in.entry(key).or_insert((at, object));
                if first != at && self.clashes(earlier, object) {
                    rivals.entry(first).or_insert(at);
                    rivals.entry(at).or_insert(first);
                }
            }
        }
        rivals
    }

    /// Entry points whose names differ only in the environment exclude each other, even if they share no object.
    fn named_environments(&self, siblings: &[(PathBuf, Vec<Group>)]) -> HashMap<usize, &'static str> {
        let has_entry_point = |groups: &[Group]| {
            let mut objects = groups.iter().flat_map(|group| &group.parts).flat_map(|at| self.parts[*at].objects);
            matches!(self.clash, Clash::Repeated) && objects.any(|one| edge::is_entry_point(one))
        };
        let mut twins = HashMap::<Vec<String>, Vec<(usize, &str)>>::new();
        for (at, (path, groups)) in siblings.iter().enumerate() {
            let Some(own) = environment(path).filter(|_| has_entry_point(groups)) else { continue };
            let others = words(path).into_iter().filter(|word| environment(Path::new(word)).is_none());
            twins.entry(others.collect()).or_default().push((at, own));
        }
        twins.into_values().filter(|all| all.iter().any(|(_, one)| *one != all[0].1)).flatten().collect()
    }

    /// Joins `shop/prod.yaml` with `wiki/prod.yaml`.
    fn by_environment(&self, groups: Vec<Group>) -> Vec<Group> {
        let mut joined: Vec<(Group, HashMap<Key<'a>, &'a Manifest>)> = Vec::new();
        let mut latest = HashMap::<String, usize>::new();
        for group in groups {
            let objects: Vec<_> = self.objects(&group).collect();
            let fits = |at: &&usize| {
                let has_rival = |(key, object): &(Key<'a>, &Manifest)| {
                    joined[**at].1.get(key).is_some_and(|other| self.clashes(other, object))
                };
                !group.environment.is_empty() && !objects.iter().any(has_rival)
            };
            match latest.get(&group.environment).filter(fits) {
                Some(at) => {
                    let (same, known) = &mut joined[*at];
                    same.name = Some(group.environment);
                    same.parts.extend(group.parts);
                    known.extend(objects);
                }
                None => {
                    latest.insert(group.environment.clone(), joined.len());
                    joined.push((group, objects.into_iter().collect()));
                }
            }
        }
        joined.into_iter().map(|(group, _)| group).collect()
    }

    fn objects(&self, group: &Group) -> impl Iterator<Item = (Key<'a>, &'a Manifest)> {
        let counts = |kind: &str| match self.clash {
            Clash::Repeated => !REPEATED.contains(&kind),
            Clash::Differing => READ.split_whitespace().any(|read| read == kind),
        };
        let objects = group.parts.iter().flat_map(|at| self.parts[*at].objects);
        objects.filter(move |one| !one.name().is_empty() && counts(one.kind())).map(|one| (key(one), &**one))
    }

    fn clashes(&self, one: &Manifest, other: &Manifest) -> bool {
        matches!(self.clash, Clash::Repeated) || one.kind() == "Application" || !is_alike(one, other)
    }
}

pub fn key(object: &Manifest) -> Key<'_> {
    (object.kind(), object.scope(), object.name())
}

/// Labels do not count, since each tool adds its own.
pub fn is_alike(one: &Manifest, other: &Manifest) -> bool {
    ["/spec", "/data", "/metadata/annotations"]
        .iter()
        .all(|part| one.object.pointer(part) == other.object.pointer(part))
}

/// The usual word for the environment that the last part of a path is named after.
pub fn environment(path: &Path) -> Option<&'static str> {
    const WORDS: [&str; 5] =
        ["prod production prd", "staging stage stg", "dev development", "test testing qa", "uat preprod"];
    let words = words(path);
    // Let's Encrypt has a server for staging and one for production, and a cluster often has an issuer for each.
    let spellings = WORDS.into_iter().filter(|_| !words.iter().any(|word| word == "letsencrypt" || word == "le"));
    spellings.into_iter().find(|all| all.split(' ').any(|one| words.iter().any(|word| word == one)))?.split(' ').next()
}

fn words_beyond(path: &Path, rival: &Path) -> String {
    let theirs = words(rival);
    words(path).into_iter().filter(|word| !theirs.contains(word)).collect::<Vec<_>>().join("-")
}

fn words(path: &Path) -> Vec<String> {
    path.file_name().unwrap_or_default().to_string_lossy().split(['-', '_', '.', ' ']).map(str::to_owned).collect()
}

/// The parts of one installation often each bring these.
const REPEATED: [&str; 6] =
    ["Namespace", "CustomResourceDefinition", "HelmRepository", "GitRepository", "OCIRepository", "AppProject"];
const READ: &str = "Service Deployment DaemonSet StatefulSet Ingress IngressClass Gateway GatewayClass \
    HTTPRoute Certificate Issuer ClusterIssuer EnvoyProxy ClientTrafficPolicy NginxProxy HelmRelease Application";

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    /// The name of each group, with its files.
    fn separated(files: &[(&str, Vec<&str>)]) -> Vec<(Option<String>, Vec<usize>)> {
        let object = |name: &&str| Arc::new(Manifest::rendered("", json!({"kind": "A", "metadata": {"name": name}})));
        let objects: Vec<Vec<_>> = files.iter().map(|(_, names)| names.iter().map(object).collect()).collect();
        let parts: Vec<Part> =
            files.iter().zip(&objects).map(|((path, _), objects)| Part { path: path.into(), objects }).collect();
        groups(&parts, Clash::Repeated).into_iter().map(|group| (group.name, group.parts)).collect()
    }

    #[test]
    fn the_files_for_one_environment_are_joined() {
        for names in [
            ["a/prod.yaml", "a/test.yaml", "b/prod.yaml", "b/test.yaml"],
            ["a-prod.yaml", "a-test.yaml", "b-prod.yaml", "b-test.yaml"],
        ] {
            let files: Vec<_> = names
                .into_iter()
                .zip(["a", "a", "b", "b"])
                .chain([("shared.yaml", "c")])
                .map(|(path, name)| (path, vec![name]))
                .collect();
            assert_eq!(separated(&files), [(Some("prod".into()), vec![0, 2, 4]), (Some("test".into()), vec![1, 3, 4])]);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_file_is_lost_and_no_group_has_an_object_twice(
            tree in proptest::collection::btree_map("([ab]/){0,3}[xyz]\\.yaml", proptest::collection::btree_set("[a-h]", 1..3), 1..10),
        ) {
            let files: Vec<_> = tree.iter().map(|(path, names)| (path.as_str(), Vec::from_iter(names.iter().map(String::as_str)))).collect();
            let groups = separated(&files);
            for (_, parts) in &groups {
                let names: Vec<&str> = parts.iter().flat_map(|at| files[*at].1.clone()).collect();
                prop_assert_eq!(names.iter().collect::<HashSet<_>>().len(), names.len());
            }
            prop_assert_eq!(groups.iter().flat_map(|(_, parts)| parts).collect::<HashSet<_>>().len(), tree.len());
            let all: Vec<&String> = tree.values().flatten().collect();
            prop_assert_eq!(groups.len() == 1, all.iter().collect::<HashSet<_>>().len() == all.len());
        }
    }
}
