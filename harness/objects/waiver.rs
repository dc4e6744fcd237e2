//! The annotation with which an object accepts one finding or its gap, for a reason.

use super::Manifest;

pub const PREFIX: &str = "waive.lblab.test/";
/// Stands in the annotation's key in place of a finding's code, to accept a gap.
pub const GAP: &str = "unchecked";

pub fn reason(object: &Manifest, code: &str) -> Option<String> {
    object.annotation(&format!("{PREFIX}{code}")).map(|reason| reason.trim().to_owned())
}

/// A word such as `true` turns something on, and says nothing about why.
pub fn is_reason(text: &str) -> bool {
    !["", "true", "false", "yes", "no"].contains(&text.trim().to_lowercase().as_str())
}
