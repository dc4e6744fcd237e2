//! Finds an object by its kind, namespace and name.

use std::collections::HashMap;

use super::Manifest;

pub struct ByName<'a, T>(HashMap<(&'a str, Scope<'a>, &'a str), &'a T>);

/// `helm template` writes the namespace on some objects and not on others, so one without is in every namespace.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Scope<'a> {
    In(Option<&'a str>),
    Anywhere,
}

impl<'a, T> ByName<'a, T> {
    /// Of two with the same name, the later one wins.
    pub fn of(objects: impl IntoIterator<Item = (&'a Manifest, &'a T)>) -> Self {
        let entries = |(named, object): (&'a Manifest, &'a T)| {
            Scope::holding(named).map(|scope| ((named.kind(), scope, named.name()), object))
        };
        Self(objects.into_iter().flat_map(entries).collect())
    }

    /// With no namespace, in any.
    pub fn find(&self, kind: &str, namespace: Option<&str>, name: &str) -> Option<&'a T> {
        // The keys live as long as the objects, and a lookup needs them only for now.
        let by_name: &HashMap<(&str, Scope<'_>, &str), &'a T> = &self.0;
        Scope::searched_for(namespace).into_iter().find_map(|scope| by_name.get(&(kind, scope, name)).copied())
    }
}

impl<'a> Scope<'a> {
    pub fn holding(object: &'a Manifest) -> [Self; 2] {
        [Self::In(object.namespace()), Self::Anywhere]
    }

    /// In the order in which they are searched.
    pub fn searched_for(namespace: Option<&'a str>) -> [Self; 2] {
        [Self::In(namespace), if namespace.is_some() { Self::In(None) } else { Self::Anywhere }]
    }
}

pub fn may_be_one_namespace(one: Option<&str>, other: Option<&str>) -> bool {
    one.is_none() || other.is_none() || one == other
}
