//! The values that a chart is given and ignores.

use std::io::Read;
use std::path::Path;

use anyhow::Result;
use flate2::read::MultiGzDecoder;
use serde_json::Value;

use super::Recipe;
use super::source::Origin;
use crate::support::json::mentions;
use crate::support::{Text, yaml};

/// The paths of the topology's values for cert-manager that the official chart may read, and that the chart of images
/// from packages does not.
pub fn ignored_by_cert_manager(Recipe { source, cluster, .. }: &Recipe) -> Result<Vec<String>> {
    if source.origin != Origin::Packages || source.cert_manager_chart.is_some() {
        return Ok(Vec::new());
    }
    let honoured = yaml::parse(&Text::new("values.yaml", include_str!("../../ci/images/chart/values.yaml")))?;
    Ok(beyond(&cluster.cert_manager.values.clone().into(), &honoured))
}

/// The paths of the values whose key is in no file of the chart, and of which nothing is in the objects that it has
/// rendered. Helm cannot say which values a template has read, so this finds only those that none can have.
pub fn unread(chart: &Path, values: &[Value], rendered: &Value) -> Result<Vec<String>> {
    let mut text = rendered.to_string();
    for entry in walkdir::WalkDir::new(chart).follow_links(true).into_iter().flatten() {
        if entry.file_type().is_file() {
            add_text(entry.path(), std::fs::File::open(entry.path())?, &mut text)?;
        }
    }
    let text = text.to_lowercase();
    Ok(values.iter().flat_map(|values| unnamed(values, &text, rendered)).collect())
}

/// An empty mapping in `honoured` takes any key.
fn beyond(values: &Value, honoured: &Value) -> Vec<String> {
    let Some(known) = honoured.as_object().filter(|known| !known.is_empty()) else { return Vec::new() };
    let of_field = |(key, value): (&String, &Value)| match known.get(key) {
        Some(honoured) => below(key, beyond(value, honoured)),
        None => vec![key.clone()],
    };
    values.as_object().into_iter().flatten().flat_map(of_field).collect()
}

fn unnamed(values: &Value, text: &str, rendered: &Value) -> Vec<String> {
    let of_field = |(key, value): (&String, &Value)| match value {
        _ if has_word(text, &key.to_lowercase()) => below(key, unnamed(value, text, rendered)),
        // A template may range over a mapping, and never use its keys.
        Value::Object(_) | Value::Array(_) if shows_in(value, rendered) => Vec::new(),
        _ => vec![key.clone()],
    };
    values.as_object().into_iter().flatten().flat_map(of_field).collect()
}

fn below(key: &str, paths: Vec<String>) -> Vec<String> {
    paths.iter().map(|path| format!("{key}.{path}")).collect()
}

fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(char::is_alphanumeric) && !text[at + word.len()..].starts_with(char::is_alphanumeric)
    })
}

fn shows_in(value: &Value, rendered: &Value) -> bool {
    match value {
        Value::String(text) => !text.is_empty() && mentions(rendered, text),
        Value::Array(items) => items.iter().any(|item| shows_in(item, rendered)),
        Value::Object(fields) => fields.values().any(|field| shows_in(field, rendered)),
        _ => false,
    }
}

/// Of a file, or of each file in an archive. A chart's archive may hold its dependencies' archives.
fn add_text(name: &Path, file: impl Read, text: &mut String) -> Result<()> {
    let mut bytes = Vec::new();
    file.take(LARGEST_FILE).read_to_end(&mut bytes)?;
    if name.extension().is_none_or(|extension| extension != "tgz" && extension != "gz") {
        text.extend(["\n", &*String::from_utf8_lossy(&bytes)]);
        return Ok(());
    }
    // A file that is no archive has no templates.
    for mut entry in tar::Archive::new(MultiGzDecoder::new(&bytes[..])).entries()?.map_while(Result::ok) {
        let (name, mut contents) = (entry.path()?.into_owned(), Vec::new());
        entry.by_ref().take(LARGEST_FILE).read_to_end(&mut contents)?;
        add_text(&name, std::io::Cursor::new(contents), text)?;
    }
    Ok(())
}

const LARGEST_FILE: u64 = 100 << 20;

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_beyond_the_honoured_ones_is_named_by_its_path() {
        let honoured = json!({"nodeSelector": {}, "extraArgs": [], "webhook": {"extraArgs": []}});
        let values = json!({"nodeSelector": {"a": "b"}, "extraArgs": ["x"], "webhook": {"hostNetwork": true}, "config": {"a": 1}});
        assert_eq!(beyond(&values, &honoured), ["webhook.hostNetwork", "config"]);
    }

    #[test]
    fn a_value_is_unread_only_if_neither_a_file_nor_an_object_has_it() {
        let chart = tempfile::tempdir().unwrap();
        std::fs::write(chart.path().join("values.yaml"), "replicas: 1\nlabels: {}\nhosts: {}").unwrap();
        let packed = std::fs::File::create(chart.path().join("sub.tgz")).unwrap();
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(packed, flate2::Compression::default()));
        let (mut header, template) = (tar::Header::new_gnu(), "{{ .Values.packed }}");
        header.set_size(template.len() as u64);
        archive.append_data(&mut header, "sub/templates/a.yaml", template.as_bytes()).unwrap();
        archive.into_inner().unwrap().finish().unwrap();

        let values = json!({
            "replicas": 2, "replica": 2, "packed": 1, "labels": {"team": "a"},
            "hosts": {"first": {"name": "shop.test"}, "secnod": true},
        });
        let rendered = json!([{"labels": {"team": "a"}, "host": "shop.test"}]);
        assert_eq!(unread(chart.path(), &[values], &rendered).unwrap(), ["replica", "hosts.secnod"]);
    }
}
