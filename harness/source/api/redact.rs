//! Takes what looks secret out of the parts of an object that are kept.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::support::json::{mentions, text};
use crate::support::{REDACTED, Secrets, secret_search};

/// A value that is found secret is hidden only within this tree, where it cannot be the name of something else.
pub fn tree(tree: &mut Value) {
    let mut secrets = Secrets::default();
    secret_search::in_tree(tree, &mut secrets);
    hide(tree, &secrets);
}

/// Also drops the parts that no rule reads, and in which people keep secrets under any name: headers, queries, and the
/// settings of a DNS provider.
pub fn spec(spec: &mut Value) {
    drop_unread(spec);
    tree(spec);
}

/// For the data of a ConfigMap.
pub fn settings(data: &mut Value) {
    data.as_object_mut().into_iter().flatten().for_each(|(key, value)| drop_code(key, value));
    tree(data);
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
    for (key, value) in all {
        drop_code(key, value);
        named(key, value);
    }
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

fn drop_unread(value: &mut Value) {
    static MATCHER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)((?:header|query)\w*\s*\()(?:\s*(?:`[^`]*`|"[^"]*")\s*,?)*"#).expect("it is a constant")
    });
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_unread),
        Value::Object(fields) => {
            fields.retain(|key, _| !["header", "queryparam"].iter().any(|word| key.to_lowercase().contains(word)));
            for (key, field) in fields {
                match (key.as_str(), field) {
                    ("dns01", Value::Object(providers)) => {
                        providers.values_mut().filter(|one| one.is_object()).for_each(|one| *one = json!({}));
                    }
                    ("match", Value::String(rule)) => {
                        *rule = MATCHER.replace_all(rule, format!("$1`{REDACTED}`")).into_owned()
                    }
                    (_, field) => drop_unread(field),
                }
            }
        }
        _ => {}
    }
}

/// Of a snippet in a proxy's own language, the rules read only whether it turns PROXY on.
fn drop_code(key: &str, value: &mut Value) {
    if ["snippet", "/conditions.", "/actions."].iter().any(|word| key.contains(word)) || key.starts_with("config-") {
        let lines = text(value).lines().flat_map(|line| line.split('#').next().unwrap_or_default().split_whitespace());
        let kept = lines.filter(|word| ["accept-proxy", "expect-proxy"].contains(word));
        *value = [REDACTED].into_iter().chain(kept).collect::<Vec<_>>().join(" ").into();
    }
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
