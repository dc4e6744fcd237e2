//! Tells a manifest from the other YAML and JSON of a repository, and a damaged one from a template.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::access::Access;
use super::files;
use super::walk::Entry;
use crate::objects::{Clues, Gap, Manifest, Subject, edge};
use crate::support::json::is_variable;
use crate::support::{Problem, shortened};

/// The file's objects, or why it has none. What is wrong with a file that was named is an error.
pub fn objects(entry: &Entry, access: &Access) -> Result<Result<Vec<Manifest>, Gap>, Problem> {
    let gap = |subject: Subject, reason: &str| Ok(Err(Gap::file(subject, entry.path.display(), reason)));
    let is_piped = entry.path == Path::new("-");
    let problem = match files::read(&entry.path, access) {
        Ok(documents) if documents.is_empty() && !is_piped => return gap(Subject::File, "it is empty"),
        Ok(documents) => match manifests(documents) {
            Ok(objects) if is_piped || !objects.is_empty() => return Ok(Ok(objects)),
            Ok(_) if entry.is_named => {
                let hint = "for a chart's values, name the chart's folder and pass this file with --values".to_owned();
                Problem::new(entry.path.display(), "is no manifest: it holds no Kubernetes object").hint(hint)
            }
            Ok(_) => return gap(Subject::File, "it holds no Kubernetes object"),
            Err(problem) => problem,
        },
        Err(problem) => problem,
    };
    if entry.is_named {
        return Err(problem);
    }
    match start_of(&entry.path) {
        Some(start) if !OBJECT.is_match(&start) => gap(Subject::File, &format!("it is no manifest: {}", problem.cause)),
        Some(start) if is_template(&start, problem.line) => {
            let clues =
                Clues { has_edge: edge::is_edge_template(&String::from_utf8_lossy(&start)), ..Clues::default() };
            Ok(Err(Gap::file(Subject::Template, entry.path.display(), "it has to be rendered first").with_clues(clues)))
        }
        _ => Ok(Err(Gap::damaged(problem))),
    }
}

/// The documents that are Kubernetes objects.
pub fn manifests(documents: Vec<Manifest>) -> Result<Vec<Manifest>, Problem> {
    if let Some(document) = documents.iter().find(|one| lacks_kind(one)) {
        let cause = format!(
            "this object has no kind that Kubernetes would take: its kind is \"{}\"",
            shortened(document.kind())
        );
        return Err(document.problem(&["kind"], cause));
    }
    Ok(documents.into_iter().filter(|document| !document.kind().is_empty()).collect())
}

/// Kubernetes would refuse it, and to lblab it would just be an object of no interest.
fn lacks_kind(document: &Manifest) -> bool {
    let kind = document.kind();
    let is_word =
        kind.starts_with(|first: char| first.is_ascii_uppercase()) && kind.chars().all(|c| c.is_ascii_alphanumeric());
    let is_sound = is_variable(kind) || (is_word && (kind == "Service" || !kind.eq_ignore_ascii_case("service")));
    !is_sound && document.object["apiVersion"].is_string() && document.object["metadata"].is_object()
}

/// Without zero bytes, so that the keys of a manifest show in a file that is not UTF-8 too.
fn start_of(path: &Path) -> Option<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path).ok()?.take(1 << 20).read_to_end(&mut start).ok()?;
    start.retain(|byte| *byte != 0);
    Some(start)
}

/// Marks within a quoted value, as in an alert's text, do not make a template.
fn is_template(bytes: &[u8], failed_at: Option<usize>) -> bool {
    let failing = failed_at.and_then(|line| bytes.split(|byte| *byte == b'\n').nth(line.saturating_sub(1)));
    failing.is_some_and(|line| MARK.is_match(line)) || DIRECTIVE.is_match(bytes)
}

static OBJECT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"apiVersion["']?\s*:|(^|\n|[{,]\s*["']?)kind["']?\s*:\s*["']?[A-Z]"#));
static MARK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{|\{%|%\{|\$\{|<%"));
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(^|\n)(\{\{|\{%|%\{|\$\{)"));

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?-u){text}")).expect("it is a constant")
}
