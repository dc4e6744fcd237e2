//! Finds the objects around a Service without a scan for each, so that time grows with the input and no faster.

use std::collections::HashMap;

use serde_json::Value;

use crate::input::Manifest;
use crate::input::json::items;

pub struct Index<'a> {
    by_label: HashMap<(Scope<'a>, &'a str, &'a str), Vec<&'a Manifest>>,
    config_maps: HashMap<(Scope<'a>, &'a str), &'a Manifest>,
    /// An Ingress serves requests that name no host, as probes do.
    pub has_catch_all: bool,
    /// The self check does not depend on the balancer's address: challenges use DNS-01, or hairpin-proxy is there.
    pub self_check_is_safe: bool,
}

/// `helm template` writes the namespace on some objects and not on others, so one without is in every namespace.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scope<'a> {
    In(Option<&'a str>),
    Anywhere,
}

impl<'a> Index<'a> {
    pub fn of(manifests: &'a [Manifest]) -> Self {
        let (mut by_label, mut config_maps) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        let (mut has_catch_all, mut has_hairpin_proxy, mut solvers) = (false, false, Vec::new());
        for manifest in manifests {
            let (scopes, spec) = ([Scope::In(manifest.namespace()), Scope::Anywhere], &manifest.object["spec"]);
            match manifest.kind() {
                "ConfigMap" => config_maps.extend(scopes.map(|scope| ((scope, manifest.name()), manifest))),
                "Issuer" | "ClusterIssuer" => solvers.extend(items(&spec["acme"]["solvers"])),
                "Ingress" => {
                    has_catch_all |=
                        spec["defaultBackend"].is_object() || items(&spec["rules"]).any(|rule| rule["host"].is_null())
                }
                "Deployment" | "DaemonSet" | "StatefulSet" | "Pod" => {
                    has_hairpin_proxy |= manifest.name().starts_with("hairpin-proxy");
                    for (key, value) in labels(&pod(manifest)["metadata"]["labels"]) {
                        scopes
                            .iter()
                            .for_each(|scope| by_label.entry((*scope, key, value)).or_default().push(manifest));
                    }
                }
                _ => {}
            }
        }
        let only_dns01 = !solvers.is_empty() && solvers.iter().all(|solver| solver["http01"].is_null());
        Self { by_label, config_maps, has_catch_all, self_check_is_safe: only_dns01 || has_hairpin_proxy }
    }

    /// A workload whose pods the Service selects.
    pub fn selected_by(&self, service: &'a Manifest) -> Option<&'a Manifest> {
        let selector = &service.object["spec"]["selector"];
        scopes_of(service).into_iter().find_map(|scope| {
            let lists = labels(selector)
                .map(|(key, value)| self.by_label.get(&(scope, key, value)).map_or(&[][..], Vec::as_slice));
            let selects = |workload: &&Manifest| {
                labels(selector).all(|(key, value)| pod(workload)["metadata"]["labels"][key] == value)
            };
            lists.min_by_key(|list| list.len())?.iter().copied().find(selects)
        })
    }

    pub fn config_map(&self, beside: &'a Manifest, name: &'a str) -> Option<&'a Manifest> {
        scopes_of(beside).into_iter().find_map(|scope| self.config_maps.get(&(scope, name)).copied())
    }
}

/// The pod that a workload describes.
pub fn pod(workload: &Manifest) -> &Value {
    if workload.kind() == "Pod" { &workload.object } else { &workload.object["spec"]["template"] }
}

fn labels(map: &Value) -> impl Iterator<Item = (&str, &str)> {
    map.as_object().into_iter().flatten().filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
}

fn scopes_of(manifest: &Manifest) -> [Scope<'_>; 2] {
    [Scope::In(manifest.namespace()), if manifest.namespace().is_some() { Scope::In(None) } else { Scope::Anywhere }]
}
