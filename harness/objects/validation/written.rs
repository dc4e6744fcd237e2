//! One struct as it is written, and the kinds of demand that rules make of it.

use std::cell::RefCell;
use std::collections::HashSet;
use std::net::IpAddr;

use serde_json::{Map, Value};

use super::MISSING;
use crate::objects::names::is_label;
use crate::support::json::{is_placeholder, items};
use crate::support::shortened;

pub struct Written<'v> {
    fields: &'v Map<String, Value>,
    refusals: RefCell<Vec<(&'static str, String)>>,
}

impl<'v> Written<'v> {
    pub fn new(fields: &'v Map<String, Value>) -> Self {
        Self { fields, refusals: RefCell::default() }
    }

    pub fn into_refusals(self) -> Vec<(&'static str, String)> {
        self.refusals.into_inner()
    }

    pub fn field(&self, key: &str) -> &'v Value {
        self.fields.get(key).unwrap_or(&Value::Null)
    }

    /// Go cannot tell an empty value from an absent field.
    pub fn is_set(&self, key: &str) -> bool {
        let value = self.field(key);
        !(value.is_null() || *value == "" || *value == 0 || value.as_array().is_some_and(Vec::is_empty))
    }

    /// `None` while a variable stands there.
    pub fn text_or(&self, key: &str, default: &'v str) -> Option<&'v str> {
        if self.is_set(key) { known(self.field(key)) } else { Some(default) }
    }

    pub fn refuse_if(&self, is_refused: bool, key: &'static str, cause: &str) {
        self.refusals.borrow_mut().extend(is_refused.then(|| (key, cause.to_owned())));
    }

    /// The field is a text, or a list or a map of texts. `wanted` completes "must be".
    pub fn demand(&self, key: &'static str, wanted: &str, is_valid: impl Fn(&str) -> bool) {
        let value = self.field(key);
        let inner = items(value).chain(value.as_object().into_iter().flat_map(Map::values));
        let own = known(value).filter(|text| !text.is_empty());
        if let Some(wrong) = own.into_iter().chain(inner.filter_map(known)).find(|text| !is_valid(text)) {
            let wrong = shortened(wrong);
            let cause = match own {
                Some(_) => format!("is \"{wrong}\", and must be {wanted}"),
                None => format!("has \"{wrong}\", which must be {wanted}"),
            };
            self.refuse_if(true, key, &cause);
        }
    }

    pub fn choice(&self, key: &'static str, allowed: &[&str]) {
        if self.is_set(key) {
            self.demand(key, &format!("one of {}", allowed.join(", ")), |text| allowed.contains(&text));
        }
    }

    pub fn host(&self, key: &'static str) {
        let is_host =
            |host: &str| is_dns_name(host.strip_prefix("*.").unwrap_or(host)) && host.parse::<IpAddr>().is_err();
        self.demand(key, DNS_NAME, is_host);
    }

    pub fn port(&self, key: &'static str) {
        if let Some(number) = self.field(key).as_i64().filter(|number| !(1..=65535).contains(number)) {
            self.refuse_if(true, key, &format!("is {number}, and must be between 1 and 65535"));
        }
    }

    pub fn at_least_one(&self, keys: &[&'static str]) {
        if !keys.iter().any(|key| self.is_set(key)) {
            let verb = if keys.len() == 2 { "is" } else { "are" };
            self.refuse_if(true, keys[0], &format!("{MISSING}, and so {verb} {}", keys[1..].join(", ")));
        }
    }

    pub fn at_most_one(&self, keys: &[&'static str]) {
        let mut set = keys.iter().filter(|key| self.is_set(key));
        if let Some((one, other)) = set.next().zip(set.next()) {
            self.refuse_if(true, one, &format!("cannot be set together with {other}"));
        }
    }

    pub fn exactly_one(&self, keys: &[&'static str]) {
        self.at_least_one(keys);
        self.at_most_one(keys);
    }

    pub fn distinct_names(&self, key: &'static str) {
        self.distinct(key, "name", |item| known(&item["name"]).filter(|name| !name.is_empty()).map(Value::from));
    }

    /// No two items of the list have the same `identity`. `what` names the identity.
    pub fn distinct(&self, key: &'static str, what: &str, identity: impl Fn(&Value) -> Option<Value>) {
        let mut seen = HashSet::new();
        if items(self.field(key)).filter_map(identity).any(|one| !seen.insert(one)) {
            self.refuse_if(true, key, &format!("has two entries with the same {what}"));
        }
    }
}

/// The value as text, unless a part of it is still to be filled in.
pub fn known(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !is_placeholder(text) && !text.contains('$'))
}

pub fn is_dns_name(name: &str) -> bool {
    name.split('.').all(is_label)
}

pub const DNS_NAME: &str = "a DNS name in lowercase";
pub const PROTOCOLS: &[&str] = &["TCP", "UDP", "SCTP"];
