//! The notation of a step's phrase: words, `{placeholders}`, `(optional parts)` and `[one|of|these]`.

use anyhow::{Context, Result, bail, ensure};

use super::placeholder::Placeholder;

#[derive(Clone)]
pub enum Part {
    Words(&'static str),
    Value(&'static Placeholder),
    Choice(Vec<&'static str>),
    Optional(Vec<Part>),
    /// Optional parts that a line may write in any order, each at most once. Only a grammar makes these.
    AnyOrder(Vec<Vec<Part>>),
}

pub fn parse(phrase: &'static str) -> Result<Vec<Part>> {
    let (mut outer, mut parts, mut rest) = (Vec::new(), Vec::new(), phrase);
    while !rest.is_empty() {
        let (mark, after) = rest.split_at(rest.ceil_char_boundary(1));
        rest = match mark {
            "(" => {
                outer.push(std::mem::take(&mut parts));
                after
            }
            ")" => {
                let Some(before) = outer.pop() else { bail!("a ) closes nothing") };
                let optional = Part::Optional(std::mem::replace(&mut parts, before));
                parts.push(optional);
                after
            }
            "[" => {
                let (choices, after) = after.split_once(']').context("a [ is not closed")?;
                parts.push(Part::Choice(choices.split('|').collect()));
                after
            }
            "{" => {
                let (name, after) = after.split_once('}').context("a { is not closed")?;
                parts.push(Part::Value(Placeholder::named(name)?));
                after
            }
            _ => {
                let (words, after) = rest.split_at(rest.find(['{', '(', ')', '[']).unwrap_or(rest.len()));
                parts.push(Part::Words(words));
                after
            }
        };
    }
    ensure!(outer.is_empty(), "a ( is not closed");
    Ok(parts)
}

/// The longest run of words that every use of the phrase has. It spares compiling most phrases.
pub fn fixed_words(phrase: &str) -> &str {
    let (mut depth, mut start, mut longest) = (0, 0, "");
    for (at, mark) in phrase.match_indices(['{', '}', '(', ')', '[', ']']).chain([(phrase.len(), "{")]) {
        if depth == 0 && at - start > longest.len() {
            longest = &phrase[start..at];
        }
        depth += if "{([".contains(mark) { 1 } else { -1 };
        start = at + 1;
    }
    longest
}

/// Whether these words of a phrase make its statement a negative.
pub fn negates(words: &str) -> bool {
    words.split(' ').any(|word| matches!(word, "not" | "no" | "never" | "none" | "nothing"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fixed_words_lie_outside_all_brackets() {
        assert_eq!(fixed_words("a( very big {int}) [cat|dog] says {string}."), " says ");
    }

    #[test]
    fn a_malformed_phrase_is_refused() {
        for (phrase, cause) in [
            ("a (b", "a ( is not closed"),
            ("a b)", "a ) closes nothing"),
            ("a [b", "a [ is not closed"),
            ("a {b}", "there is no placeholder {b}"),
        ] {
            assert_eq!(parse(phrase).err().unwrap().to_string(), cause);
        }
    }
}
