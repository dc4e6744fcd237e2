//! The patterns of `${name#pattern}`. They are those of Go's `path.Match`, except that a slash is not special.

use std::iter::Peekable;
use std::ops::RangeInclusive;
use std::str::Chars;

/// The length in characters of each start of `text` that matches, shortest first.
///
/// Flux never tries the empty start, and a malformed pattern matches nothing.
pub fn matching_prefixes(pattern: &str, text: &str) -> Vec<usize> {
    let Some(tokens) = parse(pattern) else { return Vec::new() };
    let characters: Vec<char> = text.chars().collect();
    let mut lengths = vec![0];
    for token in tokens {
        lengths = match token {
            Token::Star => lengths.first().map_or(Vec::new(), |shortest| (*shortest..=characters.len()).collect()),
            Token::One { ranges, is_negated } => {
                let fits = |next: &char| ranges.iter().any(|range| range.contains(next)) != is_negated;
                lengths.into_iter().filter(|at| characters.get(*at).is_some_and(fits)).map(|at| at + 1).collect()
            }
        };
    }
    lengths.retain(|length| *length > 0);
    lengths
}

enum Token {
    Star,
    One { ranges: Vec<RangeInclusive<char>>, is_negated: bool },
}

fn parse(pattern: &str) -> Option<Vec<Token>> {
    let literal = |character| Token::One { ranges: vec![character..=character], is_negated: false };
    let (mut rest, mut tokens) = (pattern.chars().peekable(), Vec::new());
    while let Some(character) = rest.next() {
        tokens.push(match character {
            '*' => Token::Star,
            '?' => Token::One { ranges: Vec::new(), is_negated: true },
            '[' => class(&mut rest)?,
            '\\' => literal(rest.next()?),
            _ => literal(character),
        });
    }
    Some(tokens)
}

fn class(rest: &mut Peekable<Chars<'_>>) -> Option<Token> {
    let (is_negated, mut ranges) = (rest.next_if_eq(&'^').is_some(), Vec::new());
    while ranges.is_empty() || rest.next_if_eq(&']').is_none() {
        let low = class_member(rest)?;
        let high = if rest.next_if_eq(&'-').is_some() { class_member(rest)? } else { low };
        ranges.push(low..=high);
    }
    Some(Token::One { ranges, is_negated })
}

fn class_member(rest: &mut Peekable<Chars<'_>>) -> Option<char> {
    match rest.next()? {
        '-' | ']' => None,
        '\\' => rest.next(),
        character => Some(character),
    }
}
