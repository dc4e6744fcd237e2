//! What was read of a cluster, as a file.

use std::io::Write;
use std::path::Path;

use serde_json::Value;

use super::trim::{IsProgram, trimmed};
use crate::objects::snapshot::{HostProbe, Note, PodLog, Snapshot};
use crate::objects::{Gap, Manifest, Subject};
use crate::source::file::manifests;
use crate::support::{Problem, Text};

/// A List in JSON with one object a line, so that a file which was cut short does not parse. Only its owner can read it.
pub fn save(objects: &[Value], path: &Path) -> std::io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    let lines: Vec<String> = objects.iter().map(Value::to_string).collect();
    write!(file, "{{\"apiVersion\": \"v1\", \"kind\": \"List\", \"items\": [\n{}\n]}}\n", lines.join(",\n"))?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

/// Reads a saved file, or a dump of kubectl's. A dump has a gap, since it does not say which kinds it lacks.
pub fn load(path: &Path, is_program: IsProgram) -> Result<(Vec<Value>, Option<Gap>), Problem> {
    let text = Text::read(path, LIMIT_MIB)?;
    let objects = manifests(Manifest::parse(&text)?)?;
    for object in &objects {
        let failures = [
            Snapshot::of(object).map(|it| it.err()),
            PodLog::of(object).map(|it| it.err()),
            HostProbe::of(object).map(|it| it.err()),
        ];
        if let Some(error) = failures.into_iter().flatten().flatten().next() {
            return Err(object.problem(&["spec"], format!("this {} is damaged: {error}", object.kind())));
        }
    }
    let mut snapshots = objects.iter().filter(|object| Snapshot::of(object).is_some());
    let (is_saved, second) = (snapshots.next().is_some(), snapshots.next());
    if let Some(second) = second {
        return Err(
            second.problem(&[], "this is a second Snapshot, and a file can hold only one reading of one cluster")
        );
    }
    if objects.is_empty() {
        return Err(Problem::new(text.name, "holds no Kubernetes object"));
    }
    let objects = objects.into_iter().map(|manifest| manifest.object);
    if is_saved {
        return Ok((objects.collect(), None));
    }
    let gap =
        Gap::file(Subject::Kind, text.name, "`lblab explain --save` has not written this file, so it may lack kinds");
    let kept = objects.filter(|object| object["kind"] != "Secret").filter_map(|object| trimmed(object, is_program));
    Ok((
        kept.collect(),
        Some(
            Gap { name: "of any object".to_owned(), ..gap }
                .in_edge(true)
                .with_advice("run `lblab explain` on the cluster itself"),
        ),
    ))
}

const LIMIT_MIB: u64 = 256;
