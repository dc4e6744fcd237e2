//! Holds a JSONPath against a kind's schema. A path that no object can have finds nothing, which shows nothing.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};
use jsonpath_rust::parser::model::{
    Comparable, Filter, FilterAtom, Literal, Segment, Selector, SingularQuery, SingularQuerySegment, Test,
};
use serde_json::Value;

use crate::lab::schemas::Schema;
use crate::support::json::text;
use crate::support::nearest;

/// The schema of a value that may be anything.
static OPEN: Value = Value::Null;

pub(super) fn ensure_possible(schema: &Schema, path: &[Segment]) -> Result<()> {
    Walk(schema).follow(vec![&schema.root], path)
}

struct Walk<'a>(&'a Schema);

impl<'a> Walk<'a> {
    /// `places` are the schemas of what the path has reached so far.
    fn follow(&self, mut places: Vec<&'a Value>, path: &[Segment]) -> Result<()> {
        for segment in path {
            let selectors = match segment {
                Segment::Descendant(inner) => return self.descend(places, inner),
                Segment::Selector(selector) => std::slice::from_ref(selector),
                Segment::Selectors(selectors) => selectors.as_slice(),
            };
            places = selectors.iter().map(|one| self.select(&places, one)).collect::<Result<Vec<_>>>()?.concat();
        }
        Ok(())
    }

    /// `..` also looks into maps, such as the labels. But a name that only a map could have is more likely misspelt.
    fn descend(&self, mut places: Vec<&'a Value>, inner: &Segment) -> Result<()> {
        let Segment::Selector(Selector::Name(quoted)) = inner else { return Ok(()) };
        let (name, mut seen) = (quoted.trim_matches(['\'', '"']), HashSet::new());
        while let Some(place) = places.pop().map(|place| self.resolve(place)) {
            if place["properties"].get(name).is_some() {
                return Ok(());
            }
            if seen.insert(std::ptr::from_ref(place)) {
                places.extend(children(place));
            }
        }
        bail!("there is no field `{name}` at any depth; for a key of a map, write the whole path")
    }

    fn select(&self, places: &[&'a Value], selector: &Selector) -> Result<Vec<&'a Value>> {
        let places: Vec<&Value> = places.iter().map(|place| self.resolve(place)).collect();
        let found: Vec<&Value> = match selector {
            Selector::Name(quoted) => return fields_named(&places, quoted.trim_matches(['\'', '"'])),
            Selector::Index(_) | Selector::Slice(..) => places.into_iter().filter_map(element).collect(),
            Selector::Wildcard | Selector::Filter(_) => places.into_iter().flat_map(children).collect(),
        };
        ensure!(!found.is_empty(), "there is no list for `[{selector}]`");
        if let Selector::Filter(filter) = selector {
            self.filter(&found, filter)?;
        }
        Ok(found)
    }

    fn filter(&self, elements: &[&'a Value], filter: &Filter) -> Result<()> {
        match filter {
            Filter::Or(parts) | Filter::And(parts) => parts.iter().try_for_each(|part| self.filter(elements, part)),
            Filter::Atom(FilterAtom::Filter { expr, .. }) => self.filter(elements, expr),
            Filter::Atom(FilterAtom::Test { expr, .. }) => match &**expr {
                Test::RelQuery(path) => self.follow(elements.to_vec(), path),
                Test::AbsQuery(path) => ensure_possible(self.0, &path.segments),
                Test::Function(_) => Ok(()),
            },
            Filter::Atom(FilterAtom::Comparison(comparison)) => {
                let (left, right) = comparison.vals();
                self.ensure_comparable(elements, left, right)?;
                [left, right].into_iter().try_for_each(|operand| self.operand(elements, operand))
            }
        }
    }

    /// A number never equals a text.
    fn ensure_comparable(&self, elements: &[&'a Value], left: &Comparable, right: &Comparable) -> Result<()> {
        let (Comparable::SingularQuery(SingularQuery::Current(path)), Comparable::Literal(literal)) = (left, right)
        else {
            return Ok(());
        };
        let [SingularQuerySegment::Name(quoted)] = &path[..] else { return Ok(()) };
        let (name, elements) =
            (quoted.trim_matches(['\'', '"']), Vec::from_iter(elements.iter().map(|one| self.resolve(one))));
        let others: &[&str] = match literal {
            Literal::String(_) => &["integer", "number", "boolean"],
            Literal::Int(_) | Literal::Float(_) | Literal::Bool(_) => &["string"],
            Literal::Null => &[],
        };
        let types = Vec::from_iter(fields_named(&elements, name)?.into_iter().map(|field| text(&field["type"])));
        ensure!(
            !types.iter().all(|its| others.contains(its)),
            "`{name}` has the type {}, and {literal} has not",
            types[0]
        );
        Ok(())
    }

    fn operand(&self, elements: &[&'a Value], operand: &Comparable) -> Result<()> {
        let (start, path) = match operand {
            Comparable::SingularQuery(SingularQuery::Current(path)) => (elements.to_vec(), path),
            Comparable::SingularQuery(SingularQuery::Root(path)) => (vec![&self.0.root], path),
            Comparable::Literal(_) | Comparable::Function(_) => return Ok(()),
        };
        let segment = |one: &SingularQuerySegment| match one {
            SingularQuerySegment::Index(index) => Segment::Selector(Selector::Index(*index)),
            SingularQuerySegment::Name(name) => Segment::name(name),
        };
        self.follow(start, &path.iter().map(segment).collect::<Vec<_>>())
    }

    /// The API server puts a reference into `allOf` if the field has a description of its own.
    fn resolve(&self, place: &'a Value) -> &'a Value {
        let Some(reference) = place["$ref"].as_str().or(place["allOf"][0]["$ref"].as_str()) else { return place };
        self.0.definitions.get(reference.trim_start_matches("#/components/schemas/")).unwrap_or(&OPEN)
    }
}

fn fields_named<'a>(places: &[&'a Value], name: &str) -> Result<Vec<&'a Value>> {
    let field = |place: &&'a Value| {
        let is_implied =
            place["x-kubernetes-embedded-resource"] == true && ["apiVersion", "kind", "metadata"].contains(&name);
        if is_implied { Some(&OPEN) } else { place["properties"].get(name).or_else(|| any_field(place)) }
    };
    let found: Vec<&Value> = places.iter().filter_map(field).collect();
    if !found.is_empty() {
        return Ok(found);
    }
    let known = places.iter().filter_map(|place| place["properties"].as_object()).flat_map(|fields| fields.keys());
    let hint = match nearest(name, known.map(String::as_str)) {
        Some(meant) => format!("; did you mean `{meant}`?"),
        None if places.iter().any(|place| place["type"] == "array") => "; a list needs an index, or `[*]`".to_owned(),
        None => String::new(),
    };
    bail!("there is no field `{name}`{hint}")
}

/// The schema of the fields that have no name in the schema, if there can be any.
fn any_field(place: &Value) -> Option<&Value> {
    match &place["additionalProperties"] {
        values @ Value::Object(_) => Some(values),
        Value::Bool(true) => Some(&OPEN),
        _ if !["", "object"].contains(&text(&place["type"])) => None,
        _ => (place["x-kubernetes-preserve-unknown-fields"] == true || place["properties"].is_null()).then_some(&OPEN),
    }
}

fn element(place: &Value) -> Option<&Value> {
    place.get("items").or((place["type"] != "object" && any_field(place).is_some()).then_some(&OPEN))
}

fn children(place: &Value) -> impl Iterator<Item = &Value> {
    let fields = place["properties"].as_object().into_iter().flat_map(|fields| fields.values());
    fields.chain(any_field(place)).chain(place.get("items"))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use proptest::prelude::*;
    use serde_json::json;

    use super::super::field_path::FieldPath;
    use super::super::typed::Word;
    use super::*;

    fn check(root: Value, path: &str) -> Result<(), String> {
        let port = json!({"type": "object", "properties": {"name": {"type": "string"}, "port": {"type": "integer"}}});
        let schema = Schema { root, definitions: Arc::new([("Port".to_owned(), port)].into_iter().collect()) };
        FieldPath::parse(path).unwrap().ensure_possible(&schema).map_err(|error| error.to_string())
    }

    #[test]
    fn maps_and_unknown_fields_are_open_and_all_else_is_closed() {
        let root = json!({"type": "object", "properties": {
            "labels": {"type": "object", "additionalProperties": {"type": "string"}},
            "ports": {"type": "array", "items": {"allOf": [{"$ref": "#/components/schemas/Port"}]}},
            "values": {"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {}},
        }});
        for path in
            [r".labels.a\.b/c", ".ports[?(@.name=='a')].port", ".ports[*].port", ".values.a[0].b", "..port", ".*"]
        {
            assert_eq!(check(root.clone(), path), Ok(()), "{path}");
        }
        for (path, cause) in [
            (".prots", "no field `prots`; did you mean `ports`?"),
            (".labels.a.b/c", "no field `b/c`"),
            ("..prot", "no field `prot` at any depth"),
            (".ports[?(@.port=='80')]", "`port` has the type integer"),
            (".labels[0]", "no list for `[0]`"),
            (".ports.port", "a list needs an index"),
            (".ports[?(@.nmae=='a')].port", "no field `nmae`"),
            (".ports[?(@.nmae)]", "no field `nmae`"),
            (".ports[0]['name','prot']", "no field `prot`"),
        ] {
            let error = check(root.clone(), path).unwrap_err();
            assert!(error.contains(cause), "{path}: {error}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_declared_path_is_possible_and_a_misspelt_one_is_not(
            fields in prop::collection::vec(("[a-z]{1,6}", any::<bool>()), 1..5),
            typo in any::<prop::sample::Index>(),
        ) {
            let root = fields.iter().rev().fold(json!({"type": "string"}), |inner, (name, is_list)| {
                let inner = if *is_list { json!({"type": "array", "items": inner}) } else { inner };
                json!({"type": "object", "properties": {name: inner}})
            });
            let path = |typo: Option<usize>| {
                let part = |(at, (name, is_list)): (usize, &(String, bool))| {
                    format!(".{name}{}{}", if Some(at) == typo { "X" } else { "" }, if *is_list { "[0]" } else { "" })
                };
                fields.iter().enumerate().map(part).collect::<String>()
            };
            prop_assert_eq!(check(root.clone(), &path(None)), Ok(()));
            prop_assert!(check(root, &path(Some(typo.index(fields.len())))).is_err());
        }
    }
}
