//! Hands a topology's charts to the reader.

use std::sync::Arc;

use serde_json::Value;

use super::{Chart, Variables};
use crate::objects::Manifest;
use crate::source::{self, Remote, RenderContext, RenderError, Rendering, Values};

impl Chart {
    /// A remote chart is pulled.
    pub fn locate(&self, context: &mut RenderContext) -> Result<source::Chart, RenderError> {
        if !self.is_remote() {
            return Ok(context.use_chart(self.chart.as_ref()));
        }
        let (repository, name) = match &self.repository {
            Some(repository) => (repository.clone(), self.chart.clone()),
            None => (self.chart.clone(), String::new()),
        };
        context.pull(&Remote { repository, name, version: self.version.clone() })
    }

    /// What it would install, as far as that can be told with no cluster. It is at `path` in the topology's `document`.
    pub fn render(
        &self,
        variables: &Variables,
        (document, path): (&Arc<Manifest>, &[&str]),
        context: &mut RenderContext,
    ) -> Result<Vec<Manifest>, RenderError> {
        let mut values = Vec::new();
        for file in &self.values_files {
            values.extend(Values::read(file, &context.access)?);
        }
        values.push(Values { values: Value::Object(self.values.clone()), source: document.clone() });
        for Values { values, source } in &mut values {
            variables.expand_within(values).map_err(|cause| source.problem(&[], cause))?;
        }
        let rendering = Rendering {
            namespace: Some(self.namespace.as_deref().unwrap_or(variables.namespace()).to_owned()),
            values,
            ..Rendering::new(self.locate(context)?, self.release.clone(), document.place_of(path))
        };
        rendering.render(context)
    }
}
