//! A value that was read, and the lines on which its parts stand.

use serde_json::{Map, Value};

#[derive(Debug)]
pub struct Node {
    pub value: Value,
    pub lines: Lines,
}

#[derive(Debug, Default)]
pub struct Lines {
    /// For a field, the line of its key.
    pub line: usize,
    /// By key, or by index in a list. Of two equal keys, the last counts.
    pub below: Vec<(Box<str>, Lines)>,
}

/// A mapping that is being read.
#[derive(Default)]
pub(super) struct Fields {
    values: Map<String, Value>,
    lines: Vec<(Box<str>, Lines)>,
}

/// Why a document is refused. The cause never quotes the document, which may be a Secret.
pub(super) struct Refusal {
    pub line: usize,
    pub cause: String,
}

impl Node {
    pub(super) fn scalar(line: usize, value: Value) -> Self {
        Self { value, lines: Lines { line, below: Vec::new() } }
    }

    pub(super) fn list(line: usize, items: Vec<Self>) -> Self {
        let split = |(index, item): (usize, Self)| (item.value, (index.to_string().into(), item.lines));
        let (values, below) = items.into_iter().enumerate().map(split).unzip();
        Self { value: Value::Array(values), lines: Lines { line, below } }
    }

    pub(super) fn mapping(line: usize, fields: Fields) -> Self {
        Self { value: Value::Object(fields.values), lines: Lines { line, below: fields.lines } }
    }
}

impl Fields {
    /// Replaces an earlier field with the same key.
    pub fn set(&mut self, key: String, line: usize, node: Node) {
        self.lines.push((key.as_str().into(), Lines { line, ..node.lines }));
        self.values.insert(key, node.value);
    }

    /// Sets every field of `node`. Returns false if `node` is no mapping.
    pub fn merge(&mut self, node: Node) -> bool {
        let Value::Object(values) = node.value else { return false };
        self.values.extend(values);
        self.lines.extend(node.lines.below);
        true
    }
}

impl Refusal {
    pub fn new(line: usize, cause: impl Into<String>) -> Self {
        Self { line, cause: cause.into() }
    }

    pub fn too_deep(line: usize) -> Self {
        Self::new(line, "this is too complex: the limit on depth is 64 levels of nesting")
    }
}

pub(super) fn count_line_ends(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}
