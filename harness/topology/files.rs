//! Finds the topologies, manifests and charts that a feature names.

use std::path::{Path, PathBuf};

use super::{Chart, Topology};
use crate::input::{Problem, Text, files_under, nearest, read_manifests, yaml};

/// The `scenarios` folders that a feature can see: those beside it and above it, then the built-in one.
#[derive(Clone, Debug)]
pub struct Library {
    folders: Vec<PathBuf>,
}

impl Library {
    pub fn for_feature(feature: &Path, built_in: &Path) -> Self {
        let feature = std::path::absolute(feature).unwrap_or_else(|_| feature.to_owned());
        let above = feature.ancestors().skip(1).chain([built_in]);
        let here = std::env::current_dir().unwrap_or_default();
        let folders = above.map(|folder| folder.join("scenarios")).filter(|folder| folder.is_dir());
        Self { folders: folders.map(|folder| folder.strip_prefix(&here).unwrap_or(&folder).to_owned()).collect() }
    }

    /// A manifest, a folder or a chart.
    pub fn file(&self, name: &str) -> Result<PathBuf, String> {
        let found = self.folders.iter().map(|folder| folder.join(name)).find(|path| path.exists());
        found.ok_or_else(|| format!("there is no `{name}` in a scenarios folder"))
    }

    pub fn topology(&self, name: &str) -> anyhow::Result<Topology> {
        let Some(path) = ["yaml", "yml"].iter().find_map(|extension| self.file(&format!("{name}.{extension}")).ok())
        else {
            let names = self.topology_names();
            let meant =
                nearest(name, names.iter().map(String::as_str)).map(|meant| format!("; did you mean \"{meant}\"?"));
            anyhow::bail!("there is no topology \"{name}\" in a scenarios folder{}", meant.unwrap_or_default());
        };
        let text = Text::read(&path, 1)?;
        Ok(Self::parse(&text, path.parent().unwrap_or(Path::new("")))?)
    }

    /// A topology from a doc string, whose paths are relative to the nearest `scenarios` folder.
    pub fn inline(&self, text: &Text) -> Result<Topology, Problem> {
        Self::parse(text, self.folders.first().map_or(Path::new(""), PathBuf::as_path))
    }

    fn parse(text: &Text, folder: &Path) -> Result<Topology, Problem> {
        let mut topology: Topology = yaml::parse(text)?;
        let line_with = |word: &str| {
            text.body
                .lines()
                .position(|line| line.split('#').next().is_some_and(|code| code.contains(word)))
                .unwrap_or(0)
                + 1
        };
        // An error starts with its key, or names its variable.
        let subject = |cause: &str| {
            cause
                .split([' ', ';'])
                .find(|word| word.starts_with("${lab."))
                .or(cause.split(':').next())
                .unwrap_or_default()
                .to_owned()
        };
        topology.validate().map_err(|cause| text.problem(line_with(&subject(&cause)), cause))?;
        let anchor = |path: &mut PathBuf| {
            let written = std::mem::replace(path, folder.join(&*path)).display().to_string();
            if path.exists() {
                Ok(())
            } else {
                Err(text.problem(line_with(&written), format!("there is no {}", path.display())))
            }
        };
        for path in &mut topology.manifests {
            anchor(path)?;
            read_manifests(path)?;
        }
        for Chart { chart, repository, values_files, .. } in &mut topology.charts {
            values_files.iter_mut().try_for_each(anchor)?;
            if repository.is_none() && !chart.contains("://") {
                let mut path = PathBuf::from(&*chart);
                anchor(&mut path)?;
                *chart = path.display().to_string();
            }
        }
        Ok(topology)
    }

    fn topology_names(&self) -> Vec<String> {
        let names = |folder: &PathBuf| {
            let files = files_under(folder, &["yaml", "yml"]).unwrap_or_default();
            files
                .iter()
                .filter_map(|file| Some(file.strip_prefix(folder).ok()?.with_extension("").display().to_string()))
                .collect::<Vec<_>>()
        };
        self.folders.iter().flat_map(names).collect()
    }
}
