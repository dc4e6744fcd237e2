//! Reads annotations as the controllers' Go code does, and notes what their author would not expect.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::str::FromStr;

use super::resource::Invalid;
use super::vocabulary::{Vocabulary, generalise, not_simulated};
use super::{Code, Finding};
use crate::support::go::{go_bool, go_seconds};
use crate::support::json::is_placeholder;

pub struct Reader<'a> {
    vocabulary: &'a Vocabulary,
    annotations: &'a BTreeMap<String, String>,
    findings: Vec<Finding>,
}

impl<'a> Reader<'a> {
    pub fn new(vocabulary: &'a Vocabulary, annotations: &'a BTreeMap<String, String>) -> Self {
        Self { vocabulary, annotations, findings: Vec::new() }
    }

    /// A name with a slash is a whole key already.
    pub fn key(&self, name: &str) -> String {
        if name.contains('/') { name.to_owned() } else { format!("{}{name}", self.vocabulary.prefix) }
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.annotations.get(&self.key(name)).map(String::as_str)
    }

    /// The same, for a controller that takes an empty value for none.
    pub fn given(&self, name: &str) -> Option<&'a str> {
        self.text(name).filter(|value| !value.is_empty())
    }

    /// The same, for a name or a size. A variable in one of those must not keep the rest from being judged.
    pub fn literal(&self, name: &str) -> Option<&'a str> {
        self.given(name).filter(|value| !is_placeholder(value))
    }

    /// The value as `parse` reads it. What it cannot read makes the controller refuse the Service.
    pub fn parsed<T>(
        &self,
        name: &str,
        expected: &str,
        parse: impl Fn(&'a str) -> Option<T>,
    ) -> Result<Option<T>, Finding> {
        self.text(name).map(|value| parse(value).ok_or_else(|| self.bad_value(name, expected))).transpose()
    }

    pub fn go_bool(&self, name: &str) -> Result<Option<bool>, Finding> {
        self.parsed(name, "\"true\" or \"false\"", go_bool)
    }

    pub fn integer(&self, name: &str) -> Result<Option<i64>, Finding> {
        self.parsed(name, "a whole number", |value| value.parse().ok())
    }

    pub fn number(&self, name: &str, range: RangeInclusive<u32>) -> Result<Option<u32>, Finding> {
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        self.parsed(name, &expected, |value| value.parse().ok().filter(|number| range.contains(number)))
    }

    pub fn go_seconds(&self, name: &str) -> Result<Option<i64>, Finding> {
        self.parsed(name, "a duration with its unit, such as 15s", go_seconds)
    }

    pub fn one_of(&self, name: &str, choices: &[&'static str]) -> Result<Option<&'static str>, Finding> {
        self.parsed(name, &choices.join(" or "), |value| choices.iter().copied().find(|choice| *choice == value))
    }

    pub fn one_of_any_case(&self, name: &str, choices: &[&'static str]) -> Result<Option<&'static str>, Finding> {
        self.parsed(name, &choices.join(" or "), |value| {
            choices.iter().copied().find(|choice| choice.eq_ignore_ascii_case(value))
        })
    }

    /// One of an enum's names. An empty value is none.
    pub fn variant<T: FromStr + strum::VariantNames>(&self, name: &str) -> Result<Option<T>, Finding> {
        let parse = |value: &str| value.parse().map_err(|_| self.bad_value(name, &T::VARIANTS.join(" or ")));
        self.given(name).map(parse).transpose()
    }

    pub fn refusal(&self, name: &str, cause: impl AsRef<str>, fix: impl Into<String>) -> Finding {
        Finding::error(Code::RejectedValue, format!("{} {}", self.key(name), cause.as_ref()), fix).about(self.key(name))
    }

    pub fn bad_value(&self, name: &str, expected: &str) -> Finding {
        let cause = format!("is `{}`, and the provider refuses it", self.text(name).unwrap_or_default());
        self.refusal(name, cause, format!("use {expected}"))
    }

    /// The API's refusal, traced to the annotation that `sources` names for its field.
    pub fn refused(&self, invalid: &Invalid, sources: &[(&str, &str)]) -> Finding {
        let source = sources.iter().find(|(field, name)| *field == invalid.field && self.text(name).is_some());
        let Invalid { cause, fix, .. } = invalid;
        match source {
            Some((_, name)) => {
                let value = self.text(name).unwrap_or_default();
                self.refusal(name, format!("is `{value}`, and the provider refuses it: {cause}"), fix)
            }
            None => Finding::error(Code::RejectedValue, format!("the provider refuses the balancer: {cause}"), fix),
        }
    }

    /// Notes that the annotation, if it is there, does not do what it says.
    pub fn misleads(&mut self, name: &str, effect: &str, fix: impl Into<String>) {
        if let Some(value) = self.text(name) {
            let cause = format!("{} is `{value}`, {effect}", self.key(name));
            self.note(name, Finding::warning(Code::IgnoredValue, cause, fix));
        }
    }

    /// Notes that the annotation, if it asks for anything, has an effect that the lab lacks.
    pub fn is_not_simulated(&mut self, name: &str) {
        if self.text(name).is_some_and(|value| !matches!(value, "false" | "none")) {
            self.note(name, not_simulated(&self.key(name)));
        }
    }

    pub fn note(&mut self, name: &str, finding: Finding) {
        self.add(finding.about(self.key(name)));
    }

    pub fn add(&mut self, finding: Finding) {
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    pub fn finish(mut self) -> Vec<Finding> {
        let listed: Vec<String> = self.vocabulary.not_simulated.split_whitespace().map(|name| self.key(name)).collect();
        for key in self.annotations.keys().filter(|key| listed.contains(&generalise(key).0)) {
            self.is_not_simulated(key);
        }
        self.findings
    }
}
