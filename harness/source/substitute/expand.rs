//! Replaces the expressions in a text, and keeps those whose result lblab cannot know.

use super::expression::{self, Expression, Part};
use super::operator::{MAX_BYTES, Operator, TOO_LARGE};

#[derive(Clone, Copy)]
pub enum Variable<'a> {
    Set(&'a str),
    /// No source has it.
    Unset,
    /// A source that lblab cannot read has it, or may have it.
    Unknown,
}

/// Expands the texts of one object.
pub struct Expander<'l, 'a> {
    lookup: &'l dyn Fn(&str) -> Variable<'a>,
    /// The size of all results so far.
    bytes: usize,
}

#[derive(Default)]
pub struct Expansion<'t> {
    pub text: String,
    /// The variables whose values went into the text.
    pub used: Vec<&'t str>,
    /// Whether an expression is still in the text, as it was written.
    pub has_unknown: bool,
}

impl<'l, 'a> Expander<'l, 'a> {
    pub fn new(lookup: &'l dyn Fn(&str) -> Variable<'a>) -> Self {
        Self { lookup, bytes: 0 }
    }

    pub fn expand<'t>(&mut self, text: &'t str) -> Result<Expansion<'t>, &'static str> {
        let mut whole = Expansion::default();
        for part in expression::parse(text)? {
            let expanded = self.part(part, &mut whole)?;
            whole.text.push_str(&expanded);
        }
        Ok(whole)
    }

    /// Returns the part's text, and notes the rest in `whole`.
    fn part<'t>(&mut self, part: Part<'t>, whole: &mut Expansion<'t>) -> Result<String, &'static str> {
        let expression = match part {
            Part::Text(text) => return Ok(text),
            Part::Expression(expression) => expression,
        };
        let written = expression.written;
        let Some(result) = self.evaluate(expression)? else {
            whole.has_unknown = true;
            return Ok(written.to_owned());
        };
        self.bytes += result.text.len();
        whole.used.extend(result.used);
        whole.has_unknown |= result.has_unknown;
        if self.bytes > MAX_BYTES { Err(TOO_LARGE) } else { Ok(result.text) }
    }

    /// `None` if the expression is to stay as it was written.
    fn evaluate<'t>(&mut self, expression: Expression<'t>) -> Result<Option<Expansion<'t>>, &'static str> {
        let Expression { variable, operator, mut arguments, .. } = expression;
        let has_default = operator == Operator::Default;
        let value = match (self.lookup)(variable) {
            Variable::Set(value) => value.replace('\n', ""),
            Variable::Unset if has_default => String::new(),
            Variable::Unset | Variable::Unknown => return Ok(None),
        };
        let (mut result, takes_default) = (Expansion::default(), has_default && value.is_empty());
        if !takes_default {
            result.used.push(variable);
        }
        // A default that is not needed may be unknown.
        if has_default && !takes_default {
            arguments.clear();
        }
        let arguments: Vec<String> =
            arguments.into_iter().map(|part| self.part(part, &mut result)).collect::<Result<_, _>>()?;
        if result.has_unknown && !has_default {
            return Ok(None);
        }
        result.text = operator.apply(&value, &arguments)?;
        Ok(Some(result))
    }
}
