//! A topology's objects, ours and the user's, as the lab would apply them.

use std::path::Path;

use anyhow::{Result, anyhow};
use serde_json::Value;

use crate::input::{Manifest, read_manifests};
use crate::lab::{Lab, helm, images};
use crate::topology::{self, Chart, Topology, Variables};

/// Without a lab, charts are rendered for no cluster in particular.
pub async fn topology(topology: &Topology, variables: &Variables, lab: Option<&Lab>) -> Result<Vec<Manifest>> {
    let mut manifests: Vec<Manifest> =
        topology::render(topology).into_iter().map(|object| Manifest::rendered(OURS, object)).collect();
    for path in &topology.manifests {
        manifests.extend(read_manifests(path)?);
    }
    for one in &topology.charts {
        manifests.extend(chart(one, variables, lab).await?);
    }
    for ingress in topology.ingresses() {
        let service =
            manifests.iter_mut().find(|manifest| manifest.kind() == "Service" && manifest.name() == ingress.name);
        match service {
            Some(service) => json_patch::merge(
                &mut service.object,
                &serde_json::json!({"metadata": {"annotations": ingress.service.annotations}}),
            ),
            None if topology.baremetal.is_some() => {}
            None => anyhow::bail!(
                "the ingress is named \"{}\", and the manifests and charts have no such Service",
                ingress.name
            ),
        }
    }
    expand(manifests, variables)
}

pub async fn chart(chart: &Chart, variables: &Variables, lab: Option<&Lab>) -> Result<Vec<Manifest>> {
    let mut chart = chart.clone();
    chart.values.values_mut().try_for_each(|value| variables.expand_within(value)).map_err(|cause| anyhow!(cause))?;
    let kubeconfig = lab.map_or(Path::new("/dev/null").to_owned(), |lab| lab.folder.kubeconfig());
    helm::template(&chart, &kubeconfig, variables.namespace(), lab.and_then(|lab| lab.recipe.cluster.kubernetes)).await
}

pub fn expand(mut manifests: Vec<Manifest>, variables: &Variables) -> Result<Vec<Manifest>> {
    for manifest in &mut manifests {
        variables.expand_within(&mut manifest.object).map_err(|cause| manifest.problem(&[], cause))?;
        if manifest.kind().is_empty() || manifest.name().is_empty() || manifest.text("/apiVersion").is_none() {
            return Err(manifest.problem(&[], "an object needs an apiVersion, a kind and a metadata.name").into());
        }
    }
    Ok(manifests)
}

/// Points an ACME issuer at Pebble, and answers with the server that it had if that was another.
pub fn point_at_pebble(object: &mut Value) -> Option<String> {
    let is_issuer = object["kind"] == "Issuer" || object["kind"] == "ClusterIssuer";
    let acme = object.pointer_mut("/spec/acme").filter(|_| is_issuer)?.as_object_mut()?;
    acme.retain(|key, _| !["caBundle", "externalAccountBinding", "profile", "preferredChain"].contains(&key.as_str()));
    acme.insert("skipTLSVerify".to_owned(), true.into());
    let before = acme.insert("server".to_owned(), Lab::acme_server().into())?;
    before.as_str().filter(|server| *server != Lab::acme_server()).map(str::to_owned)
}

/// Makes every container use the image that the host loads, and answers with the images.
pub fn use_loaded_images(value: &mut Value) -> Vec<String> {
    let mut found = Vec::new();
    for (key, field) in value.as_object_mut().into_iter().flatten() {
        match field.as_array_mut().filter(|_| key == "containers" || key == "initContainers") {
            None => found.extend(use_loaded_images(field)),
            Some(containers) => {
                for container in containers {
                    let Some(image) = container["image"].as_str().map(str::to_owned) else { continue };
                    (container["image"], container["imagePullPolicy"]) =
                        (images::name_in_nodes(&image).into(), "IfNotPresent".into());
                    found.push(image);
                }
            }
        }
    }
    found
}

/// The host names that an object claims.
pub fn hosts(manifest: &Manifest) -> Vec<String> {
    let spec = &manifest.object["spec"];
    let names: Vec<&Value> = match manifest.kind() {
        "Ingress" => spec["rules"].as_array().into_iter().flatten().map(|rule| &rule["host"]).collect(),
        "Certificate" => spec["dnsNames"].as_array().into_iter().flatten().collect(),
        _ => Vec::new(),
    };
    names.into_iter().filter_map(Value::as_str).map(str::to_lowercase).collect()
}

/// The file name of the objects that lblab makes.
pub const OURS: &str = "(rendered)";
