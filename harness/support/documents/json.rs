//! One JSON value. YAML's parser cannot stand in: it refuses surrogate pairs and long keys.

use std::cell::Cell;
use std::{fmt, io};

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::node::{Fields, Node, Refusal, count_line_ends};
use super::scalar;
use crate::support::yaml::MAX_DEPTH;

/// `text` starts on the line `first_line`.
pub(super) fn read(text: &str, first_line: usize) -> Result<Node, Refusal> {
    let value = text.trim_start();
    let first_line = first_line + count_line_ends(&text.as_bytes()[..text.len() - value.len()]);
    let line = Cell::new(first_line);
    let mut deserializer = serde_json::Deserializer::from_reader(LineCounter { rest: value.as_bytes(), line: &line });
    NodeSeed { line: &line, depth: 0 }.deserialize(&mut deserializer).map_err(|error| refusal(first_line, &error))
}

pub(super) fn refusal(first_line: usize, error: &serde_json::Error) -> Refusal {
    let message = error.to_string();
    let cause = message.split_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    Refusal::new(first_line + error.line().saturating_sub(1), cause)
}

/// serde_json tells no positions. It reads a byte at a time, so its reader knows the line.
struct LineCounter<'a> {
    rest: &'a [u8],
    line: &'a Cell<usize>,
}

impl io::Read for LineCounter<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let ([byte, rest @ ..], [slot, ..]) = (self.rest, buffer) else { return Ok(0) };
        (*slot, self.rest) = (*byte, rest);
        if *byte == b'\n' {
            self.line.set(self.line.get() + 1);
        }
        Ok(1)
    }
}

#[derive(Clone, Copy)]
struct NodeSeed<'a> {
    line: &'a Cell<usize>,
    depth: usize,
}

impl NodeSeed<'_> {
    fn deeper<E: Error>(self) -> Result<Self, E> {
        if self.depth == MAX_DEPTH {
            return Err(E::custom(Refusal::too_deep(self.line.get()).cause));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }

    fn scalar<E>(self, value: impl Into<Value>) -> Result<Node, E> {
        Ok(Node::scalar(self.line.get(), value.into()))
    }
}

impl<'de> DeserializeSeed<'de> for NodeSeed<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        // The end of a number shows only in the next byte, which may end the line.
        let line = self.line.get();
        let mut node = deserializer.deserialize_any(self)?;
        node.lines.line = line;
        Ok(node)
    }
}

impl<'de> Visitor<'de> for NodeSeed<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        self.scalar(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        self.scalar(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        self.scalar(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        self.scalar(i64::try_from(value).map_or_else(|_| scalar::number(value as f64), Value::from))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        self.scalar(scalar::number(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Node, E> {
        self.scalar(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let (line, seed, mut items) = (self.line.get(), self.deeper()?, Vec::new());
        while let Some(item) = access.next_element_seed(seed)? {
            items.push(item);
        }
        Ok(Node::list(line, items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let (line, seed, mut fields) = (self.line.get(), self.deeper()?, Fields::default());
        while let Some(key) = access.next_key()? {
            fields.set(key, self.line.get(), access.next_value_seed(seed)?);
        }
        Ok(Node::mapping(line, fields))
    }
}
