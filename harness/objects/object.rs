//! One manifest, parsed once into the type of its kind.

use std::ops::Deref;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Manifest;
use super::cert_manager::{Certificate, Issuer};
use super::defect::{Defect, DefectKind};
use super::fields::conform;
use super::gateway::{Gateway, Route};
use super::ingress::IngressObject;
use super::kinds::{Identified, Kind, identify};
use super::network_policy::NetworkPolicy;
use super::parsed::{Metadata, Parsed};
use super::service::Service;
use super::workload::Workload;
use crate::support::shortened;

#[derive(Debug)]
pub struct Object {
    manifest: Arc<Manifest>,
    pub body: Body,
    pub defects: Vec<Defect>,
}

#[derive(Debug)]
pub enum Body {
    Service(Box<Service>),
    Workload(Box<Workload>),
    Ingress(Box<IngressObject>),
    NetworkPolicy(Box<NetworkPolicy>),
    Gateway(Box<Gateway>),
    ListenerSet(Box<Gateway>),
    Route(Box<Route>),
    Certificate(Box<Certificate>),
    Issuer(Box<Issuer>),
    /// It is of a known kind, and does not parse. A defect says why.
    Invalid,
    /// It has the name of a known kind, in another program's group.
    Namesake,
    /// Rules read other kinds as JSON, if at all.
    Untyped,
}

impl Object {
    pub fn parse(manifest: impl Into<Arc<Manifest>>) -> Self {
        let manifest = manifest.into();
        let (body, mut defects) = match identify(&manifest) {
            Identified::Known(kind, type_name) => parse_known(&manifest, kind, type_name),
            Identified::Unserved(defect) => (Body::Invalid, vec![defect]),
            Identified::Namesake => (Body::Namesake, Vec::new()),
            Identified::Other => (Body::Untyped, Vec::new()),
        };
        // A forgotten `---` repeats these keys, and the object that it loses may be of any kind.
        if matches!(body, Body::Namesake | Body::Untyped) && defects.iter().all(|one| one.kind != DefectKind::Repeated)
        {
            defects.extend(repeated_keys(&manifest).filter(|defect| defect.path == ["metadata"]));
        }
        Self { manifest, body, defects }
    }

    pub fn service(&self) -> Option<&Service> {
        if let Body::Service(service) = &self.body { Some(service) } else { None }
    }

    pub fn workload(&self) -> Option<&Workload> {
        if let Body::Workload(workload) = &self.body { Some(workload) } else { None }
    }

    pub fn ingress(&self) -> Option<&IngressObject> {
        if let Body::Ingress(ingress) = &self.body { Some(ingress) } else { None }
    }

    pub fn gateway(&self) -> Option<&Gateway> {
        if let Body::Gateway(gateway) = &self.body { Some(gateway) } else { None }
    }

    pub fn network_policy(&self) -> Option<&NetworkPolicy> {
        if let Body::NetworkPolicy(policy) = &self.body { Some(policy) } else { None }
    }

    /// A Gateway or a ListenerSet.
    pub fn with_listeners(&self) -> Option<&Gateway> {
        if let Body::Gateway(it) | Body::ListenerSet(it) = &self.body { Some(it) } else { None }
    }

    pub fn certificate(&self) -> Option<&Certificate> {
        if let Body::Certificate(certificate) = &self.body { Some(certificate) } else { None }
    }

    pub fn route(&self) -> Option<&Route> {
        if let Body::Route(route) = &self.body { Some(route) } else { None }
    }

    pub fn issuer(&self) -> Option<&Issuer> {
        if let Body::Issuer(issuer) = &self.body { Some(issuer) } else { None }
    }

    /// The host names that it claims, in lowercase.
    pub fn hosts(&self) -> Vec<String> {
        let hosts: Vec<&str> = match &self.body {
            Body::Ingress(ingress) => ingress.rule_hosts().chain(ingress.tls_hosts()).collect(),
            Body::Gateway(gateway) | Body::ListenerSet(gateway) => {
                gateway.spec.listeners.iter().filter_map(|listener| listener.hostname.as_deref()).collect()
            }
            Body::Route(route) => route.spec.hostnames.iter().map(String::as_str).collect(),
            Body::Certificate(certificate) => certificate.spec.dns_names.iter().map(String::as_str).collect(),
            _ => Vec::new(),
        };
        hosts.into_iter().map(str::to_lowercase).collect()
    }
}

impl Deref for Object {
    type Target = Manifest;

    fn deref(&self) -> &Manifest {
        &self.manifest
    }
}

fn parse_known(manifest: &Arc<Manifest>, kind: Kind, type_name: &'static str) -> (Body, Vec<Defect>) {
    let (mut value, mut defects) = match kind {
        Kind::Rollout => conform(&manifest.object["spec"]["template"], type_name, &["spec", "template"]),
        _ => conform(&manifest.object, type_name, &[]),
    };
    defects.extend(repeated_keys(manifest));
    let missing = |path: &[&str]| Defect::at(path, DefectKind::Refused { cause: "is missing".to_owned() });
    defects.extend(manifest.text("/apiVersion").is_none().then(|| missing(&["apiVersion"])));
    let is_named = ["name", "generateName"]
        .iter()
        .map(|key| &manifest.object["metadata"][key])
        .any(|name| !name.is_null() && name != "");
    defects.extend((!is_named).then(|| missing(&["metadata", "name"])));
    if defects.iter().any(Defect::is_invalid) {
        return (Body::Invalid, defects);
    }
    // Both are pod templates, so they get the shape of a Deployment.
    if matches!(kind, Kind::Pod | Kind::Rollout) {
        value = json!({"spec": {"template": value}});
    }
    let body = match kind {
        Kind::Service => decode(manifest, value, &defects).map(Body::Service),
        Kind::Pod | Kind::Controller | Kind::Rollout => decode(manifest, value, &defects).map(Body::Workload),
        Kind::Ingress => decode(manifest, value, &defects).map(Body::Ingress),
        Kind::NetworkPolicy => decode(manifest, value, &defects).map(Body::NetworkPolicy),
        Kind::Gateway => decode(manifest, value, &defects).map(Body::Gateway),
        Kind::ListenerSet => decode(manifest, value, &defects).map(Body::ListenerSet),
        Kind::Route => decode(manifest, value, &defects).map(Body::Route),
        Kind::Certificate => decode(manifest, value, &defects).map(Body::Certificate),
        Kind::Issuer => decode(manifest, value, &defects).map(Body::Issuer),
        Kind::Class => Ok(Body::Untyped),
    };
    let body = body.unwrap_or_else(|error| {
        defects.push(Defect::invalid(&["spec"], format!("cannot be read: {}", shortened(&error.to_string()))));
        Body::Invalid
    });
    (body, defects)
}

fn repeated_keys(manifest: &Manifest) -> impl Iterator<Item = Defect> {
    manifest.repeated_keys().into_iter().map(|path| Defect { path, kind: DefectKind::Repeated })
}

fn decode<Spec: DeserializeOwned + Default>(
    manifest: &Arc<Manifest>,
    value: Value,
    defects: &[Defect],
) -> serde_json::Result<Box<Parsed<Spec>>> {
    #[derive(Deserialize)]
    struct Document<Spec: Default> {
        #[serde(default)]
        metadata: Metadata,
        #[serde(default)]
        spec: Spec,
    }
    let Document { metadata, spec } = serde_json::from_value(value)?;
    Ok(Box::new(Parsed { manifest: manifest.clone(), metadata, spec, defects: defects.to_vec() }))
}
