//! Makes one Application of a template: the generator's own template before rendering, and the patch after it.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::parameters::one_document;
use super::spec::{ensure_only, refusal};
use super::template::Syntax;
use crate::source::RenderError;
use crate::support::Text;
use crate::support::json::text;

/// The template for one generator's Applications.
pub fn template(of_generator: &Value, of_set: &Value) -> Result<Value, RenderError> {
    let mut template = of_generator.clone();
    fill(&mut template, of_set);
    ensure_only("its template", &template, &["metadata", "spec"])?;
    let known = ["name", "namespace", "labels", "annotations", "finalizers"];
    ensure_only("the metadata of its template", &template["metadata"], &known)?;
    if template["spec"].is_object() { Ok(template) } else { Err(refusal("its template has no spec")) }
}

/// The Application for a template and a `templatePatch` that are both rendered.
pub fn build(
    mut rendered: Value,
    patch: Option<&str>,
    namespace: Option<&str>,
    syntax: Syntax,
) -> Result<Value, RenderError> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$").expect("it is a constant")
    });
    if let Some(patch) = patch {
        apply_patch(&mut rendered, patch)?;
    }
    if let (Syntax::Plain, Some(left)) = (syntax, unfilled(&rendered)) {
        return Err(refusal(format!("its generators have no parameter that fills \"{left}\"")));
    }
    let name = text(&rendered["metadata"]["name"]);
    if !NAME.is_match(name) || name.len() > 253 {
        return Err(refusal(format!("it gives an Application the name \"{name}\", which Kubernetes refuses")));
    }
    // Argo CD keeps every Application in the namespace of its set, whatever the template says.
    json_patch::merge(&mut rendered, &json!({"metadata": {"namespace": namespace}}));
    let (metadata, spec) = (rendered["metadata"].take(), rendered["spec"].take());
    Ok(json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": metadata, "spec": spec}))
}

/// Fills what is absent or empty, as Go cannot tell the two apart.
fn fill(own: &mut Value, base: &Value) {
    match (own, base) {
        (Value::Object(own), Value::Object(base)) => {
            for (key, value) in base {
                let field = own.entry(key).or_insert(Value::Null);
                // Argo CD holds this field as one piece of JSON.
                if key != "valuesObject" || field.is_null() {
                    fill(field, value);
                }
            }
        }
        (own, _) if [Value::Null, json!(""), json!(false), json!(0), json!([])].contains(own) => *own = base.clone(),
        _ => {}
    }
}

/// No list of an Application has a merge key, so Argo CD's strategic merge is a plain merge patch.
fn apply_patch(application: &mut Value, patch: &str) -> Result<(), RenderError> {
    let patch = one_document(&Text::new("its rendered templatePatch", patch))?;
    if patch.is_null() {
        return Ok(());
    }
    ensure_only("its templatePatch", &patch, &["apiVersion", "kind", "metadata", "spec"])?;
    if let Some(directive) = directive(&patch) {
        return Err(refusal(format!("its templatePatch uses {directive}, which lblab does not apply")));
    }
    if patch.get("spec").is_some_and(|spec| !spec.is_object()) {
        return Err(refusal("the spec of its templatePatch is not a map"));
    }
    if let Some(key) = unmergeable_value(application, &patch) {
        return Err(refusal(format!(
            "Argo CD cannot merge `{key}`, which both template and templatePatch have in valuesObject"
        )));
    }
    // A patch cannot change the project.
    let project = json!({"spec": {"project": application["spec"]["project"]}});
    json_patch::merge(application, &patch);
    json_patch::merge(application, &project);
    Ok(())
}

/// Argo CD needs a Go type to merge two maps or two lists, and has none for what is in `valuesObject`.
fn unmergeable_value<'p>(application: &Value, patch: &'p Value) -> Option<&'p String> {
    const VALUES: &str = "/spec/source/helm/valuesObject";
    let own = application.pointer(VALUES)?;
    let collides = |(key, value): &(&String, &Value)| {
        (own[key].is_object() && value.is_object()) || (own[key].is_array() && value.is_array())
    };
    patch.pointer(VALUES)?.as_object()?.iter().find(collides).map(|(key, _)| key)
}

fn directive(patch: &Value) -> Option<&str> {
    const DIRECTIVES: [&str; 4] = ["$patch", "$retainKeys", "$setElementOrder", "$deleteFromPrimitiveList"];
    match patch {
        Value::Object(fields) => fields.iter().find_map(|(key, value)| {
            DIRECTIVES.into_iter().find(|name| key.starts_with(name)).or_else(|| directive(value))
        }),
        Value::Array(items) => items.iter().find_map(directive),
        _ => None,
    }
}

/// A text in which `{{name}}` is left. Values, patches and notes may hold templates for other programs.
fn unfilled(tree: &Value) -> Option<&str> {
    const FREE_TEXT: [&str; 6] = ["values", "valuesObject", "value", "patch", "annotations", "commonAnnotations"];
    match tree {
        Value::String(text) => Some(text.as_str()).filter(|text| text.contains("{{")),
        Value::Array(items) => items.iter().find_map(unfilled),
        Value::Object(fields) => {
            fields.iter().filter(|(key, _)| !FREE_TEXT.contains(&key.as_str())).find_map(|(_, value)| unfilled(value))
        }
        _ => None,
    }
}
