//! Passwords and tokens in URLs.

use std::sync::LazyLock;

use regex::Regex;

use super::{REDACTED, Secrets};

/// A URL, or a text with URLs in it, as a report may show it.
pub fn without_password(url: &str) -> String {
    QUERY_SECRET.replace_all(&USER_INFO.replace_all(url, "://$next"), format!("${{1}}{REDACTED}")).into_owned()
}

/// Go quotes the part of a URL that it cannot parse, which may be a piece of the password.
pub fn add_password_of(url: &str, secrets: &mut Secrets) {
    let Some(found) = USER_INFO.captures(url) else { return };
    let password = found["user"].split_once(':').map_or(&found["user"], |(_, password)| password);
    password.split(['/', '?', '#', '@']).chain([password]).for_each(|piece| secrets.add(piece));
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
