//! Divides a text into documents, as `YAMLOrJSONDecoder` of k8s.io/apimachinery does.

use serde::de::IgnoredAny;

use super::node::{Node, Refusal, count_line_ends};
use super::tree::{self, AliasUse};
use super::{events, json};
use crate::support::{Problem, Text, yaml};

/// Reads every document of a text that has `above` lines of its file above it.
pub fn read(text: &Text, above: usize) -> Result<Vec<Node>, Problem> {
    let mut stream = Stream { rest: &text.body, line: above + 1, documents: Vec::new() };
    match stream.read_json().and_then(|()| stream.read_yaml()) {
        Ok(()) => Ok(stream.documents),
        Err(Refusal { line, cause }) => Err(text.problem(line, cause).hint(yaml::hint_for_line(text, line - above))),
    }
}

struct Stream<'a> {
    rest: &'a str,
    /// The line on which `rest` starts.
    line: usize,
    documents: Vec<Node>,
}

impl<'a> Stream<'a> {
    /// Reads the JSON values at the start, which `jq` and `kubectl get --watch` write one after another.
    fn read_json(&mut self) -> Result<(), Refusal> {
        if !self.rest.trim_start().starts_with(['{', '[']) {
            return Ok(());
        }
        while !self.rest.trim_start().is_empty() {
            let mut values = serde_json::Deserializer::from_str(self.rest).into_iter::<IgnoredAny>();
            match values.next() {
                Some(Ok(_)) => {}
                // After two values, kubectl no longer takes the stream for YAML.
                Some(Err(error)) if self.documents.len() > 1 => return Err(json::refusal(self.line, &error)),
                _ => return Ok(()),
            }
            let (line, value) = (self.line, self.take(values.byte_offset()));
            self.documents.push(json::read(value, line)?);
        }
        self.rest = "";
        Ok(())
    }

    fn read_yaml(&mut self) -> Result<(), Refusal> {
        let mut aliases = AliasUse::default();
        while !self.rest.is_empty() {
            let line = self.line;
            let events = events::read(self.take_yaml()?, line)?;
            self.documents.extend(tree::build(&events, &mut aliases)?);
        }
        Ok(())
    }

    /// The text up to the next `---` line. Such a line at the very start stays a part of the document.
    fn take_yaml(&mut self) -> Result<&'a str, Refusal> {
        let (start, mut length) = (self.rest, 0);
        for line in start.split_inclusive('\n') {
            let separator = line.strip_prefix("---").map(str::trim);
            if separator.is_some_and(|after| !after.is_empty() && !after.starts_with('#')) {
                return Err(Refusal::new(self.line, "only a comment may follow `---` on its line"));
            }
            self.rest = &self.rest[line.len()..];
            self.line += 1;
            if separator.is_some() && length > 0 {
                break;
            }
            length += line.len();
        }
        Ok(&start[..length])
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        self.line += count_line_ends(taken.as_bytes());
        taken
    }
}
