//! The settings of a topology, from its JSON Schema. Testers look for some of them among the steps.

use serde_json::Value;

use super::query::Query;
use super::tokens::stems;
use crate::lab::topology::Topology;
use crate::support::json::{items, scalar, text};

pub struct Setting {
    /// Such as `ingress.replicas`.
    pub path: String,
    pub meaning: String,
    /// Empty unless it takes one of a few words.
    pub(super) choices: Vec<String>,
    pub(super) is_number: bool,
    default: Value,
}

impl Setting {
    /// Those that hold one value. A list or a map has no example that fits a cell.
    pub(super) fn all() -> Vec<Self> {
        let schema = schemars::schema_for!(Topology).to_value();
        let mut settings = Vec::new();
        collect(&schema, &schema, "", &mut settings);
        settings
    }

    /// A step that sets it, to the value that the query names if it names one.
    pub fn example(&self, query: &Query) -> String {
        let written = || query.words.iter().map(|word| word.token.bare());
        let number = written().find(|word| self.is_number && word.parse::<u32>().is_ok()).map(str::to_owned);
        let choice = self.choices.iter().find(|choice| written().any(|word| word.eq_ignore_ascii_case(choice)));
        let sample = match &self.default {
            Value::Bool(default) => Some((!default).to_string()),
            Value::Null => self.choices.first().cloned(),
            default => scalar(default),
        };
        let value = number.or(choice.cloned()).or(sample).unwrap_or_else(|| "null".to_owned());
        format!("Given the topology has the settings:\n  | {} | {value} |", self.path)
    }

    /// The stems of its own key, and those of the keys above it.
    pub(super) fn stems(&self) -> (Vec<String>, Vec<String>) {
        let (parents, key) = self.path.rsplit_once('.').unwrap_or(("", &self.path));
        let [key, parents] = [key, parents].map(|name| {
            let mut spaced = String::new();
            for letter in name.chars() {
                spaced.extend((letter.is_uppercase() && spaced.ends_with(char::is_lowercase)).then_some(' '));
                spaced.push(letter);
            }
            stems(&spaced).collect()
        });
        (key, parents)
    }
}

fn collect(root: &Value, object: &Value, above: &str, settings: &mut Vec<Setting>) {
    for (key, field) in object["properties"].as_object().into_iter().flatten() {
        let reference = items(&field["anyOf"]).chain([field]).find_map(|form| form["$ref"].as_str()?.strip_prefix('#'));
        let its_type = reference.and_then(|pointer| root.pointer(pointer)).unwrap_or(field);
        let is = |name: &str| its_type["type"] == name || items(&its_type["type"]).any(|one| one == name);
        let path = format!("{above}{key}");
        if is("object") {
            collect(root, its_type, &format!("{path}."), settings);
        } else if !is("array") {
            let forms = items(&its_type["oneOf"]).chain([its_type]);
            let choices =
                forms.flat_map(|form| items(&form["enum"]).chain([&form["const"]])).filter_map(scalar).collect();
            let meaning = field["description"].as_str().unwrap_or(text(&its_type["description"])).replace('\n', " ");
            settings.push(Setting {
                path,
                meaning,
                choices,
                is_number: is("integer"),
                default: field["default"].clone(),
            });
        }
    }
}
