//! Tells the repository that is being checked from the other Git repositories that its releases name.
//!
//! lblab does not read `.git`, so the checkout's address has to be worked out from a cluster's entry points.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use super::access::{Access, repository_of};
use super::context::RenderContext;
use super::error::RenderError;
use super::paths::{identity, in_repository, is_chart};
use crate::objects::{Manifest, edge};
use crate::support::json::is_placeholder;
use crate::support::{some_of, without_password};

/// The names under which a cluster knows this repository. Empty if its entry points do not show any.
#[derive(Default)]
pub struct Checkout(BTreeSet<String>);

/// A folder or a file of a Git repository, as a release names it.
#[derive(Clone, Copy)]
pub struct GitPath<'a> {
    /// `None` where the input does not give the repository's address.
    pub url: Option<&'a str>,
    pub path: &'a str,
    /// The source is an artifact that was made of some folder of the repository, and the path counts from that.
    pub is_in_artifact: bool,
}

impl<'a> GitPath<'a> {
    pub fn new(url: Option<&'a str>, path: &'a str) -> Self {
        Self { url, path, is_in_artifact: false }
    }

    /// Where it is in this checkout, if there is such a path. An artifact's top is taken to lie above the release.
    pub fn find(
        &self,
        release: &Manifest,
        is_it: fn(&Path) -> bool,
        access: &Access,
    ) -> Result<Option<PathBuf>, RenderError> {
        let file = PathBuf::from(release.place_of(&[]).file);
        let in_artifact = || {
            let (file, path) = (identity(&file), self.path.trim_start_matches('/'));
            file.ancestors().skip(1).map(|top| top.join(path)).find(|path| access.allow(path).is_ok() && is_it(path))
        };
        Ok(in_repository(&file, self.path, is_it, access)?.or_else(|| self.is_in_artifact.then(in_artifact).flatten()))
    }
}

impl Checkout {
    /// `own` is the address from which Flux was bootstrapped. `named` is what the entry points deploy.
    pub fn of(own: Option<&str>, named: &[(&Manifest, GitPath<'_>)], access: &Access) -> Self {
        let name_of = |(_, wanted): &(&Manifest, GitPath<'_>)| name(wanted.url?);
        let mut counts = BTreeMap::<String, usize>::new();
        for entry @ (release, wanted) in named.iter().filter(|(_, wanted)| !is_top(wanted.path)) {
            let Some((name, path)) = name_of(entry).zip(wanted.find(release, Path::exists, access).ok().flatten())
            else {
                continue;
            };
            // A chart counts for less, since it may have been copied from another repository with its path.
            *counts.entry(name).or_default() += if is_chart(&path) { 1 } else { 2 };
        }
        let most = counts.values().copied().max();
        let proven: BTreeSet<String> =
            counts.into_iter().filter(|(_, count)| Some(*count) == most).map(|(name, _)| name).collect();
        let all: BTreeSet<String> = named.iter().filter_map(name_of).collect();
        // Every repository has a top folder, so that path proves nothing unless no other repository is named.
        let is_only_top = all.len() == 1 && named.iter().all(|(_, one)| one.url.is_some() && is_top(one.path));
        Self(own.and_then(name).map_or(if is_only_top { all } else { proven }, |own| BTreeSet::from([own])))
    }

    /// What the report says where several repositories fit this checkout equally well.
    pub fn assumption(&self) -> Option<String> {
        let names = Vec::from_iter(self.0.iter().cloned());
        (names.len() > 1).then(|| format!("{} all have the files of this checkout", some_of(&names)))
    }

    /// An artifact has a name of its own, so only its paths tell whether it is made of this repository.
    pub fn has(&self, GitPath { url, path, is_in_artifact }: GitPath<'_>) -> bool {
        if is_in_artifact && !url.and_then(name).is_some_and(|name| self.0.contains(&name)) {
            return !is_top(path);
        }
        url.and_then(name).is_none_or(|name| if self.0.is_empty() { !is_top(path) } else { self.0.contains(&name) })
    }

    /// Whether the address is known to be this repository's, and not just taken for it.
    pub fn is_known_as(&self, url: Option<&str>) -> bool {
        url.and_then(name).is_none_or(|name| self.0.contains(&name))
    }

    /// The path on this machine. `what` is a noun for it, such as `folder`.
    pub fn locate(
        &self,
        release: &Manifest,
        (what, wanted): (&str, GitPath<'_>),
        is_it: fn(&Path) -> bool,
        context: &mut RenderContext,
    ) -> Result<PathBuf, RenderError> {
        let found = if self.has(wanted) { wanted.find(release, is_it, &context.access)? } else { None };
        // A misspelt or unknown path of this repository may stand for any of its folders.
        context.clues.has_edge |=
            found.is_none() && what != VALUES_FILE && self.is_known_as(wanted.url) && !edge::is_no_ingress(wanted.path);
        let place = match wanted.url.filter(|url| name(url).is_some_and(|name| !self.0.contains(&name))) {
            Some(url) => format!("is in {}, and lblab reads no other repository", without_password(url)),
            None => "is not in this repository".to_owned(),
        };
        found.ok_or_else(|| RenderError::MissingInput(format!("its {what} {} {place}", wanted.path)))
    }
}

/// The top of the repository in which the release is written. Outside Git, that is the working directory.
pub fn top(release: &Manifest, access: &Access) -> Option<PathBuf> {
    let file = identity(Path::new(&release.place_of(&[]).file));
    let top = repository_of(&file).map_or_else(|| identity(Path::new(".")), Path::to_owned);
    access.allow(&top).is_ok().then_some(top)
}

pub fn is_top(path: &str) -> bool {
    !Path::new(path).components().any(|part| matches!(part, Component::Normal(_)))
}

/// A repository has the same owner and name over SSH and HTTPS, and on a mirror.
fn name(url: &str) -> Option<String> {
    let mut parts: Vec<&str> = url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).take(2).collect();
    parts.reverse();
    Some(parts.join("/").to_lowercase()).filter(|name| !name.is_empty() && !is_placeholder(name))
}

pub const VALUES_FILE: &str = "values file";
