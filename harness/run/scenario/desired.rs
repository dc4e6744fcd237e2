//! All that a topology asks of a lab, with its variables filled in.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use serde_json::json;

use super::adapt;
use crate::check::{Front, Site};
use crate::cloud::agent::command::DnsTarget;
use crate::lab::topology::{self, Ingress, IngressKind, Release, Topology, Variables};
use crate::objects::{Manifest, Object, Service};
use crate::provider::plan::Entrance;

#[derive(Clone, Debug)]
pub struct Desired {
    /// It says which cluster, cloud, charts, machines and frontends there are.
    pub topology: Topology,
    /// Ours, and those of the user's files. No two are the same object. What its charts make is Helm's to know.
    pub objects: Vec<Manifest>,
}

impl Desired {
    pub fn new(topology: &Topology, files: Vec<Manifest>, variables: &Variables) -> Result<Self> {
        let mut topology = topology.completed().expanded(variables).map_err(|cause| anyhow!(cause))?;
        let edge = topology.edge.clone();
        topology.charts.splice(..0, edge.iter().flat_map(|edge| &edge.releases).map(Release::chart));
        let files = edge.iter().flat_map(|edge| edge.objects.clone()).chain(files);
        let ours = topology::render(&topology).into_iter().map(|object| Manifest::rendered(OURS, object));
        let mut objects: Vec<Manifest> = Vec::new();
        for mut manifest in adapt::expand(ours.chain(files).collect(), variables)? {
            annotate(&topology, &mut manifest, variables);
            // As with kubectl, the last of two wins.
            let at = adapt::reference(&manifest, variables.namespace());
            objects.retain(|earlier| !adapt::reference(earlier, variables.namespace()).is_same(&at));
            objects.push(manifest);
        }
        Ok(Self { topology, objects })
    }

    pub fn service(&self, name: &str) -> Option<&Manifest> {
        self.objects.iter().find(|manifest| manifest.kind() == "Service" && manifest.name() == name)
    }

    /// Where each name under the scenario's domain leads. `applied` has the objects of charts and of steps.
    pub fn names(&self, applied: &[Manifest], variables: &Variables) -> BTreeMap<String, DnsTarget> {
        let topology = &self.topology;
        let balancer = |name: &String, entrance: Entrance| {
            let ingress = topology.ingresses().find(|ingress| ingress.name == *name);
            let namespace = ingress.and_then(|ingress| {
                let service = self.objects.iter().chain(applied).find(|one| is_service_of(ingress, one, variables));
                ingress.namespace.as_deref().or(service.and_then(Manifest::namespace))
            });
            let scope = adapt::namespace(namespace, variables.namespace()).to_owned();
            DnsTarget::Balancer { scope, name: name.clone(), entrance }
        };
        let mut names = BTreeMap::new();
        let backends = topology.frontends.values().flat_map(|frontend| &frontend.backends);
        for name in topology.machines.keys().chain(backends) {
            names.insert(name.clone(), DnsTarget::Host(self.host(name, variables)));
        }
        for name in topology.ingresses().map(|ingress| &ingress.name).chain(topology.frontends.keys()) {
            names.insert(name.clone(), balancer(name, Entrance::Frontend));
        }
        if let Some(main) = topology.ingress.iter().map(|ingress| &ingress.name).chain(topology.frontends.keys()).next()
        {
            names.insert(WILDCARD.to_owned(), balancer(main, Entrance::Frontend));
            names.insert("private-endpoint".to_owned(), balancer(main, Entrance::PrivateEndpoint));
        }
        if let Some(vips) = variables.vips().filter(|_| topology.baremetal.is_some()) {
            for (name, vip) in [(WILDCARD, &vips.ingress), ("ingress", &vips.ingress), ("api", &vips.api)] {
                names.insert(name.to_owned(), DnsTarget::Addresses(vip.clone()));
            }
        }
        names
    }

    /// The balancer for each host of its repository. A host whose route several ingresses take leads to the main one.
    pub fn leads(&self, variables: &Variables) -> BTreeMap<String, DnsTarget> {
        let is_main = |front: &&Front| self.topology.ingress.as_ref().is_some_and(|main| main.name == front.name);
        let lead = |site: &Site| {
            let front = site.fronts.iter().find(is_main).or(site.fronts.first())?;
            Some((site.host.clone(), balancer_of(front, variables)))
        };
        self.topology.edge.iter().flat_map(|edge| &edge.sites.all).filter_map(lead).collect()
    }

    /// Whether the ingress behind that balancer takes a route for the host.
    pub fn serves(&self, host: &str, balancer: &DnsTarget, variables: &Variables) -> bool {
        let sites = self.topology.edge.iter().filter_map(|edge| edge.sites.find(host));
        sites.flat_map(|site| &site.fronts).any(|front| balancer_of(front, variables) == *balancer)
    }

    /// The name by which the agent knows a machine or a node.
    pub fn host(&self, name: &str, variables: &Variables) -> String {
        if self.topology.machines.contains_key(name) {
            machine_host(name, variables.namespace())
        } else {
            name.to_owned()
        }
    }
}

fn balancer_of(front: &Front, variables: &Variables) -> DnsTarget {
    let scope = adapt::namespace(front.namespace.as_deref(), variables.namespace()).to_owned();
    DnsTarget::Balancer { scope, name: front.name.clone(), entrance: Entrance::Frontend }
}

/// Machines of different scenarios may have the same name.
pub fn machine_host(name: &str, namespace: &str) -> String {
    format!("{namespace}/{name}")
}

/// If it is an ingress's Service, it gets the annotations that the topology has for that. While only one side of a change
/// is shipped, it gets all that the cloud reads from the Service that is held.
pub fn annotate(topology: &Topology, manifest: &mut Manifest, variables: &Variables) {
    if let Some(ingress) = topology.ingresses().find(|ingress| is_service_of(ingress, manifest, variables)) {
        json_patch::merge(&mut manifest.object, &json!({"metadata": {"annotations": ingress.service.annotations}}));
    }
    let at = adapt::reference(manifest, variables.namespace());
    let is_it = |held: &&Manifest| adapt::reference(held, variables.namespace()).is_same(&at);
    if let Some(held) = topology.held_balancers().iter().find(is_it) {
        let selector = manifest.object["spec"]["selector"].take();
        manifest.object["metadata"]["annotations"] = held.object["metadata"]["annotations"].clone();
        manifest.object["spec"] = held.object["spec"].clone();
        manifest.object["spec"]["selector"] = selector;
    }
}

pub fn is_service_of(ingress: &Ingress, manifest: &Manifest, variables: &Variables) -> bool {
    let place = |written| adapt::namespace(written, variables.namespace());
    manifest.kind() == "Service"
        && ingress.is_named(manifest.name())
        && ingress.namespace.as_deref().is_none_or(|wanted| place(Some(wanted)) == place(manifest.namespace()))
}

/// A Service that nothing has applied may be one that a controller makes later. This tells that from a wrong name.
pub fn ensure_services_can_come(topology: &Topology, applied: &[Manifest], variables: &Variables) -> Result<()> {
    let is_unnamed = |one: &&Manifest| {
        Object::parse((*one).clone()).service().is_some_and(Service::is_load_balancer)
            && !topology.ingresses().any(|it| is_service_of(it, one, variables))
    };
    let others: Vec<String> = applied
        .iter()
        .filter(is_unnamed)
        .map(|one| format!("{}/{}", one.namespace().unwrap_or_default(), one.name()))
        .collect();
    for ingress in topology.ingresses().filter(|one| one.kind == IngressKind::Own) {
        if applied.iter().any(|one| is_service_of(ingress, one, variables)) {
            continue;
        }
        let lack =
            format!("the ingress is named \"{}\", and the manifests and charts have no such Service", ingress.name);
        ensure!(others.is_empty() || ingress.name.ends_with('*'), "{lack}; they have {}", others.join(", "));
        ensure!(
            ingress.service.annotations.is_empty(),
            "{lack} to annotate. If a controller makes the Service, set the annotations through that controller"
        );
    }
    Ok(())
}

/// The file name of the objects that lblab makes.
pub const OURS: &str = "(rendered)";
/// The name that stands for all the others.
pub const WILDCARD: &str = "*";

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::support::{Text, yaml};

    pub fn desired(topology: &str, manifests: &str) -> Result<Desired> {
        let files = Manifest::parse(&Text::new("own.yaml", manifests))?;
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
        let names = desired.names(&[], &Variables::sample());
        assert_eq!(names[WILDCARD], edge);
        assert_eq!(names["web"], DnsTarget::Host("scenario/web".into()));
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
    fn a_service_may_come_later_unless_its_name_looks_like_a_mistake() {
        let other = "{apiVersion: v1, kind: Service, metadata: {name: edge}, spec: {type: LoadBalancer}}";
        let verdict = |ingress: &str, manifests: &str| {
            let Desired { topology, objects } =
                desired(&format!("ingress: {{kind: own, {ingress}}}"), manifests).unwrap();
            ensure_services_can_come(&topology, &objects, &Variables::sample()).map_err(|error| error.to_string())
        };
        for (ingress, manifests) in [("name: egde", ""), ("name: edge", other), ("name: envoy-*", other)] {
            assert_eq!(verdict(ingress, manifests), Ok(()));
        }
        assert!(verdict("name: egde", other).unwrap_err().contains("they have /edge"));
        assert!(verdict("name: edge, namespace: shop", other).unwrap_err().contains("no such Service"));
        assert!(verdict("service: {annotations: {a: b}}", "").unwrap_err().contains("to annotate"));
    }
}
