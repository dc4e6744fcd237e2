//! The syntax of one YAML document, as a flat list of events.

use std::collections::HashMap;
use std::io::{BufRead, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use libyaml_safer::{Encoding, EventData, MappingStyle, Mark, Parser, ScalarStyle, SequenceStyle};

use super::node::{Refusal, count_line_ends};
use super::scalar::Scalar;
use crate::support::yaml::MAX_DEPTH;

pub(super) struct Event {
    pub line: usize,
    pub kind: Kind,
}

pub(super) enum Kind {
    Scalar(Scalar),
    /// The index of the event that has the anchor.
    Alias(usize),
    ListStart,
    MappingStart,
    End,
}

/// `text` starts on the line `first_line`. A text of comments has no events.
pub(super) fn read(text: &str, first_line: usize) -> Result<Vec<Event>, Refusal> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mut reader = Reader { text, offset: 0, line: first_line };
    reader.refuse_directive(0)?;
    // kubectl ends the last line, which shows in a block scalar.
    let ending: &[u8] = if text.ends_with('\n') { b"" } else { b"\n" };
    let mut parser = Parser::new();
    parser.set_input(text.as_bytes().chain(ending));
    parser.set_encoding(Encoding::Utf8);
    // libyaml-safer 0.3 panics at a tag that a comma follows, as in `[!a, b]`.
    catch_unwind(AssertUnwindSafe(|| reader.read(&mut parser))).unwrap_or_else(|_| {
        Err(Refusal::new(reader.line, "a YAML tag on this line or just below needs a space before its comma"))
    })
}

struct Reader<'a> {
    text: &'a str,
    /// The last place whose line was asked for, and that line.
    offset: usize,
    line: usize,
}

impl Reader<'_> {
    fn read(&mut self, parser: &mut Parser<impl BufRead>) -> Result<Vec<Event>, Refusal> {
        let (mut events, mut open, mut anchors) = (Vec::new(), Vec::new(), HashMap::new());
        // The number of open collections that are written in brackets. These are the innermost.
        let mut in_brackets = 0_usize;
        loop {
            let event = parser.parse().map_err(|error| self.refusal(&error))?;
            let line = self.line_at(event.start_mark.index as usize);
            match event.data {
                EventData::SequenceStart { style: SequenceStyle::Flow, .. }
                | EventData::MappingStart { style: MappingStyle::Flow, .. } => in_brackets += 1,
                EventData::SequenceEnd | EventData::MappingEnd => in_brackets = in_brackets.saturating_sub(1),
                _ => {}
            }
            let (anchor, kind) = match event.data {
                EventData::StreamStart { .. } | EventData::DocumentStart { .. } => continue,
                EventData::StreamEnd => return Ok(events),
                EventData::DocumentEnd { .. } => return self.refuse_more(parser).map(|()| events),
                EventData::Scalar { anchor, tag, value, style, .. } => {
                    let is_plain = style == ScalarStyle::Plain;
                    if is_plain && in_brackets > 0 && value.contains('?') {
                        return Err(Refusal::new(line, "between brackets, kubectl accepts a `?` only in quotes"));
                    }
                    if style == ScalarStyle::DoubleQuoted && value.contains('/') {
                        self.refuse_escaped_slash(event.start_mark, event.end_mark)?;
                    }
                    (anchor, Kind::Scalar(Scalar { text: value, tag, is_plain }))
                }
                EventData::Alias { anchor } => match anchors.get(&anchor) {
                    None => return Err(Refusal::new(line, UNKNOWN_ANCHOR)),
                    Some(index) if open.contains(index) => {
                        return Err(Refusal::new(line, "this alias stands inside the value that it names"));
                    }
                    Some(index) => (None, Kind::Alias(*index)),
                },
                EventData::SequenceStart { anchor, .. } => (anchor, Kind::ListStart),
                EventData::MappingStart { anchor, .. } => (anchor, Kind::MappingStart),
                EventData::SequenceEnd | EventData::MappingEnd => (None, Kind::End),
            };
            match kind {
                Kind::ListStart | Kind::MappingStart if open.len() == MAX_DEPTH => return Err(Refusal::too_deep(line)),
                Kind::ListStart | Kind::MappingStart => open.push(events.len()),
                Kind::End => _ = open.pop(),
                Kind::Scalar(_) | Kind::Alias(_) => {}
            }
            if let Some(anchor) = anchor {
                anchors.insert(anchor, events.len());
            }
            events.push(Event { line, kind });
        }
    }

    /// A directive needs the `---` after it, which kubectl has cut off. libyaml takes quadratic time for many.
    fn refuse_directive(&mut self, mut offset: usize) -> Result<(), Refusal> {
        for line in
            self.text.get(offset..).unwrap_or_default().split_inclusive(['\n', '\u{85}', '\u{2028}', '\u{2029}'])
        {
            if line.starts_with('%') {
                return Err(Refusal::new(self.line_at(offset), "kubectl accepts no directive, such as `%YAML`"));
            }
            let content = line.trim_start_matches(['\u{feff}', '.']).trim_start();
            if !content.is_empty() && !content.starts_with('#') {
                break;
            }
            offset += line.len();
        }
        Ok(())
    }

    /// libyaml knows the escape `\/`, and go-yaml does not.
    fn refuse_escaped_slash(&mut self, start: Mark, end: Mark) -> Result<(), Refusal> {
        let written = self.text.get(start.index as usize..end.index as usize).unwrap_or_default();
        match written.split("\\\\").any(|part| part.contains("\\/")) {
            true => Err(Refusal::new(self.line, "kubectl accepts the escape `\\/` only in a JSON file")),
            false => Ok(()),
        }
    }

    /// kubectl drops what follows the end of a document without a word. Objects that are dropped must not pass.
    fn refuse_more(&mut self, parser: &mut Parser<impl BufRead>) -> Result<(), Refusal> {
        let ended = self.offset;
        self.refuse_directive(ended)?;
        let offset = match parser.parse() {
            Ok(event) if event.data == EventData::StreamEnd => return Ok(()),
            Ok(event) => event.start_mark.index as usize,
            Err(error) => error.problem_mark().map_or(ended, |mark| mark.index as usize),
        };
        Err(Refusal::new(self.line_at(offset), IGNORED_TEXT))
    }

    fn refusal(&mut self, error: &libyaml_safer::Error) -> Refusal {
        let Some(found) = error.problem_mark() else {
            let is_refused = |c: char| c.is_control() && !"\t\n\u{85}".contains(c) || "\u{fffe}\u{ffff}".contains(c);
            return Refusal::new(self.line_at(self.text.find(is_refused).unwrap_or(0)), error.problem());
        };
        // A missing colon, quote or bracket shows only later. The mistake is where the key or the value starts.
        let shows_late = error.problem() == "could not find expected ':'" || found.index as usize >= self.text.len();
        let mark = error.context_mark().filter(|_| shows_late).unwrap_or(found);
        let cause = format!("{} {}", error.problem(), error.context().unwrap_or_default());
        Refusal::new(self.line_at(mark.index as usize), cause.trim_end())
    }

    /// libyaml's own count of lines includes Unicode's line separators, which editors do not count.
    fn line_at(&mut self, offset: usize) -> usize {
        let (bytes, offset) = (self.text.as_bytes(), offset.min(self.text.len().saturating_sub(1)));
        if offset >= self.offset {
            self.line += count_line_ends(&bytes[self.offset..offset]);
        } else {
            self.line -= count_line_ends(&bytes[offset..self.offset]);
        }
        self.offset = offset;
        self.line
    }
}

const UNKNOWN_ANCHOR: &str = "this alias names no anchor of its document; quote a value that starts with `*`";
const IGNORED_TEXT: &str = "the document has ended, and kubectl would ignore the text from here on. Correct the \
                            indentation, or put `---` before this line";
