//! The waivers of findings, and the mistakes that a waiver can have.

use strum::VariantNames;

use crate::objects::Manifest;
use crate::objects::waiver::{self, GAP, PREFIX};
use crate::provider::Code;
use crate::support::{Problem, nearest};

pub fn reason(object: &Manifest, code: Code) -> Option<String> {
    waiver::reason(object, &code.to_string())
}

/// A waiver that names no finding or gives no reason is bad input, whether or not it would apply.
pub fn validate(object: &Manifest) -> Result<(), Problem> {
    for (key, value) in object.object["metadata"]["annotations"].as_object().into_iter().flatten() {
        let Some(code) = key.strip_prefix(PREFIX) else { continue };
        let problem = |cause: String| object.problem(&["metadata", "annotations", key], cause);
        if code != GAP && !Code::VARIANTS.contains(&code) {
            let meant = nearest(code, Code::VARIANTS.iter().copied().chain([GAP]))
                .map(|meant| format!("did you mean {PREFIX}{meant}?"));
            return Err(problem(format!("{key} waives `{code}`, which is no finding's code")).hint(meant));
        }
        if !value.as_str().is_some_and(waiver::is_reason) {
            let hint = "give the annotation a value that says why this finding is accepted".to_owned();
            return Err(problem(format!("{key} gives no reason")).hint(hint));
        }
    }
    Ok(())
}
