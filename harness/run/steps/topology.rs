//! Steps that choose and change the topology. Before the first other step they only edit it; after, they act at once.

use anyhow::{Context, Result};

use super::Step;
use super::typed::{DocString, Table};
use crate::lab::topology::{Ingress, Library, Topology};
use crate::run::scenario::World;

pub fn steps() -> Vec<Step> {
    vec![
        Step::edit("the {string} topology", by_name).means(
            "A topology says which cloud to simulate, and what to deploy behind its load balancer. This step \
                 uses `scenarios/NAME.yaml` from beside or above the feature. If there is no such file, it uses the \
                 built-in topology of that name.",
            r#"Given the "digitalocean/proxy-protocol" topology"#,
        ),
        Step::edit("the topology in the file {string}", from_file).means(
            "Uses the topology in that file. The path counts from the working directory.",
            r#"Given the topology in the file "scenarios/shop.yaml""#,
        ),
        Step::edit("this topology:", inline).with_doc_string().means(
            "Uses the topology in the doc string.",
            "Given this topology:\n  \"\"\"\n  provider: hetzner\n  ingress: {kind: traefik}\n  \"\"\"",
        ),
        Step::edit("the topology has the settings:", set).means(
            "Sets fields of the topology, by dotted path, to values in YAML. A path can index a list, as in \
             `charts[0].values.replicas`. Files are found as they are for the topology's own file.",
            "Given the topology has the settings:\n  | cloud.controller | v1.20.0 |",
        ),
        Step::edit("the ingress Service has the annotations:", annotate).means(
            "Adds annotations to the Service, or changes them.",
            "Given the ingress Service has the annotations:\n  | load-balancer.hetzner.cloud/hostname | \
             lb.example.test |",
        ),
        Step::edit("the ingress Service loses the annotation {string}", remove_annotation).means(
            "Deletes the annotation. To some providers, that is not the same as setting it to false.",
            r#"When the ingress Service loses the annotation "load-balancer.hetzner.cloud/hostname""#,
        ),
        Step::edit("the ingress has the configuration:", configure).means(
            "Sets keys of the nginx ingress's ConfigMap, and rolls its pods.",
            "Given the ingress has the configuration:\n  | use-proxy-protocol | true |",
        ),
        Step::edit("the {string} frontend has the annotations:", annotate_frontend).means(
            "Adds annotations to a frontend of the topology, or changes them.",
            "When the \"internal\" frontend has the annotations:\n  | \
             service.beta.kubernetes.io/azure-load-balancer-health-probe-protocol | https |",
        ),
        Step::change("the topology is deployed", deployed).on_cluster().means(
            "Deploys the topology now. Otherwise the first step that needs the topology deploys it.",
            "Given the topology is deployed",
        ),
    ]
}

fn by_name(topology: &mut Topology, library: &Library, name: String) -> Result<()> {
    *topology = library.topology(&name)?;
    Ok(())
}

fn from_file(topology: &mut Topology, library: &Library, path: String) -> Result<()> {
    *topology = library.topology_in(path.as_ref())?;
    Ok(())
}

fn inline(topology: &mut Topology, library: &Library, DocString(text): DocString) -> Result<()> {
    *topology = library.inline(&text)?;
    Ok(())
}

fn set(topology: &mut Topology, library: &Library, Table(settings): Table) -> Result<()> {
    let before = topology.clone();
    settings.iter().try_for_each(|(path, value)| topology.set(path, value)).map_err(anyhow::Error::msg)?;
    library.resolve_paths(topology, &before)
}

fn annotate(topology: &mut Topology, _: &Library, Table(annotations): Table) -> Result<()> {
    ingress(topology)?.service.annotations.extend(annotations.into_iter().map(|(key, value)| (key, Some(value))));
    Ok(())
}

fn remove_annotation(topology: &mut Topology, _: &Library, key: String) -> Result<()> {
    ingress(topology)?.service.annotations.insert(key, None);
    Ok(())
}

fn configure(topology: &mut Topology, library: &Library, Table(config): Table) -> Result<()> {
    let settings = config.into_iter().map(|(key, value)| (format!("ingress.config.{key}"), value));
    set(topology, library, Table(settings.collect()))
}

fn annotate_frontend(topology: &mut Topology, _: &Library, (name, Table(annotations)): (String, Table)) -> Result<()> {
    let frontend =
        topology.frontends.get_mut(&name).with_context(|| format!("the topology has no frontend \"{name}\""))?;
    frontend.annotations.extend(annotations);
    Ok(())
}

/// Needing the deployment is all that this step does.
async fn deployed(_: &mut World, (): ()) -> Result<()> {
    Ok(())
}

fn ingress(topology: &mut Topology) -> Result<&mut Ingress> {
    topology.ingress.as_mut().context("no earlier step has chosen a topology with an ingress")
}
