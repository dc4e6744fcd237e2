//! The annotation with which an object accepts one finding, for a reason.

use strum::VariantNames;

use crate::objects::Manifest;
use crate::provider::Code;
use crate::support::{Problem, nearest};

pub fn reason(object: &Manifest, code: Code) -> Option<String> {
    object.annotation(&format!("{PREFIX}{code}")).map(|reason| reason.trim().to_owned())
}

/// A waiver that names no finding or gives no reason is bad input, whether or not it would apply.
pub fn validate(object: &Manifest) -> Result<(), Problem> {
    for (key, value) in object.object["metadata"]["annotations"].as_object().into_iter().flatten() {
        let Some(code) = key.strip_prefix(PREFIX) else { continue };
        let problem = |cause: String| object.problem(&["metadata", "annotations", key], cause);
        if !Code::VARIANTS.contains(&code) {
            let meant =
                nearest(code, Code::VARIANTS.iter().copied()).map(|meant| format!("did you mean {PREFIX}{meant}?"));
            return Err(problem(format!("{key} waives `{code}`, which is no finding")).hint(meant));
        }
        let is_a_switch =
            |reason: &str| ["", "true", "false", "yes", "no"].contains(&reason.trim().to_lowercase().as_str());
        if value.as_str().is_none_or(is_a_switch) {
            let hint = "its value says why this finding is accepted".to_owned();
            return Err(problem(format!("{key} gives no reason")).hint(hint));
        }
    }
    Ok(())
}

const PREFIX: &str = "waive.lblab.test/";
