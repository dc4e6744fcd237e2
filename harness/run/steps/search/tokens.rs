//! Splits a line into its words and its values, and forgives the usual mistakes with quotes.

use std::sync::LazyLock;

use regex::Regex;
use rust_stemmers::{Algorithm, Stemmer};

use crate::run::quoted::{STRING, quote, unquote};

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Word(String),
    /// Without its quotes.
    Text(String),
    /// With its slashes.
    Regex(String),
}

impl Token {
    pub fn word(&self) -> Option<&str> {
        if let Self::Word(word) = self { Some(word) } else { None }
    }

    /// The value that it would be, with or without quotes.
    pub fn bare(&self) -> &str {
        let (Self::Word(text) | Self::Text(text) | Self::Regex(text)) = self;
        text
    }

    pub fn quoted(&self) -> String {
        let text = self.bare();
        // Most texts need no escape, and a path's backslashes should stay as the user wrote them.
        let plain =
            ['"', '\''].into_iter().find(|mark| !text.contains(*mark)).map(|mark| format!("{mark}{text}{mark}"));
        plain.filter(|plain| unquote(plain) == text && !text.ends_with('\\')).unwrap_or_else(|| quote(text))
    }

    /// Also with a unit, as in `5%` and `10s`.
    pub fn is_number(&self) -> bool {
        self.word().is_some_and(|word| word.starts_with(|first: char| first.is_ascii_digit()))
    }

    pub fn is_value(&self) -> bool {
        self.word().is_none() || self.is_number() || self.is_url()
    }

    /// As it would stand in a line.
    pub fn written(&self) -> String {
        if let Self::Text(_) = self { self.quoted() } else { self.bare().to_owned() }
    }

    pub fn is_url(&self) -> bool {
        ["http://", "https://"]
            .iter()
            .any(|scheme| self.bare().strip_prefix(scheme).is_some_and(|rest| !rest.is_empty()))
    }
}

pub fn split(line: &str) -> Vec<Token> {
    static PIECE: LazyLock<Regex> = LazyLock::new(|| {
        let ending = r"[.,:;!]*(?:\s+|$)";
        Regex::new(&format!(r"({STRING}){ending}|(/(?:[^/\\]|\\.)+/){ending}|(\S+?){ending}"))
            .expect("it is a constant")
    });
    let line = line.replace(['“', '”', '„', '`'], "\"").replace(['‘', '’'], "'");
    let of_piece = |piece: regex::Captures| match (piece.get(1), piece.get(2)) {
        (Some(text), _) => vec![Token::Text(unquote(text.as_str()))],
        (_, Some(regex)) => vec![Token::Regex(regex.as_str().to_owned())],
        _ => of_word(&piece[3]),
    };
    PIECE.captures_iter(&line).flat_map(of_piece).take(MOST_TOKENS).collect()
}

/// The stems of a text's words, such as `self` and `sign` for `self-signed`. Numbers say nothing, and are left out.
pub fn stems(text: &str) -> impl Iterator<Item = String> {
    let stemmer = Stemmer::create(Algorithm::English);
    let words = text.split(|letter: char| !letter.is_alphanumeric() && !"/'".contains(letter));
    words
        .filter(|word| word.contains(char::is_alphabetic))
        .map(move |word| stemmer.stem(&word.to_lowercase()).into_owned())
}

/// A word that a line may add or leave out and still mean the same.
pub fn is_filler(word: &str) -> bool {
    is_among(word, FILLERS)
}

pub fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|one| word.eq_ignore_ascii_case(one))
}

fn of_word(word: &str) -> Vec<Token> {
    let bare = word.trim_matches(['"', '\'']);
    let as_word = |word: &str| Token::Word(word.to_owned());
    if bare != word {
        return vec![Token::Text(bare.to_owned())];
    }
    match (word.strip_suffix("n't"), NUMBERS.iter().position(|number| word.eq_ignore_ascii_case(number))) {
        (Some(verb), _) => vec![as_word(verb), as_word("not")],
        (_, Some(number)) => vec![Token::Word(number.to_string())],
        _ if word == "cannot" => vec![as_word("can"), as_word("not")],
        _ => vec![as_word(word)],
    }
}

/// No step is half as long, and the time for a hint must not grow with a line's length.
pub const MOST_TOKENS: usize = 48;
const NUMBERS: [&str; 11] = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"];
const FILLERS: &str = "a an the i we you it its my our this that there is are was were be been being am has have had \
    do does did should must shall will would can ca wo to of for in on at by with from as and or so then now still \
    just please named called into over using via against eventually successfully";

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_apostrophe_opens_no_string_and_a_lone_quote_does() {
        let [word, text] = [Token::Word, Token::Text].map(|kind| move |it: &str| kind(it.to_owned()));
        let expected = [word("Vault's"), word("is"), word("not"), text("a b"), word("node's"), text("shop")];
        assert_eq!(split("Vault's isn't “a b”, node's \"shop."), expected);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_text_is_quoted_so_that_it_reads_the_same(text in r#"[a-z "'\\/:]{0,12}"#) {
            let token = Token::Text(text);
            prop_assert_eq!(split(&token.quoted()), [token]);
        }
    }
}
