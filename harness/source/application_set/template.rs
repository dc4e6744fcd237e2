//! Renders every key and string of a tree on its own, so that no parameter can change the tree's shape.

use serde_json::{Map, Value};

use super::go_rewrite::{MissingKey, lacks_a_key};
use super::go_template::Batch;
use super::parameters::Parameters;
use super::plain_template;
use super::spec::{Spec, refusal};
use crate::source::RenderError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Syntax {
    /// The older `{{path.basename}}`.
    Plain,
    Go(MissingKey),
}

pub struct Job<'a> {
    pub template: &'a Value,
    pub parameters: &'a Parameters,
}

/// Renders one text, with the parameters of the job at an index.
type RenderText<'r> = dyn FnMut(usize, &str, Syntax) -> Result<String, RenderError> + 'r;

impl Syntax {
    pub fn of(spec: &Spec) -> Result<Self, RenderError> {
        if !spec.go_template {
            return Ok(Self::Plain);
        }
        let mut missing_key = MissingKey::Invalid;
        for option in &spec.go_template_options {
            missing_key = match option.as_str() {
                "missingkey=default" | "missingkey=invalid" => MissingKey::Invalid,
                "missingkey=zero" => MissingKey::Zero,
                "missingkey=error" => MissingKey::Error,
                _ => return Err(refusal(format!("Go templates have no option \"{option}\""))),
            };
        }
        Ok(Self::Go(missing_key))
    }

    pub fn render(self, jobs: &[Job<'_>]) -> Result<Vec<Value>, RenderError> {
        self.in_one_batch(jobs, |at, render| map_texts(jobs[at].template, &mut |text| render(at, text, self)))
    }

    /// Renders the second generator of a matrix with the parameters of the first.
    pub fn render_generators(self, jobs: &[Job<'_>]) -> Result<Vec<Value>, RenderError> {
        self.in_one_batch(jobs, |at, render| {
            let Job { template, parameters } = jobs[at];
            let mut generator = template.clone();
            if parameters.fields.is_empty() {
                return Ok(generator);
            }
            let own = ["/selector", "/git/values", "/clusters/values"];
            let held = own.map(|pointer| generator.pointer_mut(pointer).map(Value::take).unwrap_or_default());
            let mut generator = map_texts(&generator, &mut |text| render(at, text, self))?;
            let [selector, git, clusters] = held;
            // Argo CD applies this selector as it is written.
            if !selector.is_null() {
                generator["selector"] = selector;
            }
            // A value that the first generator cannot fill is left for the second generator's own parameters.
            let mut render_value = |text: &str| match self {
                Self::Plain => render(at, text, self),
                Self::Go(_) if lacks_a_key(text, &parameters.fields) => Ok(text.to_owned()),
                Self::Go(_) => render(at, text, Self::Go(MissingKey::Error)),
            };
            for (kind, values) in [("git", git), ("clusters", clusters)] {
                if !values.is_null() {
                    generator[kind]["values"] = map_texts(&values, &mut render_value)?;
                }
            }
            Ok(generator)
        })
    }

    /// For Go templates it calls `build` twice for each job: first to collect the texts, then to place the results.
    fn in_one_batch(
        self,
        jobs: &[Job<'_>],
        build: impl Fn(usize, &mut RenderText<'_>) -> Result<Value, RenderError>,
    ) -> Result<Vec<Value>, RenderError> {
        let build_all = |render: &mut RenderText<'_>| -> Result<Vec<Value>, RenderError> {
            let mut size = 0;
            let mut counted = |at: usize, text: &str, syntax: Syntax| {
                let rendered = if text.contains("{{") { render(at, text, syntax)? } else { text.to_owned() };
                size += rendered.len() + size_of::<Value>();
                if size > MOST_MIB << 20 {
                    return Err(refusal(format!("it expands to more than {MOST_MIB} MiB")));
                }
                Ok(rendered)
            };
            (0..jobs.len()).map(|at| build(at, &mut counted)).collect()
        };
        if self == Self::Plain {
            return build_all(&mut |at, text, _| plain_template::render(text, &jobs[at].parameters.fields));
        }
        let mut batch = Batch::new(jobs.iter().map(|job| &job.parameters.fields).collect());
        build_all(&mut |at, text, syntax| {
            if let Self::Go(missing_key) = syntax {
                batch.add(at, text, missing_key);
            }
            Ok(text.to_owned())
        })?;
        let mut results = batch.run()?.into_iter();
        build_all(&mut |_, _, _| results.next().ok_or_else(|| refusal("Helm left out one of its templates")))
    }
}

fn map_texts(tree: &Value, render: &mut dyn FnMut(&str) -> Result<String, RenderError>) -> Result<Value, RenderError> {
    Ok(match tree {
        Value::String(text) => render(text)?.into(),
        Value::Array(items) => items.iter().map(|item| map_texts(item, render)).collect::<Result<_, _>>()?,
        Value::Object(fields) => {
            let mut rendered = Map::new();
            // Argo CD drops a null here, even one that was to remove a default from a chart's values.
            for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
                if rendered.insert(render(key)?, map_texts(value, render)?).is_some() {
                    return Err(refusal(format!("the key \"{key}\" becomes the same as another key of its map")));
                }
            }
            rendered.into()
        }
        other => other.clone(),
    })
}

const MOST_MIB: usize = 256;
