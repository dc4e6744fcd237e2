//! Carries an edit of an object over to the object as it is now, so that what steps and controllers did to it stays.

use serde_json::Value;

use crate::support::json::items;

/// `live`, with the changes that lead from `before` to `after`. `Null` stands for a field that is absent.
pub fn rebase(before: &Value, after: &Value, live: &Value) -> Value {
    match (before, after, live) {
        _ if before == after => live.clone(),
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null, Value::Object(fields)) => {
            let mut fields = fields.clone();
            for key in [before, after].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()) {
                let carry_over = if key == "finalizers" { rebase_set } else { rebase };
                match carry_over(&before[key], &after[key], &live[key]) {
                    Value::Null => fields.remove(key),
                    value => fields.insert(key.clone(), value),
                };
            }
            // What the server filled in below a field goes with that field. Labels and annotations have many authors.
            let is_dropped = after.is_null() && (fields.is_empty() || !is_map_of_text(before));
            if is_dropped { Value::Null } else { Value::Object(fields) }
        }
        (Value::Array(before), Value::Array(after), Value::Array(live))
            if [before, after, live].into_iter().all(|list| is_named(list)) =>
        {
            let edited = after.iter().filter_map(|item| match (namesake(before, item), namesake(live, item)) {
                (Some(old), Some(now)) => Some(rebase(old, item, now)),
                (Some(old), None) if old == item => None,
                _ => Some(item.clone()),
            });
            let others = live.iter().filter(|item| namesake(before, item).or(namesake(after, item)).is_none());
            edited.chain(others.cloned()).collect()
        }
        _ => after.clone(),
    }
}

/// For a list to which others add, too.
fn rebase_set(before: &Value, after: &Value, live: &Value) -> Value {
    let has = |list: &Value, item: &Value| items(list).any(|other| other == item);
    let others: Vec<&Value> = items(live).filter(|item| !has(before, item) && !has(after, item)).collect();
    if before == after || others.is_empty() {
        return rebase(before, after, live);
    }
    items(after).chain(others).cloned().collect()
}

/// Containers, ports, volumes and variables are told apart by name.
fn is_named(list: &[Value]) -> bool {
    list.iter()
        .all(|item| item["name"].is_string() && namesake(list, item).is_some_and(|first| std::ptr::eq(first, item)))
}

fn namesake<'a>(list: &'a [Value], item: &Value) -> Option<&'a Value> {
    list.iter().find(|other| other["name"] == item["name"])
}

fn is_map_of_text(value: &Value) -> bool {
    value.as_object().is_some_and(|fields| fields.values().all(Value::is_string))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_the_edit_names_changes() {
        let before = json!({"replicas": 1, "annotations": {"old": "x"}, "containers": [{"name": "a", "image": "1"}, {"name": "b"}]});
        let after = json!({"replicas": 1, "containers": [{"name": "a", "image": "2"}]});
        let live = json!({
            "replicas": 0, "annotations": {"old": "x", "theirs": "y"},
            "containers": [{"name": "a", "image": "1", "patched": true}, {"name": "b"}, {"name": "injected"}],
        });
        let wanted = json!({
            "replicas": 0, "annotations": {"theirs": "y"},
            "containers": [{"name": "a", "image": "2", "patched": true}, {"name": "injected"}],
        });
        assert_eq!(rebase(&before, &after, &live), wanted);
    }

    #[test]
    fn a_dropped_field_takes_its_defaults_along() {
        let (before, live) = (json!({"probe": {"port": 80}}), json!({"probe": {"port": 80, "scheme": "HTTP"}}));
        assert_eq!(rebase(&before, &json!({}), &live), json!({}));
    }

    #[test]
    fn a_controllers_finalizer_stays() {
        let with = |names: &[&str]| json!({"finalizers": names});
        assert_eq!(rebase(&with(&["a"]), &with(&["b"]), &with(&["a", "theirs"])), with(&["b", "theirs"]));
    }

    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![(0..3).prop_map(Value::from), "[xy]".prop_map(Value::from)];
        leaf.prop_recursive(3, 12, 3, |inner| {
            prop_oneof![
                prop::collection::btree_map("[abc]", inner.clone(), 0..3).prop_map(|map| json!(map)),
                prop::collection::btree_map("[abc]", inner, 0..3).prop_map(|map| map
                    .into_iter()
                    .map(|(name, value)| json!({"name": name, "value": value}))
                    .collect()),
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_untouched_object_becomes_the_edited_one(before in values(), after in values()) {
            prop_assert_eq!(rebase(&before, &after, &before), after);
        }
    }
}
