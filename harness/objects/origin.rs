//! Traces a field of an object that a program made back to the line that a person wrote.

use std::sync::Arc;

use serde_json::Value;

use super::Manifest;
use crate::support::Text;
use crate::support::json::scalar;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub file: String,
    pub line: usize,
}

/// What an object was made from. In each list, the one that wins comes first.
#[derive(Debug)]
pub struct Origin {
    /// Resources and patches, which have the object's kind, name and shape.
    pub objects: Vec<Arc<Manifest>>,
    /// Documents that hand a key and its value on, from any depth, as a chart's values do with an annotation.
    pub values: Vec<Arc<Manifest>>,
    pub template: Option<Text>,
    /// The files that a generator has put into ConfigMaps whole.
    pub files: Vec<Text>,
    pub otherwise: Place,
}

impl Origin {
    pub fn at(otherwise: Place) -> Self {
        Self { objects: Vec::new(), values: Vec::new(), template: None, files: Vec::new(), otherwise }
    }

    pub(super) fn place_of(&self, made: &Manifest, path: &[&str]) -> Place {
        let (sources, value) = (self.sources_of(made), made.at(path));
        // Every patch repeats the name, so that is looked for where the object began.
        if let (true, Some(first)) = (path.is_empty() || path == NAME, sources.last()) {
            return first.place_of(path);
        }
        let with_value = sources.iter().find(|source| value.is_some() && source.at(path) == value);
        let with_field = || sources.iter().find(|source| source.at(path).is_some()).or(sources.last());
        with_value
            .map(|source| source.place_of(path))
            .or_else(|| self.in_values(path, value?))
            .or_else(|| Some(with_field()?.place_of(path)))
            .or_else(|| self.in_template(made.kind(), path))
            .unwrap_or_else(|| self.otherwise.clone())
    }

    /// A kustomization can change the namespace, and add to either end of the name.
    fn sources_of(&self, made: &Manifest) -> Vec<&Manifest> {
        let likeness = |source: &Manifest| {
            (source.name().len(), source.namespace().is_none_or(|own| Some(own) == made.namespace()))
        };
        let is_akin = |source: &&Manifest| source.kind() == made.kind() && made.name().contains(source.name());
        let akin: Vec<&Manifest> = self.objects.iter().map(|source| &**source).filter(is_akin).collect();
        let best = akin.iter().map(|source| likeness(source)).max();
        akin.into_iter().filter(|source| Some(likeness(source)) == best).collect()
    }

    fn in_values(&self, path: &[&str], value: &Value) -> Option<Place> {
        let (key, value) = (*path.last().filter(|_| path != NAME)?, scalar(value)?);
        let find = |fits: &dyn Fn(&Value) -> bool| {
            self.values.iter().find_map(|document| {
                let path = path_to(&document.object, key, fits)?;
                Some(document.place_of(&path.iter().map(String::as_str).collect::<Vec<_>>()))
            })
        };
        // An annotation's key is rare enough to count even where its value is a template.
        find(&|found| scalar(found).as_ref() == Some(&value)).or_else(|| find(&|_| key.contains('/')))
    }

    /// Follows the keys down from the object's kind, as far as the template spells them out.
    fn in_template(&self, kind: &str, path: &[&str]) -> Option<Place> {
        let template = self.template.as_ref()?;
        let lines: Vec<&str> = template.body.lines().map(|line| line.trim_start_matches([' ', '-', '"'])).collect();
        let mut at = lines.iter().position(|line| line.trim_end() == format!("kind: {kind}")).unwrap_or(0);
        for key in path {
            let is_key = |line: &&str| line.strip_prefix(key).is_some_and(|rest| rest.starts_with([':', '"']));
            at += lines[at..].iter().position(is_key).unwrap_or(0);
        }
        self.value_used_by(lines[at]).or(Some(Place { file: template.name.clone(), line: at + 1 }))
    }

    /// Where the value is set, for a line of a template that uses just one.
    fn value_used_by(&self, line: &str) -> Option<Place> {
        let [_, used] = line.split(".Values.").collect::<Vec<_>>()[..] else { return None };
        let keys: Vec<&str> =
            used.split(|c: char| !c.is_alphanumeric() && !"._".contains(c)).next()?.split('.').collect();
        let (first, rest) = keys.split_first()?;
        let has_rest = |value: &Value| rest.iter().try_fold(value, |map, key| map.get(key)).and_then(scalar).is_some();
        self.values.iter().find_map(|document| {
            let start = path_to(&document.object, first, &has_rest)?;
            Some(document.place_of(&start.iter().map(String::as_str).chain(rest.iter().copied()).collect::<Vec<_>>()))
        })
    }
}

/// The way to a key whose value fits, to the operation of a JSON patch that sets it, or to a text that has it.
fn path_to(tree: &Value, key: &str, fits: &dyn Fn(&Value) -> bool) -> Option<Vec<String>> {
    if tree.get(key).is_some_and(fits) {
        return Some(vec![key.to_owned()]);
    }
    if tree["path"].as_str().is_some_and(|pointer| pointer.ends_with(&format!("/{}", key.replace('/', "~1"))))
        && fits(&tree["value"])
    {
        return Some(vec!["path".to_owned()]);
    }
    let below = |(name, branch): (String, &Value)| Some([vec![name], path_to(branch, key, fits)?].concat());
    match tree {
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), field)).find_map(below),
        Value::Array(list) => list.iter().enumerate().map(|(at, item)| (at.to_string(), item)).find_map(below),
        Value::String(text) => (key.contains('/') && text.contains(key)).then(Vec::new),
        _ => None,
    }
}

const NAME: [&str; 2] = ["metadata", "name"];
