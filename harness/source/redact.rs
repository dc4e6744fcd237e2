//! Keeps secrets out of what Helm and kustomize say about their input.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::support::json::scalar;
use crate::support::{REDACTED, Secrets, without_password};

pub fn redact(message: &str, secrets: &Secrets) -> String {
    // Kustomize quotes the whole of a patch that it cannot use, and that may be a Secret's.
    static QUOTED_PATCH: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)(with config: )`.*`|(\[patch: )"(?:[^"\\]|\\.)*"|(\[patch: )\\".*"#)
            .expect("it is a constant")
    });
    secrets.redact(&without_password(&QUOTED_PATCH.replace_all(message, format!("$1$2${{3}}{REDACTED}"))))
}

/// The values of a chart that are secret, going by their keys.
pub fn add_secret_values(values: &Value, secrets: &mut Secrets) {
    match values {
        Value::Array(items) => items.iter().for_each(|item| add_secret_values(item, secrets)),
        Value::Object(fields) => {
            for (key, value) in fields {
                match scalar(value).filter(|_| is_secret_key(key) && !value.is_boolean()) {
                    Some(secret) => secrets.add(&secret),
                    None => add_secret_values(value, secrets),
                }
            }
        }
        _ => {}
    }
}

pub fn is_secret_key(key: &str) -> bool {
    ["password", "secret", "token", "key"].iter().any(|end| key.to_lowercase().ends_with(end))
}
