//! The names that an object mentions. Each ingress refers to other objects in its own way, so any text counts.

use std::collections::HashSet;

use serde_json::Value;

use crate::objects::{Manifest, may_be_one_namespace};

pub struct Mentions {
    namespace: Option<String>,
    words: HashSet<String>,
}

impl Mentions {
    pub fn of(object: &Manifest) -> Self {
        let mut words = HashSet::new();
        add_words(&object.object["metadata"]["annotations"], &mut words);
        let fields = object.object.as_object().into_iter().flatten();
        let is_read = |key: &str| key != "metadata" && !["Secret", "CustomResourceDefinition"].contains(&object.kind());
        fields.filter(|(key, _)| is_read(key)).for_each(|(_, value)| add_words(value, &mut words));
        Self { namespace: object.namespace().map(str::to_owned), words }
    }

    /// An object of another namespace counts only if that namespace is mentioned too.
    pub fn has(&self, other: &Manifest) -> bool {
        let is_near = ["ClusterRole", "PriorityClass"].contains(&other.kind())
            || may_be_one_namespace(self.namespace.as_deref(), other.namespace())
            || other.namespace().is_some_and(|namespace| self.words.contains(namespace));
        is_near && self.words.contains(other.name())
    }
}

fn add_words(value: &Value, words: &mut HashSet<String>) {
    match value {
        Value::String(text) => {
            for word in text.split(|letter: char| !letter.is_ascii_alphanumeric() && !"-.:".contains(letter)) {
                words.extend(word.split(['.', ':']).chain([word]).map(str::to_owned));
            }
        }
        Value::Array(items) => items.iter().for_each(|item| add_words(item, words)),
        Value::Object(fields) => {
            let is_label = |key: &str| ["labels", "matchLabels", "selector"].contains(&key);
            fields.iter().filter(|(key, _)| !is_label(key)).for_each(|(_, field)| add_words(field, words));
        }
        _ => {}
    }
}
