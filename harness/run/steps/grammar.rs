//! The lines that a step reads: its phrase, with what the rules of the vocabulary add to every phrase.

use std::cell::OnceCell;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use regex::{Captures, Regex};

use super::Role;
use super::phrase::{self, Part, negates};
use super::placeholder::Placeholder;
use crate::lab::topology::Variables;

/// What `lblab steps` says before the steps. `rules.rs` holds the table to them.
pub const RULES: [&str; 7] = [
    "Any of Given, When, Then, And and But can start any step. A line that ends with a colon takes a table or a doc \
     string.",
    "In a phrase, `(words)` are optional and `[a|b]` is a choice. Optional parts that stand side by side may come in any \
     order.",
    "An assertion waits until it is true, for 3 minutes by default. So a scenario needs no step that waits.",
    "Any assertion may end with `within {duration}`. It then fails unless lblab has seen it true by that time. The time \
     counts from the start of the step.",
    "An assertion has its negative wherever that makes sense, such as `is not` or `does not have`. What lblab could not \
     see never makes a negative true.",
    "A negative may end with `for {duration}`, and must then be true all that time. With `within`, a negative must stay \
     true until that time is over.",
    "What can be said of one of a family can be said of the others: errors and warnings, both VIPs, a request and the \
     self check.",
];

pub struct Grammar {
    /// The phrase's parts. An assertion's parts also have the optional `for` and `within`.
    pub parts: Vec<Part>,
    /// How many values the step's function takes. The values that the rules add come after them.
    own_values: usize,
    /// The place of the duration after `for`, among all the values.
    window: Option<usize>,
    within: Option<usize>,
    matcher: OnceCell<Matcher>,
}

/// `None` stands for a value whose optional part is left out.
pub type Values = Vec<Option<String>>;

#[derive(Clone)]
pub struct ParsedLine {
    /// The values that the step's function takes.
    pub values: Values,
    pub is_negative: bool,
    /// How long it must stay true.
    pub window: Option<Duration>,
    /// How soon it must be true.
    pub within: Option<Duration>,
}

struct Matcher {
    regex: Regex,
    groups: Vec<Group>,
}

/// What one capturing group of the regular expression holds.
enum Group {
    Value(&'static Placeholder),
    Choice,
    /// All that was written of some parts in any order, and the numbers of those parts' groups.
    AnyOrder(Vec<usize>),
    OptionalPart,
}

impl Grammar {
    /// A user's own phrase reads only as it is written.
    pub fn new(phrase: &'static str, role: Role) -> Result<Self> {
        let mut parts = phrase::parse(phrase)?;
        let (own_values, mut window, mut within) = (count_values(&parts), None, None);
        if role == Role::Assertion {
            let colon = take_colon(&mut parts);
            ensure!(count_values(colon.as_slice()) == 0, "an assertion's last part has both a value and the colon");
            window = parts.iter().position(is_window).map(|at| count_values(&parts[..at]));
            if window.is_none() && parts.iter().any(can_negate) {
                window = Some(count_values(&parts));
                parts.extend(phrase::parse("( for {duration})")?);
            }
            within = Some(count_values(&parts));
            parts.extend(phrase::parse("( within {duration})")?);
            parts.extend(colon);
        }
        if role != Role::Own {
            parts = in_any_order(&parts);
        }
        Ok(Self { parts, own_values, window, within, matcher: OnceCell::new() })
    }

    pub fn matches(&self, line: &str) -> bool {
        self.matcher().regex.is_match(line)
    }

    /// An error says what is wrong with a value.
    pub fn parse(&self, line: &str) -> Result<ParsedLine> {
        let matcher = self.matcher();
        let captures = matcher.regex.captures(line).context("the step does not read this line")?;
        let mut is_negative = self.parts.iter().any(|part| matches!(part, Part::Words(words) if negates(words)));
        let mut values = Values::new();
        for (group, matched) in matcher.groups.iter().zip(captures.iter().skip(1)) {
            let written = matched.map(|matched| matched.as_str());
            match group {
                Group::Value(placeholder) => values.push(written.map(|text| checked(placeholder, text)).transpose()?),
                Group::Choice => {
                    is_negative |= written.is_some_and(negates);
                    values.push(written.map(str::to_owned));
                }
                Group::AnyOrder(parts) => ensure_none_is_repeated(&captures, written.unwrap_or_default(), parts)?,
                Group::OptionalPart => {}
            }
        }
        let duration = |at: Option<usize>| at.and_then(|at| values[at].as_deref()).map(humantime::parse_duration);
        let (window, within) = (duration(self.window).transpose()?, duration(self.within).transpose()?);
        values.truncate(self.own_values);
        Ok(ParsedLine { values, is_negative, window, within })
    }

    /// The place of the duration after `for`, if the step's function takes it and so watches that window itself.
    pub fn own_window(&self) -> Option<usize> {
        self.window.filter(|at| *at < self.own_values)
    }

    fn matcher(&self) -> &Matcher {
        self.matcher.get_or_init(|| {
            let mut groups = Vec::new();
            let source = format!("^{}$", regex_of(&self.parts, &mut groups));
            Matcher { regex: Regex::new(&source).expect("the phrase's words are escaped"), groups }
        })
    }
}

/// Whether this part makes, or lets a line choose, a negative.
pub fn can_negate(part: &Part) -> bool {
    match part {
        Part::Words(words) => negates(words),
        Part::Choice(choices) => choices.iter().any(|words| negates(words)),
        _ => false,
    }
}

fn is_window(part: &Part) -> bool {
    matches!(part, Part::Optional(parts)
        if matches!(parts[..], [Part::Words(" for "), Part::Value(value)] if value.name == "duration"))
}

fn count_values(parts: &[Part]) -> usize {
    let of_part = |part: &Part| match part {
        Part::Words(_) => 0,
        Part::Value(_) | Part::Choice(_) => 1,
        Part::Optional(parts) => count_values(parts),
        Part::AnyOrder(each) => each.iter().map(|parts| count_values(parts)).sum(),
    };
    parts.iter().map(of_part).sum()
}

fn ends_with_colon(part: &Part) -> bool {
    match part {
        Part::Words(words) => words.ends_with(':'),
        Part::Optional(parts) => parts.last().is_some_and(ends_with_colon),
        _ => false,
    }
}

/// Removes the ending that announces a table or a doc string, which must stay last.
fn take_colon(parts: &mut Vec<Part>) -> Option<Part> {
    match parts.pop_if(|last| ends_with_colon(last))? {
        Part::Words(words) => {
            parts.push(Part::Words(words.trim_end_matches(':')));
            Some(Part::Words(":"))
        }
        optional => Some(optional),
    }
}

fn in_any_order(parts: &[Part]) -> Vec<Part> {
    let movable = |part: &Part| match part {
        Part::Optional(inner) if !ends_with_colon(part) => {
            matches!(inner.first(), Some(Part::Words(words)) if words.starts_with(' ')).then(|| inner.clone())
        }
        _ => None,
    };
    let runs = parts.chunk_by(|one, next| movable(one).is_some() && movable(next).is_some());
    runs.map(|run| match run {
        [alone] => alone.clone(),
        _ => Part::AnyOrder(run.iter().filter_map(movable).collect()),
    })
    .collect()
}

fn regex_of(parts: &[Part], groups: &mut Vec<Group>) -> String {
    let mut of_part = |part: &Part| match part {
        Part::Words(words) => regex::escape(words),
        Part::Value(placeholder) => {
            groups.push(Group::Value(placeholder));
            format!("({})", placeholder.regex())
        }
        Part::Choice(choices) => {
            groups.push(Group::Choice);
            format!("({})", choices.iter().map(|words| regex::escape(words)).collect::<Vec<_>>().join("|"))
        }
        Part::Optional(parts) => format!("(?:{})?", regex_of(parts, groups)),
        Part::AnyOrder(each) => {
            let (at, mut numbers, mut alternatives) = (groups.len(), Vec::new(), Vec::new());
            groups.push(Group::OptionalPart);
            for parts in each {
                groups.push(Group::OptionalPart);
                numbers.push(groups.len());
                alternatives.push(format!("({})", regex_of(parts, groups)));
            }
            groups[at] = Group::AnyOrder(numbers);
            format!("((?:{})*)", alternatives.join("|"))
        }
    };
    parts.iter().map(&mut of_part).collect()
}

/// A group keeps only its last match, so the first of two would be lost in silence.
fn ensure_none_is_repeated(captures: &Captures, written: &str, parts: &[usize]) -> Result<()> {
    let kept: usize = parts.iter().filter_map(|number| captures.get(*number)).map(|part| part.len()).sum();
    ensure!(kept == written.len(), "`{}` says the same thing twice; keep one of them", written.trim());
    Ok(())
}

fn checked(placeholder: &Placeholder, written: &str) -> Result<String> {
    let value = placeholder.value(written);
    let sample = Variables::sample().expand(&value).map_err(anyhow::Error::msg)?;
    (placeholder.check)(&sample).with_context(|| format!("{written} is no good {{{}}}", placeholder.name))?;
    Ok(value)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn values(phrase: &'static str, role: Role, line: &str) -> Vec<String> {
        let parsed = Grammar::new(phrase, role).unwrap().parse(line).unwrap();
        parsed.values.into_iter().map(Option::unwrap_or_default).collect()
    }

    #[test]
    fn optional_parts_and_choices_keep_their_places() {
        let phrase = "a( big {int}) [cat|dog] says {string}.";
        assert_eq!(values(phrase, Role::Own, "a dog says 'hi'."), ["", "dog", "hi"]);
    }

    #[test]
    fn a_users_phrase_reads_only_as_it_is_written() {
        assert_eq!(values("add( {int})( {int})", Role::Own, "add 1 2"), ["1", "2"]);
        assert!(!Grammar::new("it is not so", Role::Own).unwrap().matches("it is not so within 1s"));
    }

    #[test]
    fn a_part_that_is_written_twice_is_refused() {
        let grammar = Grammar::new("go( over [IPv4|IPv6])( to {int})", Role::Request).unwrap();
        let error = grammar.parse("go over IPv4 to 1 over IPv6").err().unwrap();
        assert!(error.to_string().contains("twice"), "{error}");
    }

    #[test]
    fn the_times_of_an_assertion_stand_before_its_colon_and_are_not_among_its_values() {
        let grammar = Grammar::new("it [is|is not] refused with {failure}:", Role::Assertion).unwrap();
        let parsed = grammar.parse("it is not refused with a timeout within 2 minutes for 5s:").unwrap();
        assert_eq!(parsed.values, [Some("is not".to_owned()), Some("a timeout".to_owned())]);
        assert_eq!((parsed.window, parsed.within), (Some(Duration::from_secs(5)), Some(Duration::from_mins(2))));
        assert!(parsed.is_negative && grammar.own_window().is_none());
    }

    #[test]
    fn a_users_text_makes_no_negative() {
        let grammar = Grammar::new("it [has|does not have] {string}( for {duration})", Role::Assertion).unwrap();
        assert!(!grammar.parse("it has 'is not so'").unwrap().is_negative);
        assert_eq!(grammar.own_window(), Some(2));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_can_be_a_string(text in "\\PC{0,20}") {
            prop_assume!(!text.contains("${"));
            let written = format!("say \"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
            prop_assert_eq!(values("say {string}", Role::Change, &written), [text]);
        }

        #[test]
        fn optional_parts_mean_the_same_in_any_order(
            order in proptest::sample::subsequence(vec![0, 1, 2], 0..=3).prop_shuffle(),
        ) {
            let (parts, each) = ([" over IPv6", " with ' over IPv4'", " twice"], ["IPv6", " over IPv4", "twice"]);
            let line = format!("go{} with the headers:", order.iter().map(|at| parts[*at]).collect::<String>());
            let phrase = "go( over [IPv4|IPv6])( with {string})( [twice])( with the headers:)";
            let expected: Vec<&str> = (0..3).map(|at| if order.contains(&at) { each[at] } else { "" }).collect();
            prop_assert_eq!(values(phrase, Role::Request, &line), expected);
        }
    }
}
