//! The values for a chart, with the document in which they are written.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::access::Access;
use super::archive;
use super::chart_copy::Chart;
use super::context::RenderContext;
use super::error::RenderError;
use super::files::read_shown;
use super::paths::identity;
use crate::objects::{Manifest, Origin, Place};
use crate::support::{Problem, Text};

#[derive(Clone)]
pub struct Values {
    pub values: Value,
    /// The document in which they are written.
    pub source: Arc<Manifest>,
}

/// One value, as Helm's `--set` takes it.
#[derive(Clone, Debug)]
pub struct Setting {
    pub path: String,
    pub value: String,
    /// Helm does not read the value as a number, a boolean or null.
    pub is_text: bool,
    /// Where the value is written.
    pub place: Place,
}

impl Values {
    /// One for each document of a values file.
    pub fn read(path: &Path, access: &Access) -> Result<Vec<Self>, Problem> {
        Ok(read_shown(path, access)?.into_iter().map(Self::whole).collect())
    }

    /// The same for the file of a release, which then counts as used.
    pub(super) fn of_release(path: &Path, context: &mut RenderContext) -> Result<Vec<Self>, Problem> {
        context.used.insert(identity(path));
        Self::read(path, &context.access).map(|values| Self::noted(values, context))
    }

    /// Values that an object holds as a map, or as YAML in a string.
    pub(super) fn within(
        object: &Arc<Manifest>,
        path: &[&str],
        context: &mut RenderContext,
    ) -> Result<Vec<Self>, RenderError> {
        let values = match object.at(path) {
            Some(Value::String(_)) => object.embedded(path)?.into_iter().map(Self::whole).collect(),
            values => Vec::from_iter(values.map(|values| Self { values: values.clone(), source: object.clone() })),
        };
        Ok(Self::noted(values, context))
    }

    /// A file of the chart itself. `None` if the chart has no such file.
    pub(super) fn in_chart(
        chart: &Chart,
        name: &str,
        context: &mut RenderContext,
    ) -> Result<Option<Vec<Self>>, RenderError> {
        let Chart::Pulled { archive, .. } = chart else {
            let Some(path) = chart.folder().map(|folder| folder.join(name)) else { return Ok(None) };
            context.access.allow(&path)?;
            return Ok(path.is_file().then(|| Self::of_release(&path, context)).transpose()?);
        };
        let wanted = Path::new(name.trim_start_matches("./"));
        let file = archive::files(archive)?.into_iter().find(|(path, _)| path == wanted);
        let Some((_, contents)) = file else { return Ok(None) };
        let text = Text::new(format!("({}: {name})", chart.name()), &String::from_utf8_lossy(&contents));
        Ok(Some(Manifest::parse(&text)?.into_iter().map(Self::whole).collect()))
    }

    /// All of them as one tree, as Helm joins values files. A null stays, since it takes a default away.
    pub(super) fn joined<'v>(all: impl IntoIterator<Item = &'v Self>) -> Value {
        let mut joined = Value::Object(serde_json::Map::new());
        all.into_iter().filter(|one| !one.values.is_null()).for_each(|one| join(&mut joined, &one.values));
        joined
    }

    fn noted(values: Vec<Self>, context: &mut RenderContext) -> Vec<Self> {
        context.clues.values.extend(values.iter().map(|one| one.values.clone()));
        values
    }

    fn whole(document: Manifest) -> Self {
        Self { values: document.object.clone(), source: Arc::new(document) }
    }
}

impl Setting {
    /// Helm would read a comma as the start of another setting, except within a list.
    pub(super) fn with_commas_as_text(self) -> Self {
        let is_list = self.value.starts_with('{') && self.value.ends_with('}');
        Self { value: if is_list { self.value } else { self.value.replace("\\,", ",").replace(',', "\\,") }, ..self }
    }

    /// Tells the context of it, and answers with it.
    pub(super) fn noted(self, context: &mut RenderContext) -> Self {
        context.clues.values.push(self.as_document().object);
        self
    }

    /// As a values file that sets just this value.
    pub(super) fn as_document(&self) -> Manifest {
        let value = self.value.parse().map_or_else(|_| self.value.clone().into(), Value::Bool);
        let nested = self.keys().into_iter().rev().fold(value, |inner, key| serde_json::json!({key: inner}));
        Manifest::rendered(&self.place.file, nested).made_from(Arc::new(Origin::at(self.place.clone())))
    }

    pub(super) fn keys(&self) -> Vec<String> {
        self.path.replace("\\.", "\0").split('.').map(|key| key.replace('\0', ".")).collect()
    }

    pub(super) fn flag(&self) -> String {
        format!("--set{}={}={}", if self.is_text { "-string" } else { "" }, self.path, self.value)
    }
}

fn join(earlier: &mut Value, later: &Value) {
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => {
            later.iter().for_each(|(key, value)| join(earlier.entry(key).or_insert(Value::Null), value));
        }
        (earlier, later) => earlier.clone_from(later),
    }
}
