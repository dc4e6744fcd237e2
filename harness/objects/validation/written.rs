//! One struct as it is written, and the kinds of demand that rules make of it.

use std::cell::RefCell;
use std::collections::HashSet;
use std::net::IpAddr;
use std::ops::RangeInclusive;

use ipnet::IpNet;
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

    /// Applies `rules` to a struct below the field `key`. What they refuse counts against that field.
    pub fn within(&self, key: &'static str, inner: &Value, rules: impl FnOnce(&Written<'_>)) {
        let Some(inner) = inner.as_object().map(Written::new) else { return };
        rules(&inner);
        for (inner_key, cause) in inner.into_refusals() {
            self.refuse_if(true, key, &format!("is refused, because its {inner_key} {cause}"));
        }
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

    pub fn dns_name(&self, key: &'static str) {
        self.demand(key, DNS_NAME, is_dns_name);
    }

    pub fn host(&self, key: &'static str) {
        let is_host =
            |host: &str| is_dns_name(host.strip_prefix("*.").unwrap_or(host)) && host.parse::<IpAddr>().is_err();
        self.demand(key, DNS_NAME, is_host);
    }

    pub fn range(&self, key: &'static str) {
        self.demand(key, "an address range, such as 192.0.2.1/32", |text| text.trim().parse::<IpNet>().is_ok());
    }

    pub fn address(&self, key: &'static str) {
        self.demand(key, "an IP address", |text| text.parse::<IpAddr>().is_ok());
    }

    pub fn between(&self, key: &'static str, range: RangeInclusive<i64>) {
        if let Some(number) = self.field(key).as_i64().filter(|number| !range.contains(number)) {
            self.refuse_if(
                true,
                key,
                &format!("is {number}, and must be between {} and {}", range.start(), range.end()),
            );
        }
    }

    pub fn not_empty(&self, key: &'static str) {
        self.refuse_if(*self.field(key) == "", key, "is empty. Give it a value, or leave the field out");
    }

    pub fn not_negative(&self, key: &'static str) {
        self.refuse_if(self.field(key).as_i64().is_some_and(|number| number < 0), key, "cannot be negative");
    }

    pub fn port(&self, key: &'static str) {
        self.between(key, 1..=65535);
    }

    /// The name of a container's port. A number in quotes counts as a name.
    pub fn port_name(&self, key: &'static str) {
        let has_letter = |name: &str| name.contains(|sign: char| sign.is_ascii_lowercase());
        let wanted = "a port name of at most 15 lowercase letters, digits and single dashes, with at least one letter";
        self.demand(key, wanted, |name| name.len() <= 15 && is_label(name) && has_letter(name) && !name.contains("--"));
    }

    pub fn port_or_name(&self, key: &'static str) {
        self.port(key);
        self.port_name(key);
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
    // Kubernetes limits the length of the whole name, and not of its parts.
    let is_allowed = |sign: char| sign.is_ascii_lowercase() || sign.is_ascii_digit() || sign == '-';
    let is_part = |part: &str| !part.is_empty() && part.chars().all(is_allowed) && part.trim_matches('-') == part;
    name.len() <= 253 && name.split('.').all(is_part)
}

pub const DNS_NAME: &str = "a DNS name in lowercase";
pub const LABEL: &str = "at most 63 lowercase letters, digits and dashes";
pub const PROTOCOLS: &[&str] = &["TCP", "UDP", "SCTP"];
