//! One blind edit of an object. It knows JSON, and nothing of what a field means.

use std::fmt;
use std::sync::LazyLock;

use fastrand::Rng;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub action: Action,
    /// A JSON pointer into the sound object.
    pub path: String,
    /// The value, or the key if that is what is misspelt.
    pub from: Value,
    /// Null if it is dropped.
    pub to: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// A key, or an item of a list, such as a flag.
    Drop,
    MisspellValue,
    MisspellKey,
    ChangeNumber,
    FlipSwitch,
}

impl Edit {
    /// One edit of this kind for each place below `root` where it fits.
    pub fn all(action: Action, object: &Value, root: &str, rng: &mut Rng) -> Vec<Self> {
        let mut edits = Vec::new();
        let children: Vec<(Option<&str>, String, &Value)> = match object.pointer(root) {
            Some(Value::Object(fields)) => {
                fields.iter().map(|(key, value)| (Some(key.as_str()), key.replace('/', "~1"), value)).collect()
            }
            Some(Value::Array(items)) => {
                items.iter().enumerate().map(|(at, item)| (None, at.to_string(), item)).collect()
            }
            _ => Vec::new(),
        };
        for (key, token, value) in children {
            let path = format!("{root}/{token}");
            let to = match action {
                Action::Drop => Some(Value::Null),
                Action::MisspellValue => value.as_str().and_then(|text| misspelt(text, rng)).map(Value::from),
                Action::MisspellKey => key.and_then(|key| misspelt(key, rng)).map(Value::from),
                Action::ChangeNumber => with_another_number(value, rng),
                Action::FlipSwitch => flipped(value),
            };
            let from = if action == Action::MisspellKey { key.into() } else { value.clone() };
            edits.extend(to.map(|to| Self { action, path: path.clone(), from, to }));
            edits.extend(Self::all(action, object, &path, rng));
        }
        edits
    }

    /// # Panics
    /// If the edit was not drawn from this object.
    pub fn applied_to(&self, sound: &Value) -> Value {
        let mut object = sound.clone();
        let (parent, token) = self.path.rsplit_once('/').expect("it is below a root");
        let key = token.replace("~1", "/");
        match (self.action, object.pointer_mut(parent).expect("the object has the place")) {
            (Action::Drop, Value::Array(items)) => drop(items.remove(key.parse().expect("it is an index"))),
            (Action::Drop, Value::Object(fields)) => drop(fields.shift_remove(&key)),
            (Action::MisspellKey, Value::Object(fields)) => {
                let value = fields.shift_remove(&key).expect("the object has the key");
                fields.insert(self.to.as_str().expect("a key is text").to_owned(), value);
            }
            (_, parent) => *parent.pointer_mut(&format!("/{token}")).expect("it has the place") = self.to.clone(),
        }
        object
    }
}

impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.replace("~1", "/");
        match (self.action, &self.from) {
            (Action::Drop, Value::Array(_) | Value::Object(_)) => write!(f, "{path} is dropped"),
            (Action::Drop, from) => write!(f, "{path}: {from} is dropped"),
            (Action::MisspellKey, _) => write!(f, "{path} is spelt {}", self.to),
            (_, from) => write!(f, "{path}: {from} becomes {}", self.to),
        }
    }
}

/// Leaves a letter out, or doubles one. The name of a variable stays, so a text with no other letter gets one more.
fn misspelt(text: &str, rng: &mut Rng) -> Option<String> {
    static VARIABLE_OR_LETTER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{[^}]*\}|[A-Za-z]").unwrap());
    let letters: Vec<_> = VARIABLE_OR_LETTER.find_iter(text).filter(|found| found.len() == 1).collect();
    let Some(letter) = rng.choice(letters) else { return (!text.is_empty()).then(|| format!("{text}s")) };
    let typed = letter.as_str().repeat(if rng.bool() { 2 } else { 0 });
    Some([&text[..letter.start()], &typed, &text[letter.end()..]].concat())
}

/// A number may stand in a text, as in `--address=:8000` or `2160h`.
fn with_another_number(value: &Value, rng: &mut Rng) -> Option<Value> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:^|[=:])([0-9]+)").unwrap());
    let mut other = |number: u64| match rng.u8(..3) {
        0 if number > 0 => number - 1,
        1 if number > 0 => number * 10,
        _ => number + 1,
    };
    let Some(text) = value.as_str() else { return Some(other(value.as_u64()?).into()) };
    let digits = NUMBER.captures(text)?.get(1)?;
    Some(format!("{}{}{}", &text[..digits.start()], other(digits.as_str().parse().ok()?), &text[digits.end()..]).into())
}

/// A switch may be the end of a text, as in `--ping=true`.
fn flipped(value: &Value) -> Option<Value> {
    let Some(text) = value.as_str() else { return Some((!value.as_bool()?).into()) };
    let flip = |(from, to): (&str, &str)| Some(format!("{}{to}", text.strip_suffix(from)?).into());
    [("true", "false"), ("false", "true")].into_iter().find_map(flip)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn edited(action: Action, spec: Value) -> Vec<Value> {
        let object = json!({"spec": spec});
        let edits = Edit::all(action, &object, "/spec", &mut Rng::with_seed(1));
        edits.iter().map(|edit| edit.applied_to(&object)["spec"].clone()).collect()
    }

    #[test]
    fn each_key_and_each_item_can_be_dropped() {
        let wanted = [json!({}), json!({"a/b": [2]}), json!({"a/b": [1]})];
        assert_eq!(edited(Action::Drop, json!({"a/b": [1, 2]})), wanted);
    }

    #[test]
    fn a_switch_is_found_in_a_flag() {
        let wanted = [json!(["--ping=false", false, 1]), json!(["--ping=true", true, 1])];
        assert_eq!(edited(Action::FlipSwitch, json!(["--ping=true", false, 1])), wanted);
    }

    #[test]
    fn a_digit_in_a_word_is_no_number() {
        assert_eq!(edited(Action::ChangeNumber, json!(["nbg1", "--a=:0"])), [json!(["nbg1", "--a=:1"])]);
    }

    #[test]
    fn a_variable_is_never_misspelt() {
        for seed in 0..50 {
            let typed = misspelt("a.${lab.domain}", &mut Rng::with_seed(seed)).unwrap();
            assert!(["aa.${lab.domain}", ".${lab.domain}"].contains(&typed.as_str()), "{typed}");
        }
        assert_eq!(edited(Action::MisspellValue, json!(["${lab.domain}"])), [json!(["${lab.domain}s"])]);
    }
}
