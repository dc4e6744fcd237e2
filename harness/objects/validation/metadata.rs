//! The rules for an object's name and labels.

use super::labels;
use super::written::{Written, known};
use crate::support::shortened;

pub fn rules(type_name: &str, written: &Written<'_>) {
    if type_name == "meta.ObjectMeta" {
        labels::of_map(written, "labels");
        labels::of_annotations(written, "annotations");
    }
    if let Some(name) = known(&written.field("metadata")["name"]).filter(|_| written.is_set("kind")) {
        let (signs, words, longest) =
            if type_name == "core.Service" { ("-", "dashes", 63) } else { ("-.", "dots and dashes", 253) };
        written.refuse_if(name.len() > longest, "metadata", &format!("has a name of over {longest} characters"));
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
