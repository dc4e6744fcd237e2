//! An object as the lab needs it: in the scenario's namespace, with Pebble for its ACME server, and with loaded images.

use anyhow::Result;
use serde_json::Value;

use crate::cloud::stand_in::image::{self, Replacements};
use crate::cloud::stand_in::{Servers, bgp_peer, issuer};
use crate::lab::kubernetes::essence;
use crate::lab::topology::Variables;
use crate::objects::reference::Reference;
use crate::objects::{Manifest, Object, Request};

pub struct Adapted {
    pub object: Value,
    /// What the host must load into the nodes for it.
    pub images: Vec<String>,
    /// What was done to it that its author should know, each to follow its name.
    pub notes: Vec<String>,
    /// The ingress classes and gateway classes that it names.
    pub classes: Vec<String>,
}

/// `own` is the scenario's namespace.
pub fn adapt(object: &Value, is_namespaced: bool, own: &str, replacements: &Replacements, servers: Servers) -> Adapted {
    // What `kubectl get` adds belongs to another cluster.
    let mut object = essence(object.clone());
    let written = object["metadata"].as_object_mut().and_then(|metadata| metadata.remove("namespace"));
    if is_namespaced {
        object["metadata"]["namespace"] = namespace(written.as_ref().and_then(Value::as_str), own).into();
    }
    if object["kind"] == "Namespace" && object["metadata"]["name"] == DEFAULT {
        object["metadata"]["name"] = own.into();
    }
    let (mut images, mut classes) = (Vec::new(), Vec::new());
    // These hold schemas and users' data, in which the same keys mean something else.
    if !["CustomResourceDefinition", "ConfigMap", "Secret"].iter().any(|kind| object["kind"] == *kind) {
        visit_fields(&mut object, &mut |key, value| match key {
            "namespace" if *value == DEFAULT => *value = own.into(),
            "ingressClassName" | "gatewayClassName" => classes.extend(value.as_str().map(str::to_owned)),
            "containers" | "initContainers" => images.extend(image::use_loaded(value, replacements)),
            _ => {}
        });
    }
    let server = issuer::point_at_pebble(&mut object, servers.family)
        .map(|server| format!("was pointed at Pebble instead of {server}"));
    let providers = issuer::use_lab_dns(&mut object, servers.family)
        .into_iter()
        .map(|provider| format!("updates the lab's DNS instead of {provider}, so its credentials were not tried"));
    let peer = bgp_peer::point_at_router(&mut object, servers.router);
    Adapted { object, images, notes: server.into_iter().chain(providers).chain(peer).collect(), classes }
}

/// In manifests and in steps, no namespace and `default` both mean the scenario's own.
pub fn namespace<'a>(written: Option<&'a str>, own: &'a str) -> &'a str {
    written.filter(|name| !name.is_empty() && *name != DEFAULT).unwrap_or(own)
}

/// Tells objects apart without asking a cluster, by taking every kind to have a namespace.
pub fn reference(manifest: &Manifest, own: &str) -> Reference {
    Reference { namespace: Some(namespace(manifest.namespace(), own).to_owned()), ..Reference::to(&manifest.object) }
}

/// Fills in the variables, and refuses what is no object.
pub fn expand(mut manifests: Vec<Manifest>, variables: &Variables) -> Result<Vec<Manifest>> {
    for manifest in &mut manifests {
        variables.expand_within(&mut manifest.object).map_err(|cause| manifest.problem(&[], cause))?;
        if manifest.kind().is_empty() || manifest.name().is_empty() || manifest.text("/apiVersion").is_none() {
            return Err(manifest.problem(&[], "an object needs an apiVersion, a kind and a metadata.name").into());
        }
    }
    Ok(manifests)
}

/// The host names that an object claims.
pub fn hosts(manifest: &Manifest) -> Vec<String> {
    Object::parse(manifest.clone()).hosts()
}

/// A Certificate, or an object from which cert-manager makes one.
pub fn asks_for_a_certificate(manifest: &Manifest) -> bool {
    Request::of(&Object::parse(manifest.clone())).is_some()
}

fn visit_fields(value: &mut Value, visit: &mut impl FnMut(&str, &mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit_fields(item, visit)),
        Value::Object(fields) => {
            let is_free_text = |key: &str| ["labels", "annotations", "matchLabels", "nodeSelector"].contains(&key);
            for (key, field) in fields {
                // A Service's selector is labels too.
                if !is_free_text(key) && key != "selector" {
                    visit(key, field);
                    visit_fields(field, visit);
                }
            }
        }
        _ => {}
    }
}

const DEFAULT: &str = "default";

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::net::addresses::{Family, acme_server};

    fn adapt(object: &Value, is_namespaced: bool, own: &str) -> Adapted {
        super::adapt(
            object,
            is_namespaced,
            own,
            &Replacements::new(),
            Servers { family: Family::V4, router: [192, 0, 2, 2].into() },
        )
    }

    #[test]
    fn default_is_the_scenarios_namespace_wherever_it_names_one() {
        let binding = json!({
            "kind": "ClusterRoleBinding", "metadata": {"name": "a", "namespace": "x", "uid": "1", "labels": {"namespace": "default"}},
            "subjects": [{"namespace": "default"}, {"namespace": "other"}],
        });
        let wanted = json!({
            "kind": "ClusterRoleBinding", "metadata": {"name": "a", "labels": {"namespace": "default"}},
            "subjects": [{"namespace": "own"}, {"namespace": "other"}],
        });
        assert_eq!(adapt(&binding, false, "own").object, wanted);
        let data = json!({"kind": "ConfigMap", "metadata": {"namespace": "default"}, "data": {"namespace": "default"}});
        let adapted = adapt(&data, true, "own").object;
        assert_eq!([&adapted["metadata"]["namespace"], &adapted["data"]["namespace"]], ["own", "default"]);
    }

    #[test]
    fn a_namespace_keeps_its_labels() {
        let namespace = json!({"kind": "Namespace", "metadata": {"name": "default", "labels": {"team": "shop"}}});
        assert_eq!(
            adapt(&namespace, false, "own").object["metadata"],
            json!({"name": "own", "labels": {"team": "shop"}})
        );
    }

    #[test]
    fn an_acme_issuer_is_pointed_at_pebble() {
        let acme =
            json!({"server": "https://acme.example.test", "profile": "x", "solvers": [{"ingressClassName": "nginx"}]});
        let adapted = adapt(&json!({"kind": "ClusterIssuer", "metadata": {}, "spec": {"acme": acme}}), false, "own");
        let wanted = json!({"server": acme_server(Family::V4), "skipTLSVerify": true, "solvers": acme["solvers"]});
        assert_eq!(adapted.object["spec"]["acme"], wanted);
        assert_eq!(adapted.notes, ["was pointed at Pebble instead of https://acme.example.test"]);
        assert_eq!(adapted.classes, ["nginx"]);
    }

    #[test]
    fn every_container_uses_a_loaded_image() {
        let pod = json!({"initContainers": [{"image": "a:1"}], "containers": [{"image": "b@sha256:01", "imagePullPolicy": "Always"}]});
        let adapted = adapt(&json!({"kind": "Job", "metadata": {}, "spec": {"template": {"spec": pod}}}), true, "own");
        assert_eq!(adapted.images, ["a:1", "b@sha256:01"]);
        let container = &adapted.object["spec"]["template"]["spec"]["containers"][0];
        assert_eq!(*container, json!({"image": "b@sha256:01", "imagePullPolicy": "IfNotPresent"}));
    }
}
