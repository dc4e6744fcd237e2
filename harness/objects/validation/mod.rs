//! The values that an API server or cert-manager's webhook refuses. Each rule is about one struct of `fields.json`.

mod cert_manager;
mod empty;
mod gateway;
mod ingress;
mod labels;
mod metadata;
mod network_policy;
pub mod required;
mod service;
mod workload;
mod written;

use serde_json::{Map, Value};

use written::Written;

/// How the cause starts where a field is refused for its absence.
pub const MISSING: &str = "is missing";

/// Each key of a struct that is refused, with the cause.
pub fn refusals(type_name: &str, fields: &Map<String, Value>) -> Vec<(&'static str, String)> {
    let written = Written::new(fields);
    required::missing(type_name, fields).for_each(|key| written.refuse_if(true, key, MISSING));
    for rules in [
        empty::rules,
        metadata::rules,
        service::rules,
        workload::rules,
        ingress::rules,
        network_policy::rules,
        gateway::rules,
        cert_manager::rules,
    ] {
        rules(type_name, &written);
    }
    written.into_refusals()
}
