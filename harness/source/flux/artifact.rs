//! The files of a repository that reach Flux's controllers, and the kustomization that Flux writes for a folder.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use walkdir::WalkDir;

use crate::objects::Manifest;
use crate::source::access::Access;
use crate::source::context::RenderContext;
use crate::source::error::RenderError;
use crate::source::paths::identity;
use crate::source::{files, kustomize};

pub struct Artifact {
    top: PathBuf,
    /// The rules that hold everywhere and win over each `.sourceignore`.
    own_rules: Gitignore,
    default_rules: Gitignore,
}

impl Artifact {
    /// `source` is the GitRepository, if the input has it. Its `ignore` takes the place of Flux's default rules.
    pub fn new(top: PathBuf, source: Option<&Manifest>) -> Self {
        let own = source.and_then(|source| source.text("/spec/ignore"));
        let defaults = if own.is_some() { "" } else { IGNORED };
        let (own_rules, default_rules) =
            (rules(&top, own.unwrap_or_default().lines()), rules(&top, defaults.split(' ')));
        Self { top, own_rules, default_rules }
    }

    /// Whether Flux leaves out this file. The path has no links.
    pub fn lacks(&self, file: &Path, access: &Access) -> bool {
        if !file.starts_with(&self.top) {
            return false;
        }
        let of_folder = |folder: &Path| {
            let text = files::glance(&folder.join(".sourceignore"), 1, access)?;
            Some(rules(folder, text.body.lines()))
        };
        let verdict = |rules: &Gitignore| {
            let found = rules.matched_path_or_any_parents(file, false);
            (!found.is_none()).then(|| found.is_ignore())
        };
        let mut folders = file.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.top));
        verdict(&self.own_rules)
            .or_else(|| folders.find_map(|folder| verdict(&of_folder(folder)?)))
            .or_else(|| verdict(&self.default_rules))
            .unwrap_or(false)
    }

    /// Each YAML file below the folder, hidden or not. A folder with a kustomization stands for its files.
    pub fn resources(&self, folder: &Path, context: &mut RenderContext) -> Result<Vec<PathBuf>, RenderError> {
        let mut resources = Vec::new();
        let walk = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
        let mut entries = walk.filter_entry(|entry| !entry.file_name().eq_ignore_ascii_case(".git"));
        while let Some(entry) = entries.next() {
            let entry = entry.map_err(std::io::Error::from)?;
            let (path, is_folder) = (entry.path(), entry.file_type().is_dir());
            let is_yaml = !is_folder && path.extension().is_some_and(|end| end == "yaml" || end == "yml");
            let file = if is_folder { kustomize::file_in(path) } else { is_yaml.then(|| path.to_owned()) };
            match file.map(|file| self.lacks(&file, &context.access)) {
                Some(true) => drop(context.excluded.insert(identity(path))),
                Some(false) => {
                    resources.push(path.to_owned());
                    is_folder.then(|| entries.skip_current_dir());
                }
                None => {}
            }
        }
        Ok(resources)
    }
}

/// A line that is no pattern is passed over, as in Git.
fn rules<'l>(folder: &Path, lines: impl Iterator<Item = &'l str>) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    lines.for_each(|line| drop(builder.add_line(None, line)));
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// Those of Flux's default rules that can match a YAML file.
const IGNORED: &str = ".github/ .circleci/ .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml \
    codeship-services.yml codeship-steps.yml .goreleaser.yml .goreleaser.yaml .sops.yaml .flux.yaml";
