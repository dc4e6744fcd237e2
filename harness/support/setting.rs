//! The dotted paths of a settings table.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

/// Sets the field at a path such as `charts[0].values.host`, making the objects on the way.
///
/// A backslash keeps a dot in a key. The index after a list's last adds an item.
pub fn set(root: &mut Value, path: &str, value: Value) -> Result<()> {
    let mut field = root;
    for part in path.replace("\\.", "\0").split('.') {
        let (key, indices) = split_indices(part);
        field = if field.is_array() {
            item(
                field,
                key.parse().ok().with_context(|| format!("a list has no field `{key}`; give an index, as in [0]"))?,
            )?
        } else {
            if !field.is_object() {
                *field = Value::Object(Default::default());
            }
            &mut field[key.replace('\0', ".")]
        };
        for index in indices {
            field = item(field, index)?;
        }
    }
    *field = value;
    Ok(())
}

fn split_indices(mut part: &str) -> (&str, Vec<usize>) {
    let mut indices = Vec::new();
    while let Some((before, Ok(index))) =
        part.strip_suffix(']').and_then(|rest| rest.rsplit_once('[')).map(|(before, index)| (before, index.parse()))
    {
        indices.insert(0, index);
        part = before;
    }
    (part, indices)
}

fn item(list: &mut Value, index: usize) -> Result<&mut Value> {
    if list.is_null() {
        *list = Value::Array(Vec::new());
    }
    let Value::Array(items) = list else { bail!("[{index}] follows something that is not a list") };
    ensure!(index <= items.len(), "there is no item {index}: the list has {}, counted from 0", items.len());
    if index == items.len() {
        items.push(Value::Null);
    }
    Ok(&mut items[index])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_indexes_a_list_in_both_spellings_and_loses_no_item() {
        let with = |path: &str| {
            let mut root = json!({"list": [{"a": 1}], "ports": {"80": 1}});
            set(&mut root, path, json!(2)).map(|()| root)
        };
        assert_eq!(with("list[0].a").unwrap(), with("list.0.a").unwrap());
        assert_eq!(with("list[1].a").unwrap()["list"], json!([{"a": 1}, {"a": 2}]));
        assert_eq!(with("new[0][0]").unwrap()["new"], json!([[2]]));
        assert_eq!(with("ports.80").unwrap()["ports"], json!({"80": 2}));
        for wrong in ["list[2]", "list.a", "ports[0]"] {
            assert!(with(wrong).is_err(), "{wrong}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_annotation_key_can_be_set_and_noise_never_panics(key in "[a-z0-9./_-]{1,20}", noise in "[a01.\\[\\]\\\\]{0,12}") {
            let mut root = json!({"a": [{}]});
            set(&mut root, &format!("a[0].{}", key.replace('.', "\\.")), json!(1)).unwrap();
            prop_assert_eq!(&root, &json!({"a": [{key: 1}]}));
            let _ = set(&mut root, &noise, json!(1));
        }
    }
}
