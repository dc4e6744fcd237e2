//! Steps that choose and change the topology. Before the first other step they only edit it; after, they act at once.

use anyhow::{Context, Result};

use super::{Args, Step};
use crate::topology::{Ingress, Topology};

pub fn steps() -> Vec<Step> {
    vec![
        Step::edit("the {string} topology", |topology, library, args| library.topology(args.text(0)).map(|found| *topology = found)).means(
            "Uses `scenarios/NAME.yaml` from beside or above the feature, or else the built-in topology of that name.",
            r#"Given the "digitalocean/proxy-protocol" topology"#,
        ),
        Step::edit("this topology:", |topology, library, args| Ok(library.inline(args.document()?).map(|found| *topology = found)?))
            .with_doc_string()
            .means("Uses the topology in the doc string.", "Given this topology:\n  \"\"\"\n  provider: hetzner\n  ingress: {kind: traefik}\n  \"\"\""),
        Step::edit("the topology has the settings:", |topology, _, args| args.pairs().try_for_each(|(path, value)| set(topology, path, value))).means(
            "Sets fields of the topology, by dotted path, to values in YAML.",
            "Given the topology has the settings:\n  | cloud.controller | v1.20.0 |",
        ),
        Step::edit("the ingress Service has the annotations:", |topology, _, args| {
            ingress(topology)?.service.annotations.extend(args.pairs().map(|(name, value)| (name.to_owned(), Some(value.to_owned()))));
            Ok(())
        })
        .means(
            "Adds annotations to the Service, or changes them.",
            "Given the ingress Service has the annotations:\n  | load-balancer.hetzner.cloud/hostname | lb.example.test |",
        ),
        Step::edit("the ingress Service loses the annotation {string}", |topology, _, args| {
            ingress(topology)?.service.annotations.insert(args.text(0).to_owned(), None);
            Ok(())
        })
        .means("Deletes the key, which is not always the same as setting it to false.", r#"When the ingress Service loses the annotation "load-balancer.hetzner.cloud/hostname""#),
        Step::edit("the ingress has the configuration:", |topology, _, args| {
            args.pairs().try_for_each(|(key, value)| set(topology, &format!("ingress.config.{key}"), value))
        })
        .means(
            "Sets keys of the nginx ingress's ConfigMap, and rolls its pods.",
            "Given the ingress has the configuration:\n  | use-proxy-protocol | true |",
        ),
        Step::edit("the {string} frontend has the annotations:", annotate_frontend).means(
            "Adds annotations to a frontend of the topology, or changes them.",
            "When the \"internal\" frontend has the annotations:\n  | service.beta.kubernetes.io/azure-load-balancer-health-probe-protocol | https |",
        ),
        Step::new("the topology is deployed", async |_, _| Ok(())).on_cluster().means(
            "Deploys it now. Any step that needs the topology would do that too.",
            "Given the topology is deployed",
        ),
    ]
}

fn annotate_frontend(topology: &mut Topology, _: &crate::topology::Library, args: &Args) -> Result<()> {
    let frontend = topology
        .frontends
        .get_mut(args.text(0))
        .with_context(|| format!("the topology has no frontend \"{}\"", args.text(0)))?;
    frontend.annotations.extend(args.pairs().map(|(name, value)| (name.to_owned(), value.to_owned())));
    Ok(())
}

fn set(topology: &mut Topology, path: &str, value: &str) -> Result<()> {
    topology.set(path, value).map_err(anyhow::Error::msg)
}

fn ingress(topology: &mut Topology) -> Result<&mut Ingress> {
    topology.ingress.as_mut().context("no earlier step has chosen a topology with an ingress")
}
