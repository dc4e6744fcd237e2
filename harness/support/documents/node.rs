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
    /// Its key was written before in the same mapping, with another value.
    pub is_repeated: bool,
}

/// A mapping that is being read.
#[derive(Default)]
pub(super) struct Fields {
    values: Map<String, Value>,
    lines: Vec<(Box<str>, Lines)>,
    /// Whether a `<<` has brought keys, which later ones are meant to replace.
    has_merged: bool,
}

/// Why a document is refused. The cause never quotes the document, which may be a Secret.
pub(super) struct Refusal {
    pub line: usize,
    pub cause: String,
}

impl Node {
    pub(super) fn scalar(line: usize, value: Value) -> Self {
        Self { value, lines: Lines { line, ..Lines::default() } }
    }

    pub(super) fn list(line: usize, items: Vec<Self>) -> Self {
        let split = |(index, item): (usize, Self)| (item.value, (index.to_string().into(), item.lines));
        let (values, below) = items.into_iter().enumerate().map(split).unzip();
        Self { value: Value::Array(values), lines: Lines { line, below, is_repeated: false } }
    }

    pub(super) fn mapping(line: usize, fields: Fields) -> Self {
        Self { value: Value::Object(fields.values), lines: Lines { line, below: fields.lines, is_repeated: false } }
    }
}

impl Lines {
    pub fn repeated_keys(&self) -> Vec<Vec<String>> {
        let mut paths = Vec::new();
        for (key, lines) in &self.below {
            let below = lines.is_repeated.then(Vec::new).into_iter().chain(lines.repeated_keys());
            paths.extend(below.map(|path| [vec![key.to_string()], path].concat()));
        }
        paths
    }
}

impl Fields {
    /// Replaces an earlier field with the same key.
    pub fn set(&mut self, key: String, line: usize, node: Node) {
        let is_repeated = !self.has_merged && self.values.get(&key).is_some_and(|earlier| *earlier != node.value);
        self.lines.push((key.as_str().into(), Lines { line, is_repeated, ..node.lines }));
        self.values.insert(key, node.value);
    }

    /// Sets every field of `node`. Returns false if `node` is no mapping.
    pub fn merge(&mut self, node: Node) -> bool {
        let Value::Object(values) = node.value else { return false };
        self.has_merged = true;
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
