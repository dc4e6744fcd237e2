//! Holds an object against the fields that its kind has. `ci/fields/generate` lists those from the kinds' Go types.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use super::defect::{Defect, DefectKind};
use super::validation::refusals;
use crate::support::json::is_variable;
use crate::support::{nearest, shortened};

/// The keys of a struct, each with the name of its type.
type Fields = BTreeMap<&'static str, &'static str>;

static STRUCTS: LazyLock<HashMap<&str, Fields>> =
    LazyLock::new(|| serde_json::from_str(include_str!("fields.json")).expect("it is generated as JSON"));

/// The value with only known keys and right types, and all that had to be changed or left out for that.
///
/// `path` is where the value stands in its object.
pub fn conform(value: &Value, type_name: &'static str, path: &[&str]) -> (Value, Vec<Defect>) {
    let mut walk = Walk { path: path.iter().map(|key| (*key).to_owned()).collect(), defects: Vec::new() };
    let conformed = walk.element(value, type_name, None);
    (conformed, walk.defects)
}

struct Walk {
    path: Vec<String>,
    defects: Vec<Defect>,
}

impl Walk {
    /// `None` where the field counts as absent. `parent` is the struct that holds the value.
    fn field(&mut self, value: &Value, type_name: &'static str, parent: Option<&Fields>) -> Option<Value> {
        let is_int32 = || value.as_i64().is_some_and(|number| i32::try_from(number).is_ok());
        match (value, type_name) {
            (Value::Null, _) => None,
            (_, "any") | (Value::Bool(_), "boolean") => Some(value.clone()),
            (Value::String(_), "string" | "intOrString" | "quantity") | (Value::Number(_), "quantity") => {
                Some(value.clone())
            }
            (_, "int32" | "intOrString") if is_int32() => Some(value.clone()),
            (_, "int64") if value.is_i64() => Some(value.clone()),
            (Value::Bool(_) | Value::Number(_), "string") => Some(self.unquoted(value)),
            (Value::Array(items), _) if let Some(inner) = type_name.strip_prefix("[]") => {
                let item = |(at, item)| self.below(&format!("{at}"), |walk| walk.element(item, inner, parent));
                Some(items.iter().enumerate().map(item).collect())
            }
            (Value::Object(entries), _) if let Some(inner) = type_name.strip_prefix("{}") => {
                let entry =
                    |(key, value): (&String, _)| (key.clone(), self.below(key, |walk| walk.entry(value, inner)));
                Some(Value::Object(entries.iter().map(entry).collect()))
            }
            (Value::Object(written), _) if let Some(fields) = STRUCTS.get(type_name) => {
                let earlier = self.defects.len();
                let conformed = self.fields(written, fields, parent);
                for (key, cause) in refusals(type_name, written) {
                    let depth = self.path.len() + 1;
                    let means_it = |one: &Defect| {
                        one.path.len() == depth && matches!(&one.kind, DefectKind::Misspelt { meant } if meant == key)
                    };
                    if !self.defects[earlier..].iter().any(means_it) {
                        self.below(key, |walk| walk.note(DefectKind::Refused { cause }));
                    }
                }
                Some(Value::Object(conformed))
            }
            (Value::String(text), _) if is_variable(text) => {
                self.note(DefectKind::Unfilled { variable: shortened(text) });
                None
            }
            _ => {
                let cause =
                    format!("is {}, and must be {}", describe_value(value, type_name), describe_type(type_name));
                self.note(DefectKind::Invalid { cause });
                None
            }
        }
    }

    /// An element of a list keeps its position. Go reads an absent one as its type's zero value.
    fn element(&mut self, value: &Value, type_name: &'static str, parent: Option<&Fields>) -> Value {
        self.field(value, type_name, parent).unwrap_or_else(|| match type_name {
            "string" => json!(""),
            "boolean" => json!(false),
            "int32" | "int64" | "intOrString" | "quantity" => json!(0),
            _ if type_name.starts_with("[]") => json!([]),
            _ => json!({}),
        })
    }

    /// People write JSON as the value of an annotation, and forget the quotes around it.
    fn entry(&mut self, value: &Value, type_name: &'static str) -> Value {
        match (value, type_name) {
            (Value::Array(_) | Value::Object(_), "string") => self.unquoted(value),
            _ => self.element(value, type_name, None),
        }
    }

    fn fields(&mut self, written: &Map<String, Value>, fields: &Fields, parent: Option<&Fields>) -> Map<String, Value> {
        let mut conformed = Map::new();
        for (key, value) in written {
            self.below(key, |walk| match fields.get(key.as_str()) {
                // The API server gives an empty targetPort the number of the port.
                Some(_) if key == "targetPort" && (*value == "" || *value == 0) => {}
                Some(type_name) => {
                    conformed.extend(walk.field(value, type_name, Some(fields)).map(|value| (key.clone(), value)))
                }
                // Kustomize and SOPS take their own keys out before the object is applied.
                None if key.starts_with('$') || (key == "sops" && parent.is_none()) => {}
                None => walk.note(unknown_key(key, written, fields, parent)),
            });
        }
        conformed
    }

    fn unquoted(&mut self, value: &Value) -> Value {
        self.note(DefectKind::Unquoted { value: shortened(&value.to_string()) });
        value.to_string().into()
    }

    fn below<T>(&mut self, key: &str, visit: impl FnOnce(&mut Self) -> T) -> T {
        self.path.push(key.to_owned());
        let result = visit(self);
        self.path.pop();
        result
    }

    fn note(&mut self, kind: DefectKind) {
        self.defects.push(Defect { path: self.path.clone(), kind });
    }
}

fn unknown_key(key: &str, written: &Map<String, Value>, fields: &Fields, parent: Option<&Fields>) -> DefectKind {
    let absent = || fields.keys().copied().filter(|known| !written.contains_key(*known));
    if let Some(meant) = absent().find(|known| known.eq_ignore_ascii_case(key)) {
        return DefectKind::Misspelt { meant: meant.to_owned() };
    }
    if parent.is_some_and(|parent| parent.contains_key(key)) {
        return DefectKind::Misplaced { under: None };
    }
    let has_key =
        |type_name: &str| STRUCTS.get(type_name.trim_start_matches("[]")).is_some_and(|it| it.contains_key(key));
    let holder = fields.iter().find(|(_, type_name)| has_key(type_name)).map(|(holder, _)| *holder);
    match (nearest(&shortened(key), absent()), holder) {
        (Some(meant), _) => DefectKind::Misspelt { meant: meant.to_owned() },
        (None, Some(holder)) => DefectKind::Misplaced { under: Some(holder.to_owned()) },
        (None, None) => DefectKind::UnknownKey,
    }
}

fn describe_value(value: &Value, wanted: &str) -> String {
    match value {
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "a map".to_owned(),
        // Text in the place of a map is often a `NAME=value` of the environment, which may be a password.
        Value::String(_) if STRUCTS.contains_key(wanted) || wanted.starts_with(['[', '{']) => "text".to_owned(),
        Value::String(text) => format!("the text \"{}\"", shortened(text)),
        other => other.to_string(),
    }
}

fn describe_type(type_name: &str) -> &'static str {
    match type_name {
        "string" => "text",
        "boolean" => "true or false, without quotes",
        "int32" | "int64" => "a whole number in range, without quotes",
        "intOrString" => "a whole number or text",
        "quantity" => "a number or text",
        _ if type_name.starts_with("[]") => "a list",
        _ => "a map",
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn defects(value: Value) -> Vec<(String, DefectKind)> {
        conform(&value, "core.Service", &[]).1.into_iter().map(|one| (one.field(), one.kind)).collect()
    }

    #[test]
    fn every_type_that_a_field_names_is_known() {
        let scalars = ["string", "boolean", "int32", "int64", "intOrString", "quantity", "any"];
        for type_name in STRUCTS.values().flat_map(Fields::values) {
            let inner = type_name.trim_start_matches(['[', ']', '{', '}']);
            assert!(scalars.contains(&inner) || STRUCTS.contains_key(inner), "{type_name}");
        }
    }

    #[test]
    fn every_required_key_is_a_field() {
        for (type_name, keys) in crate::objects::validation::required::REQUIRED {
            assert!(keys.split(' ').all(|key| STRUCTS[type_name].contains_key(key)), "{type_name}");
        }
    }

    #[test]
    fn a_wrong_key_is_told_what_was_meant_or_where_it_belongs() {
        let misspelt = |meant: &str| DefectKind::Misspelt { meant: meant.to_owned() };
        let found = defects(json!({
            "annotations": {}, "sops": {},
            "spec": {"externalTrafficPolcy": "", "ports": [{"port": 1, "targetport": 1, "selector": {}}], "zzz": 1, "$patch": ""},
        }));
        let wanted = [
            ("annotations", DefectKind::Misplaced { under: Some("metadata".to_owned()) }),
            ("spec.externalTrafficPolcy", misspelt("externalTrafficPolicy")),
            ("spec.ports[0].targetport", misspelt("targetPort")),
            ("spec.ports[0].selector", DefectKind::Misplaced { under: None }),
            ("spec.zzz", DefectKind::UnknownKey),
        ];
        assert_eq!(found, wanted.map(|(field, kind)| (field.to_owned(), kind)));
    }

    #[test]
    fn null_is_absent_and_an_unquoted_value_becomes_its_text() {
        let written =
            json!({"metadata": {"annotations": {"a": true, "b": null}, "labels": null}, "spec": {"ports": [null]}});
        let (conformed, defects) = conform(&written, "core.Service", &[]);
        assert_eq!(conformed, json!({"metadata": {"annotations": {"a": "true", "b": ""}}, "spec": {"ports": [{}]}}));
        assert_eq!(defects.iter().map(Defect::field).collect::<Vec<_>>(), ["metadata.annotations.a"]);
    }

    fn noise() -> impl Strategy<Value = Value> {
        let keys =
            prop::sample::select(vec!["spec", "ports", "port", "targetPort", "selector", "metadata", "type", "x"]);
        let leaves =
            vec![json!(null), json!(true), json!(80), json!(1.5), json!(1_u64 << 40), json!("a"), json!("${A}")];
        prop::sample::select(leaves).prop_recursive(4, 24, 4, move |inner| {
            let entries = prop::collection::btree_map(keys.clone(), inner.clone(), 0..4);
            prop_oneof![prop::collection::vec(inner, 0..3).prop_map(Value::from), entries.prop_map(|map| json!(map))]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_conformed_decodes_and_has_only_its_refused_values_left(spec in noise()) {
            let (conformed, _) = conform(&spec, "core.ServiceSpec", &[]);
            let (again, defects) = conform(&conformed, "core.ServiceSpec", &[]);
            prop_assert_eq!(&again, &conformed);
            let is_refusal = |defect: &Defect| matches!(defect.kind, DefectKind::Refused { .. });
            prop_assert!(defects.iter().all(is_refusal));
            prop_assert!(serde_json::from_value::<k8s_openapi::api::core::v1::ServiceSpec>(conformed).is_ok());
        }
    }
}
