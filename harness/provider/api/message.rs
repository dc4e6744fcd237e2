//! A request to an API, and its reply.

use std::collections::BTreeMap;

use serde_json::Value;

pub struct Request {
    pub method: http::Method,
    pub path: String,
    pub query: BTreeMap<String, String>,
    /// Null unless it is JSON.
    pub body: Value,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// Null for none.
    pub body: Value,
}

/// A part of a list.
pub(super) struct Page {
    pub items: Vec<Value>,
    pub number: usize,
    pub size: usize,
    pub last: usize,
    pub total: usize,
}

impl Request {
    pub fn new(method: http::Method, target: &http::Uri, body: &[u8]) -> Self {
        let query = form_urlencoded::parse(target.query().unwrap_or_default().as_bytes()).into_owned().collect();
        let path = percent_encoding::percent_decode_str(target.path()).decode_utf8_lossy().into_owned();
        Self { method, path, query, body: serde_json::from_slice(body).unwrap_or_default() }
    }

    pub(super) fn segments(&self) -> Vec<&str> {
        self.path.split('/').filter(|segment| !segment.is_empty()).collect()
    }

    /// Whether a filter in the query, if it is there, has this value.
    pub(super) fn admits(&self, filter: &str, value: &str) -> bool {
        self.query.get(filter).is_none_or(|wanted| wanted == value)
    }

    /// By `page` and `per_page`.
    pub(super) fn page(&self, all: Vec<Value>, usual_size: usize, largest_size: usize) -> Page {
        let asked = |name: &str| self.query.get(name)?.parse().ok().filter(|number| *number > 0);
        let (number, size) = (asked("page").unwrap_or(1), asked("per_page").unwrap_or(usual_size).min(largest_size));
        let total = all.len();
        let items = all.into_iter().skip((number - 1).saturating_mul(size)).take(size).collect();
        Page { items, number, size, last: total.div_ceil(size).max(1), total }
    }
}

impl Reply {
    pub(super) fn new(status: u16, body: Value) -> Self {
        Self { status, body }
    }
}

impl Page {
    pub fn next(&self) -> Option<usize> {
        (self.number < self.last).then(|| self.number + 1)
    }

    pub fn previous(&self) -> Option<usize> {
        (self.number > 1).then(|| self.number - 1)
    }
}
