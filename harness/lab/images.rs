//! Gets images onto the host, and from there into the nodes, which pull nothing themselves.

use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::try_join_all;

use super::Lab;
use super::docker::{Container, Running, cli};
use super::source::{Component, Origin, Source};
use crate::embedded::{RECIPES, cache};
use crate::process::Program;
use crate::topology::Cluster;

/// Pulls or builds the component's image unless the host has it, and answers with its name.
pub async fn obtain(source: &Source, component: Component, cluster: &Cluster) -> Result<String> {
    source.ensure_it_has(cluster)?;
    let image = source.image(component, cluster);
    match (source.origin, component) {
        (Origin::Packages, _) => build_from_packages(&source.image(Component::Node, cluster)).await?,
        (Origin::Upstream, Component::Tools) if !is_on_host(&image).await => {
            eprintln!("building {image}");
            let (folder, base) =
                (RECIPES.unpack()?.join("images"), source.mirrored("docker.io/library/debian:trixie-slim"));
            let build = cli(["build", "--tag", &image, "--build-arg", &format!("BASE={base}"), "--file"]);
            build.args([folder.join("tools.Dockerfile"), folder]).within(LONG).run().await?;
        }
        (Origin::Upstream, _) => pull_if_absent(&image).await?,
    }
    Ok(image)
}

/// The name that an image has inside the nodes. An archive loses a digest, so a digest becomes a tag.
pub fn name_in_nodes(image: &str) -> String {
    let Some((named, digest)) = image.split_once("@sha256:") else { return image.to_owned() };
    let repository =
        named.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(named, |(repository, _)| repository);
    format!("{repository}:sha256-{}", digest.get(..16).unwrap_or(digest))
}

impl Lab {
    /// Starts a container of a component's image, which is fetched if need be.
    pub async fn start_container(&self, component: Component, container: Container) -> Result<Running> {
        let image = obtain(&self.recipe.source, component, &self.recipe.cluster).await?;
        self.docker.start(self.name(), Container { image, ..container }).await
    }

    /// Makes an image usable by pods. The host pulls it, with its own credentials, if it does not have it.
    pub async fn load_image(&self, image: &str) -> Result<()> {
        let loading = self.loaded_images.lock().unwrap().entry(image.to_owned()).or_default().clone();
        loading
            .get_or_try_init(|| self.import(image))
            .await
            .map(drop)
            .with_context(|| format!("the image {image} cannot be loaded"))
    }

    async fn import(&self, image: &str) -> Result<()> {
        let name = name_in_nodes(image);
        let containers: Vec<String> = self.node_names().iter().map(|node| self.container(node)).collect();
        // The name of one of our own images stands for its contents, so a node that has the name has the image.
        if self.is_component(image) {
            let listings = containers.iter().map(|node| {
                cli(["exec", node, "ctr", "--namespace=k8s.io", "images", "list", "--quiet", &format!("name=={name}")])
                    .run()
            });
            if try_join_all(listings).await?.iter().all(|listing| !listing.trim().is_empty()) {
                return Ok(());
            }
        }
        pull_if_absent(image).await?;
        if name != image {
            cli(["tag", "--", image, &name]).run().await?;
        }
        let scratch = tempfile::tempdir_in(self.folder.path())?;
        let archive = scratch.path().join("image.tar");
        cli(["save", "--output"]).args([&archive]).args(["--", &name]).within(LONG).run().await?;
        // `kind load` imports all platforms, and fails on an archive that holds only the host's.
        let import = async |node: &String| {
            let command = cli(["exec", "--interactive", node, "ctr", "--namespace=k8s.io", "images", "import", "-"]);
            command.input_file(std::fs::File::open(&archive)?).within(LONG).run().await
        };
        try_join_all(containers.iter().map(import)).await.map(drop)
    }

    fn is_component(&self, image: &str) -> bool {
        <Component as clap::ValueEnum>::value_variants().iter().any(|component| self.image(*component) == image)
    }
}

async fn is_on_host(image: &str) -> bool {
    cli(["image", "inspect", "--format={{.Id}}", "--", image]).run().await.is_ok()
}

async fn pull_if_absent(image: &str) -> Result<()> {
    if !is_on_host(image).await {
        eprintln!("pulling {image}");
        let pulled = cli(["pull", "--quiet", "--", image]).within(LONG).run().await;
        pulled.with_context(|| {
            format!("{image} cannot be pulled (without a registry, see --mirror and --images packages)")
        })?;
    }
    Ok(())
}

/// One script builds all the images, the node's last.
async fn build_from_packages(node_image: &str) -> Result<()> {
    static DONE: tokio::sync::OnceCell<()> = tokio::sync::OnceCell::const_new();
    let build = async || {
        if !is_on_host(node_image).await || !cache().join("packages/chart.key").exists() {
            let folder = RECIPES.unpack()?.join("images");
            let script =
                |name: &str| Program::new("bash").args([folder.join(name), cache()]).showing_progress().within(LONG);
            script("fetch.sh").run().await?;
            script("build.sh").args([RECIPES.digest()]).run().await?;
        }
        Ok(())
    };
    DONE.get_or_try_init(build).await.copied()
}

const LONG: Duration = Duration::from_mins(45);

#[cfg(test)]
mod tests {
    #[test]
    fn a_digest_becomes_a_tag() {
        for (image, name) in [
            ("r:5000/a:v1@sha256:0123456789abcdef99", "r:5000/a:sha256-0123456789abcdef"),
            ("r:5000/a@sha256:01", "r:5000/a:sha256-01"),
            ("a:v1", "a:v1"),
        ] {
            assert_eq!(super::name_in_nodes(image), name);
        }
    }
}
