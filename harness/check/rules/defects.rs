//! Fields that Kubernetes would refuse or drop.

use serde_json::Value;

use crate::check::located::Located;

use crate::objects::snapshot::CLUSTER;
use crate::objects::validation::MISSING;
use crate::objects::{Defect, DefectKind, Manifest};
use crate::provider::{Code, Finding};
use crate::support::shortened;

pub fn defects(object: &Manifest, defects: &[Defect]) -> Vec<Located> {
    let locate = |defect: &Defect| Some(Located::new(finding(object, defect)?, object, &defect.path));
    defects.iter().filter_map(locate).collect()
}

/// The values of an ingress's ConfigMap, which is no kind that is parsed.
pub fn unquoted_keys(config_map: &Manifest) -> Vec<Located> {
    let data = config_map.object["data"].as_object().into_iter().flatten();
    let defect = |(key, value): (&String, &Value)| Defect {
        path: vec!["data".to_owned(), key.clone()],
        kind: DefectKind::Unquoted { value: shortened(&value.to_string()) },
    };
    let found: Vec<Defect> = data.filter(|(_, value)| !value.is_string() && !value.is_null()).map(defect).collect();
    defects(config_map, &found)
}

fn finding(object: &Manifest, defect: &Defect) -> Option<Finding> {
    let (kind, field) = (object.kind(), shortened(&defect.field()));
    let no_field = format!(
        "the {kind} {} has {field}, which is no field of that kind. kubectl refuses the object, and Helm 3 drops the key",
        object.name()
    );
    Some(match &defect.kind {
        DefectKind::Misspelt { meant } => Finding::error(Code::MisspeltKey, no_field, format!("did you mean {meant}?")),
        DefectKind::Misplaced { under: Some(key) } => {
            Finding::error(Code::MisspeltKey, no_field, format!("move the field under {key}"))
        }
        DefectKind::Misplaced { under: None } => {
            Finding::error(Code::MisspeltKey, no_field, "move the field one level up")
        }
        DefectKind::UnknownKey => Finding::warning(
            Code::UnknownKey,
            no_field,
            "remove the field. If the field is newer than lblab, waive this finding",
        ),
        DefectKind::Unquoted { value } => {
            let is_in_a_map = ["annotations", "labels", "data"].iter().any(|map| defect.keys().contains(map));
            let key = if is_in_a_map { shortened(defect.path.last()?) } else { field };
            let cause = format!("{key} is {value} without quotes, and Kubernetes refuses the whole {kind}");
            Finding::error(Code::UnquotedValue, cause, "put quotes around the value as you wrote it")
        }
        DefectKind::Repeated if defect.path == ["metadata"] => {
            let cause =
                format!("one YAML document has two objects. Only the second, the {kind} {}, is applied", object.name());
            Finding::error(Code::RepeatedKey, cause, "put a line with --- between the two objects")
        }
        // The finding on `metadata` speaks for the other keys of the second object.
        DefectKind::Repeated
            if defect.path.len() == 1 && object.repeated_keys().iter().any(|path| path == &["metadata"]) =>
        {
            return None;
        }
        DefectKind::Repeated => {
            let cause = format!(
                "the {kind} {} has {field} twice. kubectl takes the later value, and kustomize refuses the object",
                object.name()
            );
            Finding::warning(Code::RepeatedKey, cause, "merge the two values under one key")
        }
        // The inventory has a gap for each of these.
        DefectKind::Unfilled { .. } => return None,
        DefectKind::Invalid { .. } if kind == "Service" => return None,
        // An API server has taken the objects of a cluster, and lblab has since cut fields out of them.
        DefectKind::Refused { .. } if *object.file == *CLUSTER => return None,
        DefectKind::Refused { cause } if cause.starts_with(MISSING) && may_be_partial(object) => {
            let cause = format!(
                "Kubernetes refuses the {kind} {}, unless the cluster already has it: {field} {cause}",
                object.name()
            );
            Finding::warning(Code::InvalidObject, cause, format!("set {field}, or waive this finding"))
        }
        DefectKind::Invalid { cause } | DefectKind::Refused { cause } => {
            let cause =
                format!("Kubernetes refuses the {}: {field} {cause}", format!("{kind} {}", object.name()).trim());
            Finding::error(Code::InvalidObject, cause, format!("correct {field}"))
        }
    })
}

/// With server-side apply, Flux and Argo CD can change some fields of an object that another program has made.
fn may_be_partial(object: &Manifest) -> bool {
    object.annotation("kustomize.toolkit.fluxcd.io/ssa").is_some_and(|policy| policy.eq_ignore_ascii_case("merge"))
        || object.annotation("argocd.argoproj.io/sync-options").is_some_and(|all| all.contains("ServerSideApply=true"))
}
