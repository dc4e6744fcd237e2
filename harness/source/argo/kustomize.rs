//! A source that Argo CD builds with kustomize, after `kustomize edit` has put the source's options in.

use std::path::Path;

use serde_json::{Value, json};

use super::source::Source;
use crate::objects::Manifest;
use crate::source::context::RenderContext;
use crate::source::edit::Editor;
use crate::source::error::RenderError;
use crate::source::fields::is_unset;
use crate::source::kustomize;
use crate::support::json::{items, pairs, scalar, strings};

pub fn build(source: &Source, folder: &Path, context: &mut RenderContext) -> Result<Vec<Manifest>, RenderError> {
    if kustomize::file_in(folder).is_none() {
        return Err(RenderError::MissingInput(
            "it has options for kustomize, and its folder has no kustomization".to_owned(),
        ));
    }
    let at = source.path(&["kustomize"]);
    let mut editor = Editor::open(folder, &source.application, &at, &context.access)?;
    ["namePrefix", "nameSuffix", "namespace"].into_iter().for_each(|field| editor.set(field, field));
    strings(editor.option("images"))
        .for_each(|one| editor.replace_named("images", image(&source.with_build_variables(one))));
    for replicas in items(editor.option("replicas")) {
        let count = scalar(&replicas["count"]).and_then(|count| count.parse::<u64>().ok());
        editor.replace_named("replicas", json!({"name": replicas["name"], "count": count}));
    }
    let filled = |(key, value): (&str, &str)| (key.to_owned(), Value::from(source.with_build_variables(value)));
    let labels = pairs(editor.option("commonLabels")).map(filled);
    if editor.option("labelWithoutSelector") != true {
        editor.extend_map("commonLabels", labels);
    } else if !is_unset(editor.option("commonLabels")) {
        let has_templates = editor.option("labelIncludeTemplates") == true;
        editor.push("labels", json!({"pairs": labels.collect::<Value>(), "includeTemplates": has_templates}));
    }
    let (annotations, fills) = (editor.option("commonAnnotations"), editor.option("commonAnnotationsEnvsubst") == true);
    let is_taken = |(key, _): &(&str, &str)| !editor.field("commonAnnotations")[key].is_null();
    if let Some((key, _)) =
        pairs(annotations).find(is_taken).filter(|_| editor.option("forceCommonAnnotations") != true)
    {
        let cause = format!("it does not build: its kustomization has the annotation {key} already");
        return Err(RenderError::MissingInput(cause));
    }
    let entries = annotations.as_object().into_iter().flatten();
    let entry = |(key, value): (&String, &Value)| match value.as_str().filter(|_| fills) {
        Some(value) => filled((key, value)),
        None => (key.clone(), value.clone()),
    };
    editor.extend_map("commonAnnotations", entries.map(entry));
    editor.extend_list("patches");
    editor.add_components();
    editor.build(context)
}

/// As `kustomize edit set image` reads `[NAME=]IMAGE[:TAG][@DIGEST]`.
fn image(written: &str) -> Value {
    let (old, new) = written.split_once('=').map_or((None, written), |(old, new)| (Some(old), new));
    let (new, digest) = new.split_once('@').map_or((new, None), |(new, digest)| (new, Some(digest)));
    let (new, tag) =
        new.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or((new, None), |(new, tag)| (new, Some(tag)));
    json!({"name": old.unwrap_or(new), "newName": old.map(|_| new), "newTag": tag, "digest": digest})
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_image_is_taken_apart(name in "([a-z]{1,5}:[0-9]{2}/)?[a-z]{1,5}", tag in prop::option::of("v[0-9]"), old in prop::option::of("[a-z]{1,5}")) {
            let written = [old.clone().map(|old| old + "="), Some(name.clone()), tag.clone().map(|tag| format!(":{tag}"))];
            let parsed = image(&written.into_iter().flatten().collect::<String>());
            prop_assert_eq!((&parsed["name"], &parsed["newTag"]), (&json!(old.unwrap_or(name)), &json!(tag)));
        }
    }
}
