//! The placeholders that have a structure of their own.

use std::fmt;

use anyhow::{Context, Result, ensure};
use regex::{Regex, RegexBuilder};

use super::typed::Word;
use crate::run::quoted::{QUOTED, unquote};
use crate::run::scenario::Client;

/// A `{pattern}`.
#[derive(Clone)]
pub(super) enum Pattern {
    Text(String),
    Regex(Regex),
}

/// A `{percent}`, from 0 to 100.
#[derive(Clone, Copy)]
pub(super) struct Percent(pub f64);

/// A `{balancer}`. Without a name it is the ingress's, or the only frontend.
pub(super) struct BalancerWords(pub Option<String>);

/// An `{object}`.
#[derive(Clone)]
pub(super) struct ObjectWords {
    pub kind: String,
    /// What follows the kind and a dot.
    pub group: Option<String>,
    /// `None` if any of its kind will do.
    pub name: Option<String>,
    pub namespace: Option<String>,
}

/// A `{names}`, of which there is at least one.
pub(super) struct HostNames(pub Vec<String>);

impl Pattern {
    pub fn is_in(&self, text: &str) -> bool {
        match self {
            Self::Text(wanted) => text.contains(wanted),
            Self::Regex(regex) => regex.is_match(text),
        }
    }

    pub fn is_exactly(&self, text: &str) -> bool {
        matches!(self, Self::Text(wanted) if wanted == text)
    }

    /// For a field's value, where "1" must not be found in "10".
    pub fn describes(&self, text: &str) -> bool {
        if let Self::Text(wanted) = self { wanted == text } else { self.is_in(text) }
    }
}

impl Word for Pattern {
    fn parse(written: &str) -> Result<Self> {
        match written.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
            Some(source) => Ok(Self::Regex(RegexBuilder::new(source).multi_line(true).build()?)),
            None => Ok(Self::Text(unquote(written))),
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => write!(f, "\"{text}\""),
            Self::Regex(regex) => write!(f, "/{regex}/"),
        }
    }
}

impl Word for Percent {
    fn parse(text: &str) -> Result<Self> {
        let percent = text.trim_end_matches('%').parse()?;
        ensure!(percent <= 100.0, "the limit is 100%");
        Ok(Self(percent))
    }
}

impl BalancerWords {
    pub fn name(&self) -> Option<&str> {
        self.0.as_deref()
    }
}

impl Word for BalancerWords {
    fn parse(words: &str) -> Result<Self> {
        Ok(Self(strings(words).next()))
    }
}

impl fmt::Display for BalancerWords {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(name) => write!(f, "the \"{name}\" load balancer"),
            None => f.write_str("the load balancer"),
        }
    }
}

impl Word for ObjectWords {
    fn parse(words: &str) -> Result<Self> {
        let kind = words.split(' ').nth(1).context("the object has no kind")?;
        let (kind, group) = kind.split_once('.').map_or((kind, None), |(kind, group)| (kind, Some(group.to_owned())));
        let mut strings = strings(words);
        let name = if words.starts_with("the ") { strings.next() } else { None };
        Ok(Self { kind: kind.to_owned(), group, name, namespace: strings.next() })
    }
}

impl fmt::Display for ObjectWords {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.group.as_ref().map_or(self.kind.clone(), |group| format!("{}.{group}", self.kind));
        match &self.name {
            Some(name) => write!(f, "the {kind} \"{name}\"")?,
            None if kind.starts_with(['A', 'E', 'I', 'O']) => write!(f, "an {kind}")?,
            None => write!(f, "a {kind}")?,
        }
        self.namespace.iter().try_for_each(|namespace| write!(f, " in the namespace \"{namespace}\""))
    }
}

impl Word for Client {
    fn parse(words: &str) -> Result<Self> {
        Ok(match strings(words).next() {
            Some(name) if words.starts_with("the node") => Self::Node(name),
            Some(name) => Self::Machine(name),
            None if words == "a pod" => Self::Pod,
            None => Self::Outside,
        })
    }
}

impl Word for HostNames {
    fn parse(text: &str) -> Result<Self> {
        Ok(Self(text.split(',').map(|name| name.trim().to_owned()).collect()))
    }
}

fn strings(words: &str) -> impl Iterator<Item = String> {
    QUOTED.find_iter(words).map(|found| unquote(found.as_str()))
}
