//! What can follow a step's line.

use crate::support::Text;

#[derive(Clone, Debug, Default)]
pub enum Attachment {
    #[default]
    None,
    Table(Vec<Vec<String>>),
    /// Padded with empty lines, so that its lines have their numbers in the feature file.
    DocString(Text),
}

impl Attachment {
    pub fn rows(&self) -> &[Vec<String>] {
        match self {
            Self::Table(rows) => rows,
            _ => &[],
        }
    }

    pub fn document(&self) -> Option<&Text> {
        match self {
            Self::DocString(text) => Some(text),
            _ => None,
        }
    }

    /// The doc string without its padding.
    pub fn doc_string(&self) -> Option<&str> {
        self.document().map(|text| text.body.trim_start_matches('\n'))
    }
}
