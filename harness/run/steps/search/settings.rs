//! The settings of a topology, from its JSON Schema. Testers look for some of them among the steps.

use serde_json::Value;

use super::query::Query;
use super::tokens::{is_among, stems};
use crate::lab::topology::Topology;
use crate::support::json::{items, scalar, text};

pub struct Setting {
    /// Such as `ingress.replicas`.
    pub path: String,
    pub meaning: String,
    /// Empty unless it takes one of a few words.
    pub(super) choices: Vec<String>,
    pub(super) is_number: bool,
    is_flag: bool,
    /// The value of its example.
    sample: String,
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
        let value = self.value_in(query).unwrap_or_else(|| self.sample.clone());
        format!("Given the topology has the settings:\n  | {} | {value} |", self.path)
    }

    pub(super) fn value_in(&self, query: &Query) -> Option<String> {
        let written = || query.words.iter().map(|word| word.token.bare());
        if self.is_flag {
            let is_off = query.sense.is_negated != written().any(|word| is_among(word, "false off"));
            return Some((!is_off).to_string());
        }
        let number = written().find(|word| self.is_number && word.parse::<u32>().is_ok()).map(str::to_owned);
        let choice = self.choices.iter().find(|choice| written().any(|word| word.eq_ignore_ascii_case(choice)));
        number.or(choice.cloned()).filter(|_| !query.sense.is_negated)
    }

    /// Whether a word of the query is its path, or its key of several words. A key such as `kind` is a plain word too.
    pub(super) fn is_named(&self, query: &Query) -> bool {
        let key = self.path.rsplit('.').next().filter(|key| key.contains(char::is_uppercase));
        let names = || key.into_iter().chain(self.path.contains('.').then_some(self.path.as_str()));
        query.words.iter().any(|word| names().any(|name| name.eq_ignore_ascii_case(word.token.bare())))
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
            let choices: Vec<String> =
                forms.flat_map(|form| items(&form["enum"]).chain([&form["const"]])).filter_map(scalar).collect();
            let meaning = field["description"].as_str().unwrap_or(text(&its_type["description"])).replace('\n', " ");
            let default = Some(&field["default"]).filter(|default| !default.is_null()).and_then(scalar);
            let sample = default.filter(|default| !default.is_empty()).or(choices.first().cloned());
            let sample = sample.unwrap_or_else(|| sample_for(key, its_type));
            settings.push(Setting { path, meaning, choices, is_number: is("integer"), is_flag: is("boolean"), sample });
        }
    }
}

/// For a setting that has neither a default nor choices.
fn sample_for(key: &str, its_type: &Value) -> String {
    let sample = match key {
        "controller" => "v1.20.0",
        "kubernetes" => "v1.34.3",
        "version" => "1.18.5",
        "nodeSubnet" => "10.50.0.0/24",
        "podSubnet" => "10.244.0.0/16",
        "path" => "clusters/production",
        "udpPort" => "5000",
        "appProtocol" | "solverListener" => "http",
        _ => return its_type["minimum"].as_u64().map_or("edge".to_owned(), |least| least.to_string()),
    };
    sample.to_owned()
}
