//! The fields of an ApplicationSet that lblab understands. Any other field could change the result, so it is refused.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::source::RenderError;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Spec {
    pub generators: Vec<Value>,
    pub template: Value,
    pub template_patch: Option<String>,
    #[serde(default)]
    pub go_template: bool,
    #[serde(default)]
    pub go_template_options: Vec<String>,
}

pub struct Generator {
    pub kind: Kind,
    /// Keeps only the sets of parameters that it matches.
    pub selector: Option<Selector>,
    /// Wins over the ApplicationSet's template. Argo CD ignores it in a generator inside another.
    pub template: Value,
}

pub enum Kind {
    List(List),
    Git(Git),
    Clusters(Clusters),
    Matrix(Matrix),
    Merge(Merge),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct List {
    #[serde(default)]
    pub elements: Vec<Value>,
    #[serde(default)]
    pub elements_yaml: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Git {
    #[serde(rename = "repoURL")]
    pub repo_url: String,
    #[serde(default)]
    pub revision: String,
    #[serde(default)]
    pub directories: Vec<GitPath>,
    #[serde(default)]
    pub files: Vec<GitPath>,
    #[serde(default)]
    pub path_param_prefix: String,
    #[serde(default)]
    pub values: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GitPath {
    pub path: String,
    #[serde(default)]
    pub exclude: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Clusters {
    #[serde(default)]
    pub selector: Value,
    #[serde(default)]
    pub values: BTreeMap<String, String>,
}

/// Its generators are not decoded yet, since the second one is a template.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Matrix {
    pub generators: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Merge {
    pub generators: Vec<Value>,
    pub merge_keys: Vec<String>,
}

impl Spec {
    pub fn parse(spec: &Value) -> Result<Self, RenderError> {
        decode("its spec", spec, &HARMLESS_IN_SPEC)
    }
}

impl Generator {
    pub fn parse(generator: &Value) -> Result<Self, RenderError> {
        let fields = generator.as_object().into_iter().flatten();
        let [(name, body)] = fields.filter(|(name, _)| *name != "selector").collect::<Vec<_>>()[..] else {
            return Err(refusal("each entry of its generators must name exactly one generator"));
        };
        let what = format!("its {name} generator");
        let kind = match name.as_str() {
            "list" => Kind::List(decode(&what, body, &["template"])?),
            "git" => Kind::Git(decode(&what, body, &["template", "requeueAfterSeconds"])?),
            "clusters" => Kind::Clusters(decode(&what, body, &["template"])?),
            "matrix" => Kind::Matrix(decode(&what, body, &["template"])?),
            "merge" => Kind::Merge(decode(&what, body, &["template"])?),
            _ => return Err(refusal(format!("lblab does not run the {name} generator"))),
        };
        Ok(Self { kind, selector: selector(&generator["selector"])?, template: body["template"].clone() })
    }

    pub fn values(&self) -> Option<&BTreeMap<String, String>> {
        match &self.kind {
            Kind::Git(Git { values, .. }) | Kind::Clusters(Clusters { values, .. }) => Some(values),
            Kind::List(_) | Kind::Matrix(_) | Kind::Merge(_) => None,
        }
    }
}

/// `None` for a selector that asks for nothing.
pub fn selector(written: &Value) -> Result<Option<Selector>, RenderError> {
    if written.is_null() {
        return Ok(None);
    }
    ensure_only("a selector", written, &["matchLabels", "matchExpressions"])?;
    let decoded: LabelSelector = decode("a selector", written, &[])?;
    for expression in decoded.match_expressions.iter().flatten() {
        let has_values = expression.values.as_ref().is_some_and(|values| !values.is_empty());
        if has_values != expression.operator.ends_with("In") {
            return Err(refusal(format!("the values of its selector on {} do not suit the operator", expression.key)));
        }
    }
    let selector = Selector::try_from(decoded).map_err(|error| refusal(format!("a selector is invalid: {error}")))?;
    Ok(Some(selector).filter(|selector| !selector.selects_all()))
}

pub fn ensure_only(what: &str, map: &Value, known: &[&str]) -> Result<(), RenderError> {
    let fields = map.as_object().ok_or_else(|| refusal(format!("{what} is not a map")))?;
    match fields.keys().find(|name| !known.contains(&name.as_str())) {
        Some(name) => Err(refusal(format!("{what} has the field `{name}`, which lblab does not know"))),
        None => Ok(()),
    }
}

pub fn refusal(cause: impl Into<String>) -> RenderError {
    RenderError::MissingInput(cause.into())
}

fn decode<T: DeserializeOwned>(what: &str, map: &Value, ignored: &[&str]) -> Result<T, RenderError> {
    let mut fields = map.as_object().ok_or_else(|| refusal(format!("{what} is not a map")))?.clone();
    // The API server drops a field that is null.
    fields.retain(|name, value| !value.is_null() && !ignored.contains(&name.as_str()));
    serde_json::from_value(fields.into()).map_err(|error| {
        let error = error.to_string();
        // Serde goes on to list the expected fields, which would leave out the ignored ones.
        let cause = error.split_once("`, expected").filter(|_| error.starts_with("unknown field"));
        refusal(format!("lblab cannot use {what}: {}", cause.map_or(error.clone(), |(cause, _)| format!("{cause}`"))))
    })
}

/// These say when and how Applications are updated. Argo CD 3 applies nested selectors whatever the last one says.
const HARMLESS_IN_SPEC: [&str; 5] =
    ["syncPolicy", "strategy", "preservedFields", "ignoreApplicationDifferences", "applyNestedSelectors"];
