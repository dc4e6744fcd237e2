//! The copy of a kustomization that kustomize builds.
//!
//! Flux and Argo CD let a kustomization read files outside its folder. Here each such file is copied into the folder,
//! if it may be read at all. So kustomize keeps its own rule against leaving the folder, and that rule also covers any
//! field that lblab does not know.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::context::RenderContext;
use super::error::RenderError;
use super::files::{self, LIMIT_MIB};
use super::kustomization::{Kustomization, Tree, with_known_spelling};
use super::kustomize::{self, MIRROR};
use super::paths::{identity, shown};
use super::scratch::{Network, Scratch};
use super::trim::{Bases, Trimmed, aim_patches, trim};
use crate::objects::{Clues, Gap, Manifest, Subject};
use crate::support::json::{items, scalar, strings};
use crate::support::{Secrets, Text, add_password_of, read_limited, without_password};

/// What kustomize printed, and what the `helmCharts` of each kustomization of the tree made.
pub struct Built {
    pub output: Result<Arc<str>, RenderError>,
    pub rendered: Vec<Vec<Manifest>>,
}

/// If a build with remote bases fails, what is local is still built, and each remote base becomes a gap.
pub fn build(tree: &Tree, context: &mut RenderContext) -> Built {
    let bases =
        if context.access.may_fetch() { Bases::Fetched } else { Bases::LeftOut(RenderError::Remote("it".to_owned())) };
    let (mut built, mut notes) = context.apart(|own| build_below(tree, &bases, own, 0));
    if let (Err(RenderError::MissingInput(cause)), Bases::Fetched) = (&built.output, bases)
        && tree.has_remote_base()
        && !context.access.is_trusted()
    {
        let bases = Bases::LeftOut(RenderError::MissingInput(format!("with the remote bases, {cause}")));
        let without = context.apart(|own| build_below(tree, &bases, own, 0));
        if without.0.output.is_ok() {
            (built, notes) = without;
        }
    }
    context.add(notes);
    built
}

pub fn as_stream(objects: &[Manifest]) -> String {
    objects.iter().map(|one| format!("---\n{}\n", one.object)).collect()
}

/// `depth` counts the kustomizations above that take this one's output as the configuration of a plugin.
fn build_below(tree: &Tree, bases: &Bases, context: &mut RenderContext, depth: usize) -> Built {
    let notes = context.gaps.len();
    let trimmed: Vec<Trimmed> = tree.0.iter().map(|one| trim(one, bases, context)).collect();
    let is_partial = context.gaps[notes..].iter().any(|note| note.subject.hides_objects());
    let output = Scratch::new().map_err(RenderError::from).and_then(|scratch| {
        let mut mirror = Mirror {
            scratch,
            context,
            bases,
            depth,
            is_partial,
            copies: 0,
            network: Network::Closed,
            secrets: Secrets::default(),
        };
        let mut documents: Vec<Value> = trimmed.iter().map(|one| one.document.clone()).collect();
        // The lists come first, since they tell whether objects are left out that a patch may name.
        for ((kustomization, document), trimmed) in tree.0.iter().zip(&mut documents).zip(&trimmed) {
            mirror.add_lists(kustomization, document, &trimmed.rendered)?;
        }
        for (kustomization, document) in tree.0.iter().zip(&mut documents) {
            mirror.add_settings(kustomization, document)?;
        }
        // Last, so that no copy of a user's file takes the place of one of them.
        for (kustomization, document) in tree.0.iter().zip(documents) {
            mirror.scratch.write(mirrored(&kustomization.folder).join("kustomization.yaml"), document.to_string())?;
        }
        let top = mirrored(&tree.0[0].folder);
        kustomize::build(&mirror.scratch, &top, mirror.network, &mirror.secrets, &mirror.context.results)
    });
    Built { output, rendered: trimmed.into_iter().map(|one| one.rendered).collect() }
}

struct Mirror<'c> {
    scratch: Scratch,
    context: &'c mut RenderContext,
    bases: &'c Bases,
    depth: usize,
    /// Some objects were left out.
    is_partial: bool,
    /// How many files have been given a name of ours.
    copies: usize,
    network: Network,
    /// Kustomize quotes its input in errors.
    secrets: Secrets,
}

impl Mirror<'_> {
    /// Copies the resources and plugins of one kustomization, and makes its document name the copies.
    fn add_lists(
        &mut self,
        kustomization: &Kustomization,
        document: &mut Value,
        rendered: &[Manifest],
    ) -> Result<(), RenderError> {
        let folder = &kustomization.folder;
        for field in Kustomization::LISTS {
            let is_plugin = Kustomization::PLUGIN_LISTS.contains(&field);
            let mut entries = Vec::new();
            for entry in items(&document[field]) {
                entries.push(match entry.as_str() {
                    Some(entry) if kustomization.is_remote(entry) => self.remote(entry)?,
                    Some(entry) if is_plugin => self.plugins(kustomization, field, entry)?,
                    Some(entry) => self.local(folder, entry)?,
                    None => return Err(RenderError::Damaged(format!("an entry of its {field} is not text"))),
                });
            }
            if document[field].is_array() {
                document[field] = entries.into();
            }
        }
        // Kustomize refuses a kustomization that is left with nothing, so this file is listed even if it is empty.
        rendered.iter().for_each(|object| self.secrets.add_from(&object.object));
        let rendered = self.write(folder, "rendered.yaml", as_stream(rendered))?;
        if document["resources"].is_null() || document["resources"].is_array() {
            document["resources"] = strings(&document["resources"]).chain([rendered.as_str()]).collect();
        }
        Ok(())
    }

    /// The same for the files of its patches, replacements and generators.
    fn add_settings(&mut self, kustomization: &Kustomization, document: &mut Value) -> Result<(), RenderError> {
        let folder = &kustomization.folder;
        if self.is_partial {
            aim_patches(kustomization, document, &self.context.access);
        }
        for entry in document.get_mut("patchesStrategicMerge").and_then(Value::as_array_mut).into_iter().flatten() {
            *entry = self.patch(folder, &scalar(entry).unwrap_or_default())?.into();
        }
        for field in Kustomization::SETTINGS {
            if let Some(settings) = document.get_mut(field) {
                self.add_files_of(folder, settings, field == "secretGenerator")?;
            }
        }
        Ok(())
    }

    /// Rewrites the paths in the settings of a patch, a replacement, a generator or a built-in plugin.
    fn add_files_of(&mut self, folder: &Path, settings: &mut Value, is_secret: bool) -> Result<(), RenderError> {
        if let Value::Array(list) = settings {
            return list.iter_mut().try_for_each(|one| self.add_files_of(folder, one, is_secret));
        }
        with_known_spelling(settings, &Kustomization::FILE_KEYS);
        for literal in strings(&settings["literals"]).filter(|_| is_secret) {
            self.add_secret_pair(literal);
        }
        let patches = settings["patch"].as_str().and_then(inline_objects);
        patches.iter().flatten().for_each(|patch| self.secrets.add_from(&patch.object));
        for (key, field) in settings.as_object_mut().into_iter().flatten() {
            if key == "replacements" {
                self.add_files_of(folder, field, false)?;
                continue;
            }
            let entries = if let Value::Array(list) = field { &mut list[..] } else { std::slice::from_mut(field) };
            for entry in entries {
                let Some(written) = scalar(entry).filter(|written| !written.is_empty()) else { continue };
                *entry = match key.as_str() {
                    "path" | "targetFilePath" => self.file(folder, &written)?,
                    "paths" => self.patch(folder, &written)?,
                    "env" | "envs" => self.variables(folder, &written, is_secret)?,
                    "files" => {
                        let by_its_name = || (written.rsplit('/').next().unwrap_or_default(), written.as_str());
                        let (name, path) = written.split_once('=').unwrap_or_else(by_its_name);
                        format!("{name}={}", self.file(folder, path)?)
                    }
                    _ => continue,
                }
                .into();
            }
        }
        Ok(())
    }

    /// An entry of `generators`, `transformers` or `validators`: configurations in place, in a file, or from a build.
    fn plugins(&mut self, kustomization: &Kustomization, field: &str, entry: &str) -> Result<String, RenderError> {
        let (folder, access) = (&kustomization.folder, self.context.access.clone());
        let mut configurations = match inline_objects(entry) {
            Some(objects) => objects,
            None if self.existing(folder, entry)?.is_file() => files::read_shown(&folder.join(entry), &access)?,
            None if self.depth > 0 => {
                return Err(RenderError::MissingInput(format!("{entry} builds plugins with plugins that it builds")));
            }
            None => {
                let built =
                    build_below(&Tree::of(&folder.join(entry), &access)?, self.bases, self.context, self.depth + 1);
                Manifest::parse(&Text::new(format!("(kustomize {entry})"), &built.output?))?
            }
        };
        // The plugin for charts would run Helm on its own terms.
        let is_built_in =
            |one: &Manifest| one.text("/apiVersion") == Some("builtin") && !one.kind().starts_with("Helm");
        if field == "generators" && !configurations.iter().all(is_built_in) {
            let document = &kustomization.document;
            let note = Gap::file(Subject::Generator, &document.file, "lblab runs no plugins");
            let mut clues = Clues::default();
            for plugin in configurations.iter().filter(|one| !is_built_in(one)) {
                clues.sources.extend(plugin.text("/name").map(str::to_owned));
                clues.values.push(plugin.object.clone());
            }
            self.context.gaps.push(Gap { line: Some(document.line_of(&[field])), ..note.with_clues(clues) });
            self.is_partial = true;
            configurations.retain(is_built_in);
        }
        for configuration in &mut configurations {
            let is_secret = configuration.kind() == "SecretGenerator";
            self.add_files_of(folder, &mut configuration.object, is_secret)?;
        }
        self.write(folder, "plugins.yaml", as_stream(&configurations))
    }

    /// A file, or the folder of a base or a component.
    fn local(&mut self, folder: &Path, entry: &str) -> Result<String, RenderError> {
        let path = self.existing(folder, entry)?;
        if !path.is_dir() {
            return self.file(folder, entry);
        }
        if kustomize::file_in(&path).is_none() {
            return Err(RenderError::MissingInput(format!("it does not build: {} has no kustomization", shown(&path))));
        }
        Ok(format!("./{}", pathdiff::diff_paths(&path, folder).unwrap_or_default().display()))
    }

    /// A strategic merge patch, which stands in place or in a file.
    fn patch(&mut self, folder: &Path, entry: &str) -> Result<String, RenderError> {
        let Some(patches) = inline_objects(entry) else { return self.file(folder, entry) };
        patches.iter().for_each(|patch| self.secrets.add_from(&patch.object));
        self.write(folder, "patch.yaml", as_stream(&patches))
    }

    /// A file of lines such as `NAME=value`. Older versions of kustomize fill a bare name from their environment.
    fn variables(&mut self, folder: &Path, entry: &str, is_secret: bool) -> Result<String, RenderError> {
        if entry.contains("://") {
            return self.remote(entry);
        }
        let text = Text::read(&self.existing(folder, entry)?, LIMIT_MIB)?;
        let mut lines = String::new();
        for line in text.body.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#')) {
            if is_secret {
                self.add_secret_pair(line);
            }
            lines += &format!("{line}{}\n", if line.contains('=') { "" } else { "=" });
        }
        self.write(folder, "variables.env", lines)
    }

    /// Kustomize fetches a URL in any field that takes a file.
    fn file(&mut self, folder: &Path, entry: &str) -> Result<String, RenderError> {
        if entry.contains("://") {
            return self.remote(entry);
        }
        let path = self.existing(folder, entry)?;
        let contents = read_limited(Path::new(&shown(&path)), LIMIT_MIB)?;
        if let Some(text) = str::from_utf8(&contents).ok().filter(|text| text.contains("Secret")) {
            let objects = Manifest::parse(&Text::new("", text)).unwrap_or_default();
            objects.iter().for_each(|object| self.secrets.add_from(&object.object));
        }
        // A file keeps its name where it can, since kustomize names it in errors.
        match path.strip_prefix(folder).ok().filter(|own| !own.starts_with(OURS) && !kustomize::is_kustomization(own)) {
            Some(own) => {
                self.scratch.write(mirrored(&path), contents)?;
                Ok(format!("./{}", own.display()))
            }
            None => {
                self.write(folder, &format!("copy-of-{}", path.file_name().unwrap_or_default().display()), contents)
            }
        }
    }

    fn remote(&mut self, entry: &str) -> Result<String, RenderError> {
        let (access, shown) = (&self.context.access, without_password(entry));
        // Kustomize clones a `file://` URL, and takes for a local path any URL that it cannot fetch.
        let may_be_local = entry.to_lowercase().contains("file:") || entry.split(['/', '?']).any(|part| part == "..");
        if may_be_local && !access.is_trusted() {
            return Err(RenderError::Damaged(format!("{shown} may lead outside the repository, so it was not read")));
        }
        if !access.may_fetch() {
            return Err(RenderError::Remote(shown));
        }
        self.network = Network::Render;
        add_password_of(entry, &mut self.secrets);
        Ok(entry.to_owned())
    }

    fn existing(&self, folder: &Path, entry: &str) -> Result<PathBuf, RenderError> {
        let path = folder.join(entry);
        self.context.access.allow(&path)?;
        if !path.exists() {
            let named = Path::new(&shown(folder)).join(entry);
            return Err(RenderError::MissingInput(format!("it does not build: there is no {}", named.display())));
        }
        Ok(identity(&path))
    }

    /// Writes a file of ours for the kustomization in `folder`, and answers with the entry that names it.
    fn write(&mut self, folder: &Path, name: &str, contents: impl AsRef<[u8]>) -> Result<String, RenderError> {
        self.copies += 1;
        let entry = format!("./{OURS}/{}-{name}", self.copies);
        self.scratch.write(mirrored(folder).join(&entry), contents)?;
        Ok(entry)
    }

    fn add_secret_pair(&mut self, pair: &str) {
        let value = pair.split_once('=').map_or(pair, |(_, value)| value);
        [value, value.trim_matches(['"', '\''])].into_iter().for_each(|form| self.secrets.add(form));
    }
}

fn inline_objects(entry: &str) -> Option<Vec<Manifest>> {
    let objects = Manifest::parse(&Text::new("", entry)).ok()?;
    (!objects.is_empty() && objects.iter().all(|one| one.object.is_object())).then_some(objects)
}

/// Every file keeps its whole path below the mirror, so that references between folders hold.
fn mirrored(path: &Path) -> PathBuf {
    Path::new(MIRROR).join(path.strip_prefix("/").unwrap_or(path))
}

/// The folder, beside each kustomization, for the files that lblab writes.
const OURS: &str = ".lblab-copies";
