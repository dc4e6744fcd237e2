//! The values of Secrets, so that they can be kept out of the console, the reports and the evidence.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub struct Secrets(BTreeSet<String>);

pub const REDACTED: &str = "[redacted]";

impl Secrets {
    /// Does nothing unless the object is a Secret.
    pub fn add_from(&mut self, object: &Value) {
        if object["kind"] == "Secret" {
            self.add_fields(object);
        }
    }

    /// The values of a Secret, or of a merge patch for one. Certificates are public, and are evidence.
    pub fn add_fields(&mut self, secret: &Value) {
        let fields = ["data", "stringData"].into_iter().filter_map(|key| secret[key].as_object()).flatten();
        for (_, value) in
            fields.filter(|(key, value)| !["tls.crt", "ca.crt"].contains(&key.as_str()) && !value.is_null())
        {
            self.add(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        }
    }

    /// A value may show in base64 or out of it, with its quotes escaped, and a line at a time.
    pub fn add(&mut self, value: &str) {
        let decoded = BASE64_STANDARD.decode(value).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        for form in [value.to_owned(), BASE64_STANDARD.encode(value)].into_iter().chain(decoded) {
            for line in form.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("-----")) {
                self.0.extend([line.to_owned(), line.escape_debug().to_string(), line.replace('\'', "''")]);
            }
        }
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    /// Also private keys, JSON web tokens and Vault tokens, wherever a program may have logged them.
    pub fn redact(&self, text: &str) -> String {
        static KNOWN_FORMS: LazyLock<Regex> = LazyLock::new(|| {
            let key = r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(-----END [A-Z ]*PRIVATE KEY-----|\z)";
            Regex::new(&format!(r"{key}|eyJ[A-Za-z0-9_-]{{8,}}\.[A-Za-z0-9_.-]+|hv[sbr]\.[A-Za-z0-9_-]{{20,}}"))
                .expect("it is a constant")
        });
        let mut values: Vec<&String> = self.0.iter().collect();
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        values.into_iter().fold(KNOWN_FORMS.replace_all(text, REDACTED).into_owned(), |text, value| hide(&text, value))
    }
}

/// A short value is hidden only where it stands alone, since it is a part of many words.
fn hide(text: &str, value: &str) -> String {
    let (mut hidden, mut done) = (String::new(), 0);
    for (at, _) in text.match_indices(value) {
        let neighbours = [text[..at].chars().next_back(), text[at + value.len()..].chars().next()];
        if value.len() >= 6 || !neighbours.into_iter().flatten().any(char::is_alphanumeric) {
            hidden += &text[done..at];
            hidden += REDACTED;
            done = at + value.len();
        }
    }
    hidden + &text[done..]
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
