//! Takes what looks secret out of the parts of an object that are kept.

use serde_json::{Value, json};

use crate::support::json::{mentions, text};
use crate::support::{REDACTED, Secrets, secret_search};

/// A value that is found secret is hidden only within this tree, where it cannot be the name of something else.
pub fn tree(tree: &mut Value) {
    let mut secrets = Secrets::default();
    secret_search::in_tree(tree, &mut secrets);
    hide(tree, &secrets);
}

/// For free text, of which each stands alone.
pub fn messages(value: &mut Value) {
    match value {
        Value::String(text) if text.contains(' ') => tree(value),
        Value::Array(items) => items.iter_mut().for_each(messages),
        Value::Object(fields) => fields.values_mut().for_each(messages),
        _ => {}
    }
}

/// Some tools keep a copy of the whole object in an annotation.
pub fn annotations(annotations: &mut Value) {
    let Some(all) = annotations.as_object_mut() else { return };
    all.retain(|key, _| !COPIES.iter().any(|end| key.ends_with(end)));
    all.iter_mut().for_each(|(key, value)| named(key, value));
}

/// Any variable may be a password, so only those that the rules read keep their values.
pub fn container(container: &mut Value) {
    let words = json!([container.get("command"), container.get("args")]);
    for variable in container.get_mut("env").and_then(Value::as_array_mut).into_iter().flatten() {
        let name = text(&variable["name"]).to_owned();
        let is_read = SETTINGS.iter().any(|start| name.starts_with(start)) || mentions(&words, &format!("$({name})"));
        match variable.get_mut("value") {
            Some(value) if is_read => named(&name, value),
            Some(value) => *value = REDACTED.into(),
            None => {}
        }
    }
    container.as_object_mut().into_iter().flatten().filter(|(key, _)| *key != "env").for_each(|(_, part)| tree(part));
}

fn named(name: &str, value: &mut Value) {
    let mut pair = json!({name: value.take()});
    tree(&mut pair);
    *value = pair[name].take();
}

fn hide(value: &mut Value, secrets: &Secrets) {
    match value {
        Value::String(text) => *text = secrets.redact(text),
        Value::Array(items) => items.iter_mut().for_each(|item| hide(item, secrets)),
        Value::Object(fields) => fields.values_mut().for_each(|field| hide(field, secrets)),
        _ => {}
    }
}

const COPIES: [&str; 4] = ["/last-applied-configuration", "/last-applied", "/applied", "/original"];
const SETTINGS: [&str; 4] = ["TRAEFIK_", "HCLOUD_LOAD_BALANCERS_", "HCLOUD_NETWORK", "DEFAULT_LB_TYPE"];
