//! An object as the lab needs it: with the scenario's namespace in the place of `default`. The agent's webhook puts in
//! the stand-ins later, so that the API server judges what the user wrote.

use std::sync::LazyLock;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use regex::{Captures, Regex};
use serde_json::Value;

use crate::cloud::stand_in::image::{Loaded, Replacements};
use crate::lab::add_ons::{metallb, webhook};
use crate::lab::kubernetes::essence;
use crate::lab::topology::Variables;
use crate::objects::reference::Reference;
use crate::objects::{Manifest, Object, Request};
use crate::support::json::text;

pub struct Adapted {
    pub object: Value,
    /// What its containers need.
    pub loaded: Loaded,
    /// The ingress classes and gateway classes that it names.
    pub classes: Vec<String>,
}

/// `own` is the scenario's namespace.
pub fn adapt(object: &Value, is_namespaced: bool, own: &str, replacements: &Replacements) -> Adapted {
    // What `kubectl get` adds belongs to another cluster.
    let mut object = essence(object.clone());
    let written = object["metadata"].as_object_mut().and_then(|metadata| metadata.remove("namespace"));
    if is_namespaced {
        object["metadata"]["namespace"] = match written.unwrap_or_default() {
            name @ (Value::Null | Value::String(_)) => namespace(name.as_str(), own).into(),
            // For the API server to refuse.
            other => other,
        };
    }
    if object["kind"] == "Namespace" && object["metadata"]["name"] == DEFAULT {
        object["metadata"]["name"] = own.into();
    }
    let kind = text(&object["kind"]).to_owned();
    follow_default(&mut object, &kind, own);
    let (mut loaded, mut classes, mut with_images) = (Loaded::default(), Vec::new(), object.clone());
    if !FREE_FORM.contains(&kind.as_str()) {
        visit_fields(&mut with_images, &mut |key, value| match key {
            "ingressClassName" | "gatewayClassName" => classes.extend(value.as_str().map(str::to_owned)),
            "containers" | "initContainers" => loaded.use_in(value, replacements),
            _ => {}
        });
    }
    // In the lab's own namespaces the webhook replaces no image.
    let place = text(&object["metadata"]["namespace"]);
    if webhook::EXEMPT.contains(&place) || place == metallb::NAMESPACE {
        object = with_images;
    }
    Adapted { object, loaded, classes }
}

/// Makes an object or a patch of that kind name the scenario's namespace wherever it names `default`: in a reference,
/// in a selector of namespaces, and in a Service's DNS name.
pub fn follow_default(object: &mut Value, kind: &str, own: &str) {
    if kind == "CustomResourceDefinition" {
        return;
    }
    if !FREE_FORM.contains(&kind) {
        visit_fields(object, &mut |key, value| match key {
            "namespace" | "namespaces" => follow_names(value, own),
            // A variable of a pod may be a host and nothing else.
            "value" if SHORT_NAME.is_match(text(value)) => {
                *value = follow_in(&format!("//{}", text(value)), own)[2..].into()
            }
            _ => {}
        });
        follow_in_selectors(object, own);
    }
    follow_in_texts(object, own);
    let encoded = object.get_mut("data").and_then(Value::as_object_mut).filter(|_| kind == "Secret");
    for value in encoded.into_iter().flat_map(|data| data.values_mut()) {
        let plain = BASE64_STANDARD.decode(text(value)).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        if let Some(plain) = plain.filter(|plain| SERVICE_NAME.is_match(plain)) {
            *value = BASE64_STANDARD.encode(follow_in(&plain, own)).into();
        }
    }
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

/// In a namespace's name, or in a list of them.
fn follow_names(names: &mut Value, own: &str) {
    match names {
        Value::Array(list) => list.iter_mut().for_each(|name| follow_names(name, own)),
        name if *name == DEFAULT => *name = own.into(),
        _ => {}
    }
}

fn follow_in_selectors(value: &mut Value, own: &str) {
    let pointer = if value["key"] == NAME_LABEL { "/values" } else { "/matchLabels/kubernetes.io~1metadata.name" };
    value.pointer_mut(pointer).into_iter().for_each(|names| follow_names(names, own));
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| follow_in_selectors(item, own)),
        Value::Object(fields) => fields.values_mut().for_each(|field| follow_in_selectors(field, own)),
        _ => {}
    }
}

fn follow_in_texts(value: &mut Value, own: &str) {
    match value {
        Value::String(text) => *text = follow_in(text, own),
        Value::Array(items) => items.iter_mut().for_each(|item| follow_in_texts(item, own)),
        // An object's name may look like a Service's, and steps must still find the object by it.
        Value::Object(fields) => fields
            .iter_mut()
            .filter(|(key, _)| *key != "name" && *key != "secretName")
            .for_each(|(_, field)| follow_in_texts(field, own)),
        _ => {}
    }
}

fn follow_in(text: &str, own: &str) -> String {
    let follow = |found: &Captures<'_>| {
        let part = |first, second| found.get(first).or(found.get(second)).map_or("", |part| part.as_str());
        let (service, rest) = (part(1, 3), part(2, 4));
        // The API server's Service stays in `default`.
        let namespace = if service.trim_start_matches('/') == "kubernetes" { DEFAULT } else { own };
        format!("{service}.{namespace}{rest}")
    };
    SERVICE_NAME.replace_all(text, follow).into_owned()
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
/// Every namespace has it.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";
/// These hold schemas and users' data, in which the same keys mean something else.
const FREE_FORM: [&str; 3] = ["CustomResourceDefinition", "ConfigMap", "Secret"];

static SHORT_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[a-z0-9-]+\.default(:[0-9]+)?$").expect("it is a constant"));

/// `NAME.default.svc` anywhere, and `NAME.default` as the host of a URL.
static SERVICE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([a-z0-9*-]+)\.default(\.svc(?:[^a-zA-Z0-9-]|$))|(//[a-z0-9-]+)\.default([:/;"'\s]|$)"#)
        .expect("it is a constant")
});

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn adapt(object: &Value, is_namespaced: bool, own: &str) -> Adapted {
        super::adapt(object, is_namespaced, own, &Replacements::new())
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
    fn only_the_metadata_that_a_server_keeps_is_dropped() {
        let written = json!({"name": "a", "annotation": {"b": "c"}, "finalizers": ["x"], "ownerReferences": []});
        assert_eq!(adapt(&json!({"metadata": written}), false, "own").object["metadata"], written);
        let stored = json!({"name": "a", "uid": "1", "resourceVersion": "2", "ownerReferences": []});
        assert_eq!(adapt(&json!({"metadata": stored}), false, "own").object["metadata"], json!({"name": "a"}));
    }

    #[test]
    fn a_selector_of_namespaces_follows_default_and_a_number_stays() {
        let with = |name: &str| {
            let terms = json!([{"key": NAME_LABEL, "values": [name, "shop"]}, {"key": "tier", "values": ["default"]}]);
            let env = json!([{"name": "DB", "value": format!("db.{name}:5432")}]);
            let selector = json!({"matchLabels": {NAME_LABEL: name}, "matchExpressions": terms});
            json!({"metadata": {"namespace": 2024}, "spec": {"namespaces": [name], "selector": selector, "env": env}})
        };
        assert_eq!(adapt(&with("default"), true, "own").object, with("own"));
    }

    #[test]
    fn a_services_name_follows_default() {
        for (written, wanted) in [
            ("echo.default.svc.cluster.local", "echo.own.svc.cluster.local"),
            ("a.default.svc,*.default.svc:80", "a.own.svc,*.own.svc:80"),
            ("proxy_pass http://echo.default;", "proxy_pass http://echo.own;"),
            ("https://echo.default.svc/", "https://echo.own.svc/"),
        ] {
            assert_eq!(follow_in(written, "own"), wanted);
        }
        for other in ["https://kubernetes.default.svc", "//kubernetes.default/", "nginx.default", "//a.default.test"] {
            assert_eq!(follow_in(other, "own"), other);
        }
        let secret =
            |url: &str| json!({"kind": "Secret", "metadata": {}, "data": {"url": BASE64_STANDARD.encode(url)}});
        assert_eq!(adapt(&secret("db.default.svc"), false, "own").object, secret("db.own.svc"));
    }

    #[test]
    fn an_issuer_stays_as_it_is_written() {
        let acme = json!({"server": "https://acme.example.test", "solvers": [{"ingressClassName": "nginx"}]});
        let issuer = json!({"kind": "ClusterIssuer", "metadata": {}, "spec": {"acme": acme}});
        let adapted = adapt(&issuer, false, "own");
        assert_eq!((adapted.object, adapted.classes), (issuer, vec!["nginx".to_owned()]));
    }

    #[test]
    fn a_workload_is_changed_only_where_the_webhook_would_not_change_its_pods() {
        let pod =
            json!({"initContainers": [{"image": "a:1"}], "containers": [{"image": "b", "imagePullPolicy": "Always"}]});
        for (namespace, policy) in [("shop", "Always"), ("kube-system", "IfNotPresent")] {
            let job = json!({"kind": "Job", "metadata": {"namespace": namespace}, "spec": {"template": {"spec": pod}}});
            let adapted = adapt(&job, true, "own");
            assert_eq!(adapted.loaded.images, ["a:1", "b"]);
            assert_eq!(adapted.object["spec"]["template"]["spec"]["containers"][0]["imagePullPolicy"], policy);
        }
    }
}
