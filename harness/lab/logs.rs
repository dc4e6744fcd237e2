//! Reads pods' logs from the agent, line by line as a terminal would show them.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::AgentClient;
use crate::cloud::agent::command::ReadLogs;

/// Each read gives only what is new.
pub struct LogReader {
    namespace: String,
    since_ms: u64,
    offsets: BTreeMap<u64, u64>,
    decoders: BTreeMap<u64, Decoder>,
    /// The pods and containers that have a log.
    pub containers: BTreeSet<(String, String)>,
    /// Those of which a run was missed.
    pub incomplete: BTreeSet<(String, String)>,
}

pub struct LogLine {
    pub pod: String,
    pub container: String,
    pub text: String,
}

/// Reads the container runtime's format, `TIME STREAM TAG TEXT`, in which the tag `P` marks a part of a long line.
#[derive(Default)]
struct Decoder {
    /// By stream.
    unfinished: BTreeMap<String, String>,
    is_past_start: bool,
}

impl LogReader {
    pub fn new(namespace: &str, since_ms: u64) -> Self {
        let (offsets, decoders, containers, incomplete) = Default::default();
        Self { namespace: namespace.to_owned(), since_ms, offsets, decoders, containers, incomplete }
    }

    /// Gives `take` all new lines of every container and run of these pods.
    pub async fn read(&mut self, agent: &AgentClient, pods: &[String], mut take: impl FnMut(LogLine)) -> Result<()> {
        loop {
            let (namespace, offsets) = (self.namespace.clone(), self.offsets.clone());
            let page =
                agent.call(ReadLogs { namespace, pods: pods.to_vec(), since_ms: self.since_ms, offsets }).await?;
            for chunk in page.chunks {
                self.offsets.insert(chunk.file, chunk.end);
                for text in self.decoders.entry(chunk.file).or_default().lines(&chunk.text, self.since_ms) {
                    take(LogLine { pod: chunk.pod.clone(), container: chunk.container.clone(), text });
                }
                if chunk.follows_a_gap {
                    self.incomplete.insert((chunk.pod.clone(), chunk.container.clone()));
                }
                self.containers.insert((chunk.pod, chunk.container));
            }
            if !page.has_more {
                return Ok(());
            }
        }
    }

    /// What programs have written without ending the line.
    pub fn unfinished(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.decoders.values().flat_map(|decoder| decoder.unfinished.values()).map(|text| without_colours(text))
    }
}

impl Decoder {
    fn lines(&mut self, records: &str, since_ms: u64) -> Vec<String> {
        let mut lines = Vec::new();
        for record in records.lines() {
            let mut fields = record.splitn(4, ' ');
            let [time, stream, tag, text] = std::array::from_fn(|_| fields.next().unwrap_or_default());
            let is_older = |time: OffsetDateTime| time.unix_timestamp_nanos() / 1_000_000 < since_ms.into();
            if !self.is_past_start && OffsetDateTime::parse(time, &Rfc3339).is_ok_and(is_older) {
                continue;
            }
            self.is_past_start = true;
            let line = self.unfinished.remove(stream).unwrap_or_default() + text;
            if tag == "P" {
                self.unfinished.insert(stream.to_owned(), line);
            } else {
                lines.push(without_colours(&line).into_owned());
            }
        }
        lines
    }
}

/// Removes ECMA-48's control sequences, and nothing else. A terminal's own parser would also drop the text after a
/// stray escape, such as one in the bytes that nginx quotes from a broken header.
pub fn without_colours(text: &str) -> Cow<'_, str> {
    static SEQUENCE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-?]*[@-~]").expect("it is a constant"));
    SEQUENCE.replace_all(text, "")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn lines_from_before_the_scenario_are_left_out() {
        let records = "1970-01-01T00:00:01Z stdout F old\n1970-01-01T00:00:02.5Z stderr F new one\n";
        assert_eq!(Decoder::default().lines(records, 2000), ["new one"]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn colours_are_dropped_and_the_text_between_them_stays(
            parts in prop::collection::vec(("\x1b\\[[0-9;]{0,8}[mK]", "\\PC{0,12}"), 1..5),
        ) {
            let line: String = parts.iter().flat_map(|(colour, text)| [colour.as_str(), text]).collect();
            let lines = Decoder::default().lines(&format!("2026-01-01T00:00:00Z stdout F {line}\n"), 0);
            prop_assert_eq!(lines, [parts.into_iter().map(|(_, text)| text).collect::<String>()]);
        }

        #[test]
        fn a_line_is_whole_however_it_was_split(parts in prop::collection::vec("\\PC{0,12}", 1..5)) {
            let (mut decoder, mut lines) = (Decoder::default(), Vec::new());
            for (index, part) in parts.iter().enumerate() {
                let tag = if index + 1 == parts.len() { "F" } else { "P" };
                lines.extend(decoder.lines(&format!("2026-01-01T00:00:00Z stdout {tag} {part}\n"), 0));
                decoder.lines("2026-01-01T00:00:00Z stderr F between\n", 0);
            }
            prop_assert_eq!(lines, [parts.concat()]);
        }
    }
}
