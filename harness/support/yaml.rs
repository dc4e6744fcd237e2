//! lblab's own YAML files, within the limits that the manual states. `documents` reads users' manifests.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::{Options, UserMessageFormatter};

use super::{Problem, Text, nearest};

pub(super) const MAX_DEPTH: usize = 64;
pub(super) const MAX_ALIASES: usize = 10_000;
pub(super) const MAX_ALIASED_ITEMS: usize = 200_000;

/// Reads a file of lblab's own: one document, in which `no` is text and a key stands once.
pub fn parse<T: DeserializeOwned>(text: &Text) -> Result<T, Problem> {
    let mut options = limited();
    options.strict_booleans = true;
    serde_saphyr::from_str_with_options(&text.body, options).map_err(|error| explain(text, &error))
}

/// Rewrites every string in a value, keys included. Done after parsing, the new text cannot change the structure.
pub fn rewrite_strings<E>(value: &mut Value, rewrite: &mut impl FnMut(&str) -> Result<String, E>) -> Result<(), E> {
    match value {
        Value::String(text) => *text = rewrite(text)?,
        Value::Array(items) => items.iter_mut().try_for_each(|item| rewrite_strings(item, rewrite))?,
        Value::Object(fields) => {
            for (key, mut field) in std::mem::take(fields) {
                rewrite_strings(&mut field, rewrite)?;
                fields.insert(rewrite(&key)?, field);
            }
        }
        _ => {}
    }
    Ok(())
}

/// For serde's "unknown field `a`, expected one of b, c", the one that was probably meant.
pub fn meant_instead(message: &str) -> Option<String> {
    let (_, rest) = message.split_once("unknown field `").or_else(|| message.split_once("unknown variant `"))?;
    let (written, expected) = rest.split_once('`')?;
    let candidates = expected.split(|c: char| !c.is_alphanumeric() && c != '-');
    nearest(written, candidates).map(|meant| format!("did you mean `{meant}`?"))
}

/// The usual reason why such a line does not parse, if the line shows one.
pub(super) fn hint_for_line(text: &Text, line: usize) -> Option<String> {
    let written = text.body.lines().nth(line.saturating_sub(1))?;
    let hint = if written.contains("{{") {
        "this looks like a Helm template: pipe `helm template` into lblab instead"
    } else if written.contains('\u{a0}') {
        "this line has a no-break space, which YAML does not take for a space"
    } else if written.trim_start_matches(' ').starts_with('\t') {
        "YAML is indented with spaces, and this line starts with a tab"
    } else {
        return None;
    };
    Some(hint.to_owned())
}

/// For serde's "invalid u8" and "expected a nonzero u16", the numbers that such a type holds.
fn range_wanted(message: &str) -> Option<String> {
    let (start, integer) = message.rsplit_once(' ')?;
    let most = match integer {
        "u8" => u32::from(u8::MAX),
        "u16" => u32::from(u16::MAX),
        "u32" => u32::MAX,
        _ => return None,
    };
    let least = if start.ends_with("nonzero") { "above 0" } else { "not negative" };
    Some(format!("this must be a whole number, {least} and at most {most}"))
}

fn limited() -> Options {
    serde_saphyr::options! {
        with_snippet: false,
        // Kept comments have limits of their own, which a long block of them exceeds.
        emit_comments: false,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_aliases: MAX_ALIASES,
            enforce_alias_anchor_ratio: false,
            // The size limit of the file bounds these.
            max_documents: usize::MAX,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_ITEMS },
    }
}

fn explain(text: &Text, error: &serde_saphyr::Error) -> Problem {
    let message = error.render_with_formatter(&UserMessageFormatter);
    let cause = message.split_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    let problem = Problem::new(&text.name, cause).hint(meant_instead(cause).or_else(|| range_wanted(cause)));
    let Some(line) = error.location().map(|place| place.line() as usize) else { return problem };
    let problem = problem.at(line);
    if cause.contains("too complex") {
        problem.hint("the limits are 64 levels of nesting, and 10,000 aliases that expand to 200,000 items".to_owned())
    } else {
        let hint = hint_for_line(text, line).or(problem.hint.clone());
        problem.hint(hint)
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU16;

    use super::*;

    #[test]
    fn a_number_out_of_range_is_told_its_range() {
        let said = parse::<Vec<u8>>(&Text::new("t.yaml", "- 1\n- 400\n")).unwrap_err().to_string();
        assert!(said.starts_with("t.yaml:2:") && said.ends_with("not negative and at most 255"), "{said}");
        let said = parse::<NonZeroU16>(&Text::new("t.yaml", "0")).unwrap_err().to_string();
        assert!(said.ends_with("above 0 and at most 65535"), "{said}");
    }
}
