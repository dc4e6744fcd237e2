//! The variables of a Kustomization's `postBuild`, and where each is written.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use crate::objects::{Edit, Manifest};
use crate::source::context::RenderContext;
use crate::source::error::RenderError;
use crate::source::known::Scope;
use crate::source::substitute::{Substituted, Variable, substitute};
use crate::support::json::{is_placeholder, items, scalar, text};

#[derive(Default)]
pub struct Variables {
    /// `None` for a variable whose value is secret.
    by_name: HashMap<String, Option<Written>>,
    /// A ConfigMap or a Secret is not in the input, and may hold any variable.
    has_unread_source: bool,
}

struct Written {
    value: String,
    source: Arc<Manifest>,
    /// The map of the source that has the variable.
    map: &'static [&'static str],
}

/// The kinds of the ConfigMaps and Secrets that a Kustomization takes variables from, and that are not known yet.
pub fn missing_sources<'r>(release: &'r Manifest, scope: &Scope<'_>) -> Vec<&'r str> {
    let is_missing = |reference: &&Value| find(release, reference, scope).is_none();
    references(release).filter(is_missing).map(|reference| text(&reference["kind"])).collect()
}

impl Variables {
    /// A later source wins over an earlier one, and `substitute` wins over them all.
    pub fn of(release: &Arc<Manifest>, scope: &Scope<'_>, context: &mut RenderContext) -> Self {
        let mut variables = Self::default();
        for reference in references(release) {
            match find(release, reference, scope) {
                Some(secret) if secret.kind() == "Secret" => {
                    let maps = ["data", "stringData"].into_iter().filter_map(|map| secret.object[map].as_object());
                    variables.by_name.extend(maps.flatten().map(|(name, _)| (name.clone(), None)));
                }
                Some(config_map) => variables.add(config_map, &["data"]),
                None => {
                    variables.has_unread_source = true;
                    let (kind, name) = (text(&reference["kind"]), text(&reference["name"]));
                    let assumption = format!("the {kind} {name} changes no variable that the input sets");
                    context.assumed.extend((!variables.by_name.is_empty()).then_some(assumption));
                }
            }
        }
        variables.add(release, &["spec", "postBuild", "substitute"]);
        variables
    }

    /// Flux leaves every expression alone when it has no variable at all.
    pub fn fill_in(&self, object: Manifest) -> Result<Manifest, RenderError> {
        if self.by_name.is_empty() {
            return Ok(object);
        }
        let lookup = |name: &str| match self.by_name.get(name) {
            Some(Some(written)) => Variable::Set(&written.value),
            None if !self.has_unread_source => Variable::Unset,
            _ => Variable::Unknown,
        };
        let Substituted { object: filled, mut uses } = substitute(&object.object, &lookup).map_err(|cause| {
            RenderError::MissingInput(format!(
                "the variables of the {} {} cannot be filled in: {cause}",
                object.kind(),
                object.name()
            ))
        })?;
        if filled == object.object {
            return Ok(object);
        }
        // A person edits the variable only where it is the whole of a field. An object is still found by its own name.
        let edit = |(path, name): &(Vec<String>, String)| {
            let (path, written) = (Vec::from_iter(path.iter().map(String::as_str)), self.by_name.get(name)?.as_ref()?);
            let is_whole =
                object.at(&path)?.as_str().is_some_and(|field| field.starts_with("${") && field.ends_with('}'));
            (is_whole && path != ["metadata", "name"])
                .then(|| Edit::new(&path, &written.source, &[written.map, &[name]].concat()))
        };
        // The last edit of a field wins, and a variable that holds just a quotation mark is not the one to point to.
        uses.sort_by_key(|(_, name)| self.by_name.get(name).and_then(|written| Some(written.as_ref()?.value.len())));
        let edits = uses.iter().filter_map(edit).collect();
        Ok(object.edited(filled, edits))
    }

    fn add(&mut self, source: &Arc<Manifest>, map: &'static [&'static str]) {
        for (name, value) in source.at(map).and_then(Value::as_object).into_iter().flatten() {
            let value = Some(scalar(value).unwrap_or_default()).filter(|value| !is_placeholder(value));
            self.by_name.insert(name.clone(), value.map(|value| Written { value, source: source.clone(), map }));
        }
    }
}

fn references(release: &Manifest) -> impl Iterator<Item = &Value> {
    items(&release.object["spec"]["postBuild"]["substituteFrom"])
}

fn find<'a>(release: &Manifest, reference: &Value, scope: &Scope<'a>) -> Option<&'a Arc<Manifest>> {
    scope.find(text(&reference["kind"]), release.namespace(), text(&reference["name"]))
}
