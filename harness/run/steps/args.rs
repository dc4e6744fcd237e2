//! What a step was given: the values in its line, and its table or doc string.

use std::time::Duration;

use anyhow::{Result, anyhow};

use crate::lab::topology::Variables;
use crate::run::Attachment;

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
