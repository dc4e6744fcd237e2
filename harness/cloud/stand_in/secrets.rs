//! The Secrets that an object names. A stand-in has no use for them, and must not hide that one is missing.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;

use crate::support::json::text;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SecretKey {
    pub name: String,
    pub key: String,
}

/// The values of the keys that exist.
pub type Secrets = BTreeMap<SecretKey, Vec<u8>>;

impl SecretKey {
    /// Of a reference with the fields `name` and `key`.
    pub fn of(reference: &Value) -> Option<Self> {
        let name = reference["name"].as_str().filter(|name| !name.is_empty())?;
        Some(Self { name: name.to_owned(), key: text(&reference["key"]).to_owned() })
    }
}

impl fmt::Display for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the key \"{}\" of the Secret \"{}\"", self.key, self.name)
    }
}
