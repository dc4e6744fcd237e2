//! Notices the charts that Terraform, helmfile or a script installs. lblab does not read what those pass to a chart.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::access::Access;
use super::chart_copy::Chart;
use super::files::{self, LIMIT_MIB};
use super::paths::{identity, is_chart, shown};
use super::unit::Unit;
use crate::objects::{Clues, Gap, Subject, edge};
use crate::support::{Text, has_extension};

pub fn is_installer(path: &Path) -> bool {
    has_extension(path, &["tf", "tofu"]) || is_helmfile(path)
}

/// Adds a gap for each installation, and takes its local charts out of `rest`, since their defaults are not what runs.
///
/// `gaps` has the files that hold no manifest and that no release uses. `has_values` says that `--values` was given.
pub fn note(
    installers: &[PathBuf],
    gaps: &mut Vec<Gap>,
    rest: &mut Vec<&Unit>,
    is_used: &dyn Fn(&Path) -> bool,
    has_values: bool,
    access: &Access,
) {
    let charts: Vec<&Unit> = rest.iter().copied().filter(|unit| unit.is_chart() && !is_used(&unit.identity)).collect();
    let mut installed: Vec<&Path> = Vec::new();
    // A chart that is named with its values is checked as its user says.
    let mut install = |chart: &&'_ Unit, clues: &mut Clues| {
        Chart::Local(chart.entry.path.clone()).add_clues(clues, access);
        installed.extend(
            charts.iter().find(|one| one.identity == chart.identity && !has_values).map(|one| one.identity.as_path()),
        );
    };
    for gap in gaps.iter_mut().filter(|gap| gap.subject == Subject::File) {
        let path = PathBuf::from(&gap.file);
        let is_in_a_used_chart = identity(&path).ancestors().skip(1).any(|folder| is_used(folder) && is_chart(folder));
        let Some(mut clues) = balancer_values(&path, access).filter(|_| !is_in_a_used_chart) else { continue };
        let own: Vec<&Unit> = charts.iter().copied().filter(|chart| is_for(chart, &path, &clues, access)).collect();
        // The chart's other values files are for other environments.
        if has_values && !own.is_empty() {
            continue;
        }
        own.iter().for_each(|chart| install(chart, &mut clues));
        let chart = own.first().map_or("CHART".to_owned(), |chart| shown(&chart.entry.path));
        let advice =
            format!("run `lblab check {chart} --values {}`, or name the chart and its values in a topology", gap.file);
        let reason =
            "these values have a balancer's annotations or turn on PROXY, and no release of the input uses them";
        *gap = Gap::file(Subject::Installation, &gap.file, reason).with_clues(clues).with_advice(advice);
    }
    for path in installers {
        let text = match access.allow(path).and_then(|()| Text::read(path, LIMIT_MIB)) {
            Ok(text) => text,
            Err(problem) => {
                gaps.push(Gap::damaged(problem));
                continue;
            }
        };
        for (gap, block) in installations(&text) {
            let mut clues = clues_in(block);
            let sources = clues.clone();
            let is_named = |chart: &&&Unit| {
                chart.identity.file_name().is_some_and(|name| sources.is_chart(&name.to_string_lossy()))
            };
            charts.iter().filter(is_named).for_each(|chart| install(chart, &mut clues));
            gaps.push(gap.with_clues(clues));
        }
    }
    rest.retain(|unit| !installed.contains(&unit.identity.as_path()));
}

/// A chart of Applications that nothing installs is rendered with its defaults. Its other values files may be what
/// runs.
pub fn note_values_of_root(chart: &Unit, gaps: &mut [Gap]) {
    let is_its_values = |gap: &&mut Gap| {
        let (path, is_file) = (identity(Path::new(&gap.file)), gap.subject == Subject::File);
        is_file
            && path.parent() == Some(&chart.identity)
            && path.file_name().is_some_and(|name| name.to_string_lossy().contains("values"))
    };
    for gap in gaps.iter_mut().filter(is_its_values) {
        let advice = format!("run `lblab check {} --values {}`", shown(&chart.identity), gap.file);
        let unused = Gap::file(
            Subject::Installation,
            &gap.file,
            "its chart deploys a cluster, and was rendered without this values file",
        );
        *gap = unused.with_clues(Clues { has_edge: true, ..Clues::default() }).with_advice(advice);
    }
}

fn is_helmfile(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_named = name.split('.').any(|part| part.starts_with("helmfile"))
        || path.parent().is_some_and(|it| it.ends_with("helmfile.d"));
    is_named && has_extension(path, &["yaml", "yml", "gotmpl"])
}

/// Each gap with the text that describes the installation.
fn installations(text: &Text) -> Vec<(Gap, &str)> {
    static RESOURCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?ms)^[ \t]*(?:resource\s+"?helm_release"?|module)\s+"?([\w-]+)"?.*?(^\}|\z)"#)
            .expect("it is a constant")
    });
    if is_helmfile(Path::new(&text.name)) {
        let advice = format!("run `helmfile --file {} template | lblab check -`", text.name);
        return vec![(
            Gap::file(Subject::Installation, &text.name, "lblab does not read helmfiles").with_advice(advice),
            &text.body,
        )];
    }
    let of_resource = |found: regex::Captures<'_>| {
        let whole = found.get(0).expect("it is the match");
        let line = text.body[..whole.start()].matches('\n').count() + 1;
        let advice = format!(
            "write a topology with `charts: [{{release: {}, chart: CHART, valuesFiles: [FILE]}}]`, and run `lblab check` on it",
            &found[1]
        );
        let gap = Gap::file(Subject::Installation, &text.name, "lblab does not read Terraform's helm_release");
        (Gap { name: found[1].to_owned(), line: Some(line), ..gap.with_advice(advice) }, &text.body[whole.range()])
    };
    // A module from a registry names Helm in its source if it installs a chart.
    let installs =
        |found: &regex::Captures<'_>| found[0].trim_start().starts_with("resource") || found[0].contains("/helm\"");
    RESOURCE.captures_iter(&text.body).filter(installs).map(of_resource).collect()
}

fn clues_in(text: &str) -> Clues {
    static CHART: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\b(?:chart|name|source)\s*[:=]\s*["']?([^\s"',]+)"#).expect("it is a constant"));
    let sources = CHART.captures_iter(text).map(|found| found[1].trim_end_matches('}').to_owned()).collect();
    let has_edge = text.to_lowercase().replace('-', "").contains("proxyprotocol");
    Clues { sources, values: vec![serde_json::json!({"text": text})], has_edge, ..Clues::default() }
}

/// `None` unless the file has a balancer's annotation or an ingress's switch for PROXY.
///
/// It goes by the text, since the file may be a template that does not parse.
fn balancer_values(path: &Path, access: &Access) -> Option<Clues> {
    let text = files::glance(path, LIMIT_MIB, access)?;
    let keys = text.body.lines().map(|line| line.split('#').next().unwrap_or_default());
    let is_switch =
        |line: &str| ["use-proxy-protocol:", "proxyProtocol:"].iter().any(|key| line.trim_start().starts_with(key));
    let is_annotation = |line: &str| text.body.contains("nnotations") && edge::names_balancer_annotation(line);
    let has_one = keys.into_iter().any(|line| is_annotation(line) || is_switch(line));
    let values =
        files::read(path, access).ok().filter(|_| has_one).into_iter().flatten().map(|document| document.object);
    // Its chart is not known, so it may be an ingress's unless its path says otherwise.
    has_one.then(|| Clues {
        values: values.collect(),
        has_edge: !edge::is_no_ingress(&shown(path)),
        ..Clues::default()
    })
}

/// Whether a values file lies in the chart's folder, or shares a key at its top with the chart's own values.
fn is_for(chart: &Unit, file: &Path, clues: &Clues, access: &Access) -> bool {
    let defaults = files::read(&chart.identity.join("values.yaml"), access).unwrap_or_default();
    let holds_annotations = |(key, value): (&String, &serde_json::Value)| {
        edge::has_balancer_annotation(value) && defaults.iter().any(|own| own.object.get(key).is_some())
    };
    identity(file).starts_with(&chart.identity)
        || clues.values.iter().filter_map(|values| values.as_object()).flatten().any(holds_annotations)
}
