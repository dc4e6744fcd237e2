//! Reads Traefik's annotations as Traefik does, without regard to the case of a key after its prefix.

use std::collections::BTreeMap;

use crate::objects::{Manifest, Metadata};
use crate::support::json::pairs;

/// Each key is in lowercase, and lacks the start that all keys on this kind of object have.
pub struct TraefikAnnotations<'a>(BTreeMap<String, &'a str>);

impl<'a> TraefikAnnotations<'a> {
    pub fn of(object: &'a Manifest) -> Self {
        let section = if object.kind() == "Service" { "service." } else { ROUTER };
        Self::new(section, pairs(&object.object["metadata"]["annotations"]).collect())
    }

    pub fn of_ingress(metadata: &'a Metadata) -> Self {
        Self::new(ROUTER, metadata.annotations.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect())
    }

    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.0.get(key).copied()
    }

    /// Whether the route has TLS settings of its own, in place of its entry point's.
    pub fn has_tls(&self) -> bool {
        let has_setting = || self.0.keys().any(|key| key.starts_with("tls."));
        self.get("tls").map_or_else(has_setting, |value| !value.eq_ignore_ascii_case("false"))
    }

    pub fn into_pairs(self) -> impl Iterator<Item = (String, &'a str)> {
        self.0.into_iter()
    }

    /// Traefik sorts the keys. Of two that differ only in case, the later one counts.
    fn new(section: &str, written: BTreeMap<&str, &'a str>) -> Self {
        let own = |(key, value): (&str, &'a str)| {
            let key = key.strip_prefix("traefik.ingress.kubernetes.io/")?.to_lowercase();
            Some((key.strip_prefix(section)?.to_owned(), value))
        };
        Self(written.into_iter().filter_map(own).collect())
    }
}

const ROUTER: &str = "router.";
