//! Finds the topologies, manifests and charts that a feature names.

use std::path::{Path, PathBuf};

use super::Topology;
use crate::source::read_deployable;
use crate::support::{Text, files_under, nearest, yaml};

/// The `scenarios` folders that a feature can see: those beside it and above it, then the built-in one.
#[derive(Clone, Debug)]
pub struct Library {
    folders: Vec<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
struct Missing {
    written: String,
    cause: String,
}

impl Library {
    pub fn built_in(catalogue: &Path) -> Self {
        Self { folders: vec![catalogue.join("scenarios")] }
    }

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
        self.topology_in(&path)
    }

    pub fn topology_in(&self, file: &Path) -> anyhow::Result<Topology> {
        read_what_it_names(self.locate(&Text::read(file, 1)?, Some(file))?)
    }

    /// A topology from a doc string, whose paths are relative to the nearest `scenarios` folder.
    pub fn inline(&self, text: &Text) -> anyhow::Result<Topology> {
        read_what_it_names(self.locate(text, None)?)
    }

    /// The topology in a file, or else in a doc string. The files that it names are found, and not read.
    pub fn locate(&self, text: &Text, file: Option<&Path>) -> anyhow::Result<Topology> {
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
        let folder = file.map_or(self.folders.first().map(PathBuf::as_path), Path::parent);
        (topology.folder, topology.file) = (folder.unwrap_or(Path::new("")).to_owned(), file.map(Path::to_owned));
        self.find_paths(&mut topology, &Topology::default())
            .map_err(|Missing { written, cause }| text.problem(line_with(&written), cause))?;
        Ok(topology)
    }

    /// Finds the files that the topology names and `before` did not, whether a file or a step has named them.
    pub fn resolve_paths(&self, topology: &mut Topology, before: &Topology) -> anyhow::Result<()> {
        self.find_paths(topology, before)?;
        *topology = read_what_it_names(topology.clone())?;
        Ok(())
    }

    fn find_paths(&self, topology: &mut Topology, before: &Topology) -> Result<(), Missing> {
        let of_charts =
            before.charts.iter().flat_map(|one| one.values_files.iter().cloned().chain([one.chart.clone().into()]));
        let resolved: Vec<PathBuf> = of_charts.chain(before.manifests.clone()).collect();
        let resolve = |path: &Path| {
            if resolved.iter().any(|known| known == path) {
                Ok(path.to_owned())
            } else {
                self.find(path, &topology.folder)
            }
        };
        // `.` is in every folder, so a repository is looked for in one place only.
        let is_new = |path: &Path| before.repository.as_ref().is_none_or(|known| known.path != path);
        if let Some(repository) = topology.repository.as_mut().filter(|one| is_new(&one.path)) {
            let written = repository.path.display().to_string();
            repository.path = topology.file.as_ref().map_or(Path::new(""), |_| &topology.folder).join(&written);
            if !repository.path.exists() {
                return Err(Missing { written, cause: format!("there is no {}", repository.path.display()) });
            }
        }
        for path in &mut topology.manifests {
            *path = resolve(path)?;
        }
        for chart in &mut topology.charts {
            for path in &mut chart.values_files {
                *path = resolve(path)?;
            }
            if !chart.is_remote() {
                chart.chart = resolve(Path::new(&chart.chart))?.display().to_string();
            }
        }
        Ok(())
    }

    /// Beside the topology's file, or else in a `scenarios` folder or the working directory. For a user's topology the
    /// built-in files come last, so that one of them is never judged in the place of the user's file of the same name.
    fn find(&self, written: &Path, beside: &Path) -> Result<PathBuf, Missing> {
        let is_built_in = self.folders.last().is_some_and(|built_in| beside.starts_with(built_in));
        let mut folders: Vec<&Path> = [beside].into_iter().chain(self.folders.iter().map(PathBuf::as_path)).collect();
        folders.insert(folders.len() - usize::from(!is_built_in && folders.len() > 1), Path::new(""));
        folders.into_iter().map(|folder| folder.join(written)).find(|path| path.exists()).ok_or_else(|| {
            // Nobody means a file among the built-in ones, which are unpacked into a cache.
            let cause = if is_built_in {
                format!("there is no {} in a scenarios folder or the working directory", written.display())
            } else {
                format!("there is no {}", beside.join(written).display())
            };
            Missing { written: written.display().to_string(), cause }
        })
    }

    pub fn topology_names(&self) -> Vec<String> {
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

fn read_what_it_names(mut topology: Topology) -> anyhow::Result<Topology> {
    topology.manifests.iter().try_for_each(|path| read_deployable(path).map(drop))?;
    topology.read_edge().map(|()| topology)
}
