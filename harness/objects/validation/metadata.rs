//! The rules for an object's name and labels.

use super::written::{Written, known};
use crate::support::shortened;

pub fn rules(type_name: &str, written: &Written<'_>) {
    if type_name == "meta.ObjectMeta" {
        written.demand("labels", "at most 63 letters, digits, dots, dashes and underscores", is_label_value);
    }
    if let Some(name) = known(&written.field("metadata")["name"]).filter(|_| written.is_set("kind")) {
        let (signs, words) = if type_name == "core.Service" { ("-", "dashes") } else { ("-.", "dots and dashes") };
        let is_allowed = |sign: char| sign.is_ascii_lowercase() || sign.is_ascii_digit() || signs.contains(sign);
        if !name.chars().all(is_allowed) || name.trim_matches(['-', '.']) != name {
            let cause = format!(
                "has the name \"{}\". A name has only lowercase letters and digits, with {words} between them",
                shortened(name)
            );
            written.refuse_if(true, "metadata", &cause);
        }
    }
}

fn is_label_value(value: &str) -> bool {
    const SIGNS: [char; 3] = ['-', '_', '.'];
    value.len() <= 63
        && value.chars().all(|sign| sign.is_ascii_alphanumeric() || SIGNS.contains(&sign))
        && value.trim_matches(SIGNS) == value
}
