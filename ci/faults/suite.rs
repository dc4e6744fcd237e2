//! Writes the suite in which each fault is a scenario.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::fault::Fault;
use crate::judge;

pub fn write(folder: &Path, faults: &[&Fault]) -> Result<()> {
    for entry in WalkDir::new(crate::home().join("scenarios")) {
        let entry = entry?;
        let copy = folder.join(entry.path().strip_prefix(crate::home())?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy)?;
        } else {
            fs::copy(entry.path(), copy)?;
        }
    }
    fs::write(folder.join("scenarios/manifests/default-certificate.json"), default_certificate()?.to_string())?;
    fs::create_dir_all(folder.join("features"))?;
    fs::write(folder.join("features/faults.feature"), feature(faults)?)?;
    faults.iter().try_for_each(|fault| judge::prepare(folder, fault))
}

fn feature(faults: &[&Fault]) -> Result<String> {
    let scenario = |fault: &&Fault| json!({"id": fault.id(), "stack": fault.stack, "object": fault.object.to_string()});
    let context = json!({"faults": faults.iter().map(scenario).collect::<Vec<_>>()});
    Ok(minijinja::Environment::new().render_str(&template()?, minijinja::value::Serde(context))?)
}

fn template() -> Result<String> {
    Ok(fs::read_to_string(crate::home().join("fault.feature.jinja"))?)
}

/// Without a default certificate, Traefik makes an RSA key whenever a route changes.
fn default_certificate() -> Result<Value> {
    let made = rcgen::generate_simple_self_signed(["default.invalid".to_owned()])?;
    let identity = json!({"certFile": made.cert.pem(), "keyFile": made.signing_key.serialize_pem()});
    let settings = json!({"tls": {"stores": {"default": {"defaultCertificate": identity}}}});
    let data = json!({"traefik.yaml": settings.to_string()});
    Ok(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "edge"}, "stringData": data}))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use regex::Regex;

    use super::*;

    /// The phrases of a template's steps, with `_` for each name, URL and outside client. What only prepares is left out.
    fn phrases(template: &str) -> BTreeSet<String> {
        let step = Regex::new(r#"(?m)^ +(?:When|Then|And|\{\{ "Then".*?\}\}) (.*)$"#).unwrap();
        let value = Regex::new(r#"an outside client|"[^"]*"|\{\{.*?\}\}"#).unwrap();
        let steps = step.captures_iter(template).filter(|found| !found[1].starts_with("{{ notes("));
        steps.map(|found| value.replace_all(&found[1], "_").into_owned()).collect()
    }

    #[test]
    fn the_steps_after_the_edit_are_those_that_init_writes() {
        let (ours, init) = (template().unwrap(), include_str!("../../harness/cli/scaffold/chart.feature.jinja"));
        let after_the_edit = ours.split_once("When I apply:").unwrap().1;
        let scenarios = init.split_once("  Scenario:").unwrap().1;
        let before_the_upgrade = scenarios.split_once("Scenario: An upgrade").unwrap().0;
        assert_eq!(phrases(after_the_edit), phrases(before_the_upgrade));
    }
}
