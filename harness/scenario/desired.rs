//! All that a topology asks of a lab, with its variables filled in.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail};
use serde_json::json;

use super::adapt;
use crate::agent::command::DnsTarget;
use crate::input::Manifest;
use crate::provider::plan::Entrance;
use crate::topology::{self, Topology, Variables};

#[derive(Clone, Debug)]
pub struct Desired {
    /// It says which cluster, cloud, charts, machines and frontends there are.
    pub topology: Topology,
    /// Ours, and those of the user's files and charts. No two are the same object.
    pub objects: Vec<Manifest>,
    /// Where each name under the scenario's domain leads.
    pub names: BTreeMap<String, DnsTarget>,
}

/// The objects of a topology's manifests and charts.
#[derive(Default)]
pub struct Files {
    pub objects: Vec<Manifest>,
    /// Lint does not run Helm.
    pub lacks_charts: bool,
}

impl Desired {
    pub fn new(topology: &Topology, files: Files, variables: &Variables) -> Result<Self> {
        let topology = topology.expanded(variables).map_err(|cause| anyhow!(cause))?;
        let ours = topology::render(&topology).into_iter().map(|object| Manifest::rendered(OURS, object));
        let mut objects: Vec<Manifest> = Vec::new();
        for manifest in adapt::expand(ours.chain(files.objects).collect(), variables)? {
            // As with kubectl, the last of two wins.
            let at = adapt::reference(&manifest, variables.namespace());
            objects.retain(|earlier| !adapt::reference(earlier, variables.namespace()).is_same(&at));
            objects.push(manifest);
        }
        for ingress in topology.ingresses() {
            let annotations = json!({"metadata": {"annotations": ingress.service.annotations}});
            match objects.iter_mut().find(|manifest| is_service(manifest, &ingress.name)) {
                Some(service) => json_patch::merge(&mut service.object, &annotations),
                None if topology.baremetal.is_some() || files.lacks_charts => {}
                None => bail!(
                    "the ingress is named \"{}\", and the manifests and charts have no such Service",
                    ingress.name
                ),
            }
        }
        let names = names(&topology, &objects, variables);
        Ok(Self { topology, objects, names })
    }

    pub fn service(&self, name: &str) -> Option<&Manifest> {
        self.objects.iter().find(|manifest| is_service(manifest, name))
    }

    /// The name by which the agent knows a machine or a node.
    pub fn host(&self, name: &str, variables: &Variables) -> String {
        host(&self.topology, name, variables)
    }
}

/// Machines of different scenarios may have the same name.
pub fn machine_host(name: &str, namespace: &str) -> String {
    format!("{namespace}/{name}")
}

fn names(topology: &Topology, objects: &[Manifest], variables: &Variables) -> BTreeMap<String, DnsTarget> {
    let balancer = |name: &String, entrance: Entrance| {
        let service =
            objects.iter().find(|manifest| is_service(manifest, name) && !topology.frontends.contains_key(name));
        let scope = adapt::namespace(service.and_then(Manifest::namespace), variables.namespace()).to_owned();
        DnsTarget::Balancer { scope, name: name.clone(), entrance }
    };
    let mut names = BTreeMap::new();
    let backends = topology.frontends.values().flat_map(|frontend| &frontend.backends);
    for name in topology.machines.keys().chain(backends) {
        names.insert(name.clone(), DnsTarget::Host(host(topology, name, variables)));
    }
    for name in topology.ingresses().map(|ingress| &ingress.name).chain(topology.frontends.keys()) {
        names.insert(name.clone(), balancer(name, Entrance::Frontend));
    }
    if let Some(main) = topology.ingress.iter().map(|ingress| &ingress.name).chain(topology.frontends.keys()).next() {
        names.insert(WILDCARD.to_owned(), balancer(main, Entrance::Frontend));
        names.insert("private-endpoint".to_owned(), balancer(main, Entrance::PrivateEndpoint));
    }
    if let Some(vips) = variables.vips().filter(|_| topology.baremetal.is_some()) {
        for (name, vip) in [(WILDCARD, vips.ingress), ("ingress", vips.ingress), ("api", vips.api)] {
            names.insert(name.to_owned(), DnsTarget::Address(vip));
        }
    }
    names
}

fn host(topology: &Topology, name: &str, variables: &Variables) -> String {
    if topology.machines.contains_key(name) { machine_host(name, variables.namespace()) } else { name.to_owned() }
}

fn is_service(manifest: &Manifest, name: &str) -> bool {
    manifest.kind() == "Service" && manifest.name() == name
}

/// The file name of the objects that lblab makes.
pub const OURS: &str = "(rendered)";
/// The name that stands for all the others.
pub const WILDCARD: &str = "*";

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::input::{Text, yaml};

    pub fn desired(topology: &str, manifests: &str) -> Result<Desired> {
        let files = Files { objects: Manifest::parse(&Text::new("own.yaml", manifests))?, lacks_charts: false };
        Desired::new(&yaml::parse(&Text::new("topology.yaml", topology))?, files, &Variables::sample())
    }

    #[test]
    fn variables_are_filled_in_wherever_they_stand() {
        let topology = r#"
            provider: azure
            images: ["${lab.image.nginx}"]
            ingress: {name: "edge-${lab.namespace}"}
            machines: {web: {runs: nginx, servers: "allow ${lab.balancerSource};"}}
            frontends: {api: {ports: [80], backends: [web], annotations: {"${lab.domain}/range": "${lab.nodeSubnet}"}}}"#;
        let desired = desired(topology, "").unwrap();
        assert_eq!(desired.topology.machines["web"].servers, "allow 192.0.2.200;");
        assert_eq!(desired.topology.frontends["api"].annotations["scenario.example.test/range"], "192.0.2.0/24");
        assert!(desired.service("edge-scenario").is_some());
        assert!(!format!("{desired:?}").contains("${lab."));
    }

    #[test]
    fn names_lead_to_the_namespace_that_the_service_is_in() {
        let service = "{apiVersion: v1, kind: Service, metadata: {name: edge, namespace: shop}}";
        let desired = desired("{ingress: {kind: own, name: edge}, machines: {web: {runs: nothing}}}", service).unwrap();
        let edge = DnsTarget::Balancer { scope: "shop".into(), name: "edge".into(), entrance: Entrance::Frontend };
        assert_eq!(desired.names[WILDCARD], edge);
        assert_eq!(desired.names["web"], DnsTarget::Host("scenario/web".into()));
    }

    #[test]
    fn the_last_of_two_equal_objects_wins_and_default_is_the_scenarios_namespace() {
        let twice = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {v: first}}\n---\n\
            {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}, data: {v: last}}";
        let values: Vec<_> =
            desired("{}", twice).unwrap().objects.into_iter().map(|one| one.object["data"]["v"].clone()).collect();
        assert_eq!(values, ["last"]);
    }

    #[test]
    fn an_own_ingress_needs_its_service() {
        assert!(desired("ingress: {kind: own}", "").unwrap_err().to_string().contains("no such Service"));
    }
}
