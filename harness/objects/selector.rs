//! Label selectors, as objects and as flags write them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use kube::core::{Selector, SelectorExt};

use super::{Index, Labels, Manifest};

/// `None` for a selector that Kubernetes would refuse.
pub fn selects(selector: &LabelSelector, labels: &Labels) -> Option<bool> {
    Some(Selector::try_from(selector.clone()).ok()?.matches(labels))
}

/// `None` also where the selector asks for labels of a Namespace that the input lacks.
pub fn selects_namespace(selector: &LabelSelector, namespace: &str, index: &Index<'_>) -> Option<bool> {
    const NAME: &str = "kubernetes.io/metadata.name";
    let expressions = selector.match_expressions.iter().flatten().map(|one| &one.key);
    let asks_only_the_name =
        selector.match_labels.iter().flat_map(Labels::keys).chain(expressions).all(|key| key == NAME);
    let object = index.find("Namespace", None, namespace);
    let mut labels = object.map(Manifest::labels).or(asks_only_the_name.then(Labels::new))?;
    labels.insert(NAME.to_owned(), namespace.to_owned());
    selects(selector, &labels)
}

/// Reads the form that `kubectl --selector` takes. `None` for any other text.
pub fn parse(text: &str) -> Option<LabelSelector> {
    let mut is_in_list = false;
    let terms = text.split(|letter| {
        is_in_list = letter == '(' || (is_in_list && letter != ')');
        letter == ',' && !is_in_list
    });
    let requirements: Option<Vec<_>> = terms.map(str::trim).filter(|term| !term.is_empty()).map(requirement).collect();
    Some(LabelSelector { match_expressions: Some(requirements?), match_labels: None })
}

fn requirement(term: &str) -> Option<LabelSelectorRequirement> {
    let is_word = |word: &str| word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_./".contains(letter));
    let operators = [("!=", "NotIn"), ("==", "In"), ("=", "In"), (" notin ", "NotIn"), (" in ", "In")];
    let (key, operator, values) = match operators.iter().find_map(|(sign, name)| Some((term.split_once(sign)?, *name)))
    {
        Some(((key, list), operator)) => {
            let values = list.trim().trim_matches(['(', ')']).split(',').map(|value| value.trim().to_owned());
            (key.trim(), operator, Some(values.collect::<Vec<_>>()))
        }
        None => term.strip_prefix('!').map_or((term, "Exists", None), |key| (key, "DoesNotExist", None)),
    };
    (is_word(key) && values.iter().flatten().all(|value| is_word(value))).then(|| LabelSelectorRequirement {
        key: key.to_owned(),
        operator: operator.to_owned(),
        values,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn each_operator_and_its_opposite_disagree(labels in prop::collection::btree_map("[ab]", "[xyz]", 0..3)) {
            let holds = |text: &str| selects(&parse(text).unwrap(), &labels).unwrap();
            prop_assert_eq!(holds("a=x"), labels.get("a").is_some_and(|value| value == "x"));
            for (one, opposite) in [("a==x", "a != x"), ("a in (x, y)", "a notin (x,y)"), ("b", "!b")] {
                prop_assert_ne!(holds(one), holds(opposite));
                prop_assert_eq!(holds(&format!("{one},a=x")), holds(one) && holds("a=x"));
            }
        }
    }

    #[test]
    fn a_variable_is_no_selector() {
        assert_eq!(parse("team=${TEAM}"), None);
    }
}
