//! What a scenario has made or changed. Each entry is saved in the lab's folder before the change is made, so that
//! any later run can undo it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::undo::Undo;
use crate::objects::reference::Reference;
use crate::support::files_under;

pub struct Ledger {
    path: PathBuf,
    entries: Entries,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Entries {
    pub namespace: String,
    /// Those that its manifests made.
    pub other_namespaces: Vec<String>,
    pub objects: Vec<Reference>,
    pub containers: Vec<String>,
    /// The API nodes that may have its HTTP-01 redirect.
    pub redirect_nodes: Vec<String>,
    pub undos: Vec<Undo>,
    pub holds_shared_names: bool,
    /// It has ended, and `--keep` left its objects in place.
    pub is_kept: bool,
}

impl Ledger {
    pub fn begin(lab_folder: &Path, namespace: &str) -> Result<Self> {
        fs::create_dir_all(lab_folder.join(FOLDER))?;
        let entries = Entries { namespace: namespace.to_owned(), ..Entries::default() };
        let ledger = Self { path: lab_folder.join(FOLDER).join(format!("{namespace}.json")), entries };
        ledger.save().map(|()| ledger)
    }

    /// Those of every scenario that has not been cleaned up after.
    pub fn all_in(lab_folder: &Path) -> Result<Vec<Self>> {
        fs::create_dir_all(lab_folder.join(FOLDER))?;
        let read = |path: PathBuf| {
            let entries = serde_json::from_slice(&fs::read(&path)?).with_context(|| path.display().to_string())?;
            Ok(Self { path, entries })
        };
        files_under(&lab_folder.join(FOLDER), &["json"])?.into_iter().map(read).collect()
    }

    pub fn entries(&self) -> &Entries {
        &self.entries
    }

    pub fn write(&mut self, change: impl FnOnce(&mut Entries)) -> Result<()> {
        change(&mut self.entries);
        self.save()
    }

    pub fn add_container(&mut self, name: &str) -> Result<()> {
        if self.entries.containers.iter().any(|known| known == name) {
            return Ok(());
        }
        self.write(|entries| entries.containers.push(name.to_owned()))
    }

    /// A second change of the same thing keeps the first undo.
    pub fn add_undo(&mut self, undo: Undo) -> Result<()> {
        if self.entries.undos.iter().any(|noted| noted.is_about(&undo)) {
            return Ok(());
        }
        self.write(|entries| entries.undos.push(undo))
    }

    /// Nothing of the scenario is left.
    pub fn close(&self) -> Result<()> {
        Ok(fs::remove_file(&self.path)?)
    }

    /// Whole or not at all, whenever the process is killed.
    fn save(&self) -> Result<()> {
        let draft = self.path.with_extension("draft");
        let saved = fs::write(&draft, serde_json::to_vec(&self.entries)?).and_then(|()| fs::rename(&draft, &self.path));
        saved.with_context(|| format!("{} cannot be written", self.path.display()))
    }
}

impl Entries {
    /// The scenario's own comes first.
    pub fn namespaces(&self) -> Vec<String> {
        [&self.namespace].into_iter().chain(&self.other_namespaces).cloned().collect()
    }

    pub fn owns(&self, at: &Reference) -> bool {
        let namespace = if at.kind == "Namespace" { Some(&at.name) } else { at.namespace.as_ref() };
        namespace.is_some_and(|name| self.namespaces().contains(name)) || self.objects.iter().any(|own| own.is_same(at))
    }
}

const FOLDER: &str = "ledgers";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_run_reads_what_was_noted_until_the_ledger_is_closed() {
        let lab = tempfile::tempdir().unwrap();
        let issuer = Reference::cluster_wide("ClusterIssuer", "shop");
        let mut ledger = Ledger::begin(lab.path(), "s1").unwrap();
        ledger.write(|entries| entries.objects.push(issuer.clone())).unwrap();

        let found = Ledger::all_in(lab.path()).unwrap();
        assert!(found[0].entries().owns(&issuer) && found[0].entries().owns(&Reference::new("Pod", "s1", "any")));
        assert!(!found[0].entries().owns(&Reference::new("Pod", "kube-system", "any")));
        ledger.close().unwrap();
        assert!(Ledger::all_in(lab.path()).unwrap().is_empty());
    }
}
