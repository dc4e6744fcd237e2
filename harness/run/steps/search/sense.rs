//! Which way a line points, so that no hint says the opposite of the line that it is for.

use super::quantity::Bound;
use super::tokens::{Token, is_among, split, stems};
use crate::run::steps::phrase::negates;

#[derive(PartialEq)]
pub struct Sense {
    /// It has an odd number of words and prefixes that negate.
    pub is_negated: bool,
    /// For each of the `OPPOSITES`, whether the line has a word of the second side. `None` if it has one of neither.
    sides: [Option<bool>; OPPOSITES.len()],
    /// Whether its number is an upper or a lower bound, if it is either.
    pub is_upper_bound: Option<bool>,
    /// Whether it speaks of all or none, and not just of some.
    is_universal: Option<bool>,
    has_share: bool,
}

impl Sense {
    pub fn of_line(line: &str) -> Self {
        Self::of(&split(line))
    }

    pub fn of(tokens: &[Token]) -> Self {
        let words: Vec<String> = tokens.iter().map(|token| token.word().unwrap_or_default().to_lowercase()).collect();
        let word = |at: usize| words.get(at).map_or("", String::as_str);
        let (mut is_negated, mut said) = (false, Vec::new());
        for at in 0..words.len() {
            match (word(at.wrapping_sub(1)), word(at), word(at + 1)) {
                // These name a bound, a failure or a thing.
                (_, "no" | "not", "longer" | "less" | "fewer") if word(at + 2) == "than" => {}
                (_, "no" | "not", "more")
                | (_, "no", "dns" | "http/2" | "websocket")
                | ("hears", "nothing", _)
                | ("gives" | "give" | "set" | "look" | "looks", "up", _)
                | ("a", "few", _)
                | (_, "up", "to")
                | (_, "open", "connection") => {}
                ("time" | "times" | "timed", "out", _) | ("held", "up", _) => said.push("fail".to_owned()),
                (_, "different" | "differs" | "other", "from" | "than")
                | (_, "another" | "different", "address")
                | (_, "few", "of") => is_negated = !is_negated,
                (_, "stop" | "stops" | "stopped", next) if next.ends_with("ing") => is_negated = !is_negated,
                (_, word, _) => {
                    let rest = without_negating_prefix(word);
                    is_negated ^= rest.is_some() || negates(word) || is_among(word, NEGATIONS);
                    said.extend(stems(rest.unwrap_or(word)));
                }
            }
        }
        let says = |side: &str| stems(side).any(|stem| said.contains(&stem));
        let side = |(first, second): (&str, &str)| if says(second) { Some(true) } else { says(first).then_some(false) };
        let numbers = (0..tokens.len()).filter(|at| tokens[*at].is_number());
        Self {
            is_negated,
            sides: OPPOSITES.map(side),
            is_upper_bound: numbers.into_iter().find_map(|at| Bound::after(&tokens[..at])?.is_upper()),
            is_universal: side(("some several", "all every each none no")),
            has_share: tokens.iter().any(|token| token.is_number() && token.bare().ends_with('%')),
        }
    }

    /// Two turns cancel out, so `does not fail` agrees with `succeeds`.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let differ = |one: Option<bool>, other: Option<bool>| one.zip(other).is_some_and(|(one, other)| one != other);
        let sides = self.sides.iter().zip(other.sides).filter(|(one, other)| differ(**one, *other)).count();
        // `at most 5% fail` is nearer to `does not fail` than to `fails`.
        let denies = |one: &Self, other: &Self| {
            one.has_share && one.is_upper_bound == Some(true) && other.is_upper_bound.is_none() && !other.has_share
        };
        let turns = sides
            + usize::from(denies(self, other) || denies(other, self))
            + usize::from(self.is_negated != other.is_negated)
            + usize::from(differ(self.is_upper_bound, other.is_upper_bound));
        // A share of successes is another number than the share of failures.
        let is_other_share = self.has_share && other.has_share && sides > 0;
        turns.is_multiple_of(2) && !is_other_share && !differ(self.is_universal, other.is_universal)
    }

    pub fn speaks_of_success(&self) -> bool {
        !self.is_negated && self.sides[0] == Some(false)
    }
}

/// `healthy` for `unhealthy`. A node that is `uncordoned` has had something done to it, so that word negates nothing.
fn without_negating_prefix(word: &str) -> Option<&str> {
    let is_adjective = ["ed", "able", "ful", "y"].iter().any(|ending| word.ends_with(ending));
    match word {
        "invalid" | "inaccessible" => word.strip_prefix("in"),
        "uncordoned" | "uninstalled" | "unplugged" => None,
        _ => {
            word.strip_prefix("non").filter(|rest| rest.len() > 2).or(word.strip_prefix("un").filter(|_| is_adjective))
        }
    }
}

/// Beside the words that negate in a step's phrase.
const NEGATIONS: &str = "without nobody neither lack lacks lacking free absent missing gone disappears disappeared \
    omits excludes disable disables disabled skip skips ignore ignores insecure not_serving";

/// A line with words of both sides is on the second, as in `failed while every backend was healthy`.
const OPPOSITES: [(&str, &str); 3] = [
    (
        "succeed success successful ok work pass reachable accessible available accept allow verify valid trusted \
         healthy up ready issued renewed recover restored started healed open alive own preserved",
        "fail failure error problem timeout refuse reject deny down broken expire degraded stuck pending stopped \
         offline downtime outage gap closed ended lost",
    ),
    ("through saw see", "bypass"),
    ("exist present appear", "delete remove"),
];
