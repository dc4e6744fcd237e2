//! The rules for labels, and for the selectors that match them.

use super::written::{Written, is_dns_name, known};
use crate::support::json::items;
use crate::support::shortened;

/// The field is a map of labels.
pub fn of_map(written: &Written<'_>, key: &'static str) {
    of_keys(written, key, is_key);
    written.demand(key, VALUE, is_value);
}

/// The field has the form of a label's key.
pub fn of_key(written: &Written<'_>, key: &'static str) {
    written.demand(key, KEY, is_key);
}

/// An annotation's key is a label's key, except that its prefix may have capitals.
pub fn of_annotations(written: &Written<'_>, key: &'static str) {
    of_keys(written, key, |name| is_key(&name.to_lowercase()));
}

/// The field is a LabelSelector of one of Kubernetes's own kinds. Other kinds take any selector.
pub fn of_selector(written: &Written<'_>, key: &'static str) {
    let selector = written.field(key);
    written.within(key, selector, |selector| of_map(selector, "matchLabels"));
    for expression in items(&selector["matchExpressions"]) {
        written.within(key, expression, |expression| {
            of_key(expression, "key");
            expression.demand("values", VALUE, is_value);
            expression.choice("operator", &["In", "NotIn", "Exists", "DoesNotExist"]);
            match known(expression.field("operator")) {
                Some("In" | "NotIn") => expression.refuse_if(!expression.is_set("values"), "values", "is empty"),
                Some("Exists" | "DoesNotExist") => {
                    expression.refuse_if(expression.is_set("values"), "values", "needs the operator In or NotIn");
                }
                _ => {}
            }
        });
    }
}

/// A toleration names a taint, whose key and value have the form of a label's.
pub fn of_toleration(toleration: &Written<'_>) {
    of_key(toleration, "key");
    toleration.demand("value", VALUE, is_value);
    toleration.choice("operator", &["Equal", "Exists", "Lt", "Gt"]);
    toleration.choice("effect", &["NoSchedule", "PreferNoSchedule", "NoExecute"]);
    match toleration.text_or("operator", "Equal") {
        Some("Equal") => {
            toleration.refuse_if(!toleration.is_set("key"), "operator", "must be Exists, as there is no key")
        }
        Some("Exists") => toleration.refuse_if(toleration.is_set("value"), "value", "cannot be set for Exists"),
        _ => {}
    }
}

fn of_keys(written: &Written<'_>, key: &'static str, is_valid: impl Fn(&str) -> bool) {
    let mut names = written.field(key).as_object().into_iter().flat_map(|map| map.keys());
    if let Some(wrong) = names.find(|name| known(&name.as_str().into()).is_some() && !is_valid(name)) {
        written.refuse_if(true, key, &format!("has the key \"{}\", which must be {KEY}", shortened(wrong)));
    }
}

fn is_key(key: &str) -> bool {
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_name) && !name.is_empty() && is_value(name)
}

fn is_value(value: &str) -> bool {
    const SIGNS: [char; 3] = ['-', '_', '.'];
    value.len() <= 63
        && value.chars().all(|sign| sign.is_ascii_alphanumeric() || SIGNS.contains(&sign))
        && value.trim_matches(SIGNS) == value
}

const VALUE: &str = "at most 63 letters, digits, dots, dashes and underscores";
const KEY: &str = "at most 63 letters, digits, dots, dashes and underscores, after an optional DNS name and /";
