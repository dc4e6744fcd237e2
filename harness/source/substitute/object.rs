//! Substitutes in each key and each value of one object.

use serde_json::{Map, Value};

use super::expand::{Expander, Variable};
use super::yaml_text::{self, Role, Step};

pub struct Substituted {
    pub object: Value,
    /// The path in `object` of each field that a set variable went into, with the variable's name.
    pub uses: Vec<(Vec<String>, String)>,
}

/// Does to `object` what Flux does, with two differences.
///
/// An expression stays as it was written if its variable is unknown, or is unset and has no default. A field with
/// such an expression stays a string.
///
/// # Errors
/// If Flux would refuse the object. The sentence names the field, and quotes no value.
pub fn substitute<'a>(object: &Value, lookup: &dyn Fn(&str) -> Variable<'a>) -> Result<Substituted, String> {
    let is_disabled = ["labels", "annotations"].iter().any(|place| object["metadata"][place][SWITCH] == "disabled");
    if is_disabled || !has_dollar(object) {
        return Ok(Substituted { object: object.clone(), uses: Vec::new() });
    }
    let mut walk = Walk { expander: Expander::new(lookup), path: Vec::new(), new_path: Vec::new(), uses: Vec::new() };
    Ok(Substituted { object: walk.value(object)?, uses: walk.uses })
}

struct Walk<'o, 'l, 'a> {
    expander: Expander<'l, 'a>,
    /// The current place, with the keys as they were written. These hold no variable's value, so errors name them.
    path: Vec<Step<'o>>,
    /// The same place in the result.
    new_path: Vec<String>,
    uses: Vec<(Vec<String>, String)>,
}

impl<'o> Walk<'o, '_, '_> {
    fn value(&mut self, value: &'o Value) -> Result<Value, String> {
        match value {
            Value::String(text) if text.contains('$') => {
                let (value, used) = self.string(Role::Value, text).map_err(|cause| self.refusal(None, cause))?;
                self.note(None, used);
                Ok(value)
            }
            Value::Array(items) => {
                let indexed = items.iter().enumerate();
                indexed.map(|(index, item)| self.below(Step::Index(index), index.to_string(), item)).collect()
            }
            Value::Object(fields) => self.fields(fields).map(Value::Object),
            _ => Ok(value.clone()),
        }
    }

    fn fields(&mut self, fields: &'o Map<String, Value>) -> Result<Map<String, Value>, String> {
        let mut result = Map::new();
        for (key, value) in fields {
            let (new_key, used) = self.string(Role::Key, key).map_err(|cause| self.refusal(Some(key), cause))?;
            let new_key = new_key.as_str().unwrap_or(key).to_owned();
            let earlier_uses = self.uses.len();
            self.note(Some(&new_key), used);
            let value = self.below(Step::Key(key), new_key.clone(), value)?;
            // Flux sorts `$` before letters, and of two equal keys the last counts. So the one without a variable wins.
            if !new_key.contains('$') && new_key != *key && fields.contains_key(&new_key) {
                self.uses.truncate(earlier_uses);
            } else {
                result.insert(new_key, value);
            }
        }
        Ok(result)
    }

    fn below(&mut self, step: Step<'o>, new_step: String, value: &'o Value) -> Result<Value, String> {
        self.path.push(step);
        self.new_path.push(new_step);
        let value = self.value(value)?;
        self.path.pop();
        self.new_path.pop();
        Ok(value)
    }

    /// What `text` becomes, and the variables that went into it.
    fn string(&mut self, role: Role, text: &'o str) -> Result<(Value, Vec<&'o str>), &'static str> {
        if !text.contains('$') {
            return Ok((text.into(), Vec::new()));
        }
        let direct = self.expander.expand(text)?;
        if direct.text == text {
            return Ok((text.into(), direct.used));
        }
        let yaml = yaml_text::write(&self.path, role, text).ok_or(NO_YAML)?;
        let value = yaml_text::read(&self.path, role, &self.expander.expand(&yaml)?.text);
        if !direct.has_unknown {
            return Ok((value.ok_or(NO_YAML)?, direct.used));
        }
        // The unknown part may close a bracket or a quote, so neither the type nor a failure to parse is certain.
        let expressions = |text: &str| text.matches("${").count();
        let keeps_all = |value: &Value| value.as_str().map(expressions) == Some(expressions(&direct.text));
        Ok((value.filter(keeps_all).unwrap_or_else(|| direct.text.into()), direct.used))
    }

    fn note(&mut self, key: Option<&str>, mut variables: Vec<&str>) {
        variables.sort_unstable();
        variables.dedup();
        for variable in variables {
            let path = self.new_path.iter().cloned().chain(key.map(str::to_owned)).collect();
            self.uses.push((path, variable.to_owned()));
        }
    }

    fn refusal(&self, key: Option<&str>, cause: &str) -> String {
        let name = |step| match step {
            Step::Key(key) => key.to_owned(),
            Step::Index(index) => index.to_string(),
        };
        let path: Vec<String> = self.path.iter().copied().chain(key.map(Step::Key)).map(name).collect();
        format!("Flux cannot substitute variables in {}: {cause}", path.join("."))
    }
}

fn has_dollar(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains('$'),
        Value::Array(items) => items.iter().any(has_dollar),
        Value::Object(fields) => fields.iter().any(|(key, value)| key.contains('$') || has_dollar(value)),
        _ => false,
    }
}

const SWITCH: &str = "kustomize.toolkit.fluxcd.io/substitute";
const NO_YAML: &str = "with their values in place, the object is no longer valid YAML";
