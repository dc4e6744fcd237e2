//! A `{path}`: JSONPath in kubectl's dialect, which is translated to the standard's (RFC 9535).

use std::fmt;
use std::iter::Peekable;
use std::str::Chars;

use anyhow::{Result, anyhow, bail};
use jsonpath_rust::JsonPath;
use jsonpath_rust::parser::parse_json_path;
use serde_json::Value;

use super::path_schema;
use super::typed::Word;
use crate::lab::schemas::Schema;

pub(super) struct FieldPath {
    written: String,
    standard: String,
}

impl FieldPath {
    /// Strings as they are, and anything else as JSON.
    pub fn values_in(&self, object: &Value) -> Result<Vec<String>> {
        let found = object.query(&self.standard)?.into_iter().filter(|value| !value.is_null());
        Ok(found.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned)).collect())
    }

    /// An error if no object of the kind can have anything there.
    pub fn ensure_possible(&self, schema: &Schema) -> Result<()> {
        path_schema::ensure_possible(schema, &parse_json_path(&self.standard)?.segments)
    }

    /// Whether it reaches nothing but these fields, given by their keys from the top.
    pub fn is_within(&self, keys: &[&str]) -> bool {
        self.standard.starts_with(&keys.iter().fold("$".to_owned(), |path, key| format!("{path}['{key}']")))
    }
}

impl Word for FieldPath {
    fn parse(written: &str) -> Result<Self> {
        let path = Self { written: written.to_owned(), standard: translate(written)? };
        path.values_in(&Value::Null).map_err(|_| anyhow!("it is no JSONPath"))?;
        Ok(path)
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

/// kubectl lets a name after a dot hold `-` and `/`, and a dot that has a backslash before it.
fn translate(written: &str) -> Result<String> {
    let path = written.trim().trim_matches(['{', '}']).trim_start_matches('$');
    let path = if path.starts_with(['.', '[']) { path.to_owned() } else { format!(".{path}") };
    let (mut standard, mut rest) = ("$".to_owned(), path.chars().peekable());
    let mut depth = 0;
    while let Some(character) = rest.next() {
        depth += i32::from(character == '[') - i32::from(character == ']');
        match character {
            ' ' if depth == 0 => bail!("it must be one path, and not a template such as `range`"),
            '.' => {
                if rest.next_if_eq(&'.').is_some() {
                    standard += "..";
                }
                match name(&mut rest).as_str() {
                    "" => {}
                    "*" => standard += "[*]",
                    name => standard += &format!("['{name}']"),
                }
            }
            '\'' | '"' => standard += &quoted(character, &mut rest),
            '0'..='9' => {
                standard.push(character);
                standard.extend(std::iter::from_fn(|| rest.next_if(|next| next.is_ascii_digit() || *next == '.')));
            }
            other => standard.push(other),
        }
    }
    Ok(standard)
}

fn name(rest: &mut Peekable<Chars<'_>>) -> String {
    let mut name = String::new();
    while let Some(character) = rest.next_if(|next| !".[](){}=!<>&|, '\"".contains(*next)) {
        name.push(if character == '\\' { rest.next().unwrap_or(character) } else { character });
    }
    name
}

fn quoted(quote: char, rest: &mut Peekable<Chars<'_>>) -> String {
    let mut text = quote.to_string();
    while let Some(character) = rest.next() {
        match character {
            '\\' if rest.peek() == Some(&'.') => {}
            '\\' => text.extend([character].into_iter().chain(rest.next())),
            _ if character == quote => return text + &quote.to_string(),
            _ => text.push(character),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_finds_what_kubectl_finds() {
        let object = json!({
            "metadata": {"annotations": {"a.b/c-d": "x"}},
            "spec": {"ports": [{"app-name": "http", "port": 80}, {"app-name": "https", "port": 443}]},
        });
        for (path, found) in [
            (r".metadata.annotations.a\.b/c-d", &["x"][..]),
            (r"{.metadata.annotations['a\.b/c-d']}", &["x"]),
            ("$.metadata.annotations['a.b/c-d']", &["x"]),
            (".metadata.annotations.a.b/c-d", &[]),
            ("spec.ports[-1].port", &["443"]),
            (".spec.ports[*].port", &["80", "443"]),
            (".spec.ports[0:1].port", &["80"]),
            ("..port", &["80", "443"]),
            (r#".spec.ports[?(@.app-name=="https")].port"#, &["443"]),
            (".spec.ports[?(@.port<80.5)].app-name", &["http"]),
        ] {
            assert_eq!(FieldPath::parse(path).unwrap().values_in(&object).unwrap(), found, "{path}");
        }
        for path in [".spec.ports[", "{.spec}{.metadata}", "{range .items[*]}"] {
            assert!(FieldPath::parse(path).is_err(), "{path}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_label_key_can_be_named(key in "[a-z0-9][a-z0-9./_-]{0,20}") {
            let path = FieldPath::parse(&format!(".labels.{}", key.replace('.', "\\."))).unwrap();
            prop_assert_eq!(path.values_in(&json!({"labels": {key: "x"}})).unwrap(), ["x"]);
        }
    }
}
