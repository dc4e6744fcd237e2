//! What a step was given: the values in its line, and its table or doc string.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};

use serde_json::Value;

use super::typed::Word;
use super::words::Pattern;
use crate::input::quoted::{QUOTED, quoted_within, unquote};
use crate::input::{Attachment, Manifest, Text, yaml};
use crate::lab::kubernetes::Reference;
use crate::topology::Variables;

/// Values are counted from 0 in the order of the phrase's placeholders and choices. One that is left out is empty.
#[derive(Clone, Debug, Default)]
pub struct Args {
    pub(crate) values: Vec<Option<String>>,
    pub(crate) attachment: Attachment,
}

impl Args {
    /// # Panics
    /// If the phrase has no such value.
    pub fn text(&self, index: usize) -> &str {
        self.values[index].as_deref().unwrap_or_default()
    }

    /// # Errors
    /// If the value is no number of that type.
    pub fn number<T: std::str::FromStr>(&self, index: usize) -> Result<T> {
        self.text(index).parse().map_err(|_| anyhow!("`{}` does not fit here", self.text(index)))
    }

    /// # Errors
    /// If the value is no duration.
    pub fn duration(&self, index: usize) -> Result<Duration> {
        Ok(humantime::parse_duration(self.text(index))?)
    }

    /// The rows of a table of names and values.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.attachment.rows().iter().filter_map(|row| Some((row.first()?.as_str(), row.get(1)?.as_str())))
    }

    pub fn doc_string(&self) -> Option<&str> {
        self.attachment.doc_string()
    }

    pub(crate) fn has(&self, index: usize) -> bool {
        self.values[index].is_some()
    }

    pub(crate) fn optional_duration(&self, index: usize) -> Result<Option<Duration>> {
        self.has(index).then(|| self.duration(index)).transpose()
    }

    pub(super) fn pattern(&self, index: usize) -> Result<Pattern> {
        Pattern::parse(self.text(index))
    }

    /// The name in words such as `the "api" load balancer`, or nothing.
    pub(crate) fn name_within(&self, index: usize) -> String {
        quoted_within(self.text(index))
    }

    /// An `{object}`. Its name is empty if any of its kind will do.
    pub(crate) fn object(&self, index: usize, own_namespace: &str) -> Reference {
        let words = self.text(index);
        let mut strings = QUOTED.find_iter(words).map(|found| unquote(found.as_str()));
        let name = if words.starts_with("the ") { strings.next() } else { None };
        Reference::new(
            words.split(' ').nth(1).unwrap_or_default(),
            &strings.next().unwrap_or(own_namespace.to_owned()),
            &name.unwrap_or_default(),
        )
    }

    pub(crate) fn document(&self) -> Result<&Text> {
        self.attachment.document().context("this step needs a doc string")
    }

    pub(crate) fn manifests(&self) -> Result<Vec<Manifest>> {
        Ok(Manifest::parse(self.document()?)?)
    }

    /// Lays a table of dotted paths and YAML values over an object.
    pub(crate) fn set_within(&self, object: &mut Value) -> Result<()> {
        for (path, written) in self.pairs() {
            yaml::set(object, path, yaml::parse(&Text::new(path, written))?);
        }
        Ok(())
    }

    /// A doc string is left alone: its variables are filled in after it is parsed.
    pub(crate) fn expanded(&self, variables: &Variables) -> Result<Self> {
        let mut args = self.clone();
        let rows = match &mut args.attachment {
            Attachment::Table(rows) => rows.as_mut_slice(),
            _ => &mut [],
        };
        for text in args.values.iter_mut().flatten().chain(rows.iter_mut().flatten()) {
            *text = variables.expand(text).map_err(|cause| anyhow!(cause))?;
        }
        Ok(args)
    }
}

/// kubectl's `{.a}` and `.a` are the standard's `$.a`.
pub(super) fn json_path(written: &str) -> String {
    format!("${}", written.trim_matches(['{', '}']).trim_start_matches('$'))
}
