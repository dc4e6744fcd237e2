//! Secret values, so that they can be kept out of the console, the reports and the evidence.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde_json::Value;

use super::{secret_search, without_password};

#[derive(Clone, Debug, Default)]
pub struct Secrets {
    values: BTreeSet<String>,
    /// Values that are too common to hide everywhere, each with the key after which it is hidden.
    after_keys: BTreeSet<(String, String)>,
}

pub const REDACTED: &str = "[redacted]";
/// `cut` ends a text with it.
const CUT: char = '…';
/// A shorter part of a value tells little, and may be any word.
const SHORTEST_PART: usize = 4;

impl Secrets {
    /// The values of a Secret. Of any other object or document, the environment variables and what looks secret.
    pub fn add_from(&mut self, object: &Value) {
        // A challenge's token is served to anyone, and is evidence.
        let is_solver = object["metadata"]["labels"]["acme.cert-manager.io/http01-solver"] == "true";
        if object["kind"] == "Secret" {
            self.add_fields(object);
        } else if !is_solver && object["kind"] != "CustomResourceDefinition" {
            secret_search::in_tree(object, self);
        }
    }

    /// The values of a Secret, or of a merge patch for one. Certificates are public, and are evidence.
    pub fn add_fields(&mut self, secret: &Value) {
        let fields = ["data", "stringData"].into_iter().filter_map(|key| secret[key].as_object()).flatten();
        for (_, value) in
            fields.filter(|(key, value)| !["tls.crt", "ca.crt"].contains(&key.as_str()) && !value.is_null())
        {
            self.add(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
            // It may be a configuration file, of which a program shows one setting.
            secret_search::in_text(value.as_str().unwrap_or_default(), self);
        }
    }

    /// A value may show in base64 or out of it, with its quotes escaped, and a line at a time.
    pub fn add(&mut self, value: &str) {
        let decoded = BASE64_STANDARD.decode(value).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        for form in [value.to_owned(), BASE64_STANDARD.encode(value)].into_iter().chain(decoded) {
            for line in form.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("-----")) {
                self.values.extend([line.to_owned(), line.escape_debug().to_string(), line.replace('\'', "''")]);
            }
        }
    }

    /// YAML can fold a value over several lines, and escape its characters. Adds the lines that spell a known value so.
    pub fn add_spellings_in(&mut self, document: &str) {
        for line in document.lines() {
            let written = line.split_once(": ").map_or(line, |(_, value)| value).trim().trim_matches(['"', '\'']);
            let plain = written.split('\\').next().unwrap_or_default();
            let is_part = |value: &String| match plain == written {
                true => {
                    value.starts_with(&format!("{plain} "))
                        || (value.contains(&format!(" {plain}")) && !line.contains(": ") && !value.contains(": "))
                }
                false => value.starts_with(plain),
            };
            if plain.len() >= SHORTEST_PART && self.values.iter().any(is_part) {
                self.values.insert(written.to_owned());
            }
        }
    }

    pub(super) fn add_after_key(&mut self, key: &str, value: &str) {
        if !value.is_empty() {
            self.after_keys.insert((key.to_owned(), value.to_owned()));
        }
    }

    pub fn extend(&mut self, other: &Self) {
        self.values.extend(other.values.iter().cloned());
        self.after_keys.extend(other.after_keys.iter().cloned());
    }

    /// Also private keys, JSON web tokens, Vault tokens and the credentials in URLs, wherever a program may have logged them.
    pub fn redact(&self, text: &str) -> String {
        static KNOWN_FORMS: LazyLock<Regex> = LazyLock::new(|| {
            let key = r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(-----END [A-Z ]*PRIVATE KEY-----|\z)";
            Regex::new(&format!(r"{key}|eyJ[A-Za-z0-9_-]{{8,}}\.[A-Za-z0-9_.-]+|hv[sbr]\.[A-Za-z0-9_-]{{20,}}"))
                .expect("it is a constant")
        });
        let mut values: Vec<&String> = self.values.iter().collect();
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        let mut text = KNOWN_FORMS.replace_all(text, REDACTED).into_owned();
        for value in values {
            // A short value is a part of many words.
            text = hide(&text, value, |before, after| value.len() >= 6 || stands_alone(before, after));
        }
        // A message may cut a text off in the middle of a value.
        if text.contains(CUT) {
            for value in &self.values {
                for (end, _) in value.char_indices().rev().filter(|(end, _)| *end >= SHORTEST_PART) {
                    text = text.replace(&format!("{}{CUT}", &value[..end]), &format!("{REDACTED}{CUT}"));
                }
            }
        }
        for (key, value) in &self.after_keys {
            text = hide(&text, value, |before, after| ends_with_key(before, key) && stands_alone(before, after));
        }
        if text.contains("://") { without_password(&text) } else { text }
    }
}

/// `is_meant` gets the text before and after each occurrence.
fn hide(text: &str, value: &str, is_meant: impl Fn(&str, &str) -> bool) -> String {
    let (mut hidden, mut done) = (String::new(), 0);
    for (at, _) in text.match_indices(value).filter(|(at, _)| is_meant(&text[..*at], &text[at + value.len()..])) {
        hidden += &text[done..at];
        hidden += REDACTED;
        done = at + value.len();
    }
    hidden + &text[done..]
}

fn stands_alone(before: &str, after: &str) -> bool {
    !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric)
}

/// In YAML, in JSON, in JSON that a message quotes, or in a flag.
fn ends_with_key(before: &str, key: &str) -> bool {
    const FILLERS: [char; 4] = [' ', '"', '\'', '\\'];
    let up_to_colon = before.trim_end_matches(FILLERS).strip_suffix(':');
    let is_flag = key.starts_with('-') && before.strip_suffix('=').is_some_and(|rest| rest.ends_with(key));
    is_flag || up_to_colon.is_some_and(|rest| rest.trim_end_matches(FILLERS).ends_with(key))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_and_tokens_are_known_by_their_form() {
        let log = "a -----BEGIN EC PRIVATE KEY-----\\nMHc\\n-----END EC PRIVATE KEY----- b eyJhbGciOiJSUzI1.eyJ.c2ln c hvs.CAESIJ0123456789abcdefgh d";
        assert_eq!(Secrets::default().redact(log), "a [redacted] b [redacted] c [redacted] d");
    }

    #[test]
    fn a_value_is_hidden_where_it_is_cut_off_or_folded() {
        let (mut secrets, document) = (Secrets::default(), "a: >-\n  correct\n  horse\nb: \"batt\\u00e9ry\"");
        secrets
            .add_from(&json!({"kind": "Secret", "stringData": {"a": "correct horse", "b": "battéry", "c": "staple"}}));
        assert_eq!(secrets.redact("a stapl… a stapl"), "a [redacted]… a stapl");
        secrets.add_spellings_in(document);
        assert_eq!(secrets.redact(document), "a: >-\n  [redacted]\n  [redacted]\nb: \"[redacted]\"");
    }

    #[test]
    fn a_url_loses_its_credentials() {
        let step = r#"a pod requests "https://app:hunter2@shop/?token=abc" now"#;
        assert_eq!(Secrets::default().redact(step), r#"a pod requests "https://shop/?token=[redacted]" now"#);
    }

    #[test]
    fn a_short_value_spares_the_words_that_hold_it() {
        let mut secrets = Secrets::default();
        secrets.add_from(&json!({"kind": "Secret", "stringData": {"pin": "art", "tls.crt": "public"}}));
        assert_eq!(secrets.redact("start {pin: art} public"), "start {pin: [redacted]} public");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_value_shows_in_neither_encoding(value in "[A-Z0-9!$%]{6,30}", is_encoded: bool) {
            let (encoded, mut secrets) = (BASE64_STANDARD.encode(&value), Secrets::default());
            secrets.add(if is_encoded { &encoded } else { &value });
            prop_assert_eq!(secrets.redact(&format!("a {value} b {encoded}")), "a [redacted] b [redacted]");
        }
    }
}
