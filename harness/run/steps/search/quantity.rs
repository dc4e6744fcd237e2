//! The numbers of a line: what the words before a number make of it, and numbers that the steps count in another way.

use super::query::is_duration;
use super::sense::Sense;
use super::tokens::{MOST_TOKENS, Token, split};

#[derive(Clone, Copy, PartialEq)]
pub enum Bound {
    AtMost,
    AtLeast,
    Within,
    For,
    After,
}

impl Bound {
    /// What a number is that follows these words. `None` stands for an exact number.
    pub fn after(tokens: &[Token]) -> Option<Self> {
        let last = &tokens[tokens.len().saturating_sub(3)..];
        let words: Vec<String> = last.iter().map(|token| token.word().unwrap_or_default().to_lowercase()).collect();
        Some(match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [.., "other" | "different", "than"] => return None,
            ["no" | "not", "less" | "fewer" | "shorter", "than"] => Self::AtLeast,
            ["no" | "not", _, "than"]
            | [.., "less" | "fewer" | "shorter" | "faster" | "lower", "than"]
            | [.., "most" | "under" | "below" | "<" | "<="]
            | [.., "up", "to"]
            | [.., "limit", "of"] => Self::AtMost,
            [.., "than" | "least" | "over" | "above" | ">" | ">="] => Self::AtLeast,
            [.., "within" | "in"] => Self::Within,
            [.., "for"] => Self::For,
            [.., "after"] => Self::After,
            _ => return None,
        })
    }

    pub fn is_upper(self) -> Option<bool> {
        matches!(self, Self::AtMost | Self::AtLeast).then_some(self == Self::AtMost)
    }

    /// Whether a number with this bound may stand where a step has the other. An upper bound may become a lower one,
    /// since a negation can make up for that. [`Sense`] sees to it that one does.
    pub fn fits(self, in_step: Option<Self>) -> bool {
        use Bound::{After, AtLeast, AtMost, For, Within};
        matches!(
            (self, in_step),
            (AtMost | Within, Some(AtMost | AtLeast | Within))
                | (AtLeast, Some(AtMost | AtLeast | For))
                | (For, None | Some(For | AtLeast))
                | (After, Some(After))
        )
    }
}

/// The line with its weeks, months and years as days, and with its lowest share of successes as a highest share of
/// failures. `None` if it has neither.
pub fn converted(tokens: &[Token]) -> Option<Vec<Token>> {
    (0..tokens.len()).find_map(|at| in_days(tokens, at).or_else(|| as_failures(tokens, at)))
}

fn in_days(tokens: &[Token], at: usize) -> Option<Vec<Token>> {
    let count: u16 = tokens[at].word()?.parse().ok()?;
    let days = match tokens.get(at + 1)?.word()?.trim_end_matches('s') {
        "week" => 7 * u32::from(count),
        "month" => 30 * u32::from(count),
        "year" => 365 * u32::from(count),
        "hour" if count.is_multiple_of(24) => u32::from(count / 24),
        _ => return None,
    };
    Some([&tokens[..at], &split(&format!("{days} days")), &tokens[at + 2..]].concat())
}

fn as_failures(tokens: &[Token], at: usize) -> Option<Vec<Token>> {
    let written = tokens[at].word()?.strip_suffix('%')?;
    let share = written.parse().ok().filter(|share: &f64| (0.0..=100.0).contains(share))?;
    let is_lowest = matches!(Bound::after(&tokens[..at]), None | Some(Bound::AtLeast));
    let decimals = written.split_once('.').map_or(0, |(_, decimals)| decimals.len().min(6));
    let is_steady = tokens.iter().any(|token| matches!(token.word(), Some("steady" | "traffic")));
    let requests = if is_steady { "steady requests" } else { "requests" };
    let failures = split(&format!("at most {:.decimals$}% of the {requests} fail", 100.0 - share));
    // The line's other values stay, each with the word before it.
    let others = (1..tokens.len()).filter(|other| *other != at && tokens[*other].is_value());
    let unit = |value: usize| tokens.get(value + 1).is_some_and(|unit| is_duration(&format!("1 {}", unit.bare())));
    let rest = others.flat_map(|value| tokens[value - 1..=value + usize::from(unit(value))].to_vec());
    (is_lowest && Sense::of(tokens).speaks_of_success())
        .then(|| failures.into_iter().chain(rest).take(MOST_TOKENS).collect())
}
