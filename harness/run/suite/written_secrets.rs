//! The secret values that a scenario spells out. They are known before it runs, so also if it never does.

use serde_json::{Value, json};

use crate::lab::topology::Topology;
use crate::run::Attachment;
use crate::support::{Secrets, Text, documents, secret_search, yaml};

/// Those in a step's line, its table and its doc string.
pub fn add_from_step(secrets: &mut Secrets, line: &str, attachment: &Attachment) {
    secret_search::in_text(line, secrets);
    for row in attachment.rows() {
        let [path, written] = &row[..] else { continue };
        let parsed = yaml::parse::<Value>(&Text::new(path, written)).ok().filter(|it| it.is_object() || it.is_array());
        secret_search::in_setting(path, &parsed.unwrap_or(written.as_str().into()), secrets);
    }
    attachment.document().into_iter().for_each(|text| add_from_text(secrets, text));
}

/// Those in its settings and in its charts' values files.
pub fn add_from_topology(secrets: &mut Secrets, topology: &Topology) {
    secrets.add_from(&json!(topology));
    // A file that cannot be read is for the deployment to report.
    let files =
        topology.charts.iter().flat_map(|chart| &chart.values_files).filter_map(|path| Text::read(path, 32).ok());
    files.for_each(|text| add_from_text(secrets, &text));
}

pub fn add_from_text(secrets: &mut Secrets, text: &Text) {
    documents::read(text, 0).into_iter().flatten().for_each(|document| secrets.add_from(&document.value));
    // As it is written, since YAML reads a password such as 0123 as a number.
    secret_search::in_text(&text.body, secrets);
    secrets.add_spellings_in(&text.body);
}
