//! The parameters that a generator gives for one Application.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::spec::refusal;
use super::template::Syntax;
use crate::objects::Manifest;
use crate::source::RenderError;
use crate::support::{Text, documents};

#[derive(Clone, Debug, Default)]
pub struct Parameters {
    /// A tree for Go templates. The older templates have only texts, under names such as `path.basename`.
    pub fields: Map<String, Value>,
    /// The documents of Git files from which they were read.
    pub documents: Vec<Arc<Manifest>>,
}

impl Parameters {
    pub fn new(fields: Map<String, Value>) -> Self {
        Self { fields, documents: Vec::new() }
    }

    /// Adds the fields of a tree, in the form that the syntax uses. Each replaces a field of the same name.
    pub fn add(&mut self, tree: Value, syntax: Syntax) {
        let Value::Object(fields) = tree else { return };
        match syntax {
            Syntax::Go(_) => self.fields.extend(fields),
            Syntax::Plain => self.fields.extend(flatten(&fields).into_iter().map(|(name, text)| (name, text.into()))),
        }
    }

    /// Merges maps at every depth. Everywhere else `winner` replaces what is here.
    pub fn override_with(&mut self, winner: &Self) {
        override_fields(&mut self.fields, &winner.fields);
        self.documents.splice(0..0, winner.documents.iter().cloned());
    }
}

/// Every scalar as text, under a name such as `ports.0.name`.
pub fn flatten(fields: &Map<String, Value>) -> BTreeMap<String, String> {
    let mut flat = BTreeMap::new();
    fields.iter().for_each(|(name, value)| flatten_into(name.clone(), value, &mut flat));
    flat
}

/// Argo CD's `normalize`, which makes a DNS name of a text.
pub fn normalize(name: &str) -> String {
    let lowered = name.chars().filter_map(|letter| letter.to_lowercase().next());
    let kept = lowered.map(|letter| if letter.is_ascii_alphanumeric() || letter == '.' { letter } else { '-' });
    kept.take(253).collect::<String>().trim_matches(['-', '.']).to_owned()
}

/// The YAML or JSON of a text, or null if it is empty.
pub fn one_document(text: &Text) -> Result<Value, RenderError> {
    let read = documents::read(text, 0).map_err(|problem| refusal(problem.to_string()))?;
    let mut values = read.into_iter().map(|node| node.value);
    let first = values.next().unwrap_or_default();
    if values.any(|later| !later.is_null()) {
        return Err(refusal(format!("{} has several documents, and Argo CD reads only the first", text.name)));
    }
    Ok(first)
}

fn override_fields(fields: &mut Map<String, Value>, winner: &Map<String, Value>) {
    for (name, value) in winner {
        match (fields.entry(name).or_insert(Value::Null), value) {
            (Value::Object(own), Value::Object(winner)) => override_fields(own, winner),
            (own, _) => *own = value.clone(),
        }
    }
}

fn flatten_into(name: String, value: &Value, flat: &mut BTreeMap<String, String>) {
    let text = match value {
        Value::Object(fields) => {
            return fields.iter().for_each(|(key, field)| flatten_into(format!("{name}.{key}"), field, flat));
        }
        Value::Array(items) => {
            return items.iter().enumerate().for_each(|(at, item)| flatten_into(format!("{name}.{at}"), item, flat));
        }
        Value::Null => "<nil>".to_owned(),
        Value::Bool(flag) => flag.to_string(),
        Value::Number(number) => as_go_prints(number.as_f64().unwrap_or_default()),
        Value::String(text) => text.clone(),
    };
    flat.insert(name, text);
}

/// Argo CD reads every number as a float, so a million becomes `1e+06`.
fn as_go_prints(number: f64) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        _ => number.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_printed_as_go_prints_a_float() {
        let printed = [0.0, 443.0, 999_999.0, 1e6, 1_234_567.0, 0.0001, 0.00001, -1.5].map(as_go_prints);
        assert_eq!(printed, ["0", "443", "999999", "1e+06", "1.234567e+06", "0.0001", "1e-05", "-1.5"]);
    }

    #[test]
    fn a_normalized_name_keeps_dots_and_loses_its_ends() {
        assert_eq!(normalize("_My Äpp.v2_"), "my--pp.v2");
    }
}
