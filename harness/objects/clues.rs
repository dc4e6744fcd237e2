//! What is known of a part that could not be read. It tells whether the gap matters, and is never printed.

use serde_json::Value;

use super::Manifest;
use super::edge::{self, has_entry};
use crate::support::json::{items, text};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Clues {
    /// The names, paths or URLs of its chart or folder.
    pub sources: Vec<String>,
    /// The version of its chart.
    pub version: Option<String>,
    /// The values for its chart that could be read. A later one wins.
    pub values: Vec<Value>,
    /// All of its values were read, and only the chart is missing.
    pub lacks_only_the_chart: bool,
    /// The names of the objects in the files that could be read.
    pub names: Vec<String>,
    /// Those files have a part of the edge.
    pub has_edge: bool,
    /// Those files make a route if a value turns it on.
    pub has_optional_route: bool,
    /// The paths of the values that turn this dependency of a chart on or off, between commas.
    pub condition: Option<String>,
}

impl Clues {
    pub fn source(source: &str) -> Self {
        Self { sources: vec![source.to_owned()], ..Self::default() }
    }

    pub fn objects<'m>(objects: impl IntoIterator<Item = &'m Manifest>) -> Self {
        let mut clues = Self::default();
        clues.add_objects(objects);
        clues
    }

    pub fn add_objects<'m>(&mut self, objects: impl IntoIterator<Item = &'m Manifest>) {
        for object in objects {
            self.has_edge |= edge::is_edge_object(object);
            self.names.push(object.name().to_owned());
        }
    }

    /// Whether the last part of a source's path has this name.
    pub fn is_chart(&self, name: &str) -> bool {
        self.sources.iter().any(|source| source.trim_end_matches('/').rsplit('/').next() == Some(name))
    }

    /// Whether it is, or holds, a part of the edge.
    pub fn show_the_edge(&self) -> bool {
        // Cilium is an ingress only if one of these is on.
        let is_cilium_ingress = |key: &str, value: &Value| {
            ["ingressController", "gatewayAPI"].contains(&key) && value["enabled"] != false && self.is_chart("cilium")
        };
        let sets_up_an_ingress = |key: &str, value: &Value| {
            let key = key.to_lowercase().replace('-', "");
            let is_class = ["ingressclassresource", "ingressclass", "gatewayclass"].contains(&key.as_str());
            key.contains("proxyprotocol") || (is_class && value.is_object())
        };
        let is_front = |key: &str, value: &Value| {
            is_cilium_ingress(key, value) || sets_up_an_ingress(key, value) || (key == "solvers" && value.is_array())
        };
        let is_object = |_: &str, value: &Value| {
            let is_one = |one: &Value| {
                !one["apiVersion"].is_null() && edge::is_edge_object(&Manifest::rendered("", one.clone()))
            };
            is_one(value) || items(value).any(is_one)
        };
        let has_web_port =
            |key: &str, value: &Value| key.to_lowercase().contains("port") && (value == 80 || value == 443);
        let is_route_on =
            |key: &str, value: &Value| ["ingress", "httpRoute", "route"].contains(&key) && value["enabled"] == true;
        let has = |test: &dyn Fn(&str, &Value) -> bool| self.values.iter().any(|values| has_entry(values, test));
        self.has_edge
            || has(&is_object)
            || (self.has_optional_route && has(&is_route_on))
            || (self.ask_for_a_balancer() && has(&has_web_port))
            || self.sources.iter().any(|source| source.contains("issuer"))
            || self.sources.iter().any(|source| edge::leads_to_ingress(source))
            || has(&is_front)
    }

    /// Whether its values ask for a balancer, which may be a database's as well as an ingress's.
    pub fn ask_for_a_balancer(&self) -> bool {
        let is_type = |key: &str, value: &Value| key.to_lowercase().ends_with("type") && value == "LoadBalancer";
        self.values.iter().any(|values| edge::has_balancer_annotation(values) || has_entry(values, &is_type))
    }

    /// Whether it may define a class or an issuer of this name.
    pub fn mention(&self, name: &str) -> bool {
        self.sources.iter().any(|source| source.contains(name))
            || self.names.iter().any(|own| own == name)
            || self.values.iter().any(|values| may_define(values, name))
    }

    /// The value that wins at a path such as `/image/tag`.
    pub fn value(&self, pointer: &str) -> Option<&Value> {
        self.values.iter().rev().find_map(|values| values.pointer(pointer))
    }
}

/// The value of a key such as `ingressClassName` uses a name, and does not define it.
fn may_define(values: &Value, name: &str) -> bool {
    let is_use = |key: &str| {
        ["ingressClassName", "className", "gatewayClassName", "issuerRef", "kubernetes.io/ingress.class"].contains(&key)
            || key.starts_with("cert-manager.io/")
    };
    match values {
        Value::Object(fields) => fields.iter().any(|(key, one)| key == name || (!is_use(key) && may_define(one, name))),
        Value::Array(_) => items(values).any(|item| may_define(item, name)),
        _ => text(values).split(|c: char| !c.is_alphanumeric() && !"-._".contains(c)).any(|word| word == name),
    }
}
