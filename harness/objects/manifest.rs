//! Kubernetes objects as people keep them, with the line of every field.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::names::qualified;
use super::{Labels, Origin, Place};
use crate::support::documents::{self, Lines, Node};
use crate::support::json::pairs;
use crate::support::{Problem, Text, shortened};

/// One object, and where it was written.
#[derive(Clone, Debug)]
pub struct Manifest {
    pub object: Value,
    pub file: Arc<str>,
    /// The number of the Helm release that made it, where the reader keeps its releases.
    pub release: Option<usize>,
    /// The releases that lead to it, the outermost first. Each part of the path is a kind and a name.
    pub deployed_by: Option<Arc<Path>>,
    /// The last of those releases.
    pub deployer: Option<Arc<Manifest>>,
    lines: Arc<Lines>,
    /// For an object that a program made.
    origin: Option<Arc<Origin>>,
    /// For an object that lblab changed as a deployment tool would: what it was, and the fields that came from
    /// elsewhere.
    edited: Option<Arc<(Manifest, Vec<Edit>)>>,
}

/// A field whose value is written in another object.
#[derive(Clone, Debug)]
pub struct Edit {
    pub path: Vec<String>,
    pub source: Arc<Manifest>,
    pub source_path: Vec<String>,
}

impl Edit {
    pub fn new(path: &[&str], source: &Arc<Manifest>, source_path: &[&str]) -> Self {
        let owned = |path: &[&str]| path.iter().map(|key| (*key).to_owned()).collect();
        Self { path: owned(path), source: source.clone(), source_path: owned(source_path) }
    }

    /// `None` for a path that is not the edited field or below it.
    fn place_of(&self, path: &[&str]) -> Option<Place> {
        let (start, rest) = path.split_at_checked(self.path.len())?;
        let source_path = self.source_path.iter().map(String::as_str).chain(rest.iter().copied());
        (start == self.path).then(|| self.source.place_of(&source_path.collect::<Vec<_>>()))
    }
}

impl Manifest {
    pub const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

    /// Splits a stream into its objects and opens `List`s. Documents that are no objects, such as values files, stay.
    pub fn parse(text: &Text) -> Result<Vec<Self>, Problem> {
        Self::parse_below(0, text)
    }

    /// An object that lblab made, and so has no lines.
    pub fn rendered(file: &str, object: Value) -> Self {
        let lines = Arc::new(Lines { line: 1, ..Lines::default() });
        Self {
            object,
            file: file.into(),
            release: None,
            deployed_by: None,
            deployer: None,
            lines,
            origin: None,
            edited: None,
        }
    }

    /// The same object with other contents. Fields that no edit names keep their places.
    pub fn edited(self, object: Value, edits: Vec<Edit>) -> Self {
        let (file, lines) = (self.file.clone(), self.lines.clone());
        Self {
            object,
            file,
            release: self.release,
            deployed_by: self.deployed_by.clone(),
            deployer: self.deployer.clone(),
            lines,
            origin: None,
            edited: Some(Arc::new((self, edits))),
        }
    }

    pub fn made_from(self, origin: Arc<Origin>) -> Self {
        Self { origin: Some(origin), edited: None, ..self }
    }

    /// The YAML in a field that holds text, with lines that count in the file.
    pub fn embedded(&self, path: &[&str]) -> Result<Vec<Self>, Problem> {
        let (body, Place { file, line }) =
            (self.at(path).and_then(Value::as_str).unwrap_or_default(), self.place_of(path));
        if let Some(name) = self.file_with(path) {
            return Self::parse(&Text::new(name, body));
        }
        // A block starts on the line after its key.
        let above = if body.contains('\n') { line } else { line.saturating_sub(1) };
        Self::parse_below(above, &Text::new(file, body))
    }

    pub fn kind(&self) -> &str {
        self.text("/kind").unwrap_or_default()
    }

    /// Its API group. The core group's objects give their version here.
    pub fn group(&self) -> &str {
        self.text("/apiVersion").and_then(|version| version.split('/').next()).unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.text("/metadata/name").unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.text("/metadata/namespace")
    }

    /// The same, but `None` for a kind that has no namespace. Tools give such objects one too.
    pub fn scope(&self) -> Option<&str> {
        self.namespace().filter(|_| !["ClusterIssuer", "IngressClass", "GatewayClass"].contains(&self.kind()))
    }

    /// Its kind, namespace and name, as a report gives them.
    pub fn title(&self) -> String {
        shortened(&format!("{} {}", self.kind(), qualified(self.scope(), self.name())))
    }

    /// The releases that lead to it, the innermost first.
    pub fn deployers(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(self.deployer.as_deref(), |release| release.deployer.as_deref())
    }

    /// Whether it comes from an API server, so that its status says what happens.
    pub fn is_live(&self) -> bool {
        self.text("/metadata/uid").is_some()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.object["metadata"]["labels"][key].as_str()
    }

    pub fn labels(&self) -> Labels {
        pairs(&self.object["metadata"]["labels"]).map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    /// The kind and the name of the object that has made it.
    pub fn owner(&self) -> Option<(&str, &str)> {
        self.text("/metadata/ownerReferences/0/kind").zip(self.text("/metadata/ownerReferences/0/name"))
    }

    pub fn text(&self, pointer: &str) -> Option<&str> {
        self.object.pointer(pointer)?.as_str()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.object["metadata"]["annotations"][key].as_str()
    }

    pub fn at(&self, path: &[&str]) -> Option<&Value> {
        path.iter()
            .try_fold(&self.object, |value, key| value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?)))
    }

    /// Where a person would edit the field at `path`.
    pub fn place_of(&self, path: &[&str]) -> Place {
        if let Some((before, edits)) = self.edited.as_deref() {
            return edits.iter().rev().find_map(|edit| edit.place_of(path)).unwrap_or_else(|| before.place_of(path));
        }
        match &self.origin {
            Some(origin) => origin.place_of(self, path),
            None => Place { file: self.file.to_string(), line: self.line_of(path) },
        }
    }

    /// The line of the field at `path`, or of its nearest parent that exists.
    pub fn line_of(&self, path: &[&str]) -> usize {
        let mut lines = &*self.lines;
        for key in path {
            match lines.below.iter().rfind(|(name, _)| &**name == *key) {
                Some((_, deeper)) => lines = deeper,
                None => break,
            }
        }
        lines.line
    }

    /// The path of each key that replaces another value of the same key.
    pub fn repeated_keys(&self) -> Vec<Vec<String>> {
        self.lines.repeated_keys()
    }

    pub fn problem(&self, path: &[&str], cause: impl fmt::Display) -> Problem {
        let Place { file, line } = self.place_of(path);
        Problem::new(file, cause).at(line)
    }

    /// The name of the file that a generator has put into this field.
    fn file_with(&self, path: &[&str]) -> Option<&str> {
        if let Some((before, _)) = self.edited.as_deref() {
            return before.file_with(path);
        }
        let contents = Text::new("", self.at(path)?.as_str()?).body;
        self.origin.as_ref()?.files.iter().find(|file| file.body == contents).map(|file| file.name.as_str())
    }

    /// Parses a text that has so many lines of its file above it.
    fn parse_below(above: usize, text: &Text) -> Result<Vec<Self>, Problem> {
        let file: Arc<str> = text.name.as_str().into();
        let mut manifests = Vec::new();
        for Node { value, lines } in documents::read(text, above)? {
            Self::collect(&file, value, lines, &mut manifests);
        }
        Ok(manifests)
    }

    fn collect(file: &Arc<str>, mut object: Value, mut lines: Lines, into: &mut Vec<Self>) {
        let is_list = object["kind"].as_str().is_some_and(|kind| kind.ends_with("List")) && object["items"].is_array();
        if is_list {
            // The API server leaves the kind out of the items of a list such as ServiceList.
            let kind = object["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
            let version = object["apiVersion"].take();
            object = object["items"].take();
            for item in object.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
                item.entry("kind").or_insert(kind.clone().into());
                item.entry("apiVersion").or_insert(version.clone());
            }
            lines =
                lines.below.into_iter().rfind(|(key, _)| &**key == "items").map(|(_, items)| items).unwrap_or_default();
        }
        match object {
            Value::Null => {}
            Value::Array(items) => {
                for (item, (_, lines)) in items.into_iter().zip(lines.below) {
                    Self::collect(file, item, lines, into);
                }
            }
            object => into.push(Self {
                object,
                file: file.clone(),
                release: None,
                deployed_by: None,
                deployer: None,
                lines: Arc::new(lines),
                origin: None,
                edited: None,
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(raw: &str) -> Result<Vec<Manifest>, Problem> {
        Manifest::parse(&Text::new("in.yaml", raw))
    }

    #[test]
    fn lists_are_opened_and_fields_keep_their_lines() {
        let found =
            parse("# comment\n---\n---\nkind: List\nitems:\n- kind: A\n- kind: B\n  metadata:\n    name: b\n").unwrap();
        assert_eq!(found.iter().map(Manifest::kind).collect::<Vec<_>>(), ["A", "B"]);
        assert_eq!(found[1].line_of(&["metadata", "name"]), 9);
        assert_eq!(found[1].line_of(&["metadata", "absent"]), 8);
    }

    #[test]
    fn a_file_from_windows_reads_as_a_clean_one() {
        let clean = "kind: A\ndata:\n  text: |\n    grüße\n    b\n---\nkind: B\n";
        let objects = |raw: &str| parse(raw).unwrap().into_iter().map(|found| found.object).collect::<Vec<_>>();
        assert_eq!(objects(&format!("\u{feff}{}", clean.replace('\n', "\r\n"))), objects(clean));
    }

    #[test]
    fn a_mode_is_octal_as_it_is_to_kubectl() {
        let object = parse("{mode: 0644, zero: 0, half: 0.5, quoted: '0644'}").unwrap().remove(0).object;
        assert_eq!(object, serde_json::json!({"mode": 420, "zero": 0, "half": 0.5, "quoted": "0644"}));
    }

    #[test]
    fn a_tab_and_a_template_are_named_as_the_cause() {
        let tab = parse("kind: A\nmetadata:\n\tname: a\n").unwrap_err();
        assert_eq!(tab.line, Some(3));
        assert!(tab.to_string().contains("tab"), "{tab}");
        let template = parse("kind: A\n{{- if .Values.x }}\nb: c\n").unwrap_err();
        assert!(template.to_string().contains("helm template"), "{template}");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_survives_as_a_json_string(text in "\\PC{0,40}") {
            let object = serde_json::json!({"kind": "A", "data": text});
            prop_assert_eq!(&parse(&object.to_string()).unwrap()[0].object, &object);
        }

        #[test]
        fn noise_never_panics(raw in "[a-c:&*\\[\\]{}|>#!\"' \t\n-]{0,60}") {
            let _ = parse(&raw);
        }
    }
}
