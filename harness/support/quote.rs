//! Keeps a message short where it quotes a user's text.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::without_password;

/// A value as a message may quote it: short, and without the password of a URL.
pub fn shortened(value: &str) -> String {
    cut(&without_password(value), LONGEST_VALUE)
}

/// Cuts each quoted value of a message short, then each long word, and then the message itself. URLs lose
/// their passwords.
pub fn shorten_quotes(message: &str) -> String {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(")((?:[^"\\]|\\.)*)"|(`)([^`]*)`|\S+"#).expect("it is a constant"));
    let shorten = |found: &Captures<'_>| match found.get(1).or(found.get(3)).zip(found.get(2).or(found.get(4))) {
        Some((mark, value)) => format!("{0}{1}{0}", mark.as_str(), shortened(value.as_str())),
        // It may be a path.
        None => cut(&found[0], 3 * LONGEST_VALUE),
    };
    let message = &without_password(message);
    if message.len() <= LONGEST_VALUE {
        message.to_owned()
    } else {
        cut(&QUOTED.replace_all(message, shorten), LONGEST_MESSAGE)
    }
}

/// The first few names, and how many more there are.
pub fn some_of(names: &[String]) -> String {
    let (shown, rest) = names.split_at(names.len().min(4));
    if rest.is_empty() { shown.join(", ") } else { format!("{} and {} more", shown.join(", "), rest.len()) }
}

pub fn cut(text: &str, characters: usize) -> String {
    text.char_indices().nth(characters).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

const LONGEST_VALUE: usize = 100;
const LONGEST_MESSAGE: usize = 1000;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_value_is_cut_and_the_words_after_it_stay() {
        let long = "ü ".repeat(200);
        for mark in ['"', '`'] {
            let wanted = format!("got {mark}{}…{mark} here", "ü ".repeat(50));
            assert_eq!(shorten_quotes(&format!("got {mark}{long}{mark} here")), wanted);
        }
        assert_eq!(shorten_quotes(&long.repeat(9)).chars().count(), LONGEST_MESSAGE + 1);
    }
}
