//! Kubernetes label selectors in their text form.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

pub struct Selector(Vec<Requirement>);

impl Selector {
    pub fn parse(text: &str) -> Option<Self> {
        let (mut rest, mut requirements) = (text.trim(), Vec::new());
        while !rest.is_empty() {
            let found = REQUIREMENT.captures(rest)?;
            let part = |name: &str| found.name(name).map(|part| part.as_str());
            let values = part("value")
                .or(part("values"))
                .map(|list| list.split(',').map(|value| value.trim().to_owned()).collect());
            if part("absent").is_some() && values.is_some() {
                return None;
            }
            let negated =
                part("absent").is_some() || part("equality") == Some("!=") || part("membership") == Some("notin");
            requirements.push(Requirement { key: part("key")?.to_owned(), values, negated });
            rest = &rest[found[0].len()..];
        }
        Some(Self(requirements))
    }

    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.0.iter().all(|Requirement { key, values, negated }| {
            labels.get(key).is_some_and(|value| values.as_ref().is_none_or(|values| values.contains(value))) != *negated
        })
    }
}

struct Requirement {
    key: String,
    values: Option<Vec<String>>,
    negated: bool,
}

static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u) ^ (?<absent>!)? \s* (?<key>[\w./-]+)
        ( \s* (?<equality>==|!=|=) \s* (?<value>[\w.-]*) | \s+ (?<membership>in|notin) \s* \( (?<values>[\w.,\s-]*) \) )?
        \s* (,\s*|$)";
    Regex::new(pattern).expect("it is a constant")
});
