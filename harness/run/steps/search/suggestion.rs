//! One line of a hint: it points the same way as the user's line, and comments say where else the two differ.

use std::fmt;

use strum::VariantNames;

use super::quantity::Bound;
use super::query::{Query, is_duration};
use super::sense::Sense;
use super::tokens::{Token, is_among, is_filler, split, stems};
use crate::net::client::FailureKind;
use crate::run::quoted::QUOTED;
use crate::run::steps::phrase::Part;
use crate::run::steps::{Step, Vocabulary, kinds};

pub struct Suggestion<'a> {
    step: &'a Step,
    line: String,
    /// Its values that the user did not write.
    examples: Vec<String>,
    /// The user's values and qualifiers that it lacks.
    left_out: Vec<String>,
}

impl<'a> Suggestion<'a> {
    /// The line, or else the line with one other choice of its phrase, such as `is not` for `is`. `None` if each of
    /// these says the opposite of the query.
    pub fn agreeing(vocabulary: &Vocabulary, step: &'a Step, line: &str, query: &Query) -> Option<Self> {
        let mut lines = [line.to_owned()].into_iter().chain(with_other_choices(step, line));
        let agrees = |line: &String| query.sense.agrees_with(&Sense::of_line(line));
        let line = lines.find(|line| agrees(line) && is_line_of(vocabulary, step, line))?;
        // `does not fail with a timeout` is true of a request that fails in any other way.
        if added_failure(&line, query).is_some() && Sense::of_line(&line).is_negated {
            return None;
        }
        let written: Vec<Token> = query.words.iter().map(|word| word.token.clone()).collect();
        let (theirs, ours) = (values(&written), values(&split(&line)));
        // The `one` of `the one issued for` is no number.
        let mut examples: Vec<String> =
            beyond(&ours, &theirs).filter(|value| line.contains(value.bare())).map(Token::written).collect();
        examples.extend(added_kind(step, &line, query).into_iter().chain(added_failure(&line, query)));
        let mut left_out: Vec<String> = beyond(&theirs, &ours).map(Token::written).collect();
        left_out.extend(lacking_qualifiers(&written, &line));
        // The example's number can be the user's by chance.
        let is_exact = |at: usize| ours[at].is_number() && Bound::after(&ours[..at]).is_none();
        if left_out.is_empty() && query.sense.is_upper_bound.is_some() && (0..ours.len()).any(is_exact) {
            left_out.push("bound on the number".to_owned());
        }
        Some(Self { step, line, examples, left_out })
    }

    /// Whether it is this very line, with all of the user's values and no others.
    pub fn is_just(&self, line: &str) -> bool {
        self.line == line && self.examples.is_empty() && self.left_out.is_empty()
    }
}

/// With the keyword of the step's example, and that example's table or doc string if the line takes one.
impl fmt::Display for Suggestion<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let example = self.step.example;
        let (first, attachment) = example.split_at(example.find('\n').unwrap_or(example.len()));
        write!(out, "{} {}", first.split(' ').next().unwrap_or_default(), self.line)?;
        let mut examples = self.examples.clone();
        if self.line.ends_with(':') && !attachment.is_empty() {
            out.write_str(attachment)?;
            examples.push(if attachment.contains("\"\"\"") { "the doc string" } else { "the table" }.to_owned());
        }
        if !examples.is_empty() {
            write!(out, "{TO_ADAPT}{}", examples.join(", "))?;
        }
        if !self.left_out.is_empty() {
            write!(out, "\n  # this leaves out your: {}", self.left_out.join(", "))?;
        }
        Ok(())
    }
}

pub fn is_line_of(vocabulary: &Vocabulary, step: &Step, line: &str) -> bool {
    step.matches(line) && vocabulary.parse(line).is_ok_and(|(reader, _)| reader.phrase == step.phrase)
}

fn with_other_choices(step: &Step, line: &str) -> Vec<String> {
    // The user's texts stay as they are.
    let masked = format!(" {} ", QUOTED.replace_all(line, |text: &regex::Captures| "_".repeat(text[0].len())));
    let mut lines = Vec::new();
    for part in &step.grammar().parts {
        let Part::Choice(choices) = part else { continue };
        let places = choices.iter().filter_map(|choice| Some((masked.find(&format!(" {choice} "))?, choice.len())));
        if let Some((at, length)) = places.max_by_key(|(_, length)| *length) {
            lines.extend(choices.iter().map(|other| format!("{}{other}{}", &line[..at], &line[at + length..])));
        }
    }
    lines
}

/// Each number with its unit of time, each name of a list by itself, and the other words, which may be bare values.
fn values(tokens: &[Token]) -> Vec<Token> {
    let of_token = |(at, token): (usize, &Token)| {
        let with_unit = tokens.get(at + 1).map(|unit| format!("{} {}", token.bare(), unit.bare()));
        match (token, with_unit.filter(|both| is_duration(both))) {
            (Token::Word(_), Some(both)) => vec![Token::Word(both)],
            (Token::Text(text), _) => text.split(", ").map(|name| Token::Text(name.to_owned())).collect(),
            _ => vec![token.clone()],
        }
    };
    tokens.iter().enumerate().flat_map(of_token).collect()
}

/// The values of one line that the other lacks, or has less often.
fn beyond<'a>(values: &'a [Token], others: &'a [Token]) -> impl Iterator<Item = &'a Token> {
    let key = |value: &'a Token| {
        let text = value.bare().trim_start_matches("http://");
        text.strip_suffix('s').filter(|text| text.ends_with(" day")).unwrap_or(text)
    };
    let mut unused: Vec<&str> = others.iter().map(key).collect();
    values.iter().filter(|value| value.is_value()).filter(move |value| {
        unused.iter().position(|other| *other == key(value)).map(|at| unused.swap_remove(at)).is_none()
    })
}

/// Words that change what a line says, such as `only`, and the `by` of `scale it by 2`.
fn lacking_qualifiers(written: &[Token], line: &str) -> impl Iterator<Item = String> {
    let qualifies = |at: usize, word: &str| match word {
        "by" | "from" => written.get(at + 1).is_some_and(Token::is_number),
        "most" => !written.get(at + 1).is_some_and(Token::is_number),
        _ => is_among(word, QUALIFIERS),
    };
    let words =
        written.iter().enumerate().filter_map(move |(at, token)| token.word().filter(|word| qualifies(at, word)));
    words.filter(|word| !line.split(' ').any(|ours| ours == *word)).map(str::to_owned)
}

/// The kind of the step's object, if the user did not name it.
fn added_kind(step: &Step, line: &str, query: &Query) -> Option<String> {
    let kind = line.split(' ').find(|word| kinds::in_any_case(word) == Some(word))?;
    let is_written = stems(kind).all(|stem| query.sureness(&stem) > 0.0);
    (step.phrase.contains("{object}") && !is_written).then(|| kind.to_owned())
}

/// The way in which a request fails, if the user did not name it.
fn added_failure(line: &str, query: &Query) -> Option<String> {
    let failure = FailureKind::VARIANTS.iter().find(|failure| line.contains(&format!(" with {failure}")))?;
    let is_meant = |word: &str| is_filler(word) || stems(word).all(|stem| query.sureness(&stem) > 0.0);
    (!failure.split(' ').all(is_meant)).then(|| (*failure).to_owned())
}

pub const TO_ADAPT: &str = "\n  # only an example, to adapt: ";
const QUALIFIERS: &str = "only or always except unless until before few half";
