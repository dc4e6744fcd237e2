//! Whether Helm can apply a chart's schemas without reading anything else.
//!
//! Helm follows a schema's `$ref` to any file of the machine, also from a schema that it has fetched.

use std::io::{self, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use serde_json::Value;

use super::scratch::MOST_MIB;

/// `chart` is a folder without links, or an archive. What cannot be read does not count as self-contained.
pub fn is_self_contained(chart: &Path) -> bool {
    let mut budget = (MOST_MIB as u64) << 20;
    walkdir::WalkDir::new(chart).into_iter().all(|entry| {
        let Ok(entry) = entry else { return false };
        let holds = |file| holds_for(&entry.path().to_string_lossy(), file, &mut budget, 0);
        entry.file_type().is_dir() || std::fs::File::open(entry.path()).and_then(holds).unwrap_or(false)
    })
}

/// `budget` is how many more bytes may be unpacked.
fn holds_for(name: &str, file: impl Read, budget: &mut u64, depth: usize) -> io::Result<bool> {
    if name.ends_with("values.schema.json") {
        return Ok(!refers_elsewhere(&serde_json::from_reader(io::BufReader::new(file))?));
    }
    if !name.ends_with(".tgz") {
        return Ok(true);
    }
    let mut unpacked = Vec::new();
    *budget -= MultiGzDecoder::new(file).take(*budget).read_to_end(&mut unpacked)? as u64;
    if *budget == 0 || depth > DEEPEST {
        return Ok(false);
    }
    for entry in tar::Archive::new(&unpacked[..]).entries()? {
        let (mut entry, mut contents) = (entry?, Vec::new());
        entry.read_to_end(&mut contents)?;
        if !holds_for(&String::from_utf8_lossy(&entry.path_bytes()), &contents[..], budget, depth + 1)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn refers_elsewhere(schema: &Value) -> bool {
    let leads_elsewhere = |(key, value): (&String, &Value)| match (key.as_str(), value.as_str()) {
        ("$ref" | "$dynamicRef" | "$recursiveRef", Some(target)) => !target.starts_with('#'),
        ("$schema", Some(draft)) => {
            !["http://json-schema.org/", "https://json-schema.org/"].iter().any(|known| draft.starts_with(known))
        }
        _ => refers_elsewhere(value),
    };
    match schema {
        Value::Array(items) => items.iter().any(refers_elsewhere),
        Value::Object(fields) => fields.iter().any(leads_elsewhere),
        _ => false,
    }
}

const DEEPEST: usize = 8;
