//! A lab's folder in the cache. Its lock says that a process is using the lab, and goes when that process does.

use std::fs::{self, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::docker::Docker;
use super::kernel::Kernel;
use super::{Recipe, ipv6_forwarding};
use crate::support::embedded::cache;

pub struct Folder {
    pub name: String,
    path: PathBuf,
    _lock: Option<File>,
}

/// What a later command needs to use a lab that was left running.
#[derive(Clone, Serialize, Deserialize)]
pub struct Kept {
    pub recipe: Recipe,
    pub agent_digest: String,
    pub token: String,
}

impl Folder {
    pub fn create() -> Result<Self> {
        // Held until the new folder is locked, so that no sweep takes it for an orphan.
        let _turn = take_turn()?;
        let name = format!("lblab-{:06x}", fastrand::u32(..1 << 24));
        fs::DirBuilder::new().mode(0o700).create(root().join(&name))?;
        Self::claim(&name)?.context("the new lab's folder is in use")
    }

    /// `None` while another process has it.
    pub fn claim(name: &str) -> Result<Option<Self>> {
        let _ = fs::DirBuilder::new().mode(0o700).create(root().join(name));
        let lock = File::create(root().join(name).join("lock"))?;
        Ok(lock.try_lock().is_ok().then(|| Self { _lock: Some(lock), ..Self::visit(name) }))
    }

    /// For commands that only look, and so can do that during a run.
    pub fn visit(name: &str) -> Self {
        Self { name: name.to_owned(), path: root().join(name), _lock: None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.path.join("kubeconfig")
    }

    /// Whether it was left running on purpose, by any version of lblab.
    pub fn is_kept(&self) -> bool {
        self.path.join(KEPT).exists()
    }

    pub fn kept(&self) -> Option<Kept> {
        serde_json::from_slice(&fs::read(self.path.join(KEPT)).ok()?).ok()
    }

    pub fn keep(&self, kept: &Kept) -> Result<()> {
        Ok(fs::write(self.path.join(KEPT), serde_json::to_vec(kept)?)?)
    }

    /// Removes the whole lab.
    pub async fn remove(&self, docker: &Docker) -> Result<()> {
        docker.remove_lab(&self.name).await?;
        fs::remove_dir_all(&self.path)?;
        let forwarding = ipv6_forwarding::restore(docker).await;
        Kernel::restore(docker).await.and(forwarding)
    }
}

/// Every lab of this cache that no process is using, claimed; and the names of the others.
pub async fn survey(docker: &Docker) -> Result<(Vec<Folder>, Vec<String>)> {
    let mut names = docker.labs().await?;
    let _turn = take_turn()?;
    names.extend(folder_names());
    names.sort();
    names.dedup();
    let (mut free, mut busy) = (Vec::new(), Vec::new());
    for name in names {
        match Folder::claim(&name)? {
            Some(folder) => free.push(folder),
            None => busy.push(name),
        }
    }
    Ok((free, busy))
}

pub fn folder_names() -> Vec<String> {
    let entries = fs::read_dir(root()).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(|name| name.starts_with("lblab-")).collect()
}

fn take_turn() -> Result<File> {
    fs::create_dir_all(root()).with_context(|| format!("{} cannot be made", root().display()))?;
    let turn = File::create(root().join("turn"))?;
    turn.lock()?;
    Ok(turn)
}

fn root() -> PathBuf {
    cache().join("labs")
}

const KEPT: &str = "kept.json";
