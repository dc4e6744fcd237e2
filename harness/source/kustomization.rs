//! A kustomization's file, and what it refers to.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::access::Access;
use super::files::read_shown;
use super::kustomize;
use super::paths::{identity, shown};
use crate::objects::Manifest;
use crate::support::Problem;
use crate::support::json::{items, scalar, strings};

pub struct Kustomization {
    pub folder: PathBuf,
    pub document: Arc<Manifest>,
}

/// A kustomization with all the local ones that it builds on, itself first.
pub struct Tree(pub Vec<Kustomization>);

impl Tree {
    pub fn of(folder: &Path, access: &Access) -> Result<Self, Problem> {
        Self::below(Kustomization::read(folder, access)?, access)
    }

    pub fn below(top: Kustomization, access: &Access) -> Result<Self, Problem> {
        let (mut seen, mut all) = (HashSet::from([top.folder.clone()]), vec![top]);
        // One that may not be read is refused when the tree is built.
        let is_base = |path: &PathBuf| access.allow(path).is_ok() && kustomize::file_in(path).is_some();
        let mut next = 0;
        while let Some(current) = all.get(next) {
            let below: Vec<PathBuf> = current.paths().filter(is_base).collect();
            for folder in below.into_iter().filter(|folder| seen.insert(folder.clone())) {
                all.push(Kustomization::read(&folder, access)?);
            }
            next += 1;
        }
        Ok(Self(all))
    }

    /// Whether it has no remote base and no chart.
    pub fn is_local(&self) -> bool {
        !self.has_remote_base() && self.0.iter().all(|one| one.document.object["helmCharts"].is_null())
    }

    pub fn has_remote_base(&self) -> bool {
        let has_one = |one: &Kustomization| {
            Kustomization::LISTS.iter().flat_map(|field| one.list(field)).any(|entry| one.is_remote(entry))
        };
        self.0.iter().any(has_one)
    }

    /// Every file and folder that building it reads.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.0.iter().flat_map(Kustomization::paths)
    }
}

impl Kustomization {
    /// The lists whose entries are files, folders or URLs.
    pub const LISTS: [&str; 8] =
        ["resources", "bases", "components", "crds", "configurations", "generators", "transformers", "validators"];
    /// Those of them whose entries configure plugins.
    pub const PLUGIN_LISTS: [&str; 3] = ["generators", "transformers", "validators"];
    /// The fields with settings that name files, under the keys in [`Self::FILE_KEYS`].
    pub const SETTINGS: [&str; 6] =
        ["patches", "patchesJson6902", "replacements", "configMapGenerator", "secretGenerator", "openapi"];
    pub const FILE_KEYS: [&str; 8] =
        ["path", "paths", "targetFilePath", "files", "env", "envs", "replacements", "literals"];

    pub fn read(folder: &Path, access: &Access) -> Result<Self, Problem> {
        let file = kustomize::file_in(folder).unwrap_or(folder.to_owned());
        let first = read_shown(&file, access)?.into_iter().next().filter(|first| first.object.is_object());
        let mut document = first.unwrap_or_else(|| Manifest::rendered(&shown(&file), serde_json::json!({})));
        let known = [&Self::LISTS[..], &Self::SETTINGS, &["patchesStrategicMerge", "helmCharts"]].concat();
        with_known_spelling(&mut document.object, &known);
        // Kustomize takes a name such as 2024 without quotes.
        let lists = document
            .object
            .as_object_mut()
            .into_iter()
            .flatten()
            .filter(|(key, _)| Self::LISTS.contains(&key.as_str()));
        for entry in lists.filter_map(|(_, list)| list.as_array_mut()).flatten() {
            *entry = scalar(entry).map_or(entry.take(), Value::from);
        }
        Ok(Self { folder: identity(folder), document: Arc::new(document) })
    }

    pub fn list(&self, field: &str) -> impl Iterator<Item = &str> {
        strings(&self.document.object[field])
    }

    pub fn is_remote(&self, entry: &str) -> bool {
        let starts_with_host =
            entry.split_once('/').is_some_and(|(first, _)| first.contains('.') && !first.starts_with('.'));
        let is_url = entry.contains("://") || entry.starts_with("git@") || starts_with_host;
        is_url && !entry.contains(['\n', ' ']) && !self.folder.join(entry).exists()
    }

    /// The files of its patches.
    pub fn patch_files(&self) -> impl Iterator<Item = PathBuf> {
        let with_path = ["patches", "patchesJson6902", "replacements"]
            .into_iter()
            .flat_map(|field| items(&self.document.object[field]));
        self.existing(with_path.filter_map(|patch| patch["path"].as_str()).chain(self.list("patchesStrategicMerge")))
    }

    /// The files from which it generates ConfigMaps or Secrets.
    pub fn generator_inputs(&self, field: &str) -> impl Iterator<Item = &str> {
        let generators = items(&self.document.object[field]);
        let entries =
            generators.flat_map(|one| strings(&one["files"]).chain(strings(&one["envs"])).chain(one["env"].as_str()));
        entries.map(|entry| entry.split_once('=').map_or(entry, |(_, file)| file))
    }

    pub fn existing<'a>(&'a self, entries: impl Iterator<Item = &'a str>) -> impl Iterator<Item = PathBuf> {
        entries.filter_map(|entry| self.folder.join(entry).canonicalize().ok())
    }

    fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let object = &self.document.object;
        let listed = Self::LISTS.into_iter().flat_map(|field| self.list(field));
        let generated =
            ["configMapGenerator", "secretGenerator"].into_iter().flat_map(|field| self.generator_inputs(field));
        let values = items(&object["helmCharts"])
            .flat_map(|chart| strings(&chart["additionalValuesFiles"]).chain(chart["valuesFile"].as_str()));
        self.existing(listed.chain(generated).chain(values).chain(object["openapi"]["path"].as_str()))
            .chain(self.patch_files())
    }
}

/// Go matches a key to a field whatever its case, so `Resources` counts as `resources`.
pub fn with_known_spelling(object: &mut Value, known: &[&str]) {
    let Value::Object(fields) = object else { return };
    let folded = |key: &str| key.to_uppercase().to_lowercase();
    let respell = |(key, value): (String, Value)| {
        (known.iter().find(|one| folded(one) == folded(&key)).map_or(key, |one| (*one).to_owned()), value)
    };
    *fields = std::mem::take(fields).into_iter().map(respell).collect();
}
