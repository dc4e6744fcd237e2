//! A topology among the paths of `lblab check`.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use crate::check::Options;
use crate::lab::topology::{Library, Topology};
use crate::objects::{Inventory, Manifest};
use crate::run::scenario::prediction;
use crate::source::{Access, add_waiver};
use crate::support::embedded::CATALOGUE;
use crate::support::{Problem, Text, yaml};

pub struct TopologyFile<'p> {
    path: &'p Path,
    text: Text,
    document: Arc<Manifest>,
}

impl<'p> TopologyFile<'p> {
    /// `None` for any other file. A topology with a mistake is known by the keys that a chart's values rarely have.
    pub fn at(path: &'p Path, access: &Access) -> Option<Self> {
        access.allow(path).ok().filter(|()| path.is_file())?;
        let text = Text::read(path, 1).ok()?;
        let [document] = <[Manifest; 1]>::try_from(Manifest::parse(&text).ok()?).ok()?;
        let has = |key: &&str| document.object.get(key).is_some();
        let is_topology = ["charts", "manifests", "provider"].iter().any(has) || yaml::parse::<Topology>(&text).is_ok();
        (is_topology && !["kind", "apiVersion"].iter().any(has)).then(|| Self {
            path,
            text,
            document: Arc::new(document),
        })
    }

    pub fn read(&self, access: &Access) -> Result<(Inventory, Options)> {
        let built_in = CATALOGUE.unpack()?;
        let topology = Library::for_feature(self.path, &built_in).locate(&self.text, Some(self.path))?;
        let inventory = prediction::inventory(&topology, &self.document, access.clone().and(&built_in));
        let bad_input = |cause: anyhow::Error| Problem::from_error(&self.text.name, cause);
        let mut inventory = inventory.map_err(bad_input)?;
        inventory.name = Some(self.text.name.clone());
        for set in &mut inventory.sets {
            set.name.get_or_insert_with(|| self.text.name.clone());
        }
        inventory.gaps.iter_mut().try_for_each(|gap| add_waiver(gap, access))?;
        Ok((inventory, topology.written_options()))
    }
}
