//! A topology at a Git revision, and the way from there to the working tree.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, Weak};

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::{Library, Topology};
use crate::objects::Manifest;
use crate::source::Revision;
use crate::support::rebase::rebase;
use crate::support::{Problem, Text};

/// The files of a repository at a revision.
#[derive(Clone, Debug)]
pub struct Checkout {
    /// As the user has written it.
    pub name: String,
    pub revision: Arc<Revision>,
}

/// A change that is on its way from a revision to the working tree.
#[derive(Clone, Debug)]
pub struct Shipment {
    /// As it was before any part of the change.
    pub from: Topology,
    /// While only one side is shipped: the topology whose LoadBalancer Services stand in the place of this one's.
    pub balancers_of: Option<Topology>,
    /// Those Services, once a scenario has rendered them.
    pub balancers: Vec<Manifest>,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Side {
    /// The LoadBalancer Services, and the cloud's settings.
    Balancer,
    /// All the rest.
    Ingress,
}

impl Topology {
    /// The same topology with the files of a revision, or else of the working tree. Its own file is read there too.
    /// Settings that steps have made stay.
    pub fn as_of(&self, name: Option<&str>, library: &Library) -> Result<Self> {
        let mut topology = self.clone().with_files_of(None)?;
        let chart = topology.charts.iter().find(|chart| !chart.is_remote()).map(|chart| PathBuf::from(&chart.chart));
        let inside = topology.paths_mut().next().cloned();
        let of_repository = inside.clone().filter(|_| topology.repository.is_some());
        let checkout = match (name, of_repository.or(topology.file.clone()).or(inside).or(chart)) {
            (Some(name), Some(inside)) => Some(Checkout::of(&inside, name)?),
            (Some(_), None) => bail!("the topology names no file, so it is the same at every revision"),
            (None, _) => None,
        };
        if let Some(file) = &self.file {
            let written = |checkout: &Option<Checkout>| written_in(file, checkout.as_ref(), library);
            let merged = rebase(&written(&self.checkout)?, &written(&checkout)?, &json!(topology));
            topology = topology.with_fields(merged)?;
        }
        let mut topology = topology.with_files_of(checkout)?;
        topology.validate().map_err(|cause| anyhow!(cause))?;
        if let Err(cause) = topology.read_edge() {
            return Err(if topology.checkout.is_some() {
                anyhow!(topology.with_git_names(format!("{cause:#}")))
            } else {
                cause
            });
        }
        Ok(topology)
    }

    /// What is deployed once the working tree is shipped, or only one side of it.
    pub fn shipped(&self, side: Option<Side>, library: &Library) -> Result<Self> {
        let from = self.shipment.as_ref().map_or(self, |shipment| &shipment.from).clone();
        ensure!(from.checkout.is_some(), "no earlier step has taken the topology from a revision");
        let mut new = from.as_of(None, library)?;
        // A change cannot move the cluster to another cloud.
        new.provider = new.provider.or(from.completed().provider);
        let (mut topology, balancers_of) = match side {
            None => (new, None),
            Some(Side::Balancer) => (from.clone(), Some(new)),
            Some(Side::Ingress) => (new, Some(from.clone())),
        };
        topology.shipment = Some(Box::new(Shipment { from, balancers_of, balancers: Vec::new() }));
        Ok(topology)
    }

    /// The LoadBalancer Services that stand in the place of its own.
    pub fn held_balancers(&self) -> &[Manifest] {
        self.shipment.as_ref().map_or(&[], |shipment| &shipment.balancers)
    }

    /// The text with each file of its revision named as Git does, such as `HEAD:values.yaml`.
    pub fn with_git_names(&self, text: String) -> String {
        let Some(Checkout { name, revision }) = &self.checkout else { return text };
        text.replace(&format!("{}/", revision.top().display()), &format!("{name}:"))
    }

    /// A path outside the repository stays where it is.
    fn with_files_of(mut self, wanted: Option<Checkout>) -> Result<Self> {
        let own = std::mem::replace(&mut self.checkout, wanted.clone());
        let moved = |path: &Path| {
            let path = own.as_ref().map_or(path.to_owned(), |own| own.working_path(path));
            let working = std::path::absolute(&path)?.canonicalize().unwrap_or(path);
            let Some((name, there)) =
                wanted.as_ref().and_then(|it| Some((&it.name, it.revision.path_of(&working).ok()?)))
            else {
                return Ok(working);
            };
            ensure!(there.exists(), Problem::new(working.display(), format!("is not in the revision {name}")));
            Ok(there)
        };
        for path in self.paths_mut() {
            *path = moved(path)?;
        }
        for chart in self.charts.iter_mut().filter(|chart| !chart.is_remote()) {
            chart.chart = moved(Path::new(&chart.chart))?.display().to_string();
        }
        Ok(self)
    }

    /// All but those of its charts, which may be addresses.
    fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let values = self.charts.iter_mut().flat_map(|chart| &mut chart.values_files);
        self.repository.iter_mut().map(|repository| &mut repository.path).chain(&mut self.manifests).chain(values)
    }
}

impl Checkout {
    /// Each revision is exported once for all who hold it.
    pub fn of(inside: &Path, name: &str) -> Result<Self> {
        static EXPORTS: LazyLock<Mutex<HashMap<String, Weak<Revision>>>> = LazyLock::new(Mutex::default);
        let mut exports = EXPORTS.lock().unwrap();
        let known = exports.get(name).and_then(Weak::upgrade).filter(|known| known.path_of(inside).is_ok());
        let revision = known.map_or_else(|| Revision::export(inside, name).map(Arc::new), Ok)?;
        exports.insert(name.to_owned(), Arc::downgrade(&revision));
        Ok(Self { name: name.to_owned(), revision })
    }

    fn working_path(&self, path: &Path) -> PathBuf {
        path.strip_prefix(self.revision.top()).map_or(path.to_owned(), |below| self.revision.working_top().join(below))
    }
}

impl PartialEq for Checkout {
    fn eq(&self, other: &Self) -> bool {
        self.revision.commit() == other.revision.commit()
    }
}

impl PartialEq for Shipment {
    fn eq(&self, other: &Self) -> bool {
        (&self.from, &self.balancers_of) == (&other.from, &other.balancers_of)
    }
}

/// The topology in a file of the working tree, as it is written at the revision. Its paths are the working tree's.
fn written_in(file: &Path, checkout: Option<&Checkout>, library: &Library) -> Result<Value> {
    // A new topology may well name files that are older than it is.
    let there = checkout.and_then(|checkout| checkout.revision.path_of(file).ok()).filter(|path| path.exists());
    let path = there.as_deref().unwrap_or(file);
    let topology = library.locate(&Text::read(path, 1)?, Some(path))?;
    Ok(json!(Topology { checkout: checkout.cloned(), ..topology }.with_files_of(None)?))
}
