//! Reads annotations as the controllers' Go code does, and notes what their author would not expect.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::{Code, Finding};
use crate::input::nearest;

/// A provider's annotations. The lists hold what follows the prefix, separated by white space; `{N}` is a port.
pub struct Vocabulary {
    pub prefix: &'static str,
    /// What, after the prefix, marks an annotation as this provider's.
    pub markers: &'static [&'static str],
    pub simulated: &'static str,
    /// Names, sizes and places: nothing that a packet would notice.
    pub harmless: &'static str,
    /// These change the data path on the real cloud and not here, so using one raises a warning.
    pub not_simulated: &'static str,
    pub coverage: Coverage,
}

#[derive(PartialEq)]
pub enum Coverage {
    /// An unlisted annotation is probably a mistake.
    Whole,
    /// An unlisted annotation is probably real, and not simulated.
    ProxyAndStatus,
}

pub struct Reader<'a> {
    vocabulary: &'a Vocabulary,
    annotations: &'a BTreeMap<String, String>,
    findings: Vec<Finding>,
}

impl Vocabulary {
    pub fn owns(&self, key: &str) -> bool {
        key.strip_prefix(self.prefix).is_some_and(|rest| self.markers.iter().any(|marker| rest.starts_with(marker)))
    }

    /// A finding for a key that this provider does not know, but which is or looks like its own.
    pub fn misspelling(&self, key: &str) -> Option<Finding> {
        let (general, port) = generalise(key);
        let known: Vec<String> = self.known().map(|name| format!("{}{name}", self.prefix)).collect();
        if known.contains(&general) {
            return None;
        }
        let distance = |known: &&String| strsim::damerau_levenshtein(&general, known);
        let mut meant = known.iter().min_by_key(distance).filter(|known| distance(known) <= 3).cloned();
        if self.owns(key) && self.coverage == Coverage::Whole {
            let similar = nearest(&general[self.prefix.len()..], self.known());
            meant = meant.or(similar.map(|name| format!("{}{name}", self.prefix)));
        }
        let finding = match meant {
            Some(meant) => {
                let fix = format!("did you mean {}?", meant.replace("{N}", port));
                Finding::warning(
                    Code::MisspeltAnnotation,
                    format!("{key} is no annotation that lblab knows the provider to read"),
                    fix,
                )
            }
            None if self.owns(key) => not_simulated(key),
            None => return None,
        };
        Some(finding.about(key))
    }

    fn known(&self) -> impl Iterator<Item = &'static str> {
        [self.simulated, self.harmless, self.not_simulated].into_iter().flat_map(str::split_whitespace)
    }
}

impl<'a> Reader<'a> {
    pub fn new(vocabulary: &'a Vocabulary, annotations: &'a BTreeMap<String, String>) -> Self {
        Self { vocabulary, annotations, findings: Vec::new() }
    }

    pub fn key(&self, name: &str) -> String {
        format!("{}{name}", self.vocabulary.prefix)
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.annotations.get(&self.key(name)).map(String::as_str)
    }

    /// The value as `parse` reads it. What it cannot read makes the controller refuse the Service.
    pub fn parsed<T>(
        &self,
        name: &str,
        expected: &str,
        parse: impl Fn(&'a str) -> Option<T>,
    ) -> Result<Option<T>, Finding> {
        let refusal = |value: &str| {
            self.refusal(name, format!("is `{value}`, and the provider refuses it"), format!("use {expected}"))
        };
        self.text(name).map(|value| parse(value).ok_or_else(|| refusal(value))).transpose()
    }

    pub fn go_bool(&self, name: &str) -> Result<Option<bool>, Finding> {
        self.parsed(name, "\"true\" or \"false\"", go_bool)
    }

    pub fn number(&self, name: &str, range: RangeInclusive<u32>) -> Result<Option<u32>, Finding> {
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        self.parsed(name, &expected, |value| value.parse().ok().filter(|number| range.contains(number)))
    }

    pub fn go_duration(&self, name: &str, seconds: RangeInclusive<u64>) -> Result<Option<Duration>, Finding> {
        let expected = format!("a duration with its unit, from {}s to {}s", seconds.start(), seconds.end());
        self.parsed(name, &expected, |value| go_duration(value).filter(|time| seconds.contains(&time.as_secs())))
    }

    pub fn one_of(&self, name: &str, choices: &[&'static str]) -> Result<Option<&'static str>, Finding> {
        self.parsed(name, &choices.join(" or "), |value| choices.iter().copied().find(|choice| *choice == value))
    }

    pub fn one_of_any_case(&self, name: &str, choices: &[&'static str]) -> Result<Option<&'static str>, Finding> {
        self.parsed(name, &choices.join(" or "), |value| {
            choices.iter().copied().find(|choice| choice.eq_ignore_ascii_case(value))
        })
    }

    pub fn ports(&self, name: &str) -> Result<Vec<u16>, Finding> {
        Ok(self.parsed(name, "port numbers between commas, without spaces", port_list)?.unwrap_or_default())
    }

    pub fn refusal(&self, name: &str, cause: impl AsRef<str>, fix: impl Into<String>) -> Finding {
        Finding::error(Code::RejectedValue, format!("{} {}", self.key(name), cause.as_ref()), fix).about(self.key(name))
    }

    /// Notes that the annotation, if it is there, does not do what it says.
    pub fn misleads(&mut self, name: &str, effect: &str, fix: impl Into<String>) {
        if let Some(value) = self.text(name) {
            let cause = format!("{} is `{value}`, {effect}", self.key(name));
            self.note(name, Finding::warning(Code::IgnoredValue, cause, fix));
        }
    }

    pub fn note(&mut self, name: &str, finding: Finding) {
        let finding = finding.about(self.key(name));
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    pub fn finish(mut self) -> Vec<Finding> {
        for name in self.vocabulary.not_simulated.split_whitespace() {
            if self.text(name).is_some_and(|value| !matches!(value, "false" | "none")) {
                self.note(name, not_simulated(&self.key(name)));
            }
        }
        self.findings
    }
}

pub fn go_bool(value: &str) -> Option<bool> {
    match value {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}

pub fn port_list(value: &str) -> Option<Vec<u16>> {
    value.split_terminator(',').map(|port| port.parse().ok()).collect()
}

/// humantime reads all that Go does, and also spaces and long unit names, which Go refuses.
fn go_duration(value: &str) -> Option<Duration> {
    let mut units = value.split(|c: char| c.is_ascii_digit() || c == '.').filter(|unit| !unit.is_empty());
    units
        .all(|unit| ["ns", "us", "ms", "s", "m", "h"].contains(&unit))
        .then(|| humantime::parse_duration(value).ok())?
}

fn not_simulated(key: &str) -> Finding {
    let cause = format!("{key} is not simulated, so the lab behaves as if it were absent");
    Finding::warning(Code::NotSimulated, cause, "test its effect on the real cloud")
}

/// `port_80_x` becomes `port_{N}_x`, and `80`.
fn generalise(key: &str) -> (String, &str) {
    let port = key.split_once("/port_").and_then(|(_, rest)| rest.split_once('_')).map(|(port, _)| port);
    match port.filter(|port| port.parse::<u16>().is_ok()) {
        Some(port) => (key.replacen(&format!("/port_{port}_"), "/port_{N}_", 1), port),
        None => (key.to_owned(), "80"),
    }
}
