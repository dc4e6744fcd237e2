//! Keeps secrets out of what Helm and kustomize say about their input.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::support::json::scalar;
use crate::support::{REDACTED, Secrets};

/// A URL as a report may show it.
pub fn without_password(url: &str) -> String {
    QUERY_SECRET.replace_all(&USER_INFO.replace_all(url, "://$next"), format!("${{1}}{REDACTED}")).into_owned()
}

pub fn redact(message: &str, secrets: &Secrets) -> String {
    secrets.redact(&without_password(message))
}

/// Go quotes the part of a URL that it cannot parse, which may be a piece of the password.
pub fn add_password_of(url: &str, secrets: &mut Secrets) {
    let Some(found) = USER_INFO.captures(url) else { return };
    let password = found["user"].split_once(':').map_or(&found["user"], |(_, password)| password);
    password.split(['/', '?', '#', '@']).chain([password]).for_each(|piece| secrets.add(piece));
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

/// A password may hold a slash or an at sign. The at sign before an image's digest ends none.
static USER_INFO: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"://(?<user>[^\s"/:]*(?::[^\s"]*)?)@(?<next>[^\s"@/:]*(?:[/\s"]|:\d+(?:[/\s"]|$)|$))"#));
static QUERY_SECRET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)([?&][\w-]*(?:token|password|key|sig|signature)=)[^&\s"']+"#));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is a constant")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_url_without_a_password_stays_whole() {
        for url in ["oci://host:5000/chart@sha256:0a1b", "https://example.test/a@v1", "git@example.test:a/b"] {
            assert_eq!(without_password(url), url);
        }
        assert_eq!(
            without_password("https://example.test/a?ref=b&token=c"),
            "https://example.test/a?ref=b&token=[redacted]"
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_password_is_left(password in "[A-Z/@:#%]{1,12}", rest in "(:8443)?(/charts)?") {
            prop_assert_eq!(without_password(&format!("https://user:{password}@example.test{rest}")), format!("https://example.test{rest}"));
        }
    }
}
