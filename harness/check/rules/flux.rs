//! A Flux Kustomization or HelmRelease that is never applied, since its dependency or its source does not exist.

use std::collections::HashSet;

use serde_json::Value;

use super::context::CheckContext;
use crate::check::located::{Anchor, Located};
use crate::check::report::Report;
use crate::objects::edge::is_edge_object;
use crate::objects::names::qualified;
use crate::objects::{Gap, Index, Manifest, Subject};
use crate::provider::{Code, Finding};
use crate::support::json::{is_placeholder, items};
use crate::support::nearest;

/// The name that `flux bootstrap` gives its namespace, its source and its Kustomization.
const BOOTSTRAP: &str = "flux-system";

/// An object that a release waits for.
struct Needed<'a> {
    path: Vec<String>,
    kind: &'a str,
    namespace: Option<&'a str>,
    name: &'a str,
}

/// `on_paths` has the anchors of all hosts' paths. Only the releases that the edge depends on are reported.
pub fn flux_references(on_paths: &HashSet<&Anchor>, context: &CheckContext<'_, '_>, report: &mut Report) {
    let index = context.index;
    for release in releases(index) {
        let misplaced =
            source(release).filter(|it| it.name == BOOTSTRAP || index.find(it.kind, None, it.name).is_some());
        for needed in dependencies(release).chain(misplaced).filter(|needed| is_absent(needed, context)) {
            let anchor = |object: &Manifest| Anchor::Object(object.title());
            let mut held_up = held_up_by(release, index);
            held_up.retain(|object| is_edge_object(object) || on_paths.contains(&anchor(object)));
            if held_up.is_empty() {
                continue;
            }
            let named = format!("the {} {}", needed.kind, qualified(needed.namespace, needed.name));
            let (effect, fix) =
                (format!("Flux never applies the {}", release.title()), advice(&needed, release, index));
            let finding = if !context.is_whole || may_be_unread(&needed, context) {
                let cause = format!("{named} is not in what was checked; unless the cluster has it, {effect}");
                Finding::warning(Code::MissingDependency, cause, fix)
            } else if index.find("Kustomization", None, BOOTSTRAP).is_some() || index.has("FluxInstance") {
                Finding::error(Code::MissingDependency, format!("{named} is not in the cluster, so {effect}"), fix)
            } else {
                let reason = format!("{named} is not in the input; unless Flux's installer makes it, {effect}");
                let place = release.place_of(&Vec::from_iter(needed.path.iter().map(String::as_str)));
                let gap = Gap::object(Subject::Dependency, release, reason).in_edge(true).with_advice(fix);
                report.skipped.push(Gap { file: place.file, line: Some(place.line), ..gap });
                continue;
            };
            let anchors = held_up.into_iter().map(anchor).collect();
            report.findings.push(Located { anchors, ..Located::new(finding, release, &needed.path) });
        }
    }
}

fn releases<'a>(index: &Index<'a>) -> Vec<&'a Manifest> {
    let all = index.all("Kustomization").chain(index.all("HelmRelease"));
    all.filter(|one| one.group().ends_with("toolkit.fluxcd.io")).collect()
}

impl<'a> Needed<'a> {
    /// A reference without a namespace means that of the release.
    fn at(path: &[&str], release: &'a Manifest) -> Option<Self> {
        let reference: &Value = release.at(path)?;
        Some(Self {
            path: path.iter().map(|key| (*key).to_owned()).collect(),
            kind: reference["kind"].as_str().unwrap_or(release.kind()),
            namespace: reference["namespace"].as_str().filter(|name| !name.is_empty()).or(release.namespace()),
            name: reference["name"].as_str()?,
        })
    }

    fn find<'i>(&self, index: &Index<'i>) -> Option<&'i Manifest> {
        index.find(self.kind, self.namespace, self.name)
    }
}

fn dependencies(release: &Manifest) -> impl Iterator<Item = Needed<'_>> {
    let positions = 0..items(&release.object["spec"]["dependsOn"]).count();
    positions.filter_map(move |at| Needed::at(&["spec", "dependsOn", &at.to_string()], release))
}

fn source(release: &Manifest) -> Option<Needed<'_>> {
    let paths: [&[&str]; 3] = [&["spec", "sourceRef"], &["spec", "chartRef"], &["spec", "chart", "spec", "sourceRef"]];
    paths.into_iter().find_map(|path| Needed::at(path, release))
}

fn is_absent(needed: &Needed<'_>, context: &CheckContext<'_, '_>) -> bool {
    let is_bootstraps = needed.name == BOOTSTRAP && needed.namespace.is_none_or(|namespace| namespace == BOOTSTRAP);
    let is_unfilled = |one: &Manifest| one.namespace().into_iter().chain([one.name()]).any(is_placeholder);
    !is_bootstraps
        && !needed.namespace.into_iter().chain([needed.name]).any(is_placeholder)
        && [context.index, context.everything].iter().all(|index| needed.find(index).is_none())
        && !context.index.all(needed.kind).any(is_unfilled)
}

/// Whether someone may apply it by hand, or a part that was not read may hold it.
fn may_be_unread(needed: &Needed<'_>, context: &CheckContext<'_, '_>) -> bool {
    // Few charts hold Flux's own objects, and those that do have the names in their values.
    let is_chart = |gap: &Gap| gap.object.as_ref().is_some_and(|title| title.starts_with("HelmRelease "));
    let may_hold_it = |gap: &Gap| gap.may_define(needed.name) || (gap.subject.hides_objects() && !is_chart(gap));
    needed.find(&context.elsewhere.unclaimed).is_some() || context.gaps.iter().any(may_hold_it)
}

/// The release, the releases that wait for it, and all that those deploy.
fn held_up_by<'a>(release: &'a Manifest, index: &Index<'a>) -> Vec<&'a Manifest> {
    let (all, mut stuck) = (releases(index), HashSet::from([release.title()]));
    let is_stuck = |object: &Manifest, stuck: &HashSet<String>| {
        object.deployers().chain([object]).any(|one| stuck.contains(&one.title()))
    };
    while let Some(next) = all.iter().find(|one| {
        !stuck.contains(&one.title())
            && dependencies(one).filter_map(|needed| needed.find(index)).any(|it| is_stuck(it, &stuck))
    }) {
        stuck.insert(next.title());
    }
    index.kinds().flat_map(|kind| index.all(kind)).filter(|object| is_stuck(object, &stuck)).collect()
}

fn advice(needed: &Needed<'_>, release: &Manifest, index: &Index<'_>) -> String {
    let Needed { kind, name, .. } = needed;
    let namespace = index.find(kind, None, name).and_then(Manifest::namespace);
    if let Some(namespace) = namespace.or((*name == BOOTSTRAP).then_some(BOOTSTRAP)) {
        return format!("set namespace: {namespace} in the reference, since the {kind} {name} is there");
    }
    match nearest(name, index.all(kind).map(Manifest::name).filter(|other| *other != release.name())) {
        Some(meant) => format!("correct the name to {meant}, or add the {kind} to the input"),
        None => format!("correct the name, or add the {kind} to the input"),
    }
}
