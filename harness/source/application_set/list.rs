//! The list generator.

use serde_json::{Map, Value};

use super::parameters::{Parameters, one_document};
use super::spec::{List, refusal};
use super::template::Syntax;
use crate::source::RenderError;
use crate::support::Text;

pub fn generate(list: &List, syntax: Syntax) -> Result<Vec<Parameters>, RenderError> {
    let mut sets = Vec::new();
    for element in &list.elements {
        let written = fields(element)?;
        if syntax == Syntax::Plain {
            ensure_only_texts(written)?;
        }
        let mut parameters = Parameters::default();
        parameters.add(element.clone(), syntax);
        sets.push(parameters);
    }
    match one_document(&Text::new("its elementsYaml", &list.elements_yaml))? {
        Value::Null => {}
        // Argo CD does not flatten these, even for the older templates.
        Value::Array(elements) => {
            for element in &elements {
                sets.push(Parameters::new(fields(element)?.clone()));
            }
        }
        _ => return Err(refusal("its elementsYaml is not a list")),
    }
    Ok(sets)
}

fn fields(element: &Value) -> Result<&Map<String, Value>, RenderError> {
    element.as_object().ok_or_else(|| refusal("an element of its list generator is not a map"))
}

fn ensure_only_texts(element: &Map<String, Value>) -> Result<(), RenderError> {
    let fits = |name: &str, value: &Value| match name {
        "values" => value.as_object().is_some_and(|values| values.values().all(Value::is_string)),
        _ => value.is_string(),
    };
    match element.iter().find(|(name, value)| !fits(name, value)) {
        Some((name, _)) => Err(refusal(format!(
            "Argo CD refuses `{name}` in its list: without goTemplate, an element has only strings, \
            and `values` is a map of strings"
        ))),
        None => Ok(()),
    }
}
