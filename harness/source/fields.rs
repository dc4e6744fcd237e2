//! The fields of a release that lblab applies or knows to be harmless. Any other may change what is deployed.

use serde_json::Value;

use super::context::RenderContext;
use crate::objects::{Clues, Gap, Manifest, Subject};

/// The keys that are understood in one map of an object.
pub struct Fields {
    /// The keys that lead to the map, between spaces. `*` stands for each item of a list.
    pub at: &'static str,
    pub applied: &'static str,
    /// They change nothing that the rules read.
    pub harmless: &'static str,
}

/// Adds a gap for each other field below `start`. `deployed` is what the release deploys without them.
pub fn note_others(
    release: &Manifest,
    start: &[&str],
    tables: &[Fields],
    deployed: &[Manifest],
    context: &mut RenderContext,
) {
    for path in others(release, start, tables) {
        let keys: Vec<&str> = path.iter().map(String::as_str).collect();
        let reason = format!("lblab does not apply {}", path.join("."));
        note_doubt(release, &keys, &reason, deployed, context);
    }
}

/// Adds a gap for a field with which the release may deploy something else than `deployed`.
pub fn note_doubt(release: &Manifest, path: &[&str], reason: &str, deployed: &[Manifest], context: &mut RenderContext) {
    let (place, mut clues) = (release.place_of(path), Clues::objects(deployed));
    // The objects were read, so they hide no other class or issuer.
    clues.names.clear();
    let gap = Gap::object(Subject::Field, release, reason).with_clues(clues);
    context.gaps.push(Gap { file: place.file, line: Some(place.line), ..gap });
}

/// The path of each field that has a value, and that no table lists.
pub fn others(object: &Manifest, start: &[&str], tables: &[Fields]) -> Vec<Vec<String>> {
    let mut others = Vec::new();
    for table in tables {
        let mut maps =
            Vec::from_iter(object.at(start).map(|map| (start.iter().map(|key| (*key).to_owned()).collect(), map)));
        for key in table.at.split_whitespace() {
            maps = maps.into_iter().flat_map(|(path, map)| below(path, map, key)).collect();
        }
        let is_listed =
            |key: &str| table.applied.split_whitespace().chain(table.harmless.split_whitespace()).any(|one| one == key);
        for (path, map) in maps {
            let unlisted =
                map.as_object().into_iter().flatten().filter(|(key, value)| !is_listed(key) && !is_unset(value));
            others.extend(unlisted.map(|(key, _)| [&path[..], std::slice::from_ref(key)].concat()));
        }
    }
    others
}

/// Go's programs take an empty value for one that is not there.
pub fn is_unset(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(is_on) => !is_on,
        Value::Number(_) => false,
        Value::String(text) => text.is_empty(),
        Value::Array(list) => list.is_empty(),
        Value::Object(fields) => fields.values().all(is_unset),
    }
}

fn below<'v>(path: Vec<String>, value: &'v Value, key: &str) -> Vec<(Vec<String>, &'v Value)> {
    let with = |key: String| [path.clone(), vec![key]].concat();
    match value {
        Value::Array(list) if key == "*" => {
            list.iter().enumerate().map(|(at, item)| (with(at.to_string()), item)).collect()
        }
        _ => Vec::from_iter(value.get(key).map(|field| (with(key.to_owned()), field))),
    }
}
