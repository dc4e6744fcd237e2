//! Changes a kustomization before it is built, as Flux and Argo CD do with the options of a release.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::access::Access;
use super::context::RenderContext;
use super::error::RenderError;
use super::fields::is_unset;
use super::kustomization::{Kustomization, Tree};
use super::overlay;
use super::paths::identity;
use crate::objects::{Edit, Manifest, Origin};
use crate::support::json::{items, strings};

pub struct Editor<'a> {
    top: Kustomization,
    document: Value,
    edits: Vec<Edit>,
    release: &'a Arc<Manifest>,
    /// Where the release has its options.
    at: &'a [&'a str],
}

impl<'a> Editor<'a> {
    pub fn open(
        folder: &Path,
        release: &'a Arc<Manifest>,
        at: &'a [&'a str],
        access: &Access,
    ) -> Result<Self, RenderError> {
        Ok(Self::of(Kustomization::read(folder, access)?, release, at))
    }

    /// For a folder that has no kustomization.
    pub fn listing(folder: &Path, resources: &[PathBuf], release: &'a Arc<Manifest>, at: &'a [&'a str]) -> Self {
        let entry = |path: &PathBuf| format!("./{}", path.strip_prefix(folder).unwrap_or(path).display());
        let (place, resources) = (release.place_of(&["metadata", "name"]), Vec::from_iter(resources.iter().map(entry)));
        let document = Manifest::rendered(&place.file, json!({"resources": resources}));
        let document = Arc::new(document.made_from(Arc::new(Origin::at(place))));
        Self::of(Kustomization { folder: identity(folder), document }, release, at)
    }

    pub fn option(&self, name: &str) -> &'a Value {
        self.release.at(&[self.at, &[name]].concat()).unwrap_or(&Value::Null)
    }

    pub fn field(&self, field: &str) -> &Value {
        &self.document[field]
    }

    /// Gives a field the value of an option, if the release has that option.
    pub fn set(&mut self, field: &str, option: &str) {
        if !is_unset(self.option(option)) {
            self.document[field] = self.option(option).clone();
        }
    }

    /// Adds the entries of an option to the map of the same name.
    pub fn extend_map(&mut self, field: &str, entries: impl IntoIterator<Item = (String, Value)>) {
        for (key, value) in entries {
            if !self.document[field].is_object() {
                self.document[field] = json!({});
            }
            self.edits.push(Edit::new(&[field, &key], self.release, &[self.at, &[field, &key]].concat()));
            self.document[field][key] = value;
        }
    }

    /// Adds the items of an option to the list of the same name.
    pub fn extend_list(&mut self, field: &str) {
        for (at, item) in items(self.option(field)).enumerate() {
            let (own, theirs) = (self.push(field, item.clone()).to_string(), at.to_string());
            self.edits.push(Edit::new(&[field, &own], self.release, &[self.at, &[field, &theirs]].concat()));
        }
    }

    /// Adds an item to a list, in place of any item with the same `name`.
    pub fn replace_named(&mut self, field: &str, item: Value) {
        self.document
            .get_mut(field)
            .and_then(Value::as_array_mut)
            .into_iter()
            .for_each(|list| list.retain(|one| one["name"] != item["name"]));
        self.push(field, item);
    }

    pub fn add_components(&mut self) {
        let may_be_missing = self.option("ignoreMissingComponents") == true;
        for component in strings(self.option("components")) {
            let is_missing = may_be_missing && !self.top.folder.join(component).exists();
            if !is_missing && !strings(&self.document["components"]).any(|listed| listed == component) {
                self.push("components", component.into());
            }
        }
    }

    /// Answers with the item's position.
    pub fn push(&mut self, field: &str, item: Value) -> usize {
        let list: Vec<Value> = items(&self.document[field]).cloned().chain([item]).collect();
        let position = list.len() - 1;
        self.document[field] = list.into();
        position
    }

    pub fn tree(self, access: &Access) -> Result<Tree, RenderError> {
        let document = Arc::new(Arc::unwrap_or_clone(self.top.document).edited(self.document, self.edits));
        Ok(Tree::below(Kustomization { folder: self.top.folder, document }, access)?)
    }

    pub fn build(self, context: &mut RenderContext) -> Result<Vec<Manifest>, RenderError> {
        overlay::build(&self.tree(&context.access)?, context)?
    }

    fn of(top: Kustomization, release: &'a Arc<Manifest>, at: &'a [&'a str]) -> Self {
        Self { document: top.document.object.clone(), top, edits: Vec::new(), release, at }
    }
}
