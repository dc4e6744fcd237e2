//! Gateway API's CRDs. `ci/gateway-api/generate` makes them from its Go types, with the version `v1` alone.

use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::lab::kubernetes::Kubernetes;
use crate::lab::topology::DEFAULT_CLASS;
use crate::lab::topology::routes::{GATEWAY_GROUP, gateway_class};
use crate::objects::reference::Reference;
use crate::provider::settings::Version;
use crate::support::json::{items, text};

pub struct GatewayApi {
    kubernetes: Kubernetes,
    kubernetes_version: Version,
}

impl GatewayApi {
    pub fn new(kubernetes: Kubernetes, kubernetes_version: Version) -> Self {
        Self { kubernetes, kubernetes_version }
    }

    /// cert-manager's controller does not start without them.
    pub async fn install(&self, timeout: Duration) -> Result<()> {
        let definitions = definitions(self.kubernetes_version);
        let install = async |definition: &Value| {
            self.kubernetes.apply(definition).await?;
            self.kubernetes.established(&Reference::to(definition), timeout).await
        };
        try_join_all(definitions.iter().map(install)).await?;
        self.kubernetes.apply(&gateway_class(DEFAULT_CLASS)).await
    }
}

/// Whether it is a CRD that every lab has a form of.
pub fn is_in_every_lab(at: &Reference) -> bool {
    at.kind == "CustomResourceDefinition"
        && at.name.ends_with(GATEWAY_GROUP)
        && definitions(Version(1, 31, 0)).iter().any(|ours| ours["metadata"]["name"] == at.name)
}

/// A user's copy of a CRD, in the lab's place. The version in which the lab's objects are stored must stay that.
pub fn with_users_copy(ours: &Value, theirs: &Value) -> Value {
    let mut versions: Vec<Value> = items(&theirs["spec"]["versions"]).cloned().collect();
    let stored = items(&ours["spec"]["versions"]).find(|version| version["storage"] == true).unwrap_or(&Value::Null);
    if versions.iter().all(|version| version["name"] != stored["name"]) {
        versions.push(stored.clone());
    }
    for version in &mut versions {
        version["storage"] = (version["name"] == stored["name"]).into();
    }
    let mut merged = ours.clone();
    let metadata = &theirs["metadata"];
    for key in ["annotations", "labels"].into_iter().filter(|key| metadata[key].is_object()) {
        merged["metadata"][key] = metadata[key].clone();
    }
    merged["spec"]["versions"] = versions.into();
    merged
}

fn definitions(kubernetes: Version) -> Vec<Value> {
    let complete = |line: &str| {
        let mut definition: Value = serde_json::from_str(line).expect("they are generated as JSON");
        if kubernetes < Version(1, 31, 0) {
            drop_rules_with("isIP(", &mut definition);
        }
        let (first, kind) = (definition["spec"]["versions"][0].clone(), text(&definition["spec"]["names"]["kind"]));
        // Their `v1beta1` types are aliases of the `v1` ones.
        if ["Gateway", "GatewayClass", "HTTPRoute", "ReferenceGrant"].contains(&kind) {
            let mut older = first.clone();
            (older["name"], older["storage"]) = ("v1beta1".into(), false.into());
            definition["spec"]["versions"] = json!([first, older]);
        }
        definition
    };
    include_str!("../gateway-api.jsonl").lines().map(complete).collect()
}

/// An API server refuses a CRD whose rules call a function that it lacks.
fn drop_rules_with(function: &str, schema: &mut Value) {
    match schema {
        Value::Array(items) => {
            items.retain(|item| !text(&item["rule"]).contains(function));
            items.iter_mut().for_each(|item| drop_rules_with(function, item));
        }
        Value::Object(fields) => fields.values_mut().for_each(|field| drop_rules_with(function, field)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_copy_gets_its_versions_and_keeps_the_stored_one() {
        let with = |versions: Value| json!({"metadata": {}, "spec": {"versions": versions}});
        let ours = with(json!([{"name": "v1", "storage": true}, {"name": "v1beta1", "storage": false}]));
        let theirs = with(json!([{"name": "v1alpha2", "storage": true}]));
        let wanted = with(json!([{"name": "v1alpha2", "storage": false}, {"name": "v1", "storage": true}]));
        assert_eq!(with_users_copy(&ours, &theirs), wanted);
    }

    #[test]
    fn only_kubernetes_1_30_loses_a_rule() {
        let has_it = |minor| json!(definitions(Version(1, minor, 0))).to_string().contains("isIP(");
        assert_eq!([has_it(30), has_it(31)], [false, true]);
    }
}
