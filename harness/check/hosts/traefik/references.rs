//! Follows a TraefikService or a Middleware to the objects that it names.

use std::collections::HashSet;
use std::fmt;

use serde_json::Value;

use crate::check::hosts::routes::{Backend, Dropped};
use crate::check::hosts::verdict::dropped;
use crate::objects::names::qualified;
use crate::objects::{Index, Manifest};
use crate::support::json::{is_placeholder, items};

/// Past this many objects in a row, a reference is not followed.
const MAX_DEPTH: usize = 32;

/// Where each kind names another object, and the kind of that object unless the reference says otherwise.
const PLACES: [(&str, &str, &str); 8] = [
    ("TraefikService", "/spec/weighted/services", "Service"),
    ("TraefikService", "/spec/highestRandomWeight/services", "Service"),
    ("TraefikService", "/spec/mirroring", "Service"),
    ("TraefikService", "/spec/mirroring/mirrors", "Service"),
    ("TraefikService", "/spec/failover/service", "Service"),
    ("TraefikService", "/spec/failover/fallback", "Service"),
    ("Middleware", "/spec/chain/middlewares", "Middleware"),
    ("Middleware", "/spec/errors/service", "Service"),
];

pub struct Reference<'a> {
    pub user: &'a Manifest,
    pub named: Backend<'a>,
    pub leads: Leads,
}

impl<'a> Reference<'a> {
    pub fn namespace(&self) -> Option<&'a str> {
        self.named.namespace.or(self.user.namespace())
    }

    /// Whether it is off the way that a route's own requests take. The Services on that way are judged as the next hop.
    pub fn is_aside(&self) -> bool {
        self.user.kind() == "Middleware"
    }

    pub fn written(&self) -> &'a Value {
        self.user.at(&Vec::from_iter(self.named.path.iter().map(String::as_str))).unwrap_or(&Value::Null)
    }

    pub fn is_dropped(&self, how: &str, fix: &str) -> Result<(), Dropped> {
        dropped(format!("{self}, {how}"), fix)
    }
}

/// As a part of a sentence about the route.
impl fmt::Display for Reference<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let who =
            if self.user.kind() == "IngressRoute" { "it".to_owned() } else { format!("the {}", self.user.title()) };
        let namespace = self.namespace().filter(|_| !self.named.name.contains('@'));
        write!(out, "{who} names the {} {}", self.named.kind, qualified(namespace, self.named.name))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leads {
    /// To a Service, or to something that was not followed.
    NoFurther,
    /// To an object whose own references are listed too.
    Further,
    /// Back to an object that it came from.
    InACircle,
}

/// The references in `named`, and all that they lead to.
pub fn follow<'a>(user: &'a Manifest, named: Vec<Backend<'a>>, index: &Index<'a>) -> Vec<Reference<'a>> {
    let mut walk = Walk { index, trail: Vec::new(), seen: HashSet::new(), found: Vec::new() };
    walk.visit(user, named);
    walk.found
}

pub fn named_by(user: &Manifest) -> Vec<Backend<'_>> {
    let mut named = Vec::new();
    for (_, pointer, kind) in PLACES.into_iter().filter(|(own, ..)| *own == user.kind()) {
        let keys = || pointer.split('/').skip(1).map(str::to_owned);
        match user.object.pointer(pointer) {
            Some(one @ Value::Object(_)) => named.push(Backend::written_as(one, kind, keys().collect())),
            Some(list) => named.extend(
                items(list)
                    .enumerate()
                    .map(|(at, one)| Backend::written_as(one, kind, keys().chain([at.to_string()]).collect())),
            ),
            None => {}
        }
    }
    named
}

/// Traefik calls an object `NAMESPACE-NAME@kubernetescrd`, with one dash for each run of dots and dashes. `name` is
/// the part before the `@`.
pub fn find_by_id<'a>(index: &Index<'a>, kind: &str, name: &str) -> Option<&'a Manifest> {
    let plain = |name: &str| Vec::from_iter(name.split(['.', '-']).filter(|part| !part.is_empty())).join("-");
    // Most releases leave the name of a TLSOption as it is.
    if kind != "TLSOption" && plain(name) != name {
        return None;
    }
    let is_it = |object: &&Manifest| {
        let start = name.strip_suffix(&plain(object.name())).and_then(|start| start.strip_suffix('-'));
        start.is_some_and(|start| object.namespace().is_none_or(|own| plain(own) == start || is_placeholder(own)))
    };
    let mut splits = name.match_indices('-').map(|(at, _)| (&name[..at], &name[at + 1..]));
    let exact = splits.find_map(|(namespace, name)| index.find(kind, Some(namespace), name));
    exact.or_else(|| index.all(kind).find(is_it))
}

struct Walk<'i, 'a> {
    index: &'i Index<'a>,
    trail: Vec<String>,
    seen: HashSet<String>,
    found: Vec<Reference<'a>>,
}

impl<'a> Walk<'_, 'a> {
    fn visit(&mut self, user: &'a Manifest, all: Vec<Backend<'a>>) {
        for named in all {
            let may_follow = self.trail.len() < MAX_DEPTH && PLACES.iter().any(|(kind, ..)| *kind == named.kind);
            let target = may_follow.then(|| self.target(user, &named)).flatten();
            let leads = target.map_or(Leads::NoFurther, |target| self.enter(target));
            self.found.push(Reference { user, named, leads });
        }
    }

    fn target(&self, user: &'a Manifest, named: &Backend<'a>) -> Option<&'a Manifest> {
        // Traefik's versions differ in the namespace that they put before such a name of a TraefikService.
        match named.name.strip_suffix("@kubernetescrd").filter(|_| named.kind == "Middleware") {
            Some(name) => find_by_id(self.index, named.kind, name),
            None => self.index.find(named.kind, named.namespace.or(user.namespace()), named.name),
        }
    }

    fn enter(&mut self, target: &'a Manifest) -> Leads {
        let (title, named) = (target.title(), named_by(target));
        if self.trail.contains(&title) {
            return Leads::InACircle;
        }
        if named.is_empty() {
            return Leads::NoFurther;
        }
        if self.seen.insert(title.clone()) {
            self.trail.push(title);
            self.visit(target, named);
            self.trail.pop();
        }
        Leads::Further
    }
}
