//! Builds a kustomization, without the parts that would need the network or a plugin.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::chart::{Rendering, Values};
use super::kustomization::{Kustomization, Tree};
use super::walk::{identity, is_chart, shown};
use super::workshop::{Remote, Unbuilt, Workshop, copy, without_password};
use crate::check::{Skipped, Subject};
use crate::input::json::{items, scalar, strings, text};
use crate::input::{Manifest, Origin, Text, kustomize};

/// A kustomization as it can be built here.
struct Trimmed {
    document: Value,
    /// What its `helmCharts` make.
    rendered: Vec<Manifest>,
}

pub fn build(tree: &Tree, workshop: &mut Workshop) -> Result<Vec<Manifest>, Unbuilt> {
    let trimmed: Vec<Trimmed> = tree.0.iter().map(|one| trim(one, workshop)).collect();
    let top = &tree.0[0];
    let output = if tree.0.iter().zip(&trimmed).all(|(one, trimmed)| one.document.object == trimmed.document) {
        let has_remote = tree
            .0
            .iter()
            .any(|one| Kustomization::LISTS.iter().any(|field| one.list(field).any(|entry| one.is_remote(entry))));
        run(&top.folder, workshop).map_err(|cause| {
            match has_remote || LACKS.iter().any(|words| cause.contains(words)) {
                true => Unbuilt::Lacking(cause),
                false => Unbuilt::Damaged(cause),
            }
        })?
    } else {
        let mirror = tempfile::tempdir()?;
        write_mirror(tree, &trimmed, mirror.path())?;
        let without_mirror = |cause: String| Unbuilt::Lacking(cause.replace(&mirror.path().display().to_string(), ""));
        run(&within(mirror.path(), &top.folder), workshop).map_err(without_mirror)?
    };
    let origin = Arc::new(origin(tree, trimmed));
    let built = Manifest::parse(&Text::new(format!("(kustomize {})", shown(&top.folder)), &output))?;
    Ok(built.into_iter().map(|object| object.made_from(origin.clone())).collect())
}

/// Applies the patches of a kustomization that has no file, as a Flux post-renderer is.
pub fn patch(
    objects: Vec<Manifest>,
    kustomization: &Value,
    asked_by: &Arc<Manifest>,
    workshop: &Workshop,
) -> Result<Vec<Manifest>, Unbuilt> {
    let folder = tempfile::tempdir()?;
    let patches = ["patches", "patchesStrategicMerge", "patchesJson6902"]
        .into_iter()
        .flat_map(|field| items(&kustomization[field]));
    let inline = |patch: &Value| {
        let body = patch.get("patch").unwrap_or(patch);
        json!({"patch": body.as_str().map_or_else(|| body.to_string(), str::to_owned), "target": patch["target"]})
    };
    let document = json!({"resources": [RENDERED], "patches": patches.map(inline).collect::<Vec<_>>()});
    std::fs::write(folder.path().join("kustomization.yaml"), document.to_string())?;
    std::fs::write(folder.path().join(RENDERED), as_stream(&objects))?;
    let output = run(folder.path(), workshop).map_err(Unbuilt::Lacking)?;
    let (objects, values) = (objects.into_iter().map(Arc::new).collect(), vec![asked_by.clone()]);
    let origin = Arc::new(Origin { objects, values, ..Origin::at(asked_by.place_of(&["spec", "postRenderers"])) });
    let patched = Manifest::parse(&Text::new("(kustomize)", &output))?;
    Ok(patched.into_iter().map(|object| object.made_from(origin.clone())).collect())
}

/// Flux and Argo CD let a kustomization read files outside its folder, so this does too.
fn run(folder: &Path, workshop: &Workshop) -> Result<String, String> {
    let program = kustomize::builder(folder).map_err(|error| error.to_string())?;
    workshop.confined(program).args(["--load-restrictor=LoadRestrictionsNone"]).run_blocking().map_err(|error| {
        let said = format!("{error:#}");
        // The last of a chain of causes is the one that names the file.
        let cause = ["rror: ", "': "]
            .iter()
            .filter_map(|mark| said.rsplit_once(mark))
            .map(|(_, cause)| cause)
            .min_by_key(|cause| cause.len());
        format!("it does not build: {}", cause.unwrap_or(&said))
    })
}

fn trim(kustomization: &Kustomization, workshop: &mut Workshop) -> Trimmed {
    let (source, mut document) = (&kustomization.document, kustomization.document.object.clone());
    let skipped = |subject: Subject, name: &str, path: &[&str], reason: &str| Skipped {
        name: without_password(name),
        line: Some(source.line_of(path)),
        ..Skipped::file(subject, &source.file, reason)
    };
    for field in Kustomization::LISTS.into_iter().filter(|_| !workshop.may_fetch) {
        for (at, entry) in kustomization.list(field).enumerate().filter(|(_, entry)| kustomization.is_remote(entry)) {
            workshop.skipped.push(skipped(
                Subject::Base,
                entry,
                &[field, &at.to_string()],
                "it is remote; pass --fetch",
            ));
            document[field] = kustomization.list(field).filter(|entry| !kustomization.is_remote(entry)).collect();
        }
    }
    if kustomization.list("generators").next().is_some() {
        workshop.skipped.push(skipped(Subject::Generator, "", &["generators"], "lblab runs no plugins"));
        document["generators"] = json!([]);
    }
    // Such files are kept out of Git, and no rule reads a Secret.
    if kustomization.generator_inputs("secretGenerator").any(|file| !kustomization.folder.join(file).exists()) {
        document["secretGenerator"] = json!([]);
    }
    let mut rendered = Vec::new();
    for (at, chart) in items(&source.object["helmCharts"]).enumerate() {
        let position = at.to_string();
        match render(kustomization, chart, &position, workshop) {
            Ok(objects) => rendered.extend(objects),
            Err(unbuilt) => workshop.skipped.push(unbuilt.into_skipped(skipped(
                Subject::Chart,
                text(&chart["name"]),
                &["helmCharts", &position],
                "",
            ))),
        }
        document["helmCharts"] = json!([]);
    }
    if !rendered.is_empty() {
        document["resources"] = strings(&document["resources"]).chain([RENDERED]).collect();
    }
    Trimmed { document, rendered }
}

/// Kustomize would download the chart into the user's folder, so lblab renders it.
fn render(
    kustomization: &Kustomization,
    chart: &Value,
    position: &str,
    workshop: &mut Workshop,
) -> Result<Vec<Manifest>, Unbuilt> {
    let (source, name) = (&kustomization.document, text(&chart["name"]));
    let local = kustomization.folder.join(source.text("/helmGlobals/chartHome").unwrap_or("charts")).join(name);
    let path = if is_chart(&local) {
        workshop.used_charts.insert(identity(&local));
        local
    } else {
        workshop.pull(&Remote {
            repository: text(&chart["repo"]).to_owned(),
            name: name.to_owned(),
            version: scalar(&chart["version"]),
        })?
    };
    let read = |file: &str| Values::read(&kustomization.folder.join(file));
    let mut values = chart["valuesFile"].as_str().map(read).transpose()?.unwrap_or_default();
    values.extend(Values::within(source, &["helmCharts", position, "valuesInline"])?);
    for file in strings(&chart["additionalValuesFiles"]) {
        values.extend(read(file)?);
    }
    let rendering = Rendering {
        chart: path,
        release: chart["releaseName"].as_str().unwrap_or("release-name").to_owned(),
        namespace: chart["namespace"].as_str().or(source.text("/namespace")).map(str::to_owned),
        values,
        settings: Vec::new(),
        asked_at: source.place_of(&["helmCharts", position]),
    };
    rendering.render(workshop)
}

/// Every file keeps its whole path below the mirror, so that references between them hold.
fn write_mirror(tree: &Tree, trimmed: &[Trimmed], mirror: &Path) -> std::io::Result<()> {
    for path in tree.paths().filter(|path| path.is_file()) {
        copy(&path, &within(mirror, &path))?;
    }
    for (kustomization, Trimmed { document, rendered }) in tree.0.iter().zip(trimmed) {
        let (folder, mut document) = (within(mirror, &kustomization.folder), document.clone());
        // Kustomize refuses one that is left with nothing.
        document["resources"] = strings(&document["resources"]).chain([NOTHING]).collect();
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join("kustomization.yaml"), document.to_string())?;
        std::fs::write(folder.join(RENDERED), as_stream(rendered))?;
        std::fs::write(folder.join(NOTHING), "")?;
    }
    Ok(())
}

fn within(mirror: &Path, path: &Path) -> PathBuf {
    mirror.join(path.strip_prefix("/").unwrap_or(path))
}

fn as_stream(objects: &[Manifest]) -> String {
    objects.iter().map(|one| format!("---\n{}\n", one.object)).collect()
}

/// An overlay's patches come before its resources, and all of it before its bases.
fn origin(tree: &Tree, trimmed: Vec<Trimmed>) -> Origin {
    let read = |path: PathBuf| Manifest::read(Path::new(&shown(&path))).unwrap_or_default();
    let mut origin = Origin::at(tree.0[0].document.place_of(&[]));
    for (kustomization, Trimmed { rendered, .. }) in tree.0.iter().zip(trimmed) {
        let document = &kustomization.document;
        let mut patches: Vec<Manifest> = kustomization.patch_files().flat_map(read).collect();
        for field in ["patches", "patchesJson6902"] {
            for at in 0..items(&document.object[field]).count() {
                patches.extend(document.embedded(&[field, &at.to_string(), "patch"]).unwrap_or_default());
            }
        }
        let patches: Vec<Arc<Manifest>> = patches.into_iter().rev().map(Arc::new).collect();
        let resources =
            kustomization.existing(kustomization.list("resources")).filter(|path| path.is_file()).flat_map(read);
        origin.objects.extend(patches.iter().cloned().chain(resources.chain(rendered).map(Arc::new)));
        let generated = kustomization.existing(kustomization.generator_inputs("configMapGenerator")).flat_map(read);
        origin.values.extend(patches.into_iter().chain([document.clone()]).chain(generated.map(Arc::new)));
    }
    origin
}

const RENDERED: &str = "lblab-rendered.yaml";
const NOTHING: &str = "lblab-nothing.yaml";
/// Words of a failure that is no fault of the files.
const LACKS: [&str; 4] = ["plugin", "on the PATH", "proxyconnect", "did not end within"];
