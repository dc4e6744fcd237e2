//! Finds the objects around a Service without a scan for each, so that time grows with the input and no faster.

use std::cell::RefCell;
use std::collections::HashMap;

use serde_json::Value;

use crate::objects::Manifest;
use crate::support::json::{items, pairs};

#[derive(Default)]
pub struct Index<'a> {
    by_kind: HashMap<&'a str, Vec<&'a Manifest>>,
    by_name: HashMap<(&'a str, Scope<'a>, &'a str), &'a Manifest>,
    by_label: HashMap<(Scope<'a>, &'a str, &'a str), Vec<&'a Manifest>>,
    by_target: HashMap<&'a str, Vec<&'a Manifest>>,
    /// The positions that [`Self::those`] has found, by kind and by the name of its test.
    sifted: RefCell<HashMap<(&'static str, &'static str), Vec<usize>>>,
    /// Objects of the same input that are judged apart, and that may still end up in the same cluster.
    apart: Option<&'a Index<'a>>,
}

/// `helm template` writes the namespace on some objects and not on others, so one without is in every namespace.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scope<'a> {
    In(Option<&'a str>),
    Anywhere,
}

impl<'a> Index<'a> {
    pub fn of(manifests: impl IntoIterator<Item = &'a Manifest>) -> Self {
        let mut index = Self::default();
        manifests.into_iter().for_each(|manifest| index.add(manifest));
        index
    }

    pub fn beside(self, apart: &'a Index<'a>) -> Self {
        Self { apart: Some(apart), ..self }
    }

    pub fn apart(&self) -> Option<&'a Index<'a>> {
        self.apart
    }

    pub fn all(&self, kind: &str) -> impl Iterator<Item = &'a Manifest> + use<'a, '_> {
        self.by_kind.get(kind).into_iter().flatten().copied()
    }

    /// The few objects of a kind that pass a test, which runs once on each however many Services ask.
    pub fn those(&self, kind: &'static str, test_name: &'static str, test: fn(&Manifest) -> bool) -> Vec<&'a Manifest> {
        let all = self.by_kind.get(kind).map_or(&[][..], Vec::as_slice);
        let mut sifted = self.sifted.borrow_mut();
        let positions =
            sifted.entry((kind, test_name)).or_insert_with(|| (0..all.len()).filter(|at| test(all[*at])).collect());
        positions.iter().map(|at| all[*at]).collect()
    }

    pub fn has(&self, kind: &str) -> bool {
        self.by_kind.contains_key(kind)
    }

    /// With no namespace, in any.
    pub fn find(&self, kind: &str, namespace: Option<&str>, name: &str) -> Option<&'a Manifest> {
        // The keys live as long as the manifests, and a lookup needs them only for now.
        let by_name: &HashMap<(&str, Scope<'_>, &str), &'a Manifest> = &self.by_name;
        scopes_of(namespace).into_iter().find_map(|scope| by_name.get(&(kind, scope, name)).copied())
    }

    pub fn workloads(&self) -> impl Iterator<Item = &'a Manifest> {
        WORKLOADS.into_iter().flat_map(|kind| self.all(kind))
    }

    /// The workloads whose pods the Service selects.
    pub fn selected_by(&self, service: &Manifest) -> Vec<&'a Manifest> {
        let by_label: &HashMap<(Scope<'_>, &str, &str), Vec<&'a Manifest>> = &self.by_label;
        let selector = &service.object["spec"]["selector"];
        let selects = |workload: &&Manifest| has_labels(&pod(workload)["metadata"]["labels"], selector);
        let within = |scope: Scope<'_>| -> Vec<&'a Manifest> {
            let with = |(key, value)| by_label.get(&(scope, key, value)).map_or(&[][..], Vec::as_slice);
            let fewest = pairs(selector).map(with).min_by_key(|list| list.len());
            fewest.into_iter().flatten().copied().filter(selects).collect()
        };
        scopes_of(service.namespace()).into_iter().map(within).find(|found| !found.is_empty()).unwrap_or_default()
    }

    /// Routes and policies of this kind with a parent or a target of this name, in any namespace.
    pub fn pointing_at(&self, kind: &str, name: &str) -> impl Iterator<Item = &'a Manifest> {
        self.by_target.get(name).into_iter().flatten().copied().filter(move |one| one.kind() == kind)
    }

    fn add(&mut self, manifest: &'a Manifest) {
        let kind = manifest.kind();
        self.by_kind.entry(kind).or_default().push(manifest);
        for scope in [Scope::In(manifest.namespace()), Scope::Anywhere] {
            self.by_name.insert((kind, scope, manifest.name()), manifest);
            for (key, value) in pairs(&pod(manifest)["metadata"]["labels"]).filter(|_| WORKLOADS.contains(&kind)) {
                self.by_label.entry((scope, key, value)).or_default().push(manifest);
            }
        }
        for name in targets(manifest).filter_map(|target| target["name"].as_str()) {
            self.by_target.entry(name).or_default().push(manifest);
        }
    }
}

/// The pod that a workload describes.
pub fn pod(workload: &Manifest) -> &Value {
    if workload.kind() == "Pod" { &workload.object } else { &workload.object["spec"]["template"] }
}

/// What a route or a policy of Gateway API attaches to.
pub fn targets(manifest: &Manifest) -> impl Iterator<Item = &Value> {
    let spec = &manifest.object["spec"];
    items(&spec["parentRefs"]).chain(items(&spec["targetRefs"])).chain(spec.get("targetRef"))
}

pub fn has_labels(labels: &Value, wanted: &Value) -> bool {
    pairs(wanted).all(|(key, value)| labels[key] == value)
}

/// Whether labels meet a selector with `matchLabels` and `matchExpressions`.
pub fn meets_selector(labels: &Value, selector: &Value) -> bool {
    let holds = |expression: &Value| {
        let label = expression["key"].as_str().and_then(|key| labels.get(key));
        let is_listed = items(&expression["values"]).any(|value| Some(value) == label);
        match expression["operator"].as_str() {
            Some("In") => is_listed,
            Some("NotIn") => !is_listed,
            Some("Exists") => label.is_some(),
            _ => label.is_none(),
        }
    };
    has_labels(labels, &selector["matchLabels"]) && items(&selector["matchExpressions"]).all(holds)
}

pub fn may_be_one_namespace(one: Option<&str>, other: Option<&str>) -> bool {
    one.is_none() || other.is_none() || one == other
}

fn scopes_of(namespace: Option<&str>) -> [Scope<'_>; 2] {
    [Scope::In(namespace), if namespace.is_some() { Scope::In(None) } else { Scope::Anywhere }]
}

const WORKLOADS: [&str; 5] = ["Deployment", "DaemonSet", "StatefulSet", "Rollout", "Pod"];
