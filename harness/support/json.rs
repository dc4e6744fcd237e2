//! Views of a JSON value in which a missing field is empty, as it is to Kubernetes.

use serde_json::Value;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn strings(list: &Value) -> impl Iterator<Item = &str> {
    items(list).filter_map(Value::as_str)
}

/// The entries of a map of labels or annotations.
pub fn pairs(map: &Value) -> impl Iterator<Item = (&str, &str)> {
    map.as_object().into_iter().flatten().filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
}

/// Whether the word is in any key or text of the tree.
pub fn mentions(tree: &Value, word: &str) -> bool {
    match tree {
        Value::String(text) => text.contains(word),
        Value::Array(items) => items.iter().any(|item| mentions(item, word)),
        Value::Object(fields) => fields.iter().any(|(key, field)| key.contains(word) || mentions(field, word)),
        _ => false,
    }
}

/// A string, number or boolean, as text.
pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

/// Whether it differs from the value that a Go program has for a field which is left out.
pub fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(is_on) => *is_on,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(list) => !list.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

/// Whether Flux, Kubernetes, SOPS, another tool or a reader is still to put a value here.
pub fn is_placeholder(text: &str) -> bool {
    ["${", "$(", "{{", "ENC["].iter().any(|mark| text.contains(mark)) || (text.starts_with('<') && text.ends_with('>'))
}

/// The same for the whole value of a field, where envsubst's `$NAME` cannot be mistaken for part of a pattern.
pub fn is_variable(value: &str) -> bool {
    is_placeholder(value) || value.starts_with('$')
}
