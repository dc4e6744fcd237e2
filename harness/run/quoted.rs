//! Strings in quotes, as steps write them.

use std::sync::LazyLock;

use regex::Regex;

/// A backslash escapes only a quote or itself, so that paths and patterns need no doubling.
pub fn unquote(quoted: &str) -> String {
    let mut characters = quoted.get(1..quoted.len().saturating_sub(1)).unwrap_or_default().chars().peekable();
    std::iter::from_fn(|| {
        let character = characters.next()?;
        Some(characters.next_if(|next| character == '\\' && "\\\"'".contains(*next)).unwrap_or(character))
    })
    .collect()
}

pub fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace(char::is_control, " "))
}

pub const STRING: &str = r#"(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"#;

pub static QUOTED: LazyLock<Regex> = LazyLock::new(|| Regex::new(STRING).expect("it is a constant"));
