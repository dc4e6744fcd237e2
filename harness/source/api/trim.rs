//! Cuts an object of a cluster down to what the rules read. What is left may be saved and handed on.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::redact;
use crate::objects::snapshot::CLUSTER;
use crate::objects::{Manifest, Object, Workload};
use crate::support::REDACTED;
use crate::support::json::{is_set, items, text};

/// Whether the rules read the flags, variables and files of a workload.
pub type IsProgram = fn(&Workload) -> bool;

/// `None` for an object that no rule reads.
pub fn trimmed(mut object: Value, is_program: IsProgram) -> Option<Value> {
    let kind = text(&object["kind"]).to_owned();
    let metadata = object.get_mut("metadata")?;
    keep(
        metadata,
        "name namespace uid labels annotations generation creationTimestamp deletionTimestamp ownerReferences resourceVersion",
    );
    metadata.get_mut("annotations").into_iter().for_each(redact::annotations);
    match kind.as_str() {
        "Event" => return event(object),
        "Namespace" => keep(&mut object, "apiVersion kind metadata"),
        "Node" => node(&mut object),
        "Pod" | "Deployment" | "DaemonSet" | "StatefulSet" | "Rollout" => workload(&mut object, is_program),
        "ConfigMap" => config_map(&mut object),
        "Service" | "NetworkPolicy" | "EndpointSlice" => {}
        "CertificateRequest" | "Order" => object["spec"] = json!({}),
        "Challenge" => keep(&mut object["spec"], "dnsName wildcard type"),
        "SecurityPolicy" | "BackendTrafficPolicy" | "EnvoyExtensionPolicy" => {
            keep(&mut object["spec"], "targetRef targetRefs")
        }
        "Middleware" => middleware(&mut object["spec"]),
        _ => object.get_mut("spec").into_iter().for_each(redact::spec),
    }
    if let Some(Value::Object(status)) = object.get_mut("status") {
        status.retain(|key, _| !["certificate", "ca", "authorizations", "acme"].contains(&key.as_str()));
        status.values_mut().for_each(redact::messages);
    }
    Some(object)
}

/// Whether [`trimmed`] has kept the settings of this workload.
pub fn has_settings(object: &Value) -> bool {
    object["metadata"]["annotations"][PROGRAM] == "true"
}

pub fn pod_of(workload: &Value) -> &Value {
    if workload["kind"] == "Pod" { workload } else { &workload["spec"]["template"] }
}

/// Warnings, and the events that end one.
fn event(mut event: Value) -> Option<Value> {
    let is_mend = ["EnsuredLoadBalancer", "Issuing", "Created", "CreateCertificate"].contains(&text(&event["reason"]));
    let is_read =
        ["Service", "Ingress", "Gateway", "Certificate", "Order"].contains(&text(&event["involvedObject"]["kind"]));
    let is_warning = event["type"] == "Warning";
    let is_of_pod = event["involvedObject"]["kind"] == "Pod" && (is_warning || event["reason"] == "RELOAD");
    let is_wanted = (is_read && (is_mend || is_warning)) || is_of_pod;
    keep(&mut event, "apiVersion kind metadata involvedObject type reason message lastTimestamp eventTime series");
    event.get_mut("message").into_iter().for_each(redact::messages);
    is_wanted.then_some(event)
}

/// Many settings can hold a token. Of those that no rule reads, only the fact that they are set is kept.
fn middleware(spec: &mut Value) {
    const READ: &str = "accessControlAllowOriginListRegex encodings ipStrategy middlewares regex secret sourceCriterion \
        sourceRange status";
    for (name, settings) in spec.as_object_mut().into_iter().flatten() {
        if !settings.is_object() && is_set(settings) {
            *settings = REDACTED.into();
        }
        for (key, value) in settings.as_object_mut().into_iter().flatten() {
            match key.as_str() {
                "service" if name == "errors" => {
                    keep(value, "kind name namespace port scheme strategy nativeLB serversTransport middlewares");
                }
                _ if name != "plugin" && READ.split(' ').any(|read| read == key) => {}
                _ if is_set(value) => *value = REDACTED.into(),
                _ => {}
            }
        }
    }
}

fn node(node: &mut Value) {
    keep(&mut node["metadata"], "name uid labels");
    keep(&mut node["spec"], "providerID podCIDRs");
    keep(&mut node["status"], "addresses conditions");
    node["status"]["conditions"].as_array_mut().into_iter().for_each(|all| all.retain(|one| one["type"] == "Ready"));
}

fn config_map(config_map: &mut Value) {
    keep(config_map, "apiVersion kind metadata data");
    config_map.get_mut("data").into_iter().for_each(redact::settings);
}

/// An application's arguments and variables are none of lblab's business. A pod's settings are read from its owner.
fn workload(object: &mut Value, is_program: IsProgram) {
    let is_owned_pod =
        object["kind"] == "Pod" && items(&object["metadata"]["ownerReferences"]).any(|one| one["kind"] != "Node");
    let parse = |object: &Value| Object::parse(Arc::new(Manifest::rendered(CLUSTER, object.clone())));
    let has_settings = !is_owned_pod && parse(object).workload().is_some_and(is_program);
    object["metadata"]["annotations"]
        .as_object_mut()
        .into_iter()
        .for_each(|all| all.retain(|key, _| key.contains("lblab.test/")));
    if has_settings {
        object["metadata"]["annotations"][PROGRAM] = "true".into();
    }
    let pod = if object["kind"] == "Pod" {
        object
    } else {
        keep(&mut object["spec"], "replicas template");
        let template = &mut object["spec"]["template"];
        keep(&mut template["metadata"], if has_settings { "labels annotations" } else { "labels" });
        template["metadata"].get_mut("annotations").into_iter().for_each(redact::annotations);
        template
    };
    let (of_pod, of_container) = match (has_settings, is_owned_pod) {
        (true, _) => (
            "initContainers volumes terminationGracePeriodSeconds",
            "image command args env envFrom volumeMounts lifecycle startupProbe readinessProbe livenessProbe",
        ),
        (false, false) => ("", "image"),
        (false, true) => ("", ""),
    };
    keep(&mut pod["spec"], &format!("containers hostNetwork nodeName nodeSelector {of_pod}"));
    for list in ["containers", "initContainers"] {
        for container in pod["spec"].get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            keep(container, &format!("name ports {of_container}"));
            redact::container(container);
        }
    }
    if items(&pod["status"]["containerStatuses"]).next().is_some() {
        keep(&mut pod["status"], "phase conditions containerStatuses initContainerStatuses");
        for status in pod["status"]["containerStatuses"].as_array_mut().into_iter().flatten() {
            keep(status, "name image ready restartCount state lastState");
            // An application writes what it likes into the message of its end.
            for end in ["/state/terminated", "/lastState/terminated"] {
                status.pointer_mut(end).into_iter().for_each(|end| keep(end, "exitCode reason startedAt finishedAt"));
            }
        }
    }
}

/// `keys` stand between spaces. What is no map becomes an empty one.
fn keep(object: &mut Value, keys: &str) {
    match object {
        Value::Object(fields) => fields.retain(|key, _| keys.split(' ').any(|kept| kept == key)),
        other => *other = Value::Object(Map::new()),
    }
}

const PROGRAM: &str = "lblab.test/settings-read";
